"""What a user can do to a job."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from flashctl.errors import InvalidInput, NotFound, Unavailable, WrongState
from flashctl.results import Job, JobDetails
from flashd.daemon.database import Statement
from flashd.daemon.datasets import Datasets
from flashd.daemon.engine import Engine
from flashd.daemon.records import Origin, Record, StoredDetails, StoredState, shown
from flashd.daemon.roster import Entry, Roster
from flashd.daemon.run import restored
from flashd.daemon.scheduler import Scheduler
from flashd.daemon.summaries import imported, summarised
from flashd.daemon.tasks import set_within, whole
from flashd.daemon.versions import Served, Versions, insertions
from flashd.model.model import Model
from flashd.staging.options import TrainingOptions
from flashd.training.summary import StopReason

if TYPE_CHECKING:
    from flashd.training.runner import Training

log = logging.getLogger("flashd")

_WATCH_SECONDS = 0.2


class _Work(NamedTuple):
    """What is to be stored under a name: a job that is ready to train, or an imported model."""

    record: Record
    details: StoredDetails | None
    statements: Sequence[Statement] = ()
    training: Training | None = None
    served: Served | None = None


class Jobs:
    def __init__(
        self,
        roster: Roster,
        scheduler: Scheduler,
        datasets: Datasets,
        versions: Versions,
        engine: Engine,
    ) -> None:
        self._roster, self._scheduler, self._datasets = roster, scheduler, datasets
        self._versions, self._engine = versions, engine

    async def start(
        self,
        name: str,
        dataset: str,
        targets: Sequence[str],
        given: Mapping[str, Any],
        replace: bool,
    ) -> Job:
        self._scheduler.check_room()
        options = await self._engine.options(targets, given)
        stored = self._datasets.get(dataset)

        async def prepared(before: Record, origin: Origin) -> _Work:
            training = await self._engine.prepare(
                record := before.restarted(origin, stored, options)
            )
            record, details = await asyncio.to_thread(summarised, record, training.summary)
            self._scheduler.check_room()
            return _Work(record, details, training=training)

        async with self._datasets.pinned(stored.name, stored.segments, name or targets[0]):
            if replace and self._roster.has(name):
                return await self._replace(name, partial(prepared, origin=Origin.REPLACE))
            with self._roster.reserve(name, targets[0]) as name:
                return await self._add(await prepared(await self._roster.blank(name), Origin.TRAIN))

    async def add_model(self, name: str, content: bytes, replace: bool) -> Job:
        model = await self._engine.slowly(lambda: Model.from_json(content))

        def work(before: Record) -> _Work:
            record, details = imported(before.restarted(Origin.IMPORT, None, None), model)
            served = Served.ready(model, record.job.model_version, len(content))
            return _Work(record.holding(0), details, insertions(record, content), served=served)

        async def prepared(before: Record) -> _Work:
            return await self._engine.slowly(lambda: work(before))

        if replace and self._roster.has(name):
            return await self._replace(name, prepared)
        with self._roster.reserve(name, model.targets[0]) as name:
            return await self._add(await prepared(await self._roster.blank(name)))

    def list(self) -> list[Job]:
        return [self._view(entry) for entry in self._roster.all()]

    async def get(self, name: str) -> Job:
        return await self.detailed(self._roster.get(name))

    async def watch(self, name: str) -> AsyncIterator[Job]:
        """Each watcher reads the state when it is ready to, so a slow one holds nobody up."""
        entry = self._roster.get(name)
        while self._is_active(entry):
            yield self._view(entry)
            await set_within(entry.settled, _WATCH_SECONDS)
        yield await self.detailed(entry)

    async def wait(self, name: str) -> Job:
        entry = self._roster.get(name)
        while self._is_active(entry):
            await entry.settled.wait()
        return await self.detailed(entry)

    @whole
    async def stop(self, name: str) -> Job:
        async with self.controlling(self._roster.get(name)) as entry:
            if (run := self._scheduler.running.get(entry)) and not self._engine.activity:
                run.stop()
                await asyncio.wait([run.task])
            if self._is_active(entry):  # it has not begun, so it has no best so far to wait for
                async with self._withdrawn(entry):
                    stopped = {
                        "state": StoredState.STOPPED,
                        "stop_reason": StopReason.STOPPED.value,
                    }
                    await self._roster.save(entry, entry.record.with_job(**stopped))
                await self._datasets.free_blocks()
            return await self.detailed(entry)

    @whole
    async def resume(self, name: str, time_budget: float | None, max_instances: int | None) -> Job:
        async with self.controlling(self._roster.get(name)) as entry:
            record = entry.record
            if not record.job.ended:
                raise WrongState(f"job {name!r} is already {self._view(entry).state}")
            if record.options is None:
                raise WrongState(f"model {name!r} has no training to resume: it was not made here")
            if not self._datasets.holds(record.segments):
                raise WrongState(f"dataset {record.job.dataset!r} was removed: add it again first")
            self._scheduler.check_room()
            options = _renewed(record.options, record.job.instances, time_budget, max_instances)
            record = replace(record, options=options, renewed=True).with_job(
                state=StoredState.QUEUED,
                stop_reason=None,
                error="",
                time_budget=options.time_budget,
                max_instances=options.max_instances,
            )
            async with self._datasets.pinned(record.job.dataset, record.segments, name):
                training = await restored(entry, record, self._engine, self._roster, self._versions)
                await self._roster.save(entry, record)
            self._scheduler.submit(entry, training)
            log.info("resumed job %s", name)
            return await self.detailed(entry)

    @whole
    async def delete(self, name: str) -> None:
        async with self.controlling(self._roster.get(name)) as entry, self._withdrawn(entry):
            await self._roster.remove(entry)
        log.info("deleted job %s", name)
        await self._datasets.release(entry.record)
        await self._versions.forget(entry)

    async def promote(self, name: str, version: int) -> Job:
        async with self.controlling(self._roster.get(name)) as entry:
            await self._versions.promote(entry, version)
        log.info("model %s serves version %d", name, entry.record.job.served_version)
        return await self.detailed(entry)

    @whole
    async def _add(self, work: _Work) -> Job:
        entry = await self._roster.add(work.record, work.details, *work.statements)
        return self._begun(entry, work, 0)

    @whole
    async def _replace(self, name: str, prepared: Callable[[Record], Awaitable[_Work]]) -> Job:
        """A job that was training goes on if its replacement is refused."""
        async with self.controlling(self._roster.get(name)) as entry:
            await self._scheduler.withdraw(entry)
            try:
                work = await prepared(before := entry.record)
                afresh = Roster.progress(name, work.details, None)
                await self._roster.save(entry, work.record, afresh, *work.statements)
            except BaseException:
                self._settle(entry)
                raise
            job = self._begun(entry, work, before.job.served_version)
        await self._datasets.release(before)
        return job

    def _begun(self, entry: Entry, work: _Work, served_before: int) -> Job:
        self._versions.supersede(entry, served_before, work.served)
        self._settle(entry, work.training)
        log.info("%s: job %s", entry.record.job.origin, entry.name)
        details = _shown_details(work.details, work.record) if work.details else None
        return replace(self._view(entry), details=details)

    def _view(self, entry: Entry) -> Job:
        run = self._scheduler.running.get(entry)
        return run.view() if run else shown(Job, entry.record.job)

    async def detailed(self, entry: Entry) -> Job:
        job, stored = self._view(entry), await self._roster.details(entry)
        if stored is None:
            return job
        return replace(job, details=await asyncio.to_thread(_shown_details, stored, entry.record))

    def _is_active(self, entry: Entry) -> bool:
        if entry.deleted:
            raise NotFound(f"job {entry.name!r} was deleted")
        if self._scheduler.closed and not entry.record.job.ended:
            raise Unavailable(f"it is shutting down; job {entry.name!r} goes on at its next start")
        return not entry.record.job.ended

    @asynccontextmanager
    async def controlling(self, entry: Entry) -> AsyncIterator[Entry]:
        async with entry.control:
            if not self._is_active(entry) and (run := self._scheduler.running.get(entry)):
                await asyncio.wait([run.task])  # it has stored its end, and is leaving
            yield entry

    @asynccontextmanager
    async def _withdrawn(self, entry: Entry) -> AsyncIterator[None]:
        """Hold a job still to end it. If that cannot be stored, it goes on."""
        await self._scheduler.withdraw(entry)
        try:
            yield
        finally:
            self._settle(entry)

    def _settle(self, entry: Entry, training: Training | None = None) -> None:
        if entry.deleted or entry.record.job.ended:
            entry.settled.set()
        else:
            self._scheduler.submit(entry, training)


def _shown_details(details: StoredDetails, record: Record) -> JobDetails:
    """With the options that are newer than the details, too."""
    options = {**(asdict(record.options) if record.options else {}), **details.options}
    return shown(JobDetails, replace(details, options=options))


def _renewed(
    options: TrainingOptions, instances: int, time_budget: float | None, max_instances: int | None
) -> TrainingOptions:
    if max_instances is None:
        max_instances = options.max_instances
        if max_instances is not None and max_instances <= instances:
            max_instances = 2 * instances if time_budget is None else None
    elif max_instances <= instances:
        raise InvalidInput(f"max_instances must be above the {instances} that the job already has")
    budget = options.time_budget if time_budget is None else time_budget
    return replace(options, time_budget=budget, max_instances=max_instances)
