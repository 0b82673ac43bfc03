"""The `auto` preset: chains for accuracy and single formulas for reading, taking turns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_

import numpy as np

from flashd.fusion.members import Member
from flashd.learners.chains.fit import Chain
from flashd.learners.chains.heirs import heir_of
from flashd.learners.chains.lane import (
    BLOCK_ROWS,
    ChainInstances,
    ChainLane,
    champions,
    row_worth,
    training_rows,
    with_result,
)
from flashd.learners.chains.links import Link, plausible_link
from flashd.learners.formulas.direction import Director
from flashd.learners.formulas.lane import FormulaInstances, FormulaLane
from flashd.learners.instance import Instance
from flashd.learners.learner import Learner, Outcome
from flashd.learners.schedule import OPENING_CHAINS, OPENING_ROUNDS, Schedule
from flashd.learners.width import Width
from flashd.staging.job_data import JobData
from flashd.staging.legacy import Legacy, input_places
from flashd.staging.plan import Plan

# On few rows a chain's error is mostly variance, which more chains average away. On many it is
# bias, which longer and less shrunken ones remove. Ridges are in roots of the number of rows.
_MANY_ROWS = 50_000
_RIDGES, _RIDGES_ON_MANY_ROWS = (2, 2, 0.7, 5), (0.15, 0.5)
_FIRST_TERMS = 1200  # in all chains at width 1, until they show that they can use more

# A formula instance takes about as long as a chain's, so that neither kind waits for the other.
_WORK_A_STEP = 800_000  # a chain's rows times terms that take as long as a step of a formula
_FOUND_SOMETHING = 0.97  # the best formula's error, over that of the mean


@dataclass(frozen=True)
class AutoState:
    chains: tuple[ChainLane, ...]
    formulas: tuple[FormulaLane, ...]


class AutoLearner(Learner[AutoState]):
    state_type = AutoState
    prefers_simple = True

    def __init__(self, data: JobData, legacy: Legacy | None) -> None:
        super().__init__(data, legacy)
        self._width = width = Width.of(data.options.width)
        self._chains = ChainInstances(data, self.validation, width.batch)
        self._formulas = FormulaInstances(
            data, self.knowledge, self.training, self.validation, self.known
        )
        self.given = self._formulas.least_squares()
        self._worth = row_worth(data)
        self._many_rows = self._worth * len(data.splits.train) >= _MANY_ROWS
        shares: tuple[float, ...] = _RIDGES_ON_MANY_ROWS if self._many_rows else _RIDGES
        if data.splits.is_whole or data.options.form:
            shares = ()
        root = math.sqrt(min(len(data.splits.train), BLOCK_ROWS))
        self._ridges = [share * root for share in shares * width.chain_copies]
        is_mature = bool(legacy and legacy.is_mature)
        has_many_rows = len(data.splits.train) >= _MANY_ROWS
        # A device that suits a wide chain does little for formulas, so they get longer to finish.
        every = width.batch if has_many_rows and self._ridges else 1
        self._director = Director(
            data,
            self.training.observations,
            self._formulas.spans_decades,
            has_many_rows,
            is_mature,
            OPENING_ROUNDS // every,
        )
        formulas = self._director.lanes * width.formula_copies
        self._schedule = Schedule(len(self._ridges), formulas, every, is_mature)
        self.least_instances = self._schedule.least_turns

    def start(self) -> AutoState:
        data, (centre, spread, low, high, _) = self.data, self.data.target
        ends = (low - centre) / spread, (high - centre) / spread
        curved = "identity"
        if data.loss.link == "identity":
            curved = plausible_link((data.sample.target - centre) / spread, data.options.functions)
        terms = _FIRST_TERMS * self._width.chain_copies // max(len(self._ridges), 1)
        # Every other chain has no link of its own, and can add to a foundation.
        starts = (
            partial(Chain.start, Link(curved, *ends)),
            partial(
                Chain.start,
                Link("identity", *ends),
                is_founded=data.foundation_score(0) is not None,
            ),
        )
        chains = (
            ChainLane(number, starts[number % 2](ridge), terms)
            for number, ridge in enumerate(self._ridges)
        )
        formulas = self._director.first_lanes(self._formulas.noises, has_seeds=bool(self.known))
        return AutoState(tuple(chains), formulas * self._width.formula_copies)

    def heir_of(self, state: AutoState, earlier: Plan) -> AutoState:
        """Formula lanes start afresh, from the formulas of the legacy."""
        start, plan = self.start(), self.data.plan
        heirs = partial(heir_of, earlier=earlier, plan=plan, inputs=input_places(earlier, plan))
        chains = (
            *map(heirs, state.chains, start.chains, strict=False),
            *start.chains[len(state.chains) :],
        )
        return replace(start, chains=chains)

    @staticmethod
    def has_matured(state: AutoState) -> bool:
        ages = [len(each.errors) for each in state.chains[:OPENING_CHAINS]]
        return min(ages, default=0) >= OPENING_ROUNDS

    def waits_for(self, turn: int) -> int:
        return self._schedule.waits_for(turn)

    def plan(self, state: AutoState, turn: int) -> ChainLane | FormulaLane:
        is_chain, number = self._schedule.lane(turn)
        if not is_chain:
            return state.formulas[number]
        return replace(state.chains[number], latest=None, champion=None)  # which it does not read

    def run(self, spec: ChainLane | FormulaLane, instance: Instance, alone: bool) -> Outcome:
        if isinstance(spec, FormulaLane):
            return self._formulas.run(spec, instance)
        return self._chains.run(spec, instance)

    def absorb(self, state: AutoState, turn: int, learnt: ChainLane | FormulaLane) -> AutoState:
        number = self._schedule.lane(turn).number
        if isinstance(learnt, FormulaLane):
            formulas = list(state.formulas)
            chain_error = min((min(each.errors, default=1.0) for each in state.chains), default=1.0)
            formulas[number] = self._director.directed(
                learnt, state.formulas, chain_error, self._steps_of_a_chain(state)
            )
            return replace(state, formulas=tuple(formulas))
        chains = with_result(state.chains, self._chains.with_room(learnt), self.validation)
        return replace(state, chains=chains)

    def _steps_of_a_chain(self, state: AutoState) -> float:
        """Wide chains run on a device that formulas gain little from, so their work counts less."""
        rows = len(self.data.splits.train)
        work = sum(min(training_rows(c), rows) * c.chain.terms.number for c in state.chains[:1])
        return work / self._width.batch**2 / _WORK_A_STEP

    def members(self, state: AutoState, formula: Member | None) -> tuple[list[Member], int]:
        chains = champions(state.chains)
        return [*chains, *filter(None, [formula])], len(chains)

    def still_searching(self, state: AutoState, front: Sequence[Member]) -> bool:
        error = self.validation.error
        found_something = error(front[-1]) < _FOUND_SOMETHING * error(front[0])
        return self._director.still_searching(state.formulas, found_something)

    def may_shorten(self, state: AutoState) -> bool:
        return self._director.may_shorten(state.formulas)

    def refitted(
        self, state: AutoState, members: Sequence[Member], rows: np.ndarray
    ) -> dict[Member, Member]:
        # Where rows are many, a chain learns from a sample of them anyway.
        most_rows = self.data.source.affordable(round(2 * _MANY_ROWS / self._worth))
        lanes = () if self._many_rows or len(rows) > most_rows else state.chains
        served = [at.champion for at in lanes if at.champion and at.champion.member in members]
        calls = [
            partial(self._formulas.refitted, [each for each in members if each.size], rows),
            *(partial(self._chains.refitted, each, rows) for each in served),
        ]
        return reduce(or_, self.data.devices.side_by_side(calls))
