"""A line of chain instances: each prunes the chain's terms, adds new ones, and refits them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from flashd.backends.frame import Frame
from flashd.fusion.judge import Judge
from flashd.fusion.members import Member
from flashd.learners.chains.fit import SCRATCH_COLUMNS, Chain, Fit
from flashd.learners.chains.search import find_terms
from flashd.learners.instance import Instance
from flashd.learners.learner import Outcome
from flashd.programs.primitives import MAX
from flashd.programs.program import call, variables
from flashd.programs.reference import evaluate_all
from flashd.staging.job_data import JobData

BLOCK_ROWS = 2**18  # the most that an instance draws its own rows from
_ROWS_PER_TERM, _LEAST_ROWS = 300, 16_384
_QUANTILE_ROWS = 2048  # that place the thresholds of ramps
_RELAXATIONS = (1 / 16, 1 / 256)
_MOST_LINEAR_TERMS = 128
_ROUNDS, _TERMS_A_ROUND = 4, 16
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
    latest: Trained | None = None
    champion: Trained | None = None  # what the lane gives to the ensemble


def training_rows(chain: Chain) -> int:
    return max(_LEAST_ROWS, _ROWS_PER_TERM * chain.terms.number)


def champions(lanes: Sequence[ChainLane]) -> list[Member]:
    return [lane.champion.member for lane in lanes if lane.champion]


def with_result(
    lanes: Sequence[ChainLane], index: int, grown: ChainLane, judge: Judge
) -> tuple[ChainLane, ...]:
    """The lanes after an instance of one of them."""
    lanes, age = list(lanes), len(grown.errors)
    lanes[index] = replace(grown, champion=lanes[index].champion or grown.latest)
    peers = [lane for lane in lanes if len(lane.errors) >= age]
    leader = min(peers, key=lambda lane: lane.errors[age - 1])
    if age >= 2 and grown.errors[-1] > _LOST * leader.errors[age - 1]:
        lanes[index] = replace(lanes[index], chain=leader.chain)
    # Chains that overfit alone can still average well, so it is their mean that is judged.
    promoted = [replace(lane, champion=lane.latest) for lane in lanes]
    choices = (promoted, [*lanes[:index], promoted[index], *lanes[index + 1 :]], lanes)
    return tuple(min(choices, key=lambda choice: judge.error(*champions(choice))))


class ChainInstances:
    def __init__(self, data: JobData, judge: Judge) -> None:
        self._data, self._judge, self._inputs = data, judge, data.plan.standard
        self._layout = data.layout(self._inputs.number)
        sample = data.sample.features[:, :_QUANTILE_ROWS]
        self._sorted_inputs = np.sort(evaluate_all(self._inputs, sample), axis=-1)

    def run(self, lane: ChainLane, instance: Instance) -> Outcome:
        data, wanted, name = self._data, training_rows(lane.chain), f"chain {lane.number + 1}"
        # A young chain needs few rows, so it stays on the block that is resident already.
        block_rows = len(data.splits.train) / data.blocks(self._inputs.number, BLOCK_ROWS)
        turn = len(lane.errors) + lane.number if 2 * wanted > block_rows else 0

        def work(block: Frame) -> ChainLane:
            own, count = instance.afresh(), min(wanted, block.rows)
            rows = (own.rng.integers(block.rows) + np.arange(count)) % block.rows
            with block.take(rows, None, SCRATCH_COLUMNS) as frame:
                fit = Fit(lane.chain, frame, self._layout)
                self._grow(fit, lane.most_terms, own)
                chain, served = fit.chain, self._served(fit, name)
            errors = (*lane.errors, self._judge.error(served.member))
            return replace(lane, chain=chain, latest=served, errors=errors)

        return Outcome(
            data.on_block("standard", self._inputs, turn, work, most_rows=BLOCK_ROWS), ()
        )

    def refitted(self, served: Trained, rows: np.ndarray) -> Member:
        def work(block: Frame) -> Member:
            with block.take(np.arange(block.rows), None, SCRATCH_COLUMNS) as frame:
                fit = Fit(served.chain, frame, self._layout)
                fit.converge()
                return self._member(fit.chain, served.member.name)

        return self._data.on_rows("refit", self._inputs, rows, work)

    def _grow(self, fit: Fit, most_terms: int, instance: Instance) -> None:
        terms = fit.chain.terms.number
        rounds = _ROUNDS + terms // 100 if terms else 2
        if terms:
            fit.prune(least=terms + _TERMS_A_ROUND * rounds - most_terms, most=terms // 4)
        else:
            fit.offer_best(variables(range(self._inputs.number)), _MOST_LINEAR_TERMS)
        for _ in range(rounds):
            fit.offer(find_terms(fit, self._sorted_inputs, instance), _TERMS_A_ROUND)
            if instance.clock.over:
                break

    def _served(self, fit: Fit, name: str) -> Trained:
        best, ridge = Trained(fit.chain, self._member(fit.chain, name)), fit.chain.ridge
        for relaxation in _RELAXATIONS:
            fit.relax(ridge * relaxation)
            member = self._member(fit.chain, name)
            if self._judge.error(member) > 0.995 * self._judge.error(best.member):
                break
            best = Trained(fit.chain, member)
        return best

    def _member(self, chain: Chain, name: str) -> Member:
        data = self._data
        program = chain.program().renumbered(data.feature_count + np.arange(self._inputs.number))
        program = program * data.target.spread + data.target.centre
        return Member(name, call(MAX, program, 0.0) if data.target.never_negative else program)
