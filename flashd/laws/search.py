"""The search for a law: change the best shapes so far, fit every constant, and keep the best."""

import zlib
from collections.abc import Iterable, Sequence
from random import Random

import numpy as np

from flashd.laws.evidence import Effort, Evidence
from flashd.laws.moves import Moves
from flashd.laws.problem import Candidate, Guess, Problem
from flashd.laws.snapping import plainer_guesses

TRIED_SLOTS = 2**16
_BATCH = 256
_GLANCE = Effort(
    starts=18,
    followed=3,
    iterations=18,
    least_gain=3e-3,
)
POLISH = Effort(starts=1, followed=1, iterations=60, least_gain=1e-7)
# Parents are ranked as if there were only so many rows. With fewer, plainer shapes lead.
_PRETENDED_ROWS = (np.inf, 32, 12, 5)
_PLACES = 20  # in the pool, for each of those rankings
_FRESH, _FURTHER_MOVE = 0.25, 0.35
_MOST_CONSTANTS, _SPARE_COST = 12, 14
_SAME_FIT = 1e-4  # nats


class LawSearch:
    """`tried` counts, by a hash of its key, how often each shape has been fitted.

    `pool` must have been judged by the same evidence.
    """

    def __init__(
        self,
        problem: Problem,
        evidence: Evidence,
        pool: Sequence[Candidate],
        tried: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._problem, self._evidence, self._rng, self.tried = problem, evidence, rng, tried.copy()
        self._random = Random(int(rng.integers(2**63)))
        functions = sorted({use.function for use in problem.form.uses})
        self._moves = [Moves(problem.pieces(function), self._random) for function in functions]
        count = evidence.observations.count
        self._tempers = np.unique([min(rows / count, 1) for rows in _PRETENDED_ROWS])
        self._snapped: set[str] = set()
        self._rank(pool)

    def offer(self, guesses: Sequence[Guess]) -> None:
        """Guesses from elsewhere, whose constants may have been fitted to other rows."""
        admitted = (self._problem.admitted(guess.normal()) for guess in guesses)
        self._consider([guess for guess in admitted if guess])

    def step(self) -> None:
        dearest = self._problem.cost(self.pool[0].guess) + _SPARE_COST if self.pool else 99
        guesses: dict[str, Guess] = {}
        for _ in range(4 * _BATCH):
            guess = self._proposal().normal()
            is_new = guess.key not in guesses and self._is_worth_trying(guess.key)
            admitted = is_new and self._problem.admitted(guess)
            if admitted and self._problem.cost(admitted) < dearest:
                guesses[admitted.key] = admitted
            if len(guesses) == _BATCH:
                break
        self._consider(list(guesses.values()))

    def _proposal(self) -> Guess:
        random, unknown = self._random, (np.nan,) * len(self._problem.form.constants)
        if not self.pool or random.random() < _FRESH:
            return Guess(tuple(moves.fresh() for moves in self._moves), unknown)
        ranking = random.choice(self._rankings)
        parent = ranking[int(len(ranking) * random.random() ** 2.5)].guess
        shapes = list(parent.shapes)
        while True:
            at = random.randrange(len(shapes))
            shapes[at] = self._moves[at].changed(shapes[at])
            if random.random() > _FURTHER_MOVE:
                return Guess(tuple(shapes), parent.values)

    def _is_worth_trying(self, key: str) -> bool:
        """A fit may have started badly, so a shape gets further chances, ever more seldom."""
        slot = zlib.crc32(key.encode()) % TRIED_SLOTS
        tries = int(self.tried[slot])
        if key.count("?") > _MOST_CONSTANTS or self._random.random() * (1 + 3 * tries**2) > 1:
            return False
        self.tried[slot] = min(tries + 1, 255)
        return True

    def _consider(self, guesses: Sequence[Guess]) -> None:
        if not guesses:
            return
        problem, evidence = self._problem, self._evidence
        fitted = problem.fitted(guesses, evidence, _GLANCE, self._rng)
        costs = fitted.digits + [problem.cost(guess) for guess in guesses]
        known = {each.guess.key: each.misfit for each in self.pool}
        hopeful = [
            guesses[at].at(fitted.values[at].tolist())
            for at in self._leaders(fitted.misfit, costs)
            if fitted.misfit[at] < known.get(guesses[at].key, np.inf) - 0.05
        ]
        while hopeful:
            hopeful = self._admit(hopeful)

    def _leaders(self, misfit: np.ndarray, costs: np.ndarray) -> list[int]:
        """Those that would have a place in the pool."""
        old = np.array([(each.misfit, each.cost) for each in self.pool]).reshape(-1, 2).T
        scores = np.outer(self._tempers, np.append(misfit, old[0])) + np.append(costs, old[1])
        places = np.unique(scores.argsort(axis=1, kind="stable")[:, :_PLACES])
        return [at for at in places[places < len(misfit)].tolist() if misfit[at] < np.inf]

    def _admit(self, guesses: Sequence[Guess]) -> list[Guess]:
        """Returns the plainer guesses that the new leaders suggest."""
        problem = self._problem
        fitted = problem.fitted(guesses, self._evidence, POLISH)
        costs, each_fit = fitted.digits + list(map(problem.cost, guesses)), list(fitted.each())
        entered = {}
        for at in self._leaders(fitted.misfit, costs):
            guess = guesses[at].at(fitted.values[at].tolist())
            if not problem.has_room_for(guess):
                continue
            cost = float(costs[at]) + problem.poles(guess)[0]
            entered[Candidate(guess.normal(), float(fitted.misfit[at]), cost)] = at, guess
        self._rank([*self.pool, *entered])
        plainer = {}
        for leader in (each for ranking in self._rankings for each in ranking[:3]):
            if leader in entered and leader.guess.key not in self._snapped:
                self._snapped.add(leader.guess.key)
                at, guess = entered[leader]
                for each in plainer_guesses(guess, each_fit[at].information):
                    if admitted := problem.admitted(each):
                        plainer[admitted.key] = admitted
        return list(plainer.values())

    def _rank(self, candidates: Iterable[Candidate]) -> None:
        """Of those with one shape, or with one fit and so most likely one curve, the best stays."""
        distinct: list[Candidate] = []
        seen: set[str | int] = set()
        for each in sorted(candidates, key=lambda each: each.nats):
            names: set[str | int] = {each.guess.key, round(each.misfit / _SAME_FIT)}
            if seen.isdisjoint(names):
                distinct.append(each)
            seen |= names
        self._rankings = [
            sorted(distinct, key=lambda each: temper * each.misfit + each.cost)[:_PLACES]
            for temper in self._tempers
        ]
        kept = {id(each) for ranking in self._rankings for each in ranking}
        self.pool: list[Candidate] = [each for each in distinct if id(each) in kept]
