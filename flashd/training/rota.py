"""Whose instance comes next. It depends on no timing, so a seed gives one model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

from flashd.training.outputs import Outputs

_MOST_AHEAD = 256
_AHEAD_A_WIDTH, _LEAST_AHEAD = 4, 8  # with several outputs, so that one which rests soon drops out


@dataclass(frozen=True)
class Rota:
    upcoming: tuple[int, ...] = ()  # places in the outputs' turns, from the next instance on
    resting: tuple[int, ...] = ()  # the outputs that have learnt enough

    def filled(self, outputs: Outputs, width: int) -> Rota:
        turns, schemes = outputs.turns, len(outputs.schemes)
        length = max(_AHEAD_A_WIDTH * width, _LEAST_AHEAD) if schemes > 1 else _MOST_AHEAD
        resting = self.resting if len(self.resting) < schemes else ()
        first = self.upcoming[-1] + 1 if self.upcoming else 0
        places = (at % len(turns) for at in count(first))
        awake = (place for place in places if outputs.owners[turns[place]] not in resting)
        more = (next(awake) for _ in range(min(length, _MOST_AHEAD) - len(self.upcoming)))
        return replace(self, upcoming=(*self.upcoming, *more))

    def advanced(self, output: int, has_halted: bool) -> Rota:
        """After an instance of that output."""
        resting = {*self.resting, output} if has_halted else self.resting
        return Rota(self.upcoming[1:], tuple(sorted(resting)))

    def instances(self, outputs: Outputs) -> Iterator[tuple[int, int]]:
        """Each one's search, and how many of that search's instances come before it."""
        turns: dict[int, int] = {}
        for number in (outputs.turns[place] for place in self.upcoming):
            turns[number] = turns.get(number, outputs.searches[number].state.turns - 1) + 1
            yield number, turns[number]
