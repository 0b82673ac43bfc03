"""The `auto` preset: chains for accuracy and single formulas for reading, taking turns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from flashctl.errors import InvalidInput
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
from flashd.learners.formulas.laws import LawState
from flashd.learners.instance import Instance
from flashd.learners.learner import Learner, Outcome
from flashd.learners.schedule import OPENING_ROUNDS, Schedule
from flashd.learners.width import Width
from flashd.programs.program import Programs
from flashd.staging.job_data import JobData

# On few rows a chain's error is mostly variance, which more chains average away. On many it is
# bias, which longer and less shrunken ones remove. Ridges are in roots of the number of rows.
_MANY_ROWS = 50_000
_RIDGES, _RIDGES_ON_MANY_ROWS = (2, 2, 0.7, 5), (0.15, 0.5)
_FIRST_TERMS = 1200  # in all chains at width 1, until they show that they can use more

# A formula instance takes about as long as a chain's, so that neither kind waits for the other.
_WORK_A_STEP = 800_000  # a chain's rows times terms that take as long as a step of a formula
_LEAST_STEPS, _USUAL_STEPS = 2, 12
_WINNING_STEPS = 3  # times as many, for a lane that may be close to a law

# Errors, as shares of the target's spread or of the chains' error.
_SMOOTH = 0.25  # below this the table may well hide a law
_WINNING, _LEVEL = 1.5, 1.02  # a formula within these of a smooth, or of any, chain is a rival
_OUTDONE = 1.1  # the lane in logs gives them up if it is this far behind the other,
_PATIENCE = 4  # after so many instances
_LAWLIKE_EVERY = 3  # instances, a smooth table's lane looks for an exact law
_LEAST_FORMULA_INSTANCES = 12  # in a lane, before its progress is judged
_FOUND_SOMETHING, _LEAST_GAIN = 0.97, 0.01
FEW_INPUTS = 3  # among which shapes alone find a law
_CLOSE = 0.1  # an error at which a formula may be a few changes from a law
_LAW_STEPS, _LAW_STEPS_ON_MANY_ROWS, _LAW_PATIENCE_ON_MANY_ROWS = 4, 2, 16
_SHARED_LAWS = 8
_NATS_OF_SEARCH = 40  # what twice the search gains on few rows by fitting them more closely


@dataclass(frozen=True)
class AutoState:
    chains: tuple[ChainLane, ...]
    formulas: tuple[FormulaLane, ...]


class AutoLearner(Learner[AutoState]):
    state_type = AutoState
    prefers_simple = True

    def __init__(self, data: JobData, inputs: Programs) -> None:
        super().__init__(data, inputs)
        self._width = width = Width.of(data.options.width)
        self._chains = ChainInstances(data, self.validation, width.batch)
        self._formulas = FormulaInstances(data, self.knowledge, self.training, self.validation)
        self.given = self._formulas.least_squares()
        self._many_rows = len(data.splits.train) >= _MANY_ROWS
        shares: tuple[float, ...] = _RIDGES_ON_MANY_ROWS if self._many_rows else _RIDGES
        if data.splits.is_whole or data.options.form:
            shares = ()
        root = math.sqrt(min(len(data.splits.train), BLOCK_ROWS))
        self._ridges = [share * root for share in shares * width.chain_copies]
        self._schedule = Schedule(len(self._ridges), 2 * width.formula_copies)
        self.least_instances = self._schedule.least_turns
        self._few_inputs = data.feature_count <= FEW_INPUTS

    def start(self) -> AutoState:
        data, (centre, spread, low, high, _) = self.data, self.data.target
        ends = (low - centre) / spread, (high - centre) / spread
        curved = plausible_link((data.sample.target - centre) / spread, data.options.functions)
        terms = _FIRST_TERMS * self._width.chain_copies // max(len(self._ridges), 1)
        chains = (
            ChainLane(
                number, Chain.start(Link("identity" if number % 2 else curved, *ends), ridge), terms
            )
            for number, ridge in enumerate(self._ridges)
        )
        in_logs = data.options.allows("mul", "div", "exp", "log")
        # One lane starts from noise that grows with the target, if that is plausible.
        sizes, noises = np.abs(data.sample.target), self._formulas.noises
        may_grow = len(noises) > 1 and (low > 0 or high < 0) and sizes.max() > 2 * sizes.min()
        may_grow &= data.splits.learns_from_all or self._formulas.spans_decades
        lanes = (FormulaLane(in_logs, laws=LawState(noises[bool(may_grow)])), FormulaLane(False))
        formulas = tuple(self._sharing(lane, _LEAST_STEPS, False) for lane in lanes)
        return AutoState(tuple(chains), formulas * self._width.formula_copies)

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
            formulas[number] = self._directed(_informed(learnt, state.formulas), state)
            if self.data.options.form and not any(
                lane.laws.pool or lane.laws.is_searching for lane in formulas
            ):
                raise InvalidInput(
                    "cannot use the form: no constants were found that define it on every row"
                )
            return replace(state, formulas=tuple(formulas))
        chains = with_result(state.chains, self._chains.with_room(learnt), self.validation)
        return replace(state, chains=chains)

    def _directed(self, lane: FormulaLane, state: AutoState) -> FormulaLane:
        """Set the kind and the amount of the next instance's search."""
        chain_error = min((min(each.errors, default=1.0) for each in state.chains), default=1.0)
        formula_error = min(each.validation_error for each in (lane, *state.formulas))
        age, is_smooth = len(lane.errors), min(chain_error, formula_error) < _SMOOTH
        winning = is_smooth and age > 1 and formula_error < _WINNING * chain_error
        behind = age >= _PATIENCE and lane.validation_error > _OUTDONE * formula_error
        if lane.logarithmic and behind and not (winning or self._formulas.spans_decades):
            lane = replace(lane, logarithmic=False, sketches=())
        rows = len(self.data.splits.train)
        work = sum(min(training_rows(c), rows) * c.chain.terms.number for c in state.chains[:1])
        work //= self._width.batch**2  # wide chains run on a device that formulas gain little from
        steps = int(min(2 * (age + 1), _USUAL_STEPS) + work / _WORK_A_STEP)
        # An accurate model comes first, so formulas that are no rivals sit out the opening.
        is_rival = formula_error < _LEVEL * chain_error or (winning and chain_error < _SMOOTH / 2)
        if self._many_rows or not is_rival:
            steps = min(steps, max(_LEAST_STEPS, _USUAL_STEPS // 2 * (age + 1 - OPENING_ROUNDS)))
        lawlike = winning or age <= 1 or (is_smooth and age % _LAWLIKE_EVERY == 0)
        steps *= _WINNING_STEPS if winning and is_rival else 1
        is_close = formula_error < _CLOSE or (is_smooth and formula_error < _LEVEL * chain_error)
        may_have_a_law = (
            self._few_inputs or is_close
        ) and lane.laws.stalled < _LAW_PATIENCE_ON_MANY_ROWS
        return self._sharing(replace(lane, lawlike=lawlike), steps, may_have_a_law)

    def _sharing(self, lane: FormulaLane, steps: int, may_have_a_law: bool) -> FormulaLane:
        """Divide an instance between sketches, which suit many inputs, and the search for a law."""
        data = self.data
        if not data.splits.learns_from_all and not data.options.form:
            return replace(lane, steps=steps, law_steps=_LAW_STEPS_ON_MANY_ROWS * may_have_a_law)
        if data.options.form or data.feature_count == 1:
            steps = 0
        elif self._few_inputs or not lane.laws.is_searching:
            steps = _LEAST_STEPS
        return replace(lane, steps=steps, law_steps=_LAW_STEPS)

    def members(self, state: AutoState, formula: Member | None) -> tuple[list[Member], int]:
        chains = champions(state.chains)
        return [*chains, *filter(None, [formula])], len(chains)

    def still_searching(self, state: AutoState, front: Sequence[Member]) -> bool:
        """While the formulas truly gain on the training rows, unless they find nothing."""
        if self.data.splits.learns_from_all or self.data.options.form:
            return any(lane.laws.is_searching for lane in state.formulas)
        if self._few_inputs and self.may_shorten(state):
            return True
        if self.validation.error(front[-1]) >= _FOUND_SOMETHING * self.validation.error(front[0]):
            return False
        lane = min(state.formulas, key=lambda lane: lane.validation_error)
        age = len(lane.errors)
        if age < _LEAST_FORMULA_INSTANCES:
            return True
        least_gain = max(_LEAST_GAIN, _NATS_OF_SEARCH / self.training.observations)
        return lane.errors[-1] < (1 - least_gain) * lane.errors[age // 2 - 1]

    def may_shorten(self, state: AutoState) -> bool:
        if not any(lane.errors for lane in state.formulas):
            return True
        lanes = [lane.laws for lane in state.formulas if lane.law_steps]
        return bool(lanes) and all(each.is_searching for each in lanes)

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


def _informed(lane: FormulaLane, lanes: Sequence[FormulaLane]) -> FormulaLane:
    """With the best laws of the lane that leads, and with its kind of noise once that is clear."""
    leader, laws = min([lane, *lanes], key=lambda each: each.nats), lane.laws
    if leader is not lane:
        own = {each.guess.key for each in laws.pool}
        guesses = (each.guess for each in leader.laws.pool[:_SHARED_LAWS])
        laws = replace(
            laws, arrivals=tuple(each for each in guesses if not each.shapes or each.key not in own)
        )
    if leader.noise != laws.noise and len(lane.errors) >= _PATIENCE:
        laws = laws.under(leader.noise)
    return replace(lane, laws=laws)
