"""A trained model: the encoding, the fused formula, and the front of smaller formulas."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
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
from flashd.model.contents import Contents, Described, Formula, Source, Spread
from flashd.programs.program import Programs

if TYPE_CHECKING:
    from flashd.backends.devices import Devices
    from flashd.programs.expression import Expression

__all__ = ["SERVED", "Choice", "Formula", "Model", "Source", "calibrate"]

_CHUNK_CELLS = 2**21  # of features, encoded at once
_MOST_ERRORS = 999
_ABOUT_AS_GOOD = 1.02
_GRAPH_ROWS = 12  # up to here, one row at a time beats a tile of rows


def calibrate(errors: np.ndarray) -> np.ndarray:
    """Sorted absolute errors, thinned so that no interval read from them is narrower."""
    errors = np.sort(np.nan_to_num(np.abs(errors, dtype=np.float64), nan=np.finfo(float).max))
    if len(errors) <= _MOST_ERRORS:
        return errors
    ranks = -(-(len(errors) + 1) * np.arange(1, _MOST_ERRORS + 1) // (_MOST_ERRORS + 1))
    return errors[ranks - 1]


class _Runner:
    def __init__(self, steps: Programs, features: int, undefined: float = 0.0) -> None:
        self._undefined = undefined
        self._code, self._graph = assemble(steps), Graph.of(steps, features)

    def __call__(self, features: np.ndarray, devices: "Devices | None") -> np.ndarray:
        if features.shape[1] <= _GRAPH_ROWS:
            out = self._graph.predict(features)
        else:
            out = (devices or cpu).predict(self._code, features)
        # An overflow saturates, and a row on which a formula is undefined gives 0.
        return (
            out
            if np.count_nonzero(np.isfinite(out)) == len(out)
            else np.nan_to_num(out, nan=self._undefined)
        )


class _Ready(NamedTuple):
    encoding: Encoding  # of only the features that are read
    run: _Runner
    times: dict[int, TimeScale]  # of the time columns that are read, by their place in the schema


class Choice(NamedTuple):
    """Of a formula from the front. With neither, the model as it is served."""

    max_size: int | None = None  # the best one that is no larger
    best: bool = False  # the one that the evidence supports


SERVED = Choice()


@dataclass(frozen=True, eq=False)
class Model(Contents):
    """Immutable."""

    _ready: dict[Formula | Spread | None, _Ready] = field(
        default_factory=dict, init=False, repr=False
    )

    def predict(
        self, table: Table, choice: Choice = SERVED, devices: "Devices | None" = None
    ) -> np.ndarray:
        """A finite float64 for every row. Columns are matched by name."""
        return self._on_table(self._prepared(self.formula(choice)), table, devices)

    def predict_matrix(
        self, matrix: np.ndarray, choice: Choice = SERVED, devices: "Devices | None" = None
    ) -> np.ndarray:
        """As `predict`, for numbers [row, column] in the order of the schema or the source."""
        return self._on_matrix(self._prepared(self.formula(choice)), matrix, devices)

    def half_width(self, level: float, choice: Choice = SERVED) -> float:
        """Of an interval of one width for all rows, which holds that share of new targets."""
        return _quantile((self.formula(choice) or self).errors, level)

    def half_widths(
        self,
        level: float,
        rows: Table | np.ndarray,
        predictions: np.ndarray,
        choice: Choice = SERVED,
    ) -> np.ndarray:
        """Of each row's own interval."""
        if (spread := (self.formula(choice) or self).spread) is None:
            return np.full(len(predictions), self.half_width(level, choice))
        if spread not in self._ready:
            run = _Runner(spread.steps, len(spread.read) + 1, np.finfo(float).max)
            self._ready[spread] = _Ready(self.encoding.only(spread.read), run, {})
        on_rows = self._on_table if isinstance(rows, Table) else self._on_matrix
        scales = on_rows(self._ready[spread], rows, None, predictions)  # type: ignore[arg-type]
        with np.errstate(over="ignore"):
            return np.minimum(np.abs(scales) * _quantile(spread.errors, level), np.finfo(float).max)

    def formula(self, choice: Choice) -> Formula | None:
        if choice == SERVED:
            return None
        if not self.front:
            raise WrongState("this model has no front of formulas to choose from")
        if choice.max_size is None:
            return self._best
        if choice.best:
            raise InvalidInput("give either best or max_size, not both")
        fitting = [formula for formula in self.front if formula.size <= choice.max_size]
        if not fitting:
            least = min(formula.size for formula in self.front)
            raise InvalidInput(
                f"no formula has at most {choice.max_size} nodes: the smallest has {least}"
            )
        return max(fitting, key=lambda formula: formula.size)  # each is better than those smaller

    def export(self, format: str = "text", choice: Choice = SERVED) -> str:
        """As `text`, `latex`, `python` or `c`."""
        from flashd.model.export import export

        source = self.source.columns if self.source else ()
        return export(format, self.target, self.encoding, self._expression(choice), source)

    def described(self, format: str = "text", choice: Choice = SERVED) -> Described:
        text, formula = self.export(format, choice), self.formula(choice)
        if formula is None:
            return Described(text)
        scores = formula.size, formula.validation_rmse, formula.test_rmse
        return Described(text, *scores, formula is self._best, formula.statement)

    def sympy(self, choice: Choice = SERVED) -> Any:
        """An expression with one plain symbol for each feature that it uses."""
        from flashd.programs.symbolic import to_sympy

        return to_sympy(self._expression(choice), [each.name for each in self.encoding.features])

    def to_json(self) -> bytes:
        return model_file.write(self)

    @staticmethod
    def from_json(text: bytes) -> "Model":
        """Raises InvalidInput or LimitExceeded unless the file is a sound model."""
        return Model(**vars(model_file.read(text)))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_ready": {}}

    @property
    def _best(self) -> Formula:
        """A file of version 1 names none, so there it is the smallest that is about the best."""
        if self.best is not None:
            return self.front[self.best]
        least = min(each.validation_rmse for each in self.front)
        close = (each for each in self.front if each.validation_rmse <= _ABOUT_AS_GOOD * least)
        return min(close, key=lambda each: each.size)

    def _expression(self, choice: Choice) -> "Expression":
        from flashd.programs.algebra import simplify
        from flashd.programs.literal import literal

        formula = self.formula(choice) or (self._best if self.serves_best else None)
        if formula and formula.statement:
            return literal(formula.program)
        return simplify(self._steps(formula), len(self.encoding.features))

    def _steps(self, formula: Formula | None) -> Programs:
        return self.steps if formula is None else Programs.of([formula.program])

    def _prepared(self, formula: Formula | None) -> _Ready:
        if formula not in self._ready:
            read, steps = self._steps(formula).reading_only(len(self.encoding.features))
            encoding = self.encoding.only(read.tolist())
            times = time_scales(encoding.inputs, encoding.features)
            self._ready[formula] = _Ready(encoding, _Runner(steps, len(read)), times)
        return self._ready[formula]

    def _on_table(
        self, ready: _Ready, table: Table, devices: "Devices | None", more: np.ndarray | None = None
    ) -> np.ndarray:
        for scale in ready.times.values():
            if (column := find(table, scale.column.name)).kind == Kind.NUMBER:
                scale.check(column.values)
        return _in_chunks(ready, table.rows, partial(ready.encoding.encode, table), devices, more)

    def _on_matrix(
        self,
        ready: _Ready,
        matrix: np.ndarray,
        devices: "Devices | None",
        more: np.ndarray | None = None,
    ) -> np.ndarray:
        encoding, _, times = ready
        if self.source and len(encoding.schema) != matrix.shape[-1] == len(self.source.columns):
            matrix = matrix[..., match_columns(list(encoding.inputs), self.source.columns)]
        if times and matrix.shape[1:] == (len(encoding.schema),):
            for place, scale in times.items():
                scale.check(matrix[:, place])
        return _in_chunks(
            ready, len(matrix), lambda rows: encoding.encode_matrix(matrix[rows]), devices, more
        )


def _in_chunks(
    ready: _Ready,
    rows: int,
    encode: Callable[[slice], np.ndarray],
    devices: "Devices | None",
    more: np.ndarray | None,
) -> np.ndarray:
    """`more` is one further input, after the features."""
    length = _CHUNK_CELLS // (len(ready.encoding.features) + 4)
    if rows <= length and more is None:
        return ready.run(encode(slice(None)), devices)
    out = np.empty(rows)
    for chunk in chunks(rows, length):
        features = encode(chunk)
        out[chunk] = ready.run(
            features if more is None else np.vstack([features, more[chunk]]), devices
        )
    return out


def _quantile(errors: np.ndarray, level: float) -> float:
    """The split-conformal one."""
    if not 0 < level < 1:
        raise InvalidInput(f"an interval must lie between 0 and 1, such as 0.9, not {level}")
    rank = max(1, math.ceil((len(errors) + 1) * level - 1e-9))
    if rank > len(errors):
        most = math.floor(1000 * len(errors) / (len(errors) + 1) + 1e-9) / 1000
        raise InvalidInput(
            f"too few rows were held out to calibrate a {level} interval: "
            f"the most that they support is {most:g}"
        )
    return float(errors[rank - 1])
