"""Predictions: small ones at once on the event loop, large ones in pieces on threads."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from flashctl.table import Table
from flashd.backends.devices import Devices
from flashd.daemon.versions import Served, Versions
from flashd.model.model import Choice

# Work of up to about a third of a millisecond is done on the loop. A hop to a thread and back
# costs nearly as much, and far more when training has every core.
_INLINE_WORK = 2_000_000  # in node-rows
_CELL_WORK = 20
_NAMED_COLUMN_WORK = 20_000  # Python matches and reads each one
_TEXT_WORK = 10_000  # Python may have to parse each distinct one
_LEAST_ROWS = 8  # a vector register's worth

# A cancelled call wastes one piece at most, and calls of any size take turns.
_PIECE_ROWS = 2**16
_PIECE_CELLS = 2**21


class Answer(NamedTuple):
    values: np.ndarray
    half_widths: np.ndarray | None


class Prediction:
    """One caller's choices, and the one version that answers all of its batches."""

    __slots__ = ("_choice", "_interval", "_model", "_predictor", "half_width", "version")

    def __init__(
        self, predictor: "Predictor", served: Served, choice: Choice, interval: float | None
    ) -> None:
        self._predictor, self._model, self._choice = predictor, served.model, choice
        self.version, self._interval = served.version, interval
        self.half_width = None if interval is None else self._model.half_width(interval, choice)

    @property
    def never_negative(self) -> bool:
        return self._model.never_negative

    @property
    def columns(self) -> list[str]:
        return [name for name, _ in self._model.encoding.schema]

    async def of(self, rows: Table | np.ndarray) -> Answer:
        count, width = (rows.rows, len(rows.columns)) if isinstance(rows, Table) else rows.shape
        work = (count + _LEAST_ROWS) * (len(self._model.steps.ops) + _CELL_WORK * width)
        if isinstance(rows, Table):
            texts = sum(len(column.categories) for column in rows.columns)
            work += width * _NAMED_COLUMN_WORK + texts * _TEXT_WORK
        if work <= _INLINE_WORK:
            return self._compute(rows, None)
        step = max(1, min(_PIECE_ROWS, _PIECE_CELLS // width))
        loop, predictor = asyncio.get_running_loop(), self._predictor
        pieces = []
        for start in range(0, max(1, count), step):
            span = slice(start, start + step)
            piece = rows.take(span) if isinstance(rows, Table) else rows[span]
            done = loop.run_in_executor(predictor.threads, self._compute, piece, predictor.devices)
            pieces.append(await done)
        values, widths = zip(*pieces, strict=True)
        return Answer(
            np.concatenate(values), None if self._interval is None else np.concatenate(widths)
        )

    def _compute(self, rows: Table | np.ndarray, devices: Devices | None) -> Answer:
        model, choice = self._model, self._choice
        if isinstance(rows, Table):
            values = model.predict(rows, choice, devices)
        else:
            values = model.predict_matrix(rows, choice, devices)
        if self._interval is None:
            return Answer(values, None)
        return Answer(values, model.half_widths(self._interval, rows, values, choice))


class Predictor:
    def __init__(self, versions: Versions, devices: Devices) -> None:
        self._versions, self.devices = versions, devices
        self.threads = ThreadPoolExecutor(max(2, devices.threads), "flash-predict")

    async def begin(
        self, name: str, version: int, choice: Choice, interval: float | None
    ) -> Prediction:
        return Prediction(self, await self._versions.get(name, version), choice, interval)
