"""The daemon's one way to the learner: the devices, the compiled code, and slow blocking work."""

import asyncio
import gc
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from flashctl.errors import Damaged
from flashd.backends.devices import Devices
from flashd.daemon.failures import explained
from flashd.daemon.roster import Record
from flashd.data.store import ColumnStore
from flashd.ensemble.training import Training
from flashd.ensemble.warmup import warm_up

log = logging.getLogger("flashd")
T = TypeVar("T")


class Engine:
    def __init__(self, devices: Devices, store: ColumnStore) -> None:
        self.devices = devices
        self.activity = ""  # set, on the warming thread, while code compiles
        self.warm = asyncio.Event()
        self._store = store
        self._slow_work = ThreadPoolExecutor(4, "flash-slow")

    async def warm_up(self) -> None:
        try:
            await self.slowly(lambda: warm_up(self.devices, self._announce))
        except Exception as error:  # each job then meets the error itself, and reports it
            log.error("warming up failed: %s", explained(error))
        if self.activity:
            log.info("compiled")
        self.activity = ""
        gc.freeze()  # a full collection of numba's objects would hold every thread for 100 ms
        self.warm.set()

    async def prepare(self, record: Record, checkpoint: bytes | None = None) -> Training:
        """Split and encode a job's data, which checks its options against it."""
        options = record.options
        assert options

        def construct() -> Training:
            try:
                table = self._store.open(record.digest)
            except Damaged as error:
                dataset = record.job.dataset
                raise Damaged(f"dataset {dataset!r} is damaged ({error}): add it again") from None
            return Training(
                table,
                options,
                self.devices,
                key=record.digest,
                checkpoint=checkpoint,
                renewed=record.renewed and checkpoint is not None,
            )

        return await self.slowly(construct)

    async def forget(self, digest: str) -> None:
        await asyncio.to_thread(self.devices.drop, digest)

    async def slowly(self, work: Callable[[], T]) -> T:
        """Run what may take seconds on threads that no prediction or status waits for."""
        return await asyncio.wrap_future(self._slow_work.submit(work))

    def _announce(self, message: str) -> None:
        self.activity = message
        log.info("%s", message)
