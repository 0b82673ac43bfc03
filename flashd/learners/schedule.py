"""Which lane each of `auto`'s instances belongs to.

A round gives each chain one instance. Two chains open the job alone, since a long chain is soon
more accurate than several short ones. The others start after that, and average out its chance.
"""

from typing import NamedTuple

OPENING_ROUNDS = 6  # in which a chain reaches 300 terms
OPENING_CHAINS = 2


class Lane(NamedTuple):
    is_chain: bool
    number: int


class Schedule:
    def __init__(self, chains: int, formulas: int, formulas_every: int, is_mature: bool) -> None:
        """Formula lanes take part in the first round, and then once in so many.

        Mature lanes have had their opening, in an earlier search.
        """

        def round_of(number: int, chains: int) -> list[Lane]:
            own = [Lane(True, at) for at in range(chains)]
            others = [Lane(False, at) for at in range(formulas) if number % formulas_every == 0]
            return [*own[:1], *others, *own[1:]]

        first = 0 if is_mature else OPENING_ROUNDS
        opening = [at for n in range(first) for at in round_of(n, min(chains, OPENING_CHAINS))]
        cycle = [at for n in range(first, first + formulas_every) for at in round_of(n, chains)]
        self._opening, self._cycle = len(opening), len(cycle)
        self.least_turns = len(opening) + 2 * (chains + formulas) if chains else formulas
        # From the second cycle on, each is like the one before.
        self._lanes, self._waits = [*opening, *cycle, *cycle], []
        latest: dict[Lane, int] = {}
        for turn, lane in enumerate(self._lanes):
            self._waits.append(latest.get(lane, len(opening) * (turn >= len(opening))))
            latest[lane] = turn + 1

    def lane(self, turn: int) -> Lane:
        return self._lanes[turn - self._repeated(turn)]

    def waits_for(self, turn: int) -> int:
        """How many turns must be over first: up to its lane's last, or the opening."""
        repeated = self._repeated(turn)
        return self._waits[turn - repeated] + repeated

    def _repeated(self, turn: int) -> int:
        return max(0, (turn - self._opening) // self._cycle - 1) * self._cycle
