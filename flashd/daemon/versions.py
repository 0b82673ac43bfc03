"""The stored versions of every model, and the ones that are loaded to serve."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass, replace

import numpy as np

from flashctl.errors import NotFound, WrongState
from flashctl.results import Version
from flashctl.table import Column, Kind, Table
from flashd.daemon.database import Database, Statement, sealed, unsealed
from flashd.daemon.records import StoredJob
from flashd.daemon.roster import Entry, Roster
from flashd.daemon.tasks import uninterrupted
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
    def ready(cls, model: Model, version: int, size_bytes: int) -> "Served":
        """Blocks on a first prediction, so that none on the event loop assembles or compiles."""
        missing = {Kind.TEXT: np.full(1, -1, np.int32)}
        columns = (
            Column(
                name, kind, missing.get(kind, np.full(1, 1.0 if name == model.exposure else np.nan))
            )
            for name, kind in model.encoding.schema
        )
        model.predict(Table(tuple(columns)))
        return cls(model, version, size_bytes)


def insertion(job: StoredJob, content: bytes) -> Statement:
    errors = (job.validation_rmse, job.test_rmse)
    row = (job.name, job.model_version, time.time(), job.instances, job.ended, *errors)
    return "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, sealed(content))


class Versions:
    def __init__(self, database: Database, roster: Roster, may_load: asyncio.Event) -> None:
        self._database, self._roster, self._may_load = database, roster, may_load
        self._loaded: OrderedDict[tuple[Entry, int], Served] = OrderedDict()
        self._loading: dict[tuple[Entry, int], asyncio.Task[Served]] = {}

    async def get(self, name: str, version: int) -> Served:
        """Version 0 is the newest. Never waits if the version is loaded."""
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
        rows = await self._database.read(
            "SELECT version, created, instances, final, validation_rmse, test_rmse"
            " FROM versions WHERE job = ? ORDER BY version",
            self._roster.get(name).name,
        )
        return [replace(Version(*row), final=bool(row[3])) for row in rows]

    def is_in_use(self, entry: Entry) -> bool:
        newest = entry, entry.record.job.model_version
        return newest in self._loaded or newest in self._loading

    def supersede(self, entry: Entry, previous: int, served: Served | None) -> None:
        """A model in use comes with its successor ready, so that no request waits for a load."""
        self._loaded.pop((entry, previous), None)
        if served:
            self._hold(entry, served)

    async def forget(self, deleted: Entry) -> None:
        for key in [key for key in self._loaded if key[0] is deleted]:
            del self._loaded[key]
        await self._database.shrink()

    async def prune(self) -> None:
        before = [time.time() - KEPT_SECONDS]
        removal = f"DELETE FROM versions WHERE (job, version) IN ({_OUTDATED})"
        outdated, _ = await self._database.write((_OUTDATED, before), (removal, before))
        pruned = set(outdated)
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
        return entry, version or job.model_version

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
