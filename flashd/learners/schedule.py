"""Which lane each of `auto`'s instances belongs to.

A round gives each lane one instance. Two chains open the job alone, since a long chain is soon
more accurate than several short ones. The others start after that, and average out its chance.
"""

from typing import NamedTuple

OPENING_ROUNDS = 6  # in which a chain reaches 300 terms
OPENING_CHAINS = 2


class Lane(NamedTuple):
    is_chain: bool
    number: int


class Schedule:
    def __init__(self, chains: int, formulas: int, is_mature: bool = False) -> None:
        """Mature lanes have had their opening, in an earlier search."""
        own = [Lane(True, number) for number in range(chains)]
        self._round = (*own[:1], *(Lane(False, number) for number in range(formulas)), *own[1:])
        self._opening_round = self._round[: formulas + OPENING_CHAINS]
        self.opening = 0 if is_mature else OPENING_ROUNDS * len(self._opening_round)  # in turns
        self.lanes = len(self._round)
        self.least_turns = self.opening + 2 * self.lanes if chains else self.lanes

    def lane(self, turn: int) -> Lane:
        if turn < self.opening:
            return self._opening_round[turn % len(self._opening_round)]
        return self._round[(turn - self.opening) % self.lanes]

    def waits_for(self, turn: int) -> int:
        """How many turns must be over first: up to its lane's last, or the opening."""
        opening_lanes = len(self._opening_round)
        if self.opening and turn < self.opening + opening_lanes:
            return turn - opening_lanes + 1
        return max(self.opening, turn - self.lanes + 1)
