"""Named datasets over the column store. Files come before their record, and go after it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace

from flashctl import limits
from flashctl.errors import AlreadyExists, Damaged, LimitExceeded, NotFound, WrongState
from flashctl.table import UNKNOWN, Table
from flashd.daemon.database import Database, packed, unpacked
from flashd.daemon.engine import Engine
from flashd.daemon.names import check_name
from flashd.daemon.records import Record, StoredDataset, StoredField
from flashd.daemon.roster import Roster
from flashd.daemon.tasks import uninterrupted, whole
from flashd.data.intake import Intake
from flashd.data.store import ColumnStore, TableWriter

log = logging.getLogger("flashd")

_UNUSED_SECONDS = 24 * 3600  # that a temporary dataset waits for its job


class Datasets:
    def __init__(
        self, database: Database, store: ColumnStore, roster: Roster, engine: Engine
    ) -> None:
        self._database, self._store, self._roster, self._engine = database, store, roster, engine
        self._named: dict[str, StoredDataset] = {}
        self._changing = asyncio.Lock()
        self._uploads = 0
        self._pins: list[Record] = []  # of the jobs that are being started or resumed

    async def load(self) -> None:
        for name, digest, record in await self._database.read("SELECT * FROM datasets"):
            try:
                self._named[name] = unpacked(
                    StoredDataset, record, f"the record of dataset {name!r}"
                )
            except Damaged as error:  # it holds only what is listed, so the dataset stays usable
                log.warning("%s", error)
                self._named[name] = StoredDataset(name, digest, 0, (), 0, 0.0, False)
        self._store.keep_only({dataset.digest for dataset in self.list()})

    def list(self) -> list[StoredDataset]:
        return list(self._named.values())

    def get(self, name: str) -> StoredDataset:
        if name not in self._named:
            raise NotFound(f"there is no dataset named {name!r}")
        return self._named[name]

    @asynccontextmanager
    async def pinned(self, record: Record) -> AsyncIterator[None]:
        """Keeps a job's data from being removed until the roster shows that it is in use."""
        async with self._changing:  # a removal that has begun ends first
            if not self.holds(record.digest):
                raise NotFound(f"dataset {record.job.dataset!r} was removed: add it again first")
            self._pins.append(record)
        try:
            yield
        finally:
            self._pins.remove(record)

    def holds(self, digest: str) -> bool:
        return any(dataset.digest == digest for dataset in self._named.values())

    async def add(
        self, name: str, temporary: bool, missing: tuple[str, ...], batches: AsyncIterator[Table]
    ) -> StoredDataset:
        if name:
            check_name("dataset", name)
        intake = Intake(missing)
        if self._uploads >= limits.UPLOADS:
            raise LimitExceeded(f"the limit of {limits.UPLOADS} uploads at once is reached")
        writer = self._store.writer()

        def append(batch: Table) -> None:
            writer.append(intake.clean(batch))

        self._uploads += 1
        try:
            async for batch in batches:
                await uninterrupted(asyncio.to_thread(append, batch))
            digest, manifest = await uninterrupted(asyncio.to_thread(writer.seal))
            columns = tuple(
                StoredField(
                    column.name, column.kind.value, intake.readings.get(column.name, UNKNOWN)
                )
                for column in manifest.columns
            )
            content = (digest, manifest.rows, columns, manifest.size_bytes)
            dataset = StoredDataset(
                name or digest[:12], *content, time.time(), temporary, intake.missing
            )
            return await self._commit(dataset, writer)
        finally:
            self._uploads -= 1
            await uninterrupted(asyncio.to_thread(writer.close))

    @whole
    async def remove(self, name: str) -> None:
        async with self._changing:
            dataset = self.get(name)
            for user in (*self._pins, *(entry.record for entry in self._roster.active())):
                if user.job.dataset == name or self._is_last(dataset, user.digest):
                    job = user.job.name
                    raise WrongState(f"job {job!r} is using dataset {name!r}: stop it first")
            await self._remove(dataset)

    async def release(self, deleted: Record) -> None:
        """Free what only a deleted job needed. A dataset uploaded since awaits another job."""
        await self._remove_unused(
            lambda each: each.digest == deleted.digest and each.created <= deleted.job.created
        )
        if deleted.digest and deleted.digest not in self._roster.digests():
            await self._engine.forget(deleted.digest)

    async def expire(self) -> None:
        await self._remove_unused(lambda each: each.created < time.time() - _UNUSED_SECONDS)

    @whole
    async def _commit(self, dataset: StoredDataset, writer: TableWriter) -> StoredDataset:
        name, digest, temporary = dataset.name, dataset.digest, dataset.temporary
        async with self._changing:
            if known := self._named.get(name):
                if known.digest != digest:
                    raise AlreadyExists(f"a dataset named {name!r} already holds other data")
                temporary = temporary and known.temporary
            dataset = replace(dataset, created=time.time(), temporary=temporary)
            try:
                await asyncio.to_thread(writer.commit, digest)
                row = (name, digest, packed(dataset))
                await self._database.write(("REPLACE INTO datasets VALUES (?, ?, ?)", row))
                self._named[name] = dataset
            finally:
                await self._remove_files_unless_held(digest)
        log.info("stored dataset %s: %d rows, %d columns", name, dataset.rows, len(dataset.columns))
        return dataset

    @whole
    async def _remove_unused(self, is_due: Callable[[StoredDataset], bool]) -> None:
        async with self._changing:
            for dataset in self.list():
                if not (dataset.temporary and is_due(dataset)):
                    continue
                if dataset.digest not in {*self._roster.digests(), *(p.digest for p in self._pins)}:
                    await self._remove(dataset)

    async def _remove(self, dataset: StoredDataset) -> None:
        await self._database.write(("DELETE FROM datasets WHERE name = ?", [dataset.name]))
        del self._named[dataset.name]
        await self._remove_files_unless_held(dataset.digest)
        log.info("removed dataset %s", dataset.name)

    async def _remove_files_unless_held(self, digest: str) -> None:
        if not self.holds(digest):
            await self._engine.forget(digest)
            await asyncio.to_thread(self._store.remove, digest)

    def _is_last(self, dataset: StoredDataset, digest: str) -> bool:
        return [each for each in self.list() if each.digest == digest] == [dataset]
