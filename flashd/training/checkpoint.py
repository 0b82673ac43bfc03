"""A job's whole progress, stored as MessagePack after one byte that gives the format."""

import math
from dataclasses import dataclass, field, replace

import msgspec

from flashctl.errors import WrongState
from flashd.data.classes import class_name
from flashd.data.splits import SplitRule
from flashd.model.model import Model
from flashd.staging.forecast.origins import Window
from flashd.staging.foundation import Foundation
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
    ruled_rows: int = 0  # that the table had when the rule was learnt

    @property
    def searches(self) -> list[tuple[str, float]]:
        """Each one's class, and the rank that it learns up to."""
        names = list(map(class_name, self.goal.classes))[len(self.goal.classes) == 2 :] or [""]
        ends = (math.inf, *(each.origin for each in self.windows))
        return [(name, end) for name in names for end in ends]


@dataclass(frozen=True)
class Checkpoint:
    parts: tuple[Part, ...]
    searches: tuple[SearchState[msgspec.Raw], ...] = ()
    history: tuple[Fusion, ...] = ()
    budget_start: float = 0.0  # the seconds spent before the present time budget began
    rota: Rota = field(default_factory=Rota)
    foundation: bytes = b""  # its model file
    foundation_rmse: float | None = None  # as `Foundation` has it

    @property
    def instances(self) -> int:
        return len(self.history)

    @property
    def seconds(self) -> float:
        return self.history[-1].seconds if self.history else 0.0

    def foundations(self) -> list[Foundation]:
        """One for each target, or none."""
        if not self.foundation:
            return []
        model = Model.from_json(self.foundation)
        parts = [model] if model.classes else model.each_output()
        return [Foundation(each, self.foundation_rmse) for each in parts]

    def forerunners(self, part: Part) -> list[SearchState[msgspec.Raw] | None]:
        """For each search of an update: of those that learnt no later rows, the one with most."""
        keys = [(own.goal.target, *key) for own in self.parts for key in own.searches]
        states = dict(zip(keys, self.searches, strict=False))

        def forerunner(name: str, end: float) -> SearchState[msgspec.Raw] | None:
            fitting = (
                key for key in states if key[:2] == (part.goal.target, name) and key[2] <= end
            )
            return states[best] if (best := max(fitting, default=None)) else None

        return [forerunner(*key) for key in part.searches]

    def renewed(self) -> Checkpoint:
        searches = tuple(replace(each, block_errors=()) for each in self.searches)
        rota = replace(self.rota, resting=())
        return replace(self, searches=searches, budget_start=self.seconds, rota=rota)

    def to_bytes(self) -> bytes:
        return bytes([FORMAT]) + packed(self)

    @staticmethod
    def from_bytes(stored: bytes) -> Checkpoint:
        if stored[0] != FORMAT:
            raise WrongState("this job was saved by a newer version of Flash")
        return unpacked(stored[1:], Checkpoint)
