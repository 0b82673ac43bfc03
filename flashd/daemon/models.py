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
from flashd.daemon.versions import Versions, insertion
from flashd.model.model import Choice, Model

log = logging.getLogger("flashd")


class Models:
    def __init__(self, roster: Roster, versions: Versions, engine: Engine) -> None:
        self._roster, self._versions, self._engine = roster, versions, engine

    async def describe(self, name: str, version: int) -> results.Model:
        served = await self._versions.get(name, version)
        model, encoding = served.model, served.model.encoding
        inputs = tuple(Field(c.name, c.kind.value, c.reading) for c in encoding.inputs.values())
        return results.Model(
            name,
            served.version,
            model.target,
            inputs,
            encoding.missing,
            model.targets,
            model.class_names,
            model.classes_are_numbers,
        )

    async def formula(self, name: str, version: int, format: str, choice: Choice) -> Formula:
        served = await self._versions.get(name, version)
        return await self._engine.slowly(
            lambda: _formula(served.model, served.version, format, choice)
        )

    async def front(self, name: str, version: int, format: str) -> list[Formula]:
        served = await self._versions.get(name, version)
        return await self._engine.slowly(
            lambda: [
                _formula(model, served.version, format, Choice(size))
                for model in served.model.each_output()
                for size in sorted({formula.size for formula in model.outputs[0].front})
            ]
        )

    async def add(self, name: str, content: bytes) -> Job:
        model = await self._engine.slowly(lambda: Model.from_json(content))
        with self._roster.reserve(name, model.targets[0]) as name:
            job = StoredJob(name, StoredState.FINISHED, model.target, time.time(), model_version=1)
            version = await self._engine.slowly(lambda: insertion(job, content))
            await uninterrupted(self._roster.add(Record(job), None, version))
        log.info("imported model %s", name)
        return shown(Job, job)


def _formula(model: Model, version: int, format: str, choice: Choice) -> Formula:
    return replace(shown(Formula, model.described(format or "text", choice)), model_version=version)
