"""A job's options: those that `flashctl.options` declares, with what only the engine knows."""

from dataclasses import dataclass

from flashctl.option_kinds import Choice
from flashctl.options import PRESETS, Options
from flashd.programs.primitives import BY_NAME

__all__ = ["PRESETS", "TrainingOptions"]


@dataclass(frozen=True)
class TrainingOptions(Options):
    width: int = 1  # settled when a job starts; a job that was stored without one had this

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.functions or ():
            Choice(tuple(BY_NAME)).checked("function", name)

    def allows(self, *functions: str) -> bool:
        return {*functions} <= {*(self.functions or functions)}
