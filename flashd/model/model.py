"""A trained model: the encoding, the fused formula, and the front of smaller formulas."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from flashctl.errors import InvalidInput, WrongState
from flashctl.frames import match_columns
from flashctl.table import Kind, Table
from flashd.backends import cpu
from flashd.backends.code import assemble
from flashd.backends.cpu.graph import Graph
from flashd.data.columns import chunks, find
from flashd.data.encoding import Encoding
from flashd.data.kinds import TimeScale, time_scales
from flashd.model import model_file
from flashd.model.contents import Contents, Formula, Source
from flashd.programs.program import Programs

if TYPE_CHECKING:
    from flashd.backends.devices import Devices

__all__ = ["Formula", "Model", "Source", "calibrate"]

_CHUNK_CELLS = 2**21  # of features, encoded at once
_MOST_ERRORS = 999
_GRAPH_ROWS = 12  # up to here, one row at a time beats a tile of rows


def calibrate(errors: np.ndarray) -> np.ndarray:
    """Sorted absolute errors, thinned so that no interval read from them is narrower."""
    errors = np.sort(np.nan_to_num(np.abs(errors, dtype=np.float64), nan=np.finfo(float).max))
    if len(errors) <= _MOST_ERRORS:
        return errors
    ranks = -(-(len(errors) + 1) * np.arange(1, _MOST_ERRORS + 1) // (_MOST_ERRORS + 1))
    return errors[ranks - 1]


class _Runner:
    def __init__(self, steps: Programs, features: int) -> None:
        self._code, self._graph = assemble(steps), Graph.of(steps, features)

    def __call__(self, features: np.ndarray, devices: "Devices | None") -> np.ndarray:
        if features.shape[1] <= _GRAPH_ROWS:
            out = self._graph.predict(features)
        else:
            out = (devices or cpu).predict(self._code, features)
        # An overflow saturates, and one that has no sign gives 0.
        return out if np.count_nonzero(np.isfinite(out)) == len(out) else np.nan_to_num(out)


class _Ready(NamedTuple):
    encoding: Encoding  # of only the features that are read
    run: _Runner
    times: dict[int, TimeScale]  # of the time columns that are read, by their place in the schema


@dataclass(frozen=True, eq=False)
class Model(Contents):
    """Immutable. `max_size` always selects the best formula of the front that is no larger."""

    _ready: dict[Formula | None, _Ready] = field(default_factory=dict, init=False, repr=False)

    def predict(
        self, table: Table, *, max_size: int | None = None, devices: "Devices | None" = None
    ) -> np.ndarray:
        """A finite float64 for every row. Columns are matched by name."""
        encoding, run, times = self._prepared(max_size)
        for scale in times.values():
            if (column := find(table, scale.column.name)).kind == Kind.NUMBER:
                scale.check(column.values)
        if table.rows <= _chunk_rows(encoding):
            return run(encoding.encode(table), devices)
        return _in_chunks(
            table.rows, encoding, lambda rows: run(encoding.encode(table, rows), devices)
        )

    def predict_matrix(
        self, matrix: np.ndarray, *, max_size: int | None = None, devices: "Devices | None" = None
    ) -> np.ndarray:
        """As `predict`, for numbers [row, column] in the order of the schema or the source."""
        encoding, run, times = self._prepared(max_size)
        if self.source and len(encoding.schema) != matrix.shape[-1] == len(self.source.columns):
            matrix = matrix[..., match_columns(list(encoding.inputs), self.source.columns)]
        if times and matrix.shape[1:] == (len(encoding.schema),):
            for place, scale in times.items():
                scale.check(matrix[:, place])
        if matrix.ndim != 2 or len(matrix) <= _chunk_rows(encoding):
            return run(encoding.encode_matrix(matrix), devices)
        return _in_chunks(
            len(matrix),
            encoding,
            lambda rows: run(encoding.encode_matrix(matrix[rows]), devices),
        )

    def half_width(self, level: float, max_size: int | None = None) -> float:
        """Of the split-conformal interval that holds a new row's target with that probability."""
        if not 0 < level < 1:
            raise InvalidInput(f"an interval must lie between 0 and 1, such as 0.9, not {level}")
        errors = self.errors if max_size is None else self.formula(max_size).errors
        rank = max(1, math.ceil((len(errors) + 1) * level - 1e-9))
        if rank > len(errors):
            most = math.floor(1000 * len(errors) / (len(errors) + 1) + 1e-9) / 1000
            raise InvalidInput(
                f"too few rows were held out to calibrate a {level} interval: "
                f"the most that they support is {most:g}"
            )
        return float(errors[rank - 1])

    def formula(self, max_size: int) -> Formula:
        if not self.front:
            raise WrongState("this model has no front of formulas to choose from")
        fitting = [formula for formula in self.front if formula.size <= max_size]
        if not fitting:
            least = min(formula.size for formula in self.front)
            raise InvalidInput(f"no formula has at most {max_size} nodes: the smallest has {least}")
        return max(fitting, key=lambda formula: formula.size)  # each is better than those smaller

    def export(self, format: str = "text", max_size: int | None = None) -> str:
        """As `text`, `latex`, `python` or `c`."""
        from flashd.model.export import export

        source = self.source.columns if self.source else ()
        return export(format, self.target, self.encoding, self._steps(max_size), source)

    def sympy(self, max_size: int | None = None) -> Any:
        """An expression with one plain symbol for each feature that it uses."""
        from flashd.programs.algebra import simplify
        from flashd.programs.symbolic import to_sympy

        names = [feature.name for feature in self.encoding.features]
        return to_sympy(simplify(self._steps(max_size), len(names)), names)

    def to_json(self) -> bytes:
        return model_file.write(self)

    @staticmethod
    def from_json(text: bytes) -> "Model":
        """Raises InvalidInput or LimitExceeded unless the file is a sound model."""
        return Model(**vars(model_file.read(text)))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_ready": {}}

    def _steps(self, max_size: int | None) -> Programs:
        return self.steps if max_size is None else Programs.of([self.formula(max_size).program])

    def _prepared(self, max_size: int | None) -> _Ready:
        formula = None if max_size is None else self.formula(max_size)
        if formula not in self._ready:
            read, steps = self._steps(max_size).reading_only(len(self.encoding.features))
            encoding = self.encoding.only(read.tolist())
            times = time_scales(encoding.inputs, encoding.features)
            self._ready[formula] = _Ready(encoding, _Runner(steps, len(read)), times)
        return self._ready[formula]


def _chunk_rows(encoding: Encoding) -> int:
    return _CHUNK_CELLS // (len(encoding.features) + 4)


def _in_chunks(rows: int, encoding: Encoding, run: Callable[[slice], np.ndarray]) -> np.ndarray:
    out = np.empty(rows)
    for chunk in chunks(rows, _chunk_rows(encoding)):
        out[chunk] = run(chunk)
    return out
