"""The process that runs instances on one GPU, or on some of a node's cores. It is a Ray actor.

Specs and outcomes travel as bytes. As objects, their arrays would arrive read-only, and numba
would compile everything again for those.
"""

import asyncio
import hashlib
import logging
import pickle
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import flashctl
from flashctl.table import Table
from flashd.backends.devices import Devices, DeviceStatus
from flashd.learners.instance import Clock
from flashd.staging.options import TrainingOptions
from flashd.staging.table_key import TableKey
from flashd.training.blas import single_threaded_blas
from flashd.training.executor import Threads
from flashd.training.setup import Setup, Stored
from flashd.training.warmup import warm_up

log = logging.getLogger("flashd")


class Greeting(NamedTuple):
    source: str  # from `source_digest`
    block_bytes: int


class _Job(NamedTuple):
    threads: Threads
    clock: Clock  # it has no limit: the driver says when time is up, so no two clocks must agree


@cache
def source_digest() -> str:
    """Two copies of Flash give the same model only if they agree in this."""
    digest = hashlib.sha256()
    for package in (Path(__file__).parents[1], Path(flashctl.__file__).parent):
        for path in sorted(package.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


class Worker:
    """Every method runs on the actor's event loop, and calls may overtake each other."""

    def __init__(self, device: str, threads: int) -> None:
        self._devices = Devices(device, threads)
        self._jobs: dict[str, _Job] = {}
        self._for_life = ExitStack()
        self._for_life.enter_context(single_threaded_blas())

    async def greet(self) -> Greeting:
        return Greeting(source_digest(), self._devices.block_bytes)

    async def warm_up(self) -> None:
        await asyncio.to_thread(warm_up, self._devices, log.info)

    async def status(self) -> DeviceStatus:
        """Of the device that it computes on, with the fault of a GPU that it has had to leave."""
        devices = await asyncio.to_thread(self._devices.status)
        in_use = next(each for each in devices if not each.fault)
        return replace(in_use, fault=devices[0].fault)

    async def open(
        self, job: str, table: Table, key: TableKey, options: TrainingOptions, checkpoint: bytes
    ) -> None:
        setup = await asyncio.to_thread(
            Setup, table, options, self._devices, key, Stored(checkpoint)
        )
        learners, clock = [search.learner for search in setup.outputs.searches], Clock()
        self._jobs[job] = _Job(Threads(learners, self._devices, clock), clock)

    async def run(self, job: str, task: bytes) -> tuple[bytes, int]:
        """The outcome or None, as from an executor, and the job's generations here so far."""
        if job not in self._jobs:
            return pickle.dumps(None), 0
        threads, clock = self._jobs[job]
        return pickle.dumps(await threads.run(pickle.loads(task))), clock.generations

    async def tell(self, job: str, is_over: bool) -> int:
        """Returns the job's generations here so far."""
        if job not in self._jobs:
            return 0
        clock = self._jobs[job].clock
        clock.stopped |= is_over
        return clock.generations

    async def close(self, job: str, opened: None) -> None:
        """Given the result of `open`, so that it cannot overtake that. The blocks stay."""
        threads, clock = self._jobs.pop(job)
        clock.stopped = True
        await threads.close()

    async def drop(self, key_prefix: str) -> None:
        await asyncio.to_thread(self._devices.drop, key_prefix)
