"""A model as something to read: its inputs, its formulas and its drift."""

from collections.abc import Sequence
from dataclasses import replace

from flashctl import results
from flashctl.errors import InvalidInput
from flashctl.results import Drift, Field, Formula
from flashd.daemon.engine import Engine
from flashd.daemon.explainer import Explainer
from flashd.daemon.predictor import Predictor
from flashd.daemon.records import shown
from flashd.daemon.roster import Roster
from flashd.daemon.versions import Versions
from flashd.model.model import Choice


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

    async def formula(
        self, name: str, version: int, format: str, choice: Choice, keep: Sequence[str]
    ) -> Formula:
        served = await self._versions.get(name, version)
        described = await self._engine.slowly(
            lambda: served.model.described(format or "text", choice, keep)
        )
        return replace(shown(Formula, described), model_version=served.version)

    async def front(self, name: str, version: int, format: str) -> list[Formula]:
        if format in ("excel", "onnx"):
            raise InvalidInput(f"a list of formulas cannot be in the format {format}: ask for one")
        served = await self._versions.get(name, version)
        front = await self._engine.slowly(
            lambda: shown(list[Formula], served.model.front(format or "text"))
        )
        return [replace(each, model_version=served.version) for each in front]

    async def explainer(self, name: str, version: int, choice: Choice) -> Explainer:
        return Explainer(self._predictor, await self._versions.get(name, version), choice)

    async def drift(self, name: str) -> Drift:
        served = await self._versions.get(name, 0)
        served.model.known_profile()
        return self._predictor.traffic(self._roster.get(name)).drift(name, served.version)
