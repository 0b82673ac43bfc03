"""First come, first served. Running jobs have equal numbers of instances, and so equal shares."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from flashctl import limits
from flashctl.errors import LimitExceeded
from flashd.daemon.roster import Entry
from flashd.daemon.run import Run

if TYPE_CHECKING:
    from flashd.training.runner import Training


class Scheduler:
    def __init__(self, launch: Callable[[Entry, Training | None], Run]) -> None:
        self._launch = launch
        self.running: dict[Entry, Run] = {}
        self.queued: list[Entry] = []
        self.closed = False

    def check_room(self) -> None:
        if len(self.queued) >= limits.QUEUED_JOBS:
            raise LimitExceeded(f"the limit of {limits.QUEUED_JOBS:,} queued jobs is reached")

    def submit(self, entry: Entry, training: Training | None = None) -> None:
        """A job that must wait lets go of `training`, so a long queue holds no data."""
        if self.closed:
            return
        entry.settled.clear()
        if len(self.running) >= limits.RUNNING_JOBS:
            self.queued.append(entry)
            return
        self.running[entry] = run = self._launch(entry, training)
        run.task.add_done_callback(lambda _: self._ended(entry))

    async def withdraw(self, entry: Entry) -> None:
        """Take a job out of the queue or off the devices, leaving its record as it is."""
        if entry in self.queued:
            self.queued.remove(entry)
        if run := self.running.get(entry):
            run.task.cancel()
            await asyncio.wait([run.task])

    async def close(self) -> None:
        self.closed = True
        for entry in self.queued:
            entry.settled.set()
        self.queued.clear()
        await asyncio.gather(*map(self.withdraw, self.running))

    def _ended(self, entry: Entry) -> None:
        del self.running[entry]
        if entry.record.job.ended or self.closed:
            entry.settled.set()
        if self.queued:
            self.submit(self.queued.pop(0))
