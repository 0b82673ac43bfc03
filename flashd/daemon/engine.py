"""The daemon's one way to the learner: the devices, the compiled code, and slow blocking work."""

import asyncio
import gc
import logging
from collections.abc import Callable, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from flashctl import limits
from flashctl.errors import Damaged
from flashctl.table import UNKNOWN, Table
from flashd.backends.cpu.crew import yield_to_predictions
from flashd.daemon.failures import explained
from flashd.daemon.records import Record, digests_of
from flashd.data.store import ColumnStore
from flashd.staging.options import TrainingOptions
from flashd.staging.table_key import TableKey
from flashd.training.hardware import Hardware

if TYPE_CHECKING:
    from flashd.model.model import Model
    from flashd.training.runner import Training
    from flashd.training.setup import Start

log = logging.getLogger("flashd")


class Engine:
    def __init__(self, hardware: Hardware, store: ColumnStore) -> None:
        self.hardware, self.devices = hardware, hardware.devices
        self.activity = ""  # set, on the warming thread, while code compiles
        # The learner is imported after the daemon answers. Work that may import waits for that,
        # since two threads that import one package can deadlock.
        self.imported, self.warm = asyncio.Event(), asyncio.Event()
        self.trained_on: set[str] = set()  # the digests of tables whose blocks devices may hold
        self._store = store
        self._slow_work = ThreadPoolExecutor(4, "flash-slow")
        self._background = ThreadPoolExecutor(
            limits.RUNNING_JOBS, "flash-store", yield_to_predictions
        )

    async def warm_up(self) -> None:
        try:
            warmup = await asyncio.to_thread(import_module, "flashd.training.warmup")
            self.imported.set()
            await self.slowly(lambda: warmup.warm_up(self.devices, self._announce))
        except Exception as error:  # each job then meets the error itself, and reports it
            log.error("warming up failed: %s", explained(error))
        if self.activity:
            log.info("compiled")
        self.activity = ""
        gc.freeze()  # a full collection of numba's objects would hold every thread for 100 ms
        self.imported.set()
        self.warm.set()

    async def options(self, targets: Sequence[str], given: Mapping[str, Any]) -> TrainingOptions:
        """Waits for the GPUs' check, since a job's width is for the devices that work."""

        def settle() -> TrainingOptions:
            self.devices.prepare(log.info)
            return self.hardware.options(targets, given)

        return await self.slowly(settle)

    async def prepare(
        self, record: Record, checkpoint: bytes | None = None, model: Model | None = None
    ) -> Training:
        """Split and encode a job's data, which checks its options against it."""

        def construct() -> Training:
            from flashd.training.setup import Stored

            return self._training(
                record, Stored(checkpoint, model, record.renewed) if checkpoint else None
            )

        return await self.slowly(construct)

    async def prepare_update(
        self, record: Record, served: Model, checkpoint: bytes | None, unseen_rows: int
    ) -> Training:
        def construct() -> Training:
            from flashd.training.setup import Earlier

            return self._training(record, Earlier(served, checkpoint, unseen_rows))

        return await self.slowly(construct)

    async def keep_only(self, digests: Set[str]) -> None:
        """Free the blocks of any other table."""
        unwanted, self.trained_on = self.trained_on - digests, self.trained_on & digests
        for digest in unwanted:
            await asyncio.to_thread(self.hardware.drop, digest)

    async def slowly[T](self, work: Callable[[], T]) -> T:
        """Run what may take seconds on threads that no prediction or status waits for."""
        await self.imported.wait()
        return await asyncio.wrap_future(self._slow_work.submit(work))

    async def in_background[T](self, work: Callable[[], T]) -> T:
        """Run a job's own work at the priority of its training."""
        return await asyncio.wrap_future(self._background.submit(work))

    def _training(self, record: Record, start: Start) -> Training:
        from flashd.training.runner import Training

        assert record.options
        try:
            table = self._store.open(*record.segments)
        except Damaged as error:
            dataset = record.job.dataset
            raise Damaged(f"dataset {dataset!r} is damaged ({error}): add it again") from None
        columns = (replace(c, reading=record.readings.get(c.name, UNKNOWN)) for c in table.columns)
        table = Table(tuple(columns), record.missing)
        earlier = (*digests_of(record.segments)[:-1], *filter(None, [record.grown_from]))
        key = TableKey(record.digest, earlier)
        return Training(table, record.options, self.devices, key=key, start=start)

    def _announce(self, message: str) -> None:
        self.activity = message
        log.info("%s", message)
