"""A batch of programs with what selection needs to know of them."""

from itertools import product
from typing import NamedTuple

import numpy as np

from flashd.evolution.scoring import Scorer
from flashd.evolution.shape import describe, pick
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
        details = (each.take(indices, axis=-1) for each in self[1:])
        return Population(pick(self.programs, indices), *details)

    def joined(self, other: Population) -> Population:
        details = (np.concatenate(pair, axis=-1) for pair in zip(self[1:], other[1:], strict=True))
        return Population(Programs.joined([self.programs, other.programs]), *details)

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
