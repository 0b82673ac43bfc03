"""The stored versions of every model, and the ones that are loaded to serve."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import asdict, dataclass

import numpy as np

from flashctl.errors import NotFound, WrongState
from flashctl.results import Version
from flashctl.table import Column, Kind, Table
from flashd.daemon.database import Database, Statement, packed, sealed, unpacked, unsealed
from flashd.daemon.records import Record, StoredOrigin, shown
from flashd.daemon.roster import Entry, Roster
from flashd.daemon.tasks import uninterrupted, whole
from flashd.model.model import Model

KEPT = 10  # of a model's newest versions, and as many of those that it ended on
KEPT_SECONDS = 60  # for any version, so that one that was just listed can still be used
_LOADED_BYTES = 64 * 2**20  # of model files, least recently used first out
_LOADED_MODELS = 1000

_OUTDATED = f"""
SELECT job, version FROM (
    SELECT job, version, created, final,
        row_number() OVER (PARTITION BY job ORDER BY version DESC) AS place,
        row_number() OVER (PARTITION BY job, final ORDER BY version DESC) AS place_in_kind
    FROM versions WHERE job IN (SELECT job FROM versions GROUP BY job HAVING count(*) > {KEPT})
) WHERE created < ? AND place > {KEPT} AND NOT (final AND place_in_kind <= {KEPT})
"""


@dataclass(frozen=True)
class Served:
    model: Model
    version: int
    size_bytes: int

    @classmethod
    def ready(cls, model: Model, version: int, size_bytes: int) -> Served:
        """Blocks on a first prediction, so that none on the event loop assembles or compiles."""
        missing = {Kind.TEXT: np.full(1, -1, np.int32)}
        columns = (
            Column(
                name, kind, missing.get(kind, np.full(1, 1.0 if name == model.exposure else np.nan))
            )
            for name, kind in model.encoding.schema
        )
        model.surveyed(Table(tuple(columns)))
        return cls(model, version, size_bytes)


def insertions(record: Record, content: bytes) -> list[Statement]:
    """Of the record's newest version."""
    job = record.job
    errors = (job.validation_rmse, job.test_rmse)
    row = (job.name, job.model_version, time.time(), job.instances, job.ended, *errors)
    version = "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, sealed(content))
    return [version, _origin_of(record, job.model_version)]


def _origin_of(record: Record, version: int) -> Statement:
    row = record.job.name, version, packed(StoredOrigin.of(record))
    return "INSERT INTO origins VALUES (?, ?, ?)", row


class Versions:
    def __init__(self, database: Database, roster: Roster, may_load: asyncio.Event) -> None:
        self._database, self._roster, self._may_load = database, roster, may_load
        self._loaded: OrderedDict[tuple[Entry, int], Served] = OrderedDict()
        self._loading: dict[tuple[Entry, int], asyncio.Task[Served]] = {}
        self._pruning = asyncio.Lock()

    async def load(self) -> None:
        """A folder of format 1 has no origins, and there each version's is its job's."""
        query = "SELECT job, version FROM versions EXCEPT SELECT job, version FROM origins"
        if lacking := await self._database.read(query):
            records = {entry.name: entry.record for entry in self._roster.all()}
            await self._database.write(*(_origin_of(records[job], at) for job, at in lacking))

    async def get(self, name: str, version: int) -> Served:
        """Version 0 is the served one. Never waits if the version is loaded."""
        key = self._find(name, version)
        if served := self._loaded.get(key):
            self._loaded.move_to_end(key)
            return served
        if key not in self._loading:
            self._loading[key] = asyncio.create_task(self._load(*key))
            self._loading[key].add_done_callback(lambda _: self._loading.pop(key))
        return await uninterrupted(self._loading[key])

    async def content(self, name: str, version: int) -> bytes:
        return await self._read(*self._find(name, version))

    async def list(self, name: str) -> list[Version]:
        entry = self._roster.get(name)
        fields = "version, created, instances, final, validation_rmse, test_rmse"
        joined = "versions JOIN origins USING (job, version)"
        query = f"SELECT {fields}, record FROM {joined} WHERE job = ? ORDER BY version"
        kept = []
        for *cells, blob in await self._database.read(query, name):
            own = dict(zip(fields.split(", "), cells, strict=True))
            own |= {
                "final": bool(own["final"]),
                "served": own["version"] == entry.record.job.served_version,
            }
            kept.append(shown(Version, own | asdict(_origin(blob, name))))
        return kept

    async def origin(self, entry: Entry, version: int) -> StoredOrigin:
        query = "SELECT record FROM origins WHERE job = ? AND version = ?"
        if not (rows := await self._database.read(query, entry.name, version)):
            raise NotFound(f"model {entry.name!r} keeps no version {version}")
        return _origin(rows[0][0], entry.name)

    @whole
    async def promote(self, entry: Entry, version: int) -> None:
        """It is loaded first, so that no request waits for that. Version 0 is the newest."""
        async with self._pruning, entry.saving:
            await self.get(entry.name, version or entry.record.job.model_version)
            await self._roster.save(
                entry, entry.record.holding(version).with_job(promoted=bool(version))
            )

    def is_in_use(self, entry: Entry) -> bool:
        served = entry, entry.record.job.served_version
        return served in self._loaded or served in self._loading

    def supersede(self, entry: Entry, previous: int, served: Served | None) -> None:
        """A model in use comes with its successor ready, so that no request waits for a load."""
        if previous != entry.record.job.served_version:
            self._loaded.pop((entry, previous), None)
        if served:
            self._hold(entry, served)

    async def forget(self, deleted: Entry) -> None:
        for key in [key for key in self._loaded if key[0] is deleted]:
            del self._loaded[key]
        await self._database.shrink()

    async def prune(self) -> None:
        async with self._pruning:
            pruned = set(await self._database.read(_OUTDATED, time.time() - KEPT_SECONDS))
            for record in (entry.record for entry in self._roster.all()):
                needed = record.job.held_version, record.fallback_version
                pruned -= {(record.job.name, version) for version in needed}
            removal = "DELETE FROM versions WHERE job = ? AND version = ?"
            await self._database.write(*((removal, each) for each in pruned))
        for entry, version in list(self._loaded):
            if (entry.name, version) in pruned:
                del self._loaded[entry, version]

    def _find(self, name: str, version: int) -> tuple[Entry, int]:
        entry = self._roster.get(name)
        job = entry.record.job
        if version > job.model_version:
            raise NotFound(f"model {name!r} has no version {version}")
        if not job.model_version:
            ending = f": it {job.state}" if job.ended else " yet"
            raise WrongState(f"job {name!r} has no model{ending}")
        return entry, version or job.served_version

    async def _read(self, entry: Entry, version: int) -> bytes:
        query = "SELECT model FROM versions WHERE job = ? AND version = ?"
        rows = await self._database.read(query, entry.name, version)
        if not rows or entry.deleted:
            raise NotFound(f"model {entry.name!r} keeps no version {version}")
        what = f"version {version} of model {entry.name!r}"
        return await asyncio.to_thread(unsealed, rows[0][0], what)

    async def _load(self, entry: Entry, version: int) -> Served:
        content = await self._read(entry, version)
        await self._may_load.wait()
        served = await asyncio.to_thread(
            lambda: Served.ready(Model.from_json(content), version, len(content))
        )
        if not entry.deleted:
            self._hold(entry, served)
        return served

    def _hold(self, entry: Entry, served: Served) -> None:
        self._loaded[entry, served.version] = served
        size = sum(each.size_bytes for each in self._loaded.values())
        while len(self._loaded) > (1 if size > _LOADED_BYTES else _LOADED_MODELS):
            size -= self._loaded.popitem(last=False)[1].size_bytes


def _origin(blob: bytes, name: str) -> StoredOrigin:
    return unpacked(StoredOrigin, blob, f"the list of versions of {name!r}")
