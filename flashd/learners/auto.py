"""The `auto` preset: chains for accuracy and single formulas for reading, taking turns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from flashd.fusion.members import Member
from flashd.learners.chains.fit import Chain
from flashd.learners.chains.lane import (
    BLOCK_ROWS,
    ChainInstances,
    ChainLane,
    champions,
    training_rows,
    with_result,
)
from flashd.learners.chains.links import Link, plausible_link
from flashd.learners.formulas.lane import FormulaInstances, FormulaLane
from flashd.learners.instance import Instance
from flashd.learners.learner import Learner, Outcome
from flashd.programs.program import Programs
from flashd.staging.job_data import JobData

_MANY_ROWS = 50_000  # from here on there are two long chains, not four short ones
_MOST_TERMS = 1200  # in all chains: more gain little, and slow every prediction
# Each chain's ridge, in units of the root of the number of rows.
_RIDGES, _RIDGES_ON_MANY_ROWS = (2, 2, 0.7, 5), (0.15, 0.5)
_WORK_A_STEP = 800_000  # a chain's rows times terms that take as long as a step of a formula
_LEAST_FORMULA_INSTANCES = 12  # in a lane, before its progress is judged
_SMOOTH = 0.25  # the error of a chain below which the table may well hide a law


@dataclass(frozen=True)
class AutoState:
    chains: tuple[ChainLane, ...]
    formulas: tuple[FormulaLane, ...]


class AutoLearner(Learner[AutoState]):
    state_type = AutoState
    prefers_simple = True

    def __init__(self, data: JobData, inputs: Programs) -> None:
        super().__init__(data, inputs)
        self._chains = ChainInstances(data, self.validation)
        self._formulas = FormulaInstances(data, self.training, self.validation)
        self.given = self._formulas.least_squares()
        self._many_rows = len(data.splits.train) >= _MANY_ROWS
        self._ridges = _RIDGES_ON_MANY_ROWS if self._many_rows else _RIDGES
        # Each instance's lane, in turn: chains are numbered from 0, formulas back from -1.
        self._turns = (0, -1, -2, *range(1, len(self._ridges)))
        self.lookahead = len(self._turns)
        self.least_instances = 6 * len(self._turns)

    def start(self) -> AutoState:
        data, (centre, spread, low, high, _) = self.data, self.data.target
        ends = (low - centre) / spread, (high - centre) / spread
        curved = plausible_link((data.sample.target - centre) / spread, data.options.functions)
        ridge = np.sqrt(min(len(data.splits.train), BLOCK_ROWS))
        chains = (
            ChainLane(
                lane,
                Chain.start(Link("identity" if lane % 2 else curved, *ends), share * ridge),
                _MOST_TERMS // len(self._ridges),
            )
            for lane, share in enumerate(self._ridges)
        )
        in_logs = data.options.allows("mul", "div", "exp", "log")
        steps = 1 if self._many_rows else 4
        formulas = (FormulaLane(logarithmic, steps=steps) for logarithmic in (in_logs, False))
        return AutoState(tuple(chains), tuple(formulas))

    def plan(self, state: AutoState, turn: int) -> ChainLane | FormulaLane:
        lane = self._turns[turn % len(self._turns)]
        if lane < 0:
            return state.formulas[lane]
        return replace(state.chains[lane], latest=None, champion=None)  # which it does not read

    def run(self, spec: ChainLane | FormulaLane, instance: Instance, alone: bool) -> Outcome:
        if isinstance(spec, FormulaLane):
            return self._formulas.run(spec, instance)
        return self._chains.run(spec, instance)

    def absorb(self, state: AutoState, turn: int, learnt: ChainLane | FormulaLane) -> AutoState:
        lane = self._turns[turn % len(self._turns)]
        if isinstance(learnt, FormulaLane):
            formulas = list(state.formulas)
            formulas[lane] = self._directed(learnt, state)
            return replace(state, formulas=tuple(formulas))
        return replace(state, chains=with_result(state.chains, lane, learnt, self.validation))

    def _directed(self, lane: FormulaLane, state: AutoState) -> FormulaLane:
        """Set the next instance's kind of search, and give it about as much work as a chain's."""
        chain_error = min(min(each.errors, default=1.0) for each in state.chains)
        formula_error = min(each.validation_error for each in (lane, *state.formulas))
        age = len(lane.errors)
        promising = min(chain_error, formula_error) < _SMOOTH
        winning = promising and age >= 2 and formula_error < 1.5 * chain_error
        outdone = age >= 4 and not winning and lane.validation_error > 1.1 * formula_error
        if lane.logarithmic and outdone and not self._formulas.spans_decades:
            lane = replace(lane, logarithmic=False, sketches=())
        chain = state.chains[0].chain
        work = min(training_rows(chain), len(self.data.splits.train)) * chain.terms.number
        steps = int(2 * min(age + 1, 6) + work / _WORK_A_STEP)
        if self._many_rows:  # An accurate model takes a while here, and should come first.
            steps = min(steps, max(1, 8 * (age - 5)))
        lawlike = winning or (promising and age % 3 == 0) or age < 2
        return replace(lane, lawlike=lawlike, steps=3 * steps if winning else steps)

    def members(self, state: AutoState, formula: Member | None) -> tuple[list[Member], int]:
        chains = champions(state.chains)
        return [*chains, *filter(None, [formula])], len(chains)

    def still_searching(self, state: AutoState, front: Sequence[Member]) -> bool:
        """While the formulas gain on the training rows, unless they find nothing."""
        if self.validation.error(front[-1]) >= 0.97 * self.validation.error(front[0]):
            return False
        lane = min(state.formulas, key=lambda lane: lane.validation_error)
        young = len(lane.errors) < _LEAST_FORMULA_INSTANCES
        return young or lane.errors[-1] < 0.99 * lane.errors[len(lane.errors) // 2 - 1]

    def refitted(
        self, state: AutoState, members: Sequence[Member], rows: np.ndarray
    ) -> dict[Member, Member]:
        changed = self._formulas.refitted([each for each in members if each.size], rows)
        # Where rows are many, a chain learns from a sample of them anyway.
        if not self._many_rows and len(rows) <= self.data.source.affordable(2 * _MANY_ROWS):
            for lane in state.chains:
                if lane.champion and lane.champion.member in members:
                    changed[lane.champion.member] = self._chains.refitted(lane.champion, rows)
        return changed
