"""A batch of programs with what selection needs to know of them."""

from itertools import product
from typing import NamedTuple

import numpy as np

from flashd.evolution.creation import append
from flashd.evolution.scoring import Scorer
from flashd.evolution.shape import describe, pick
from flashd.jit import helper, jit
from flashd.programs.program import Programs


class Population(NamedTuple):
    programs: Programs
    demes: np.ndarray  # each individual's subpopulation
    fingerprints: np.ndarray
    complexity: np.ndarray
    errors: np.ndarray  # [objective, individual], all from one sample

    @staticmethod
    def unscored(programs: Programs, demes: np.ndarray) -> Population:
        fingerprints, complexity = describe(programs)
        return Population(programs, demes, fingerprints, complexity, np.empty((0, len(demes))))

    def scored(self, scorer: Scorer) -> Population:
        return self._replace(errors=scorer.errors(self.programs, self.fingerprints, self.demes))

    def take(self, indices: np.ndarray) -> Population:
        return _gathered(self, self, indices)

    def joined(self, other: Population) -> Population:
        return _gathered(self, other, np.arange(len(self.demes) + len(other.demes)))

    def leaders(self, count: int) -> Programs:
        """The first few of each subpopulation."""
        place = np.arange(len(self.demes)) - np.searchsorted(self.demes, self.demes)
        return pick(self.programs, np.flatnonzero(place < count))

    def best(self) -> Programs:
        """The most accurate program by each objective, the simplest among equals.

        Subpopulations saw different rows, so each has its own.
        """
        leaders = []
        for errors, deme in product(self.errors, range(self.demes[-1] + 1)):
            own = np.where(self.demes == deme, errors, np.inf)
            equals = np.flatnonzero(own == own.min())
            leaders.append(equals[self.complexity[equals].argmin()])
        return pick(self.programs, np.unique(leaders))


@jit
def _gathered(first: Population, second: Population, indices: np.ndarray) -> Population:
    """The indices count through the first, and on through the second."""
    count, split = len(indices), len(first.demes)
    starts, errors = np.empty(count + 1, np.int64), np.empty((len(first.errors), count))
    demes, fingerprints = np.empty(count, np.int64), np.empty(count, np.uint64)
    complexity, starts[0] = np.empty(count), 0
    for at, index in enumerate(indices):
        starts[at + 1] = starts[at] + (
            _size(first, index) if index < split else _size(second, index - split)
        )
    programs = Programs(np.empty(starts[-1], np.uint8), np.empty(starts[-1]), starts)
    gathered = Population(programs, demes, fingerprints, complexity, errors)
    for at, index in enumerate(indices):
        if index < split:
            _copy(first, index, gathered, at)
        else:
            _copy(second, index - split, gathered, at)
    return gathered


@helper
def _size(population: Population, index: int) -> int:
    return population.programs.starts[index + 1] - population.programs.starts[index]


@helper
def _copy(source: Population, index: int, into: Population, at: int) -> None:
    starts = source.programs.starts
    append(
        source.programs, starts[index], starts[index + 1], into.programs, into.programs.starts[at]
    )
    into.demes[at], into.fingerprints[at] = source.demes[index], source.fingerprints[index]
    into.complexity[at] = source.complexity[index]
    for objective in range(len(into.errors)):
        into.errors[objective, at] = source.errors[objective, index]
