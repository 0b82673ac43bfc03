"""`update`: new rows for a job that has ended, which then trains on from its model."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from flashctl.errors import AlreadyExists, InvalidInput, WrongState
from flashctl.results import Job
from flashctl.table import Table
from flashd.daemon.datasets import Datasets, Growth
from flashd.daemon.engine import Engine
from flashd.daemon.jobs import Jobs
from flashd.daemon.records import Origin, Record, StoredDataset, StoredOrigin, StoredUpdate
from flashd.daemon.roster import Entry, Roster
from flashd.daemon.scheduler import Scheduler
from flashd.daemon.summaries import summarised
from flashd.daemon.tasks import whole
from flashd.daemon.versions import Served, Versions

if TYPE_CHECKING:
    from flashd.staging.options import TrainingOptions

log = logging.getLogger("flashd")


class Updates:
    def __init__(
        self,
        roster: Roster,
        scheduler: Scheduler,
        datasets: Datasets,
        versions: Versions,
        engine: Engine,
        jobs: Jobs,
    ) -> None:
        self._roster, self._scheduler, self._datasets = roster, scheduler, datasets
        self._versions, self._engine, self._jobs = versions, engine, jobs

    async def start(
        self, name: str, changes: Mapping[str, Any], batches: AsyncIterator[Table]
    ) -> Job:
        """`changes` are to the job's options."""
        entry = self._roster.get(name)
        if not (before := entry.record).job.ended:
            raise WrongState(f"job {name!r} is still training: wait for it, or stop it first")
        self._scheduler.check_room()
        served = await self._versions.get(name, 0)
        origin = await self._versions.origin(entry, served.version)
        # After a rollback past a replacement, the job's rows are not those of the served model.
        source = self._datasets.source_of(before) if origin.lineage == before.lineage else None
        options = await self._options(before, served, changes, source)
        known = served.model.training_inputs
        if source is None:
            growing = self._datasets.founding(
                [*known.values()], served.model.encoding.missing, batches
            )
        else:
            forgotten = before.forgotten_rows * (
                options.window == (before.options or options).window
            )
            growing = self._datasets.growing(
                source, batches, known, forgotten if options.window else None
            )
        async with growing as growth:
            if source and growth.is_repeat and growth.dataset.digest == before.digest:
                raise AlreadyExists(f"model {name!r} has had these very rows: nothing was added")
            record = _updated(before, origin, growth, options, has_rows=source is not None)
            await self._begin(entry, before, record, growth, served, origin, bool(source))
        await self._datasets.release(before)
        return await self._jobs.detailed(entry)

    async def _options(
        self,
        record: Record,
        served: Served,
        changes: Mapping[str, Any],
        source: StoredDataset | None,
    ) -> TrainingOptions:
        if source and record.options:
            return replace(record.options, **changes)
        return await self._engine.options(served.model.targets, {**served.model.options, **changes})

    @whole
    async def _begin(
        self,
        entry: Entry,
        before: Record,
        record: Record,
        growth: Growth,
        served: Served,
        origin: StoredOrigin,
        has_rows: bool,
    ) -> None:
        async with self._jobs.controlling(entry):
            if entry.record is not before:
                raise WrongState(f"job {entry.name!r} changed during the upload: try again")
            checkpoint = await self._roster.checkpoint(entry) if has_rows else None
            unseen_rows = record.added_rows - origin.added_rows
            training = await self._engine.prepare_update(
                record, served.model, checkpoint, unseen_rows
            )
            record, details = await asyncio.to_thread(summarised, record, training.summary)
            record = replace(record, forgotten_rows=training.first_row)
            start = await asyncio.to_thread(
                lambda: Roster.progress(entry.name, details, training.checkpoint())
            )
            self._scheduler.check_room()
            await self._datasets.store(
                growth, lambda row: self._roster.save(entry, record, start, row)
            )
            self._scheduler.submit(entry, training)
        log.info("updating job %s on dataset %s", entry.name, record.job.dataset)


def _updated(
    before: Record, served: StoredOrigin, growth: Growth, options: TrainingOptions, has_rows: bool
) -> Record:
    dataset = growth.dataset
    added = dataset.rows + growth.dropped_rows - before.job.rows * has_rows
    if not (added or options.window):
        raise InvalidInput(
            f"there are no new rows: give some, or append them to dataset {dataset.name!r}"
        )
    record = before.restarted(Origin.UPDATE, dataset, options)
    return replace(
        record.with_job(update=StoredUpdate(added)),
        lineage=served.lineage,
        grown_from=before.digest if has_rows and not growth.dropped_rows else "",
        added_rows=(before if has_rows else served).added_rows + added,
    )
