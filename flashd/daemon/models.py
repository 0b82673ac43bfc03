"""A model as something to read or to move: its inputs, its formulas and its file."""

import logging
import time
from dataclasses import replace

from flashctl import results
from flashctl.results import Field, Formula, Job
from flashd.daemon.engine import Engine
from flashd.daemon.records import Record, StoredJob, StoredState, shown
from flashd.daemon.roster import Roster
from flashd.daemon.tasks import uninterrupted
from flashd.daemon.versions import Served, Versions, insertion
from flashd.model.model import Choice, Model

log = logging.getLogger("flashd")


class Models:
    def __init__(self, roster: Roster, versions: Versions, engine: Engine) -> None:
        self._roster, self._versions, self._engine = roster, versions, engine

    async def describe(self, name: str, version: int) -> results.Model:
        served = await self._versions.get(name, version)
        encoding = served.model.encoding
        inputs = tuple(Field(c.name, c.kind.value, c.reading) for c in encoding.inputs.values())
        return results.Model(name, served.version, served.model.target, inputs, encoding.missing)

    async def formula(self, name: str, version: int, format: str, choice: Choice) -> Formula:
        served = await self._versions.get(name, version)
        return await self._engine.slowly(lambda: _formula(served, format, choice))

    async def front(self, name: str, version: int, format: str) -> list[Formula]:
        served = await self._versions.get(name, version)
        sizes = sorted({formula.size for formula in served.model.front})
        return await self._engine.slowly(
            lambda: [_formula(served, format, Choice(n)) for n in sizes]
        )

    async def add(self, name: str, content: bytes) -> Job:
        model = await self._engine.slowly(lambda: Model.from_json(content))
        with self._roster.reserve(name, model.target) as name:
            job = StoredJob(name, StoredState.FINISHED, model.target, time.time(), model_version=1)
            version = await self._engine.slowly(lambda: insertion(job, content))
            await uninterrupted(self._roster.add(Record(job), None, version))
        log.info("imported model %s", name)
        return shown(Job, job)


def _formula(served: Served, format: str, choice: Choice) -> Formula:
    return replace(
        shown(Formula, served.model.described(format or "text", choice)),
        model_version=served.version,
    )
