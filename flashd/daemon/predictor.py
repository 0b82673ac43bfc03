"""Predictions: small ones at once on the event loop, large ones in pieces on threads."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from flashctl import limits
from flashctl.errors import LimitExceeded
from flashctl.results import Prediction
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


class Caller:
    """One caller's choices, and the one version that answers all of its batches."""

    __slots__ = ("_choice", "_half_width", "_interval", "_predictor", "_version", "model")

    def __init__(
        self, predictor: "Predictor", served: Served, choice: Choice, interval: float | None
    ) -> None:
        self._predictor, self.model, self._choice = predictor, served.model, choice
        self._version, self._interval = served.version, interval
        self._half_width = None if interval is None else self.model.half_width(interval, choice)

    @property
    def columns(self) -> list[str]:
        return [name for name, _ in self.model.encoding.schema]

    async def predict(self, rows: Table | np.ndarray) -> Prediction:
        model, (values, *widths) = self.model, await self._in_pieces(rows)
        if model.classes:
            return Prediction.of_classes(
                values, self._version, model.class_names, model.classes_are_numbers
            )
        return Prediction(values, self._version, self._half_width, model.never_negative, *widths)

    async def _in_pieces(self, rows: Table | np.ndarray) -> list[np.ndarray]:
        count, width = (rows.rows, len(rows.columns)) if isinstance(rows, Table) else rows.shape
        answers = count * max(len(self.model.outputs), len(self.model.classes))
        if 8 * answers > limits.MESSAGE_BYTES:
            raise LimitExceeded(
                f"an answer of {answers:,} numbers fits no message: send fewer rows in each"
            )
        work = (count + _LEAST_ROWS) * (self.model.nodes + _CELL_WORK * width)
        if isinstance(rows, Table):
            texts = sum(len(column.categories) for column in rows.columns)
            work += width * _NAMED_COLUMN_WORK + texts * _TEXT_WORK
        if work <= _INLINE_WORK:
            return self._compute(rows, None)
        step = max(1, min(_PIECE_ROWS // len(self.model.outputs), _PIECE_CELLS // width))
        loop, predictor = asyncio.get_running_loop(), self._predictor
        pieces = []
        for start in range(0, max(1, count), step):
            span = slice(start, start + step)
            piece = rows.take(span) if isinstance(rows, Table) else rows[span]
            done = loop.run_in_executor(predictor.threads, self._compute, piece, predictor.devices)
            pieces.append(await done)
        return [np.concatenate(each) for each in zip(*pieces, strict=True)]

    def _compute(self, rows: Table | np.ndarray, devices: Devices | None) -> list[np.ndarray]:
        """The model's answers and, with an interval, their half widths."""
        values = self.model.predict(rows, self._choice, devices)
        if self._interval is None:
            return [values]
        return [values, self.model.half_widths(self._interval, rows, values, self._choice)]


class Predictor:
    def __init__(self, versions: Versions, devices: Devices) -> None:
        self._versions, self.devices = versions, devices
        self.threads = ThreadPoolExecutor(max(2, devices.threads), "flash-predict")

    async def begin(
        self, name: str, version: int, choice: Choice, interval: float | None
    ) -> Caller:
        return Caller(self, await self._versions.get(name, version), choice, interval)
