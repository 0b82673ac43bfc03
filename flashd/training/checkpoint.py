"""A job's whole progress, stored as MessagePack after one byte that gives the format."""

from dataclasses import dataclass, field, replace

import msgspec

from flashctl.errors import WrongState
from flashd.data.splits import SplitRule
from flashd.staging.forecast.origins import Window
from flashd.staging.goal import Goal
from flashd.staging.packing import packed, unpacked
from flashd.training.rota import Rota
from flashd.training.search import SearchState
from flashd.training.summary import Fusion

FORMAT = 2


@dataclass(frozen=True)
class Part:
    """What is learnt of one target, and from which rows."""

    goal: Goal
    rule: SplitRule
    windows: tuple[Window, ...] = ()  # of a forecast


@dataclass(frozen=True)
class Checkpoint:
    parts: tuple[Part, ...]
    searches: tuple[SearchState[msgspec.Raw], ...] = ()
    history: tuple[Fusion, ...] = ()
    budget_start: float = 0.0  # the seconds spent before the present time budget began
    rota: Rota = field(default_factory=Rota)

    @property
    def instances(self) -> int:
        return len(self.history)

    @property
    def seconds(self) -> float:
        return self.history[-1].seconds if self.history else 0.0

    def renewed(self) -> "Checkpoint":
        searches = tuple(replace(each, block_errors=()) for each in self.searches)
        rota = replace(self.rota, resting=())
        return replace(self, searches=searches, budget_start=self.seconds, rota=rota)

    def to_bytes(self) -> bytes:
        return bytes([FORMAT]) + packed(self)

    @staticmethod
    def from_bytes(stored: bytes) -> "Checkpoint":
        if stored[0] != FORMAT:
            raise WrongState("this job was saved by a newer version of Flash")
        return unpacked(stored[1:], Checkpoint)
