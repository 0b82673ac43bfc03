"""Runs a job: instances as async tasks, fused in the order of their numbers."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from typing import Any

from flashctl.table import Table
from flashd.backends.cpu.crew import yield_to_predictions
from flashd.backends.devices import Devices
from flashd.learners.instance import Clock
from flashd.learners.learner import Outcome
from flashd.model.model import Model
from flashd.staging.options import TrainingOptions
from flashd.staging.table_key import TableKey
from flashd.training.blas import single_threaded_blas
from flashd.training.ensemble import Ensemble, Snapshot
from flashd.training.executor import Assignment, Executor, Threads
from flashd.training.setup import Setup, Start
from flashd.training.summary import Progress, StopReason, Summary
from flashd.training.verdict import Verdict

__all__ = ["Snapshot", "Training"]


class Training:
    """Creating one splits and encodes the table, which blocks.

    `key` names the table's content, so that jobs that read it alike share a resident copy.
    """

    def __init__(
        self,
        table: Table,
        options: TrainingOptions,
        devices: Devices,
        *,
        key: TableKey | None = None,
        start: Start = None,
    ) -> None:
        self._options, self._devices, key = options, devices, key or TableKey(uuid.uuid4().hex)
        with single_threaded_blas():
            setup = Setup(table, options, devices, key, start)
            self._ensemble, self.first_row = Ensemble(setup), setup.first_row
        progress, budget = self._ensemble.progress, options.time_budget
        self._clock = Clock(progress.seconds, budget and progress.budget_start + budget)
        self._assignment = Assignment(
            table, key, options, progress, self._ensemble.learners, devices, self._clock
        )
        self._running: dict[int, asyncio.Task[Outcome | None]] = {}
        self._executor: Executor | None = None
        self._stop_asked = False

    @property
    def summary(self) -> Summary:
        return self._ensemble.summary

    @property
    def progress(self) -> Progress:
        unfinished = sum(not task.done() for task in list(self._running.values()))
        at_work = min(unfinished, self._executor.slots) if self._executor else 0
        return Progress(self._clock.seconds, at_work, self._clock.generations)

    def checkpoint(self) -> bytes:
        """Before it runs. After that, each snapshot has its own."""
        return self._ensemble.progress.to_bytes()

    def verdict(self, served: Model, unseen_rows: int) -> Verdict:
        return self._ensemble.verdict(served, unseen_rows)

    def stop(self) -> None:
        """From any thread: running instances return their best so far, and the job ends."""
        self._stop_asked = self._clock.stopped = True

    async def run(
        self,
        publish: Callable[[Snapshot], Awaitable[None]],
        executor_of: Callable[[Assignment], Executor] = Threads.of,
    ) -> None:
        """Publish a snapshot after each fusion, and a last one that has a stop reason.

        Cancelling abandons the running instances, so the last checkpoint restarts exactly.
        """
        start = yield_to_predictions if self._devices.serving else None
        self._fusing = ThreadPoolExecutor(1, "flash-fusion", start)
        self._executor = executor = executor_of(self._assignment)
        with single_threaded_blas():
            try:
                await executor.prepare()
                self._clock.start()
                while not (reason := self._reason_to_end()):
                    self._launch(executor)
                    outcome = await self._running[index := self._ensemble.progress.instances]
                    del self._running[index]
                    if outcome is None:
                        reason = self._interruption()
                        break
                    seconds = self._clock.seconds
                    snapshot = await self._in_thread(self._ensemble.absorb, outcome, seconds)
                    await publish(_with_workers(snapshot, executor))
                await self._abandon()
                snapshot = await self._in_thread(self._ensemble.finish, reason)
                await publish(_with_workers(snapshot, executor))
            finally:
                await self._abandon()
                # The threads must be done with the job's data before its owner may drop it.
                await executor.close()
                await asyncio.to_thread(self._fusing.shutdown)

    def _interruption(self) -> StopReason:
        return StopReason.STOPPED if self._stop_asked else StopReason.TIME_BUDGET

    def _reason_to_end(self) -> StopReason | None:
        if self._ensemble.progress.instances >= (self._options.max_instances or float("inf")):
            return self._interruption() if self._clock.over else StopReason.MAX_INSTANCES
        return StopReason.HALTED if not self._clock.over and self._ensemble.has_halted else None

    def _launch(self, executor: Executor) -> None:
        end = self._options.max_instances or float("inf")
        ready = [at for at in islice(self._ensemble.ready(), 4 * executor.slots) if at < end]
        for index in ready:
            if index not in self._running:
                task = self._ensemble.task(index, alone=len(ready) == 1)
                self._running[index] = asyncio.create_task(executor.run(task))

    async def _abandon(self) -> None:
        self._clock.stopped = True
        tasks = [self._running.pop(index) for index in list(self._running)]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _in_thread[T](self, function: Callable[..., T], *arguments: Any) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._fusing, function, *arguments)


def _with_workers(snapshot: Snapshot, executor: Executor) -> Snapshot:
    devices = executor.workers or snapshot.summary.devices
    return replace(snapshot, summary=replace(snapshot.summary, devices=devices))
