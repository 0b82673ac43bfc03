"""Where instances run. An instance is plain data, so any process that has the table can run it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from flashctl.table import Table
from flashd.backends.cpu.crew import yield_to_predictions
from flashd.backends.devices import Devices
from flashd.learners.instance import Clock, Instance
from flashd.learners.learner import Learner, Outcome
from flashd.staging.options import TrainingOptions
from flashd.staging.table_key import TableKey
from flashd.training.checkpoint import Checkpoint


class Task(NamedTuple):
    number: int  # in the job; with the seed, it gives the instance's random numbers
    search: int
    spec: Any  # from the learner's `plan`
    alone: bool  # no other instance runs beside it, so it may spread over every GPU


def run_task(learners: Sequence[Learner[Any]], task: Task, clock: Clock) -> Outcome:
    learner = learners[task.search]
    instance = Instance.numbered(task.number, learner.data.options, clock)
    return learner.run(task.spec, instance, task.alone)


class Assignment(NamedTuple):
    """A job, as its executor sees it. From the first four, any process can make its learners."""

    table: Table
    key: TableKey
    options: TrainingOptions
    checkpoint: Checkpoint
    learners: Sequence[Learner[Any]]
    devices: Devices
    clock: Clock


class Executor(ABC):
    """Serves one job, on its event loop."""

    workers: tuple[str, ...] = ()  # the other processes that have run its instances

    @property
    @abstractmethod
    def slots(self) -> int:
        """How many instances it can run at once, just now. From any thread."""

    async def prepare(self) -> None:  # noqa: B027
        """Returns once instances can start, or the job is stopped. No time budget counts this."""

    @abstractmethod
    async def run(self, task: Task) -> Outcome | None:
        """Waits for a slot. None if the job's clock is over by then."""

    @abstractmethod
    async def close(self) -> None:
        """Returns once nothing uses the job's data any more."""


class Threads(Executor):
    def __init__(self, learners: Sequence[Learner[Any]], devices: Devices, clock: Clock) -> None:
        self._slots, self._learners, self._clock = devices.slots, learners, clock
        start = yield_to_predictions if devices.serving else None
        self._threads = ThreadPoolExecutor(self.slots, "flash-instance", start)

    @staticmethod
    def of(assignment: Assignment) -> Threads:
        return Threads(assignment.learners, assignment.devices, assignment.clock)

    @property
    def slots(self) -> int:
        return self._slots

    async def run(self, task: Task) -> Outcome | None:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._run, task)

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)

    def _run(self, task: Task) -> Outcome | None:
        if self._clock.over and task.number > 0:  # the first always runs, so there is a model
            return None
        return run_task(self._learners, task, self._clock)
