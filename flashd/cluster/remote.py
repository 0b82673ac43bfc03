"""The executor that hands a job's instances to a cluster's workers."""

import asyncio
import itertools
import logging
import pickle
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import ray
from ray.exceptions import RayError, RayTaskError

from flashctl.errors import WrongState
from flashctl.table import Table
from flashd.cluster.pool import Hired, Pool
from flashd.learners.learner import Outcome
from flashd.training.executor import Assignment, Executor, Task, Threads

log = logging.getLogger("flashd")

_TICK_SECONDS = 0.05  # how late the workers may hear that time is up
_PROGRESS_SECONDS = 1.0  # between counts of a worker's generations
_MOST_LOSSES = 5  # of one instance, before it is taken to be what kills its workers


@dataclass(eq=False)
class _Post:
    """A worker's part in this job."""

    worker: Hired
    generations: int = 0
    is_open: bool = False


class Remote(Executor):
    """The table goes to each node once. After that, only specs and outcomes travel."""

    def __init__(self, pool: Pool, assignment: Assignment) -> None:
        self._pool, self._assignment, self._clock = pool, assignment, assignment.clock
        self._job = uuid.uuid4().hex
        self._posts: dict[Hired, _Post] = {}
        self._over = asyncio.Event()
        # Free slots, a worker's first before any worker's second, so that the load is even.
        # None stands for the end of the job.
        self._seats: asyncio.PriorityQueue[tuple[int, int, _Post | None]] = asyncio.PriorityQueue()
        self._arrivals = itertools.count()
        self._failure: BaseException | None = None
        self._supervising = asyncio.create_task(self._supervise())
        # Once time is up this runs nothing but a first instance, which must not wait for a worker.
        self._local = Threads.of(assignment)

    @property
    def slots(self) -> int:
        return max(1, sum(p.worker.place.slots for p in list(self._posts.values()) if p.is_open))

    async def prepare(self) -> None:
        self._seats.put_nowait(await self._seat())

    async def run(self, task: Task) -> Outcome | None:
        message = pickle.dumps(task)
        for _ in range(_MOST_LOSSES):
            rank, _, post = await self._seat()
            if post is None:
                return await self._local.run(task)
            try:
                outcome, generations = await post.worker.actor.run.remote(self._job, message)
            except RayTaskError as error:
                raise error.cause from None
            except RayError:
                post.is_open = False
                log.warning("instance %d was lost with %s", task.number, post.worker.place.name)
                continue
            finally:
                self._offer(rank, post)
            self._count(post, generations)
            self.workers = tuple(sorted({*self.workers, post.worker.place.name}))
            return pickle.loads(outcome)
        raise WrongState(f"{_MOST_LOSSES} workers have died on one instance: is memory short?")

    async def close(self) -> None:
        self._supervising.cancel()
        await asyncio.wait([self._supervising])
        await self._local.close()

    async def _seat(self) -> tuple[int, int, _Post | None]:
        while True:
            *_, post = seat = await self._seats.get()
            if post is None:
                self._seats.put_nowait(seat)  # for all who wait
                if self._failure:
                    raise self._failure
            if post is None or post.is_open:
                return seat

    def _offer(self, rank: int, post: _Post | None) -> None:
        self._seats.put_nowait((rank, next(self._arrivals), post))

    async def _supervise(self) -> None:
        """Gives each worker that becomes ready a post, until time is up."""
        table, key, options, checkpoint, *_ = self._assignment
        try:
            shared = await asyncio.to_thread(lambda: ray.put(_portable(table)))
            progress = await asyncio.to_thread(lambda: ray.put(checkpoint.to_bytes()))
            async with asyncio.TaskGroup() as attending:
                while not self._clock.over:
                    self._pool.check()
                    for worker in self._pool.workers:
                        if worker.is_ready and worker not in self._posts:
                            self._posts[worker] = post = _Post(worker)
                            attend = self._attend(post, shared, key, options, progress)
                            attending.create_task(attend)
                    await asyncio.sleep(_TICK_SECONDS)
                self._over.set()
                self._offer(-1, None)
        except Exception as error:
            failure = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            self._failure = failure.cause if isinstance(failure, RayTaskError) else failure
            self._offer(-1, None)

    async def _attend(self, post: _Post, *job: Any) -> None:
        """Opens the job on a worker, passes on its end, and closes it when cancelled."""
        actor = post.worker.actor
        opened = actor.open.remote(self._job, *job)
        try:
            await opened
            post.is_open = True
            for rank in range(post.worker.place.slots):
                self._offer(rank, post)
            while post.is_open:
                is_over = self._over.is_set()
                self._count(post, await actor.tell.remote(self._job, is_over))
                if is_over:
                    await asyncio.Future()  # its instances have yet to return their best
                # Not `wait_for`, which loses a cancellation that comes together with the event.
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PROGRESS_SECONDS):
                        await self._over.wait()
        except RayTaskError:
            raise
        except RayError:
            pass  # it has died
        finally:
            post.is_open = False
            actor.close.remote(self._job, opened)
        ray.kill(actor)  # one that was only cut off makes way for a successor

    def _count(self, post: _Post, generations: int) -> None:
        self._clock.generations += max(0, generations - post.generations)
        post.generations = max(generations, post.generations)


def _portable(table: Table) -> Table:
    """With arrays that a node's workers can share in Ray's store, and texts that are not mapped."""
    columns = (
        replace(each, values=np.ascontiguousarray(each.values), categories=list(each.categories))
        for each in table.columns
    )
    return replace(table, columns=tuple(columns))
