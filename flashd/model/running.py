"""Runs some of a model's programs on raw rows, which are encoded once for all of them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.table import Kind, Table
from flashd.backends import cpu
from flashd.backends.code import assemble
from flashd.backends.cpu.graph import Graph
from flashd.data.columns import chunks, find
from flashd.data.encoding import Encoding
from flashd.data.kinds import time_scales
from flashd.programs.program import Programs

if TYPE_CHECKING:
    from flashd.backends.devices import Devices

_CHUNK_CELLS = 2**21  # of features, encoded at once
_GRAPH_ROWS = 12  # up to here, one row at a time beats a tile of rows

type Watch = Callable[
    [np.ndarray, slice], None
]  # is shown the features of some rows, and which they are


class Runner:
    """Of steps that read the features `read`, then any further input."""

    def __init__(
        self, read: np.ndarray, steps: Programs, inputs: int, undefined: float = 0.0
    ) -> None:
        self.read, self._undefined = read, undefined
        self._code, self._graph = assemble(steps), Graph.of(steps, inputs)

    def __call__(self, inputs: np.ndarray, devices: Devices | None) -> np.ndarray:
        if inputs.shape[1] <= _GRAPH_ROWS:
            out = self._graph.predict(inputs)
        else:
            out = (devices or cpu).predict(self._code, inputs)
        # An overflow saturates, and a row on which a formula is undefined gives 0.
        if np.count_nonzero(np.isfinite(out)) == len(out):
            return out
        return np.nan_to_num(out, nan=self._undefined)


class Ready:
    """Its results are [runner, row]. So is `more`: each runner's one further input.

    The feature `exposure` must be 0 or more in every row.
    """

    def __init__(
        self, encoding: Encoding, runners: Sequence[Runner], exposure: int | None = None
    ) -> None:
        read = np.unique(np.concatenate([each.read for each in runners])).astype(np.intp)
        self.read, self._encoding, self._runners = read, encoding.only(read.tolist()), runners
        self._own = [
            np.searchsorted(read, each.read) if len(each.read) < len(read) else None
            for each in runners
        ]
        self._times = time_scales(self._encoding.inputs, self._encoding.features)
        self._exposure = None if exposure is None else int(np.searchsorted(read, exposure))

    def on_table(
        self, table: Table, devices: Devices | None, more: np.ndarray | None, watch: Watch | None
    ) -> np.ndarray:
        for scale in self._times.values():
            if (column := find(table, scale.column.name)).kind == Kind.NUMBER:
                scale.check(column.values)
        encode = partial(self._encoding.encode, table)
        return self._in_chunks(table.rows, encode, devices, more, watch)

    def on_matrix(
        self,
        matrix: np.ndarray,
        devices: Devices | None,
        more: np.ndarray | None,
        watch: Watch | None,
    ) -> np.ndarray:
        encoding = self._encoding
        if self._times and matrix.shape[1:] == (len(encoding.schema),):
            for place, scale in self._times.items():
                scale.check(matrix[:, place])
        return self._in_chunks(
            len(matrix), lambda rows: encoding.encode_matrix(matrix[rows]), devices, more, watch
        )

    def _in_chunks(
        self,
        rows: int,
        encode: Callable[[slice], np.ndarray],
        devices: Devices | None,
        more: np.ndarray | None,
        watch: Watch | None,
    ) -> np.ndarray:
        out = np.empty((len(self._runners), rows))
        length = _CHUNK_CELLS // (len(self._encoding.features) + 4)
        for chunk in chunks(rows, length) if rows > length else (slice(None),):
            features = encode(chunk)
            if self._exposure is not None and (features[self._exposure] < 0).any():
                name = self._encoding.features[self._exposure].column
                raise InvalidInput(
                    f"the exposure {name!r} is missing, negative or infinite in some row"
                )
            if watch:
                watch(features, chunk)
            for at, (run, own) in enumerate(zip(self._runners, self._own, strict=True)):
                inputs = features if own is None else features[own]
                out[at, chunk] = run(
                    inputs if more is None else np.vstack([inputs, more[at, chunk]]), devices
                )
        return out
