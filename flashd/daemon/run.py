"""One stretch of training: from the queue to the job's end, storing versions on the way."""

import asyncio
import logging
import time
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from flashctl.results import Job, JobState
from flashd.daemon.database import Statement
from flashd.daemon.datasets import Datasets
from flashd.daemon.engine import Engine
from flashd.daemon.failures import explained, one_line
from flashd.daemon.records import Record, StoredState, StoredUpdate, shown
from flashd.daemon.roster import Entry, Roster
from flashd.daemon.summaries import summarised
from flashd.daemon.tasks import set_within, whole
from flashd.daemon.versions import Served, Versions, insertions
from flashd.training.summary import StopReason

if TYPE_CHECKING:
    from flashd.training.runner import Snapshot, Training

log = logging.getLogger("flashd")

_FORMAT_THAT_NEEDS_A_MODEL = 1  # a checkpoint's first byte


class Run:
    """Cancelling `task` leaves the job as it is stored, to continue exactly from there."""

    def __init__(
        self,
        entry: Entry,
        training: Training | None,
        engine: Engine,
        roster: Roster,
        versions: Versions,
        datasets: Datasets,
    ) -> None:
        engine.trained_on.add(entry.record.digest)
        self._entry, self._training, self._datasets = entry, training, datasets
        self._engine, self._roster, self._versions = engine, roster, versions
        self._stopping = False
        self._fusions = entry.record.last_version
        self._newest: Snapshot | None = None
        self._fused, self._over = asyncio.Event(), asyncio.Event()
        self.task = asyncio.create_task(self._run())

    def view(self) -> Job:
        job = shown(Job, self._entry.record.job)
        if job.ended:
            return job
        job = replace(job, state=JobState.RUNNING, activity=self._engine.activity)
        if self._training is None or not self._engine.warm.is_set():
            return job
        progress = self._training.progress
        return replace(
            job,
            devices=tuple(self._engine.hardware.holding(self._entry.record.digest)) or job.devices,
            seconds=max(job.seconds, float(progress.seconds)),
            running_instances=int(progress.running_instances),
            generations=int(progress.generations),
        )

    def stop(self) -> None:
        self._stopping = True
        if self._training:
            self._training.stop()

    async def _run(self) -> None:
        try:
            await self._engine.warm.wait()
            if self._training is None:
                parts = self._engine, self._roster, self._versions
                self._training = await restored(self._entry, self._entry.record, *parts)
            if self._stopping:
                self._training.stop()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._store_versions())
                await self._training.run(self._offer, self._engine.hardware.executor)
        except Exception as error:
            await self._fail(one_line(explained(error)))
        finally:
            self._training = self._newest = None
        await self._datasets.free_blocks()

    async def _offer(self, snapshot: Snapshot) -> None:
        self._newest, self._fusions = snapshot, self._fusions + 1
        self._fused.set()
        if snapshot.summary.stop_reason:
            self._over.set()

    async def _store_versions(self) -> None:
        """Training never waits for the disk: fusions that come too fast to store are skipped."""
        began = time.monotonic()
        while not self._entry.record.job.ended:
            await self._fused.wait()
            self._fused.clear()
            assert self._newest
            computing = await self._store(self._newest, self._fusions)
            # A young job improves fastest. Storing gets at most a twentieth of a core.
            pause = max(min(1.0, (time.monotonic() - began) / 20), 20 * computing)
            await set_within(self._over, pause)

    async def _store(self, snapshot: Snapshot, version: int) -> float:
        """Returns the seconds of processor time that it took."""
        state, before = _state_after(snapshot.summary.stop_reason), self._entry.record
        update, takes_over = before.job.update, state is StoredState.FINISHED
        if state is not StoredState.QUEUED and before.job.held_version and update:
            update = await self._judged(update)
            takes_over = update.is_as_good

        def serialise() -> tuple[Record, Served | None, list[Statement], float]:
            began = time.thread_time()
            record, details = summarised(before, snapshot.summary)
            record = record.with_job(
                state=state,
                model_version=version,
                generations=generations,
                update=update,
                formula=snapshot.model.headline(),
            )
            content = snapshot.model.to_json()
            statements = [
                Roster.progress(record.job.name, details, snapshot.checkpoint()),
                *insertions(record, content),
            ]
            served = Served.ready(snapshot.model, version, len(content)) if is_awaited else None
            return replace(record, renewed=False), served, statements, time.thread_time() - began

        generations = self.view().generations
        is_awaited = self._versions.is_in_use(self._entry) and (
            takes_over or not before.job.held_version
        )
        record, served, statements, seconds = await self._engine.in_background(serialise)
        await self._publish(record, served, statements, takes_over)
        return seconds

    async def _judged(self, update: StoredUpdate) -> StoredUpdate:
        entry, training = self._entry, self._training
        served = await self._versions.get(entry.name, 0)
        origin = await self._versions.origin(entry, served.version)
        update = StoredUpdate(update.added_rows, served.version)
        if training is None or origin.lineage != entry.record.lineage:  # promoted meanwhile
            return update
        unseen_rows = entry.record.added_rows - origin.added_rows
        verdict = await self._engine.in_background(
            lambda: training.verdict(served.model, unseen_rows)
        )
        return replace(update, **asdict(verdict))

    @whole
    async def _publish(
        self, record: Record, served: Served | None, statements: list[Statement], takes_over: bool
    ) -> None:
        async with self._entry.saving:  # a user may have promoted a version since it was made
            now = self._entry.record
            record = record.with_job(held_version=now.job.held_version, promoted=now.job.promoted)
            record = replace(record, fallback_version=now.fallback_version)
            if takes_over and not now.job.promoted:
                record = record.holding(0)
            await self._roster.save(self._entry, record, *statements)
        self._versions.supersede(self._entry, now.job.served_version, served)
        if (job := record.job).ended:
            log.info(
                "job %s %s: %s, %d instances", job.name, job.state, job.stop_reason, job.instances
            )

    @whole
    async def _fail(self, reason: str) -> None:
        log.error("job %s failed: %s", self._entry.name, reason)
        async with self._entry.saving:
            record = self._entry.record.with_job(state=StoredState.FAILED, error=reason)
            try:
                await self._roster.save(self._entry, record)
            except Exception as error:  # a full disk; the next daemon takes the job up again
                log.error("the failure could not be stored: %s", explained(error))
                self._entry.record = record


async def restored(
    entry: Entry, record: Record, engine: Engine, roster: Roster, versions: Versions
) -> Training:
    """A stored job, ready to go on."""
    checkpoint, model = await roster.checkpoint(entry), None
    if checkpoint and checkpoint[0] == _FORMAT_THAT_NEEDS_A_MODEL:
        model = (await versions.get(entry.name, record.job.model_version)).model
    return await engine.prepare(record, checkpoint, model)


def _state_after(reason: StopReason | None) -> StoredState:
    if reason is None:
        return StoredState.QUEUED
    return StoredState.STOPPED if reason is StopReason.STOPPED else StoredState.FINISHED
