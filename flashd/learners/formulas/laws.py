"""A formula lane's search for a law, which goes on from one instance to the next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from flashd.backends.devices import Devices
from flashd.laws.evidence import Evidence
from flashd.laws.form_fit import best_fit
from flashd.laws.noise import EVEN, Noise
from flashd.laws.problem import Candidate, Guess, Problem
from flashd.laws.search import TRIED_SLOTS, LawSearch
from flashd.learners.instance import Instance

_PROGRESS = 0.5  # nats
# Steps without progress before a lane gives up. Shapes grow in number with their cost, and only
# one about as cheap can beat a law that leaves nothing but noise.
_PATIENCE_AT_A_LINE, _COST_OF_A_LINE, _NATS_A_DOUBLING = 4, 7.2, 2.0
_MOST_PATIENCE, _PATIENCE_WHEN_EXACT = 100, 5
_PATIENCE_WITHOUT_A_FIT = 20
_FORM_PATIENCE = 2
_RIVAL_NATS = 6.0  # a little more than a rival may trail by, since finishing moves both


@dataclass(frozen=True)
class LawState:
    noise: Noise = EVEN
    pool: tuple[Candidate, ...] = ()  # best first
    tried: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))
    arrivals: tuple[Guess, ...] = ()  # from other lanes, to be judged under this one's noise
    stalled: int = 0  # steps
    patience: int = 1
    known: tuple[Guess, ...] = ()  # a pool that is yet to be judged

    @property
    def is_searching(self) -> bool:
        return self.stalled < self.patience

    def afresh(self) -> LawState:
        """For targets that have moved. Its best are judged again, and that is no progress."""
        guesses = tuple(each.guess for each in self.pool)
        return replace(self, pool=(), known=guesses)

    def under(self, noise: Noise) -> LawState:
        guesses = tuple(each.guess for each in self.pool)
        return replace(self, noise=noise, pool=(), arrivals=self.arrivals + guesses)


def advanced(
    state: LawState,
    problem: Problem,
    devices: Devices,
    seeds: Sequence[Guess],
    steps: int,
    instance: Instance,
) -> LawState:
    evidence = Evidence(problem.observations, devices, state.noise)
    if not problem.form.uses:
        return _with_form_fitted(state, problem, evidence, instance)
    tried = state.tried if len(state.tried) else np.zeros(TRIED_SLOTS, np.uint8)
    search, stalled = LawSearch(problem, evidence, state.pool, tried, instance.rng), state.stalled
    if state.known:
        search.offer(state.known)
    before = search.pool[0].nats if search.pool else math.inf
    search.offer([*seeds, *state.arrivals])
    while True:
        if search.pool and search.pool[0].nats < before - _PROGRESS:
            before, stalled = search.pool[0].nats, 0
        patience = _patience(problem, evidence, search.pool)
        # An exact law ends the job, so this is the last chance to find a shorter form of it.
        is_exact = bool(search.pool) and evidence.is_exact(search.pool[0].misfit)
        if (
            stalled >= patience
            or (steps <= 0 and not is_exact)
            or (instance.clock.over and search.pool)
        ):
            return LawState(state.noise, tuple(search.pool), search.tried, (), stalled, patience)
        search.step()
        instance.clock.generations += 1
        steps, stalled = steps - 1, stalled + 1


def worth_finishing(before: LawState, after: LawState) -> list[Guess]:
    """Those that are new, and are the best for their cost or rivals of the best."""
    old = {(each.guess.key, round(each.misfit, 1)) for each in before.pool}
    chosen, cheapest = [], math.inf
    for place, each in enumerate(after.pool):
        is_rival = place < 6 and each.nats < after.pool[0].nats + _RIVAL_NATS
        size = len(each.guess.key)
        if (is_rival or size < cheapest) and (each.guess.key, round(each.misfit, 1)) not in old:
            chosen.append(each.guess)
        cheapest = min(cheapest, size)
    return chosen


def _patience(problem: Problem, evidence: Evidence, pool: Sequence[Candidate]) -> int:
    if not pool:
        return _PATIENCE_WITHOUT_A_FIT
    if evidence.is_exact(pool[0].misfit):
        return _PATIENCE_WHEN_EXACT
    doublings = max(problem.cost(pool[0].guess) - _COST_OF_A_LINE, 0) / _NATS_A_DOUBLING
    unexplained = min(evidence.error(pool[0].misfit), 1) ** 2
    patience = _PATIENCE_AT_A_LINE * 2 ** min(doublings, 9) + _PATIENCE_WITHOUT_A_FIT * unexplained
    return round(min(patience, _MOST_PATIENCE))


def _with_form_fitted(
    state: LawState, problem: Problem, evidence: Evidence, instance: Instance
) -> LawState:
    earlier = [*(each.guess for each in state.pool), *state.known]
    known = [*earlier, *state.arrivals]
    guess, stalled = best_fit(problem, evidence, known, instance.rng), state.stalled + 1
    instance.clock.generations += 1
    if guess is None:
        return replace(state, stalled=stalled, patience=_FORM_PATIENCE)
    misfit, *before = (
        float(evidence.measured(problem.lowered(each)).misfit) for each in (guess, *earlier)
    )
    found = Candidate(guess, misfit, 0.0)
    stalled = stalled * (misfit >= min(before, default=math.inf) - _PROGRESS)
    return LawState(state.noise, (found,), stalled=stalled, patience=_FORM_PATIENCE)
