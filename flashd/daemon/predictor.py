"""Predictions: small ones at once on the event loop, large ones in pieces on threads."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce
from time import perf_counter
from weakref import WeakKeyDictionary

import numpy as np

from flashctl import limits
from flashctl.errors import LimitExceeded
from flashctl.results import Prediction
from flashctl.table import Table
from flashd.backends.devices import Devices
from flashd.daemon.roster import Entry, Roster
from flashd.daemon.traffic import Traffic
from flashd.daemon.versions import Served, Versions
from flashd.data.columns import chunks
from flashd.model.model import SERVED, Choice, Surveyed
from flashd.model.survey import Sighting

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
_REPORT_SECONDS = 10  # a stream that stays open reports its rows this often,
_ROWS_OF_A_FILE = 1000  # unless its batches are so large that they may be those of a sorted file


class Caller:
    """One caller's choices, and the one version that answers all of its batches. `close` it."""

    def __init__(
        self,
        predictor: Predictor,
        entry: Entry,
        served: Served,
        choice: Choice,
        interval: float | None,
    ) -> None:
        self._predictor, self._entry, self._traffic = predictor, entry, predictor.traffic(entry)
        self.model, self._version, self._choice = served.model, served.version, choice
        self._interval = interval
        self._half_width = None if interval is None else self.model.half_width(interval, choice)
        self._seen: Sighting | None = None
        self._reported = perf_counter()

    @property
    def columns(self) -> list[str]:
        return [name for name, _ in self.model.encoding.schema]

    async def predict(self, rows: Table | np.ndarray) -> Prediction:
        traffic, began = self._traffic, perf_counter()
        traffic.batches += 1
        try:
            (values, causes, sighting), widths = await self._in_pieces(rows)
        except Exception:
            traffic.refused_batches += 1
            raise
        model, unfamiliar = self.model, self.model.unfamiliar(causes)
        self._seen = sighting if self._seen is None else self._seen.plus(sighting)
        traffic.rows += len(values)
        traffic.unfamiliar_rows += len(unfamiliar)
        traffic.seconds += perf_counter() - began
        if began > self._reported + _REPORT_SECONDS and len(values) < _ROWS_OF_A_FILE:
            self.close()
        if model.classes:
            answer = Prediction.of_classes(
                values, self._version, model.class_names, model.classes_are_numbers
            )
            return replace(answer, unfamiliar=unfamiliar)
        return Prediction(
            values,
            self._version,
            self._half_width,
            model.never_negative,
            widths,
            unfamiliar=unfamiliar,
            at_most_one=model.at_most_one,
        )

    def close(self) -> None:
        """Its rows count towards drift together, so that a sorted file raises no alarm."""
        is_served = self._version == self._entry.record.job.served_version
        if self._seen and is_served and self._choice == SERVED:
            self._traffic.saw(self._version, self.model, self._seen)
        self._seen, self._reported = None, perf_counter()

    async def _in_pieces(self, rows: Table | np.ndarray) -> tuple[Surveyed, np.ndarray | None]:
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
        loop, predictor = asyncio.get_running_loop(), self._predictor
        pieces = []
        for span in chunks(max(1, count), piece_rows(len(self.model.outputs), width)):
            piece = rows.take(span) if isinstance(rows, Table) else rows[span]
            done = loop.run_in_executor(predictor.threads, self._compute, piece, predictor.devices)
            pieces.append(await done)
        surveyed, widths = zip(*pieces, strict=True)
        values, causes, sightings = zip(*surveyed, strict=True)
        whole = Surveyed(
            np.concatenate(values), np.concatenate(causes), reduce(Sighting.plus, sightings)
        )
        return whole, None if self._interval is None else np.concatenate(widths)

    def _compute(
        self, rows: Table | np.ndarray, devices: Devices | None
    ) -> tuple[Surveyed, np.ndarray | None]:
        """The model's answers and, with an interval, their half widths."""
        surveyed = self.model.surveyed(rows, self._choice, devices)
        if self._interval is None:
            return surveyed, None
        return surveyed, self.model.half_widths(self._interval, rows, surveyed.values, self._choice)


def piece_rows(outputs: int, columns: int) -> int:
    return max(1, min(_PIECE_ROWS // outputs, _PIECE_CELLS // columns))


class Predictor:
    def __init__(self, roster: Roster, versions: Versions, devices: Devices) -> None:
        self._roster, self._versions, self.devices = roster, versions, devices
        self.threads = ThreadPoolExecutor(max(2, devices.threads), "flash-predict")
        self._traffic: WeakKeyDictionary[Entry, Traffic] = WeakKeyDictionary()

    async def begin(
        self, name: str, version: int, choice: Choice, interval: float | None
    ) -> Caller:
        entry = self._roster.get(name)
        return Caller(self, entry, await self._versions.get(name, version), choice, interval)

    def traffic(self, entry: Entry) -> Traffic:
        return self._traffic.get(entry) or self._traffic.setdefault(entry, Traffic())
