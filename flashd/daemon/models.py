"""A model as something to read: its inputs, its formulas and its drift."""

from dataclasses import replace

from flashctl import results
from flashctl.errors import WrongState
from flashctl.results import Drift, Field, Formula
from flashd.daemon.engine import Engine
from flashd.daemon.predictor import Predictor
from flashd.daemon.records import shown
from flashd.daemon.roster import Roster
from flashd.daemon.versions import Versions
from flashd.model.model import Choice, Model


class Models:
    def __init__(
        self, roster: Roster, versions: Versions, engine: Engine, predictor: Predictor
    ) -> None:
        self._roster, self._versions, self._engine = roster, versions, engine
        self._predictor = predictor

    async def describe(self, name: str, version: int) -> results.Model:
        served = await self._versions.get(name, version)
        model, encoding = served.model, served.model.encoding
        columns = tuple(
            Field(c.name, c.kind.value, c.reading) for c in model.training_inputs.values()
        )
        return results.Model(
            name,
            served.version,
            model.target,
            columns[: len(encoding.schema)],
            encoding.missing,
            model.targets,
            model.class_names,
            model.classes_are_numbers,
            columns,
            next(filter(None, model.weighing), ""),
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

    async def drift(self, name: str) -> Drift:
        served = await self._versions.get(name, 0)
        if served.model.profile is None:
            raise WrongState(
                f"model {name!r} is from Flash 0.1.0, which kept no profile of the training rows: "
                "update it, or train it anew"
            )
        return self._predictor.traffic(self._roster.get(name)).drift(name, served.version)


def _formula(model: Model, version: int, format: str, choice: Choice) -> Formula:
    return replace(shown(Formula, model.described(format or "text", choice)), model_version=version)
