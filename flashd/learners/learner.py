"""What a preset must provide for a job to run it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from flashd.fusion.members import Judge, Member
from flashd.learners.instance import Instance
from flashd.programs.parse import parse_formula
from flashd.programs.program import Program
from flashd.staging.job_data import JobData

State = TypeVar("State")


class Outcome(NamedTuple):
    """An instance's small result."""

    learnt: Any  # for the learner's own `absorb`
    formulas: Sequence[Member]  # candidates for the front


class Learner(ABC, Generic[State]):
    """All progress lies in an immutable state, which a checkpoint stores.

    An instance depends on the state after a fixed earlier instance, never on which others happen
    to have ended. So a seed gives the same model at any thread count.
    """

    state_type: ClassVar[type]
    lookahead: int  # instance i may start once instance i - lookahead is absorbed
    least_instances: int  # before the job may halt

    def __init__(self, data: JobData, inputs: Sequence[Program] = ()) -> None:
        self.data, self.inputs = data, inputs
        self.judge = Judge(data, data.validation, inputs)

    @abstractmethod
    def start(self) -> State: ...

    @abstractmethod
    def plan(self, state: State, instance: Instance, alone: bool) -> Callable[[], Outcome]:
        """An instance's work, for any thread to do."""

    @abstractmethod
    def absorb(self, state: State, index: int, learnt: Any) -> State: ...

    @abstractmethod
    def members(self, state: State, front: Sequence[Member]) -> tuple[list[Member], int]:
        """ARM's candidates, and how many of the first are alike enough to blend."""

    def still_searching(self, state: State, front: Sequence[Member]) -> bool:
        """Whether to go on although the fused error has levelled off."""
        return False

    def refitted(
        self, state: State, members: Sequence[Member], instance: Instance
    ) -> Sequence[Member]:
        """The members as they are finally served."""
        return members


class MeanLearner(Learner[int]):
    """For a table in which no column varies: the mean, on the front already, is all there is."""

    state_type = int
    lookahead = 1
    least_instances = 2

    def start(self) -> int:
        return 0

    def plan(self, state: int, instance: Instance, alone: bool) -> Callable[[], Outcome]:
        return lambda: Outcome(state, ())

    def absorb(self, state: int, index: int, learnt: int) -> int:
        return state

    def members(self, state: int, front: Sequence[Member]) -> tuple[list[Member], int]:
        return list(front), 0


def known_formulas(data: JobData) -> list[Program]:
    names = [feature.name for feature in data.encoding.features]
    return [parse_formula(text, names) for text in data.options.start_from]
