"""What a preset must provide for a job to run it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from flashd.fusion.judge import Judge
from flashd.fusion.members import Member
from flashd.learners.instance import Instance
from flashd.staging.job_data import JobData
from flashd.staging.knowledge import Knowledge
from flashd.staging.legacy import Legacy
from flashd.staging.plan import Plan, known_formulas

_TRAINING_ROWS = 8192  # that formulas are fitted to: hundreds for each constant


class Outcome(NamedTuple):
    """An instance's small result."""

    learnt: Any  # for the learner's own `absorb`
    formulas: Sequence[Member]  # candidates for the front


class Learner[State](ABC):
    """All progress lies in an immutable state, which a checkpoint stores.

    An instance depends on the state after a fixed earlier instance, never on which others happen
    to have ended. So a seed gives the same model at any thread count.
    """

    state_type: ClassVar[type]
    least_instances: int  # before the job may halt
    prefers_simple = False  # whether one formula is served if the ensemble is no better

    def __init__(self, data: JobData, legacy: Legacy | None) -> None:
        self.data = data
        self.training = Judge(data, data.sample.take(slice(_TRAINING_ROWS)), is_held_out=False)
        self.validation = Judge(data, data.validation)
        self.known = known_formulas(data.options, data.plan.encoding)  # to seed the search with
        self.known += legacy.formulas.each() if legacy else ()
        self.knowledge = Knowledge(data, self.training.rows)
        self.given: list[Member] = []  # formulas that need no search

    @abstractmethod
    def start(self) -> State: ...

    def heir_of(self, state: State, earlier: Plan) -> State:
        """A start that goes on from the state of a search with that plan."""
        return self.start()

    @staticmethod
    def has_matured(state: Any) -> bool:
        """Whether its heirs may leave out the opening of a search."""
        return False

    def waits_for(self, turn: int) -> int:
        """How many instances must be absorbed before instance number `turn` is planned."""
        return turn

    @abstractmethod
    def plan(self, state: State, turn: int) -> Any:
        """What its instance number `turn` is to do, as plain data."""

    @abstractmethod
    def run(self, spec: Any, instance: Instance, alone: bool) -> Outcome:
        """Do that, on any thread, or in any process that has a learner of the same data."""

    @abstractmethod
    def absorb(self, state: State, turn: int, learnt: Any) -> State: ...

    @abstractmethod
    def members(self, state: State, formula: Member | None) -> tuple[list[Member], int]:
        """ARM's candidates, and how many of the first are alike enough to blend.

        `formula` is the best on the front, if it may take part.
        """

    def still_searching(self, state: State, front: Sequence[Member]) -> bool:
        """Whether to go on although the fused error has levelled off."""
        return False

    def may_shorten(self, state: State) -> bool:
        """Whether to go on although the model is all but exact."""
        return False

    def refitted(
        self, state: State, members: Sequence[Member], rows: np.ndarray
    ) -> dict[Member, Member]:
        """Those of the members that gain from a last fit to the rows, as they then are."""
        return {}


class MeanLearner(Learner[int]):
    """For a table in which no column varies: the mean, on the front already, is all there is."""

    state_type = int
    least_instances = 2

    def start(self) -> int:
        return 0

    def plan(self, state: int, turn: int) -> int:
        return state

    def run(self, spec: int, instance: Instance, alone: bool) -> Outcome:
        return Outcome(spec, ())

    def absorb(self, state: int, turn: int, learnt: int) -> int:
        return state

    def members(self, state: int, formula: Member | None) -> tuple[list[Member], int]:
        return [], 0
