"""A line of chain instances: each prunes the chain's terms, adds new ones, and refits them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from operator import add

import numpy as np

from flashd.backends.frame import Frame
from flashd.data.numbering import level_count
from flashd.fusion.judge import Judge
from flashd.fusion.members import FOUNDATION, Lookup, Member
from flashd.learners.chains.fit import Brief, Chain, Fit
from flashd.learners.chains.levels import OFFSET
from flashd.learners.chains.rows import every_row, some_rows
from flashd.learners.chains.search import QUICK, THOROUGH, find_terms
from flashd.learners.instance import Instance
from flashd.learners.learner import Outcome
from flashd.losses.link import Link
from flashd.programs.monotone import FLAT
from flashd.programs.primitives import MAX, VARIABLE
from flashd.programs.program import call, variable, variables
from flashd.programs.reference import evaluate_all
from flashd.staging.job_data import JobData

BLOCK_ROWS = 2**18  # that an instance draws its own rows from, until its chain needs more
_ROWS_PER_TERM, _ROWS_PER_LEVEL, _LEAST_ROWS = (12, 300), 100, 16_384
_SHARE_OF_GAIN = 0.2  # over the gain, it gives the rows a term
_QUANTILE_ROWS = 2048  # that place the thresholds of ramps
_SLOPES_TRIED = 4  # in an instance, for each numbered column
_BACKFITS = 2  # between level effects and terms, which may stand for each other
# Level effects stay in a chain's search only if they cut its error to this share. Otherwise they
# would take, level by level, what terms can learn for all levels at once.
_LEVELS_RULE = 0.9
_RELAXATIONS, _WORTH_RELAXING = (1 / 16, 1 / 256), 0.995
_EASING = 3  # a power of the error
_LEAST_RIDGE = 0.5  # one over the prior variance of a term, in log-odds or the log of a rate
_NATS_TO_RELAX = 2.0
_MOST_LINEAR_TERMS = 128
_GROWTH, _GAINING, _LEAST_ROWS_PER_TERM = 1.3, 0.995, 20
_ROUNDS, _TERMS_A_ROUND = 4, 16
_QUICK_INSTANCES = 4
_LOST = 1.08  # a chain with this much more error than one of its age gives way to a copy of that


@dataclass(frozen=True)
class Trained:
    """A chain as it predicts best, which is often with less shrinkage than it searches with."""

    chain: Chain
    member: Member


@dataclass(frozen=True)
class ChainLane:
    number: int
    chain: Chain
    most_terms: int
    errors: tuple[float, ...] = ()  # on the validation rows, after each instance
    promising: tuple[tuple[int, int], ...] = ()  # the level effects that it last found
    latest: Trained | None = None
    champion: Trained | None = None  # what the lane gives to the ensemble
    is_heir: bool = False  # until its first instance has fitted an earlier search's terms


def training_rows(lane: ChainLane, level_counts: Sequence[int] = ()) -> int:
    """Few rows a term overfit a little, which matters only once an instance gains as little."""
    recent = lane.errors[-4:]
    gain = (recent[0] / (recent[-1] + 1e-300)) ** (2 / len(recent)) - 1 if recent else 0.0
    least, most = _ROWS_PER_TERM
    per_term = np.clip(_SHARE_OF_GAIN / max(gain, 1e-9), least, most)
    for_levels = _ROWS_PER_LEVEL * max(level_counts, default=0)
    return max(_LEAST_ROWS, int(per_term * lane.chain.terms.number), for_levels)


def champions(lanes: Sequence[ChainLane]) -> list[Member]:
    return [lane.champion.member for lane in lanes if lane.champion]


def with_result(
    lanes: Sequence[ChainLane], grown: ChainLane, judge: Judge
) -> tuple[ChainLane, ...]:
    """The lanes after an instance of one of them."""
    lanes, index, age = list(lanes), grown.number, len(grown.errors)
    lanes[index] = replace(grown, champion=lanes[index].champion)
    peers = [lane for lane in lanes if len(lane.errors) >= age]
    leader = min(peers, key=lambda lane: lane.errors[age - 1])
    if age >= 2 and grown.errors[-1] > _LOST * leader.errors[age - 1]:
        lanes[index] = replace(lanes[index], chain=leader.chain)
    # Chains that overfit alone can still average well, so it is their mean that is judged.
    promoted = [replace(lane, champion=lane.latest) for lane in lanes]
    choices = (promoted, [*lanes[:index], promoted[index], *lanes[index + 1 :]], lanes)
    possible = (choice for choice in choices if champions(choice))
    return tuple(min(possible, key=lambda choice: judge.error(*champions(choice))))


def row_worth(data: JobData) -> float:
    """What a row says, as a share of what a measured number does: little, if events are rare."""
    dispersion = data.plan.loss.dispersion
    return min(2 * _first_curvature(data) / dispersion, 1.0) if dispersion else 1.0


def _row_curvature(data: JobData) -> float | None:
    """Under a link it is that of the best constant, or the ridge would fade as the fit sharpens.

    A ridge grows as the root of the rows, so for rare events it is that of the events.
    """
    if data.loss.link is Link.IDENTITY:
        return None
    usual = _first_curvature(data)
    return max(usual, np.sqrt(usual * data.plan.loss.dispersion) / 2)


def _first_curvature(data: JobData) -> float:
    return float(data.aim(data.sample).working(np.zeros(len(data.sample.target)))[1].mean())


class ChainInstances:
    def __init__(self, data: JobData, judge: Judge, batch: int) -> None:
        """`batch` is as `Width` has it."""
        self._batch, self._terms_a_round = batch, _TERMS_A_ROUND * batch
        self._data, self._judge, self._inputs = data, judge, data.plan.standard
        self._level_counts = list(map(level_count, data.plan.numberings))
        roles, directions = data.roles(self._inputs.number), data.directions_of(self._inputs)
        self._brief = Brief(
            roles,
            data.loss,
            self._level_counts,
            directions,
            _row_curvature(data),
            data.foundation_score(self._inputs.number),
        )
        sample = data.sample.features[:, :_QUANTILE_ROWS]
        self._sorted_inputs = np.sort(evaluate_all(self._inputs, sample), axis=-1)

    def run(self, lane: ChainLane, instance: Instance) -> Outcome:
        data = self._data
        wanted = max(training_rows(lane, self._level_counts), _LEAST_ROWS * self._batch)
        # A young chain needs few rows, so it stays on the block that is resident already.
        most_rows = max(BLOCK_ROWS, 1 << (wanted.bit_length() - 1))
        block_rows = len(data.splits.train) / data.blocks(self._inputs.number, most_rows)
        turn = len(lane.errors) + lane.number if 2 * wanted > block_rows else 0

        def work(block: Frame) -> ChainLane:
            own = instance.afresh()
            chain = lane.chain.widened(block) if lane.is_heir else lane.chain
            with some_rows(data, block, self._brief, chain, wanted, own.rng) as frame:
                return self._advanced(lane, Fit(chain, frame, self._brief), own)

        return Outcome(data.on_block("standard", self._inputs, turn, work, most_rows=most_rows), ())

    def with_room(self, lane: ChainLane) -> ChainLane:
        """With room for more terms, if it is full and still gains, and the rows can bear them."""
        more, errors = round(lane.most_terms * _GROWTH), lane.errors
        is_full = lane.chain.terms.number + _ROUNDS * self._terms_a_round > lane.most_terms
        gains = len(errors) > 2 and self._beats(min(errors[-2:]), min(errors[:-2]), _GAINING)
        if is_full and gains and more * _LEAST_ROWS_PER_TERM <= len(self._data.splits.train):
            return replace(lane, most_terms=more)
        return lane

    def _beats(self, error: float, other: float, share: float) -> bool:
        return error < other * (1 - (1 - share) * self._judge.resolution(other))

    def _advanced(self, lane: ChainLane, fit: Fit, instance: Instance) -> ChainLane:
        if lane.is_heir:
            fit.converge()
        else:
            self._grow(fit, lane, instance)
        chain, plain = fit.chain, self._relaxed(fit, f"chain {lane.number + 1}")
        levelled = self._with_levels(fit, plain, lane.promising, instance)
        without, error = (self._judge.error(each.member) for each in (plain, levelled))
        if lane.errors and self._beats(error, without, _LEVELS_RULE):
            chain = replace(chain, effects=levelled.chain.effects)
        if unit := self._brief.row_curvature:
            # Where little is left to chance, sharp log-odds or log rates are no overfitting.
            least = _LEAST_RIDGE * self._data.plan.loss.dispersion / (chain.ridge * unit)
            chain = replace(
                chain, easing=float(np.clip(min(error, without) ** _EASING, min(least, 1), 1))
            )
        return replace(
            lane,
            chain=chain,
            latest=levelled if error < without else plain,
            errors=(*lane.errors, min(error, without)),
            promising=tuple((each.column, each.input) for each in levelled.chain.effects),
            is_heir=False,
        )

    def refitted(self, served: Trained, rows: np.ndarray) -> dict[Member, Member]:
        def work(block: Frame) -> Member:
            with every_row(self._data, block, self._brief) as frame:
                fit = Fit(served.chain, frame, self._brief)
                fit.converge()
                return self._member(fit.chain, served.member.name)

        return {served.member: self._data.on_rows("refit", self._inputs, rows, work)}

    def _grow(self, fit: Fit, lane: ChainLane, instance: Instance) -> None:
        terms, most_terms = fit.chain.terms.number, lane.most_terms
        effort = QUICK if len(lane.errors) < _QUICK_INSTANCES else THOROUGH
        rounds = _ROUNDS + terms // (100 * self._batch) if terms else 2
        if terms:
            fit.prune(least=terms + self._terms_a_round * rounds - most_terms, most=terms // 4)
        else:
            fit.offer_best(variables(range(self._inputs.number)), _MOST_LINEAR_TERMS)
        for turn in range(rounds):
            if not self._brief.loss.is_squared and (turn % 2 if terms else True):
                fit.reweigh()
            found = find_terms(fit, self._sorted_inputs, self._batch, effort, instance)
            fit.offer(found, self._terms_a_round)
            if instance.clock.over:
                break

    def _relaxed(self, fit: Fit, name: str) -> Trained:
        best, ridge = Trained(fit.chain, self._member(fit.chain, name)), fit.chain.ridge
        for relaxation in _RELAXATIONS:
            fit.relax(ridge * relaxation)
            member = self._member(fit.chain, name)
            error, to_beat = map(self._judge.error, (member, best.member))
            is_clear = (
                self._judge.lead(error, to_beat) > _NATS_TO_RELAX or self._brief.loss.is_squared
            )
            if not (is_clear and self._beats(error, to_beat, _WORTH_RELAXING)):
                break
            best = Trained(fit.chain, member)
        return best

    def _with_levels(
        self, fit: Fit, served: Trained, promising: Sequence[tuple[int, int]], instance: Instance
    ) -> Trained:
        """With effects for the levels of its columns, fitted to what its terms leave."""
        read = fit.chain.terms.programs
        # A slope is tried on the inputs that the terms read, the more often the likelier.
        inputs = read.args[read.ops == VARIABLE].astype(int)
        if self._brief.directions:  # A level's own slope could turn a constrained effect round.
            inputs = inputs[self._brief.directions.directions[inputs] == FLAT]
        tried = instance.rng.choice(inputs, _SLOPES_TRIED).tolist() if len(inputs) else []
        columns = range(len(self._level_counts))
        offers = [*((at, OFFSET) for at in columns), *promising, *product(columns, tried)]
        if not offers:
            return served
        if fit.chain.ridge != served.chain.ridge:
            fit.relax(served.chain.ridge)
        for _ in range(_BACKFITS):
            fit.fit_levels(offers)
            offers = []
        if not fit.chain.effects:
            return served
        return Trained(fit.chain, self._member(fit.chain, served.member.name))

    def _member(self, chain: Chain, name: str) -> Member:
        data, inputs, effects = self._data, self._inputs.number, chain.effects
        lookups = [Lookup(each.column, each.values, each.input != OFFSET) for each in effects]
        terms = [
            variable(at) if effect.input == OFFSET else variable(at) * variable(effect.input)
            for at, effect in enumerate(effects, inputs)
        ]
        if chain.is_founded and self._brief.foundation:
            score = variable(inputs + len(lookups))
            terms.append((score - data.target.centre) * (1 / data.target.spread))
            lookups.append(FOUNDATION)
        numbers = np.append(len(lookups) + np.arange(inputs), np.arange(len(lookups)))
        program = chain.program(reduce(add, terms) if terms else None)
        program = program.renumbered(data.feature_count + numbers)
        program = program * data.target.spread + data.target.centre
        floored = call(MAX, program, 0.0) if data.target.never_negative else program
        return Member(name, floored, lookups=tuple(lookups))
