"""A job's options: those that `flashctl.options` declares, with what only the engine knows."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.option_kinds import Choice
from flashctl.options import PRESETS, Options
from flashd.programs.parse import Defined
from flashd.programs.primitives import BY_NAME

__all__ = ["PRESETS", "TrainingOptions"]

_USUAL_TEST_FRACTION = 0.2
_ONLY_FOR_AUTO = ("form", "unnested")


@dataclass(frozen=True)
class TrainingOptions(Options):
    width: int = 1  # settled when a job starts; a job that was stored without one had this

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in (*(self.functions or ()), *(self.unnested or ())):
            Choice(tuple(self._operations)).checked("function", name)
        self.defined(bare=True)
        if self.validation_fraction + self.test_share > 0.95:
            raise InvalidInput("validation_fraction and test_fraction leave no rows to train on")
        if self.weight and self.sigma:
            raise InvalidInput("give either weight or sigma, not both: error bars are weights")
        for name in _ONLY_FOR_AUTO:
            if getattr(self, name) is not None and self.preset != "auto":
                raise InvalidInput(f"{name} needs the preset auto, not {self.preset}")

    @property
    def test_share(self) -> float:
        return _USUAL_TEST_FRACTION if self.test_fraction is None else self.test_fraction

    @property
    def weighing(self) -> str | None:
        """The column that the rows' weights come from."""
        return self.weight or self.sigma

    @property
    def not_inputs(self) -> tuple[str, ...]:
        return (*self.exclude, *filter(None, [self.group, self.weighing]))

    def allows(self, *functions: str) -> bool:
        return {*functions} <= {*(self.functions or functions)}

    def defined(self, bare: bool) -> dict[int, Defined]:
        if not self.define:
            return {}
        from flashd.programs.defined import definitions  # the daemon answers before it has numba

        return definitions(self.define, bare)

    def operations(self, names: Iterable[str]) -> list[int]:
        return [self._operations[name] for name in names]

    def function_set(self, usual: Iterable[str]) -> np.ndarray:
        """For evolution: those chosen, or else the usual ones, and the user's own."""
        return np.array([*self.operations(self.functions or usual), *self.defined(False)], np.uint8)

    @property
    def _operations(self) -> dict[str, int]:
        own = {each.name: op for op, each in self.defined(False).items()}
        return {name: each.op for name, each in BY_NAME.items()} | own
