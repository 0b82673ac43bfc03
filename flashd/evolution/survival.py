"""Who breeds next. Each scheme lists individuals by subpopulation, best first."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from flashd.evolution.nsga2 import crowded_order
from flashd.evolution.population import Population
from flashd.jit import jit


class Survival(ABC):
    parents_compete = True  # with their offspring; otherwise the offspring replace them

    @abstractmethod
    def choose(self, population: Population, places: np.ndarray) -> np.ndarray:
        """At most `places[d]` individuals of each subpopulation d, and at least one."""


class Nsga2(Survival):
    """On every error and on Subtree Complexity."""

    def choose(self, population: Population, places: np.ndarray) -> np.ndarray:
        objectives = np.vstack([population.errors, population.complexity])
        chosen = []
        for deme, count in enumerate(places):
            members = np.flatnonzero(population.demes == deme)
            chosen.append(members[crowded_order(objectives.take(members, axis=1))[:count]])
        return np.concatenate(chosen)


class Generational(Survival):
    """Offspring replace their parents, except for the best parent, which is copied."""

    parents_compete = False

    def choose(self, population: Population, places: np.ndarray) -> np.ndarray:
        errors = population.errors[0]
        return _fill(np.argsort(errors, kind="stable"), population.demes, errors, places, -1.0)


@dataclass(frozen=True)
class Truncation(Survival):
    """The best by correlation, less a share of it for each node, with no two alike."""

    parsimony: float

    def choose(self, population: Population, places: np.ndarray) -> np.ndarray:
        errors = population.errors[0]
        order = _demerits(errors, population.programs.starts, self.parsimony).argsort(kind="stable")
        return _fill(order, population.demes, errors, places, 1e-7)


@jit
def _demerits(errors: np.ndarray, starts: np.ndarray, parsimony: float) -> np.ndarray:
    demerits = np.empty(len(errors))
    for at, error in enumerate(errors):
        # Near 0 this is |r|; near 1 it still tells a close fit from an exact one.
        explained = np.arctanh(min(max(1 - error, -0.5), 1 - 1e-6))
        demerits[at] = -explained / (1 + parsimony * (starts[at + 1] - starts[at]))
    return demerits


@jit
def _fill(
    order: np.ndarray, demes: np.ndarray, errors: np.ndarray, places: np.ndarray, alike: float
) -> np.ndarray:
    seats, taken = np.empty((len(places), places.max()), np.int64), np.zeros(len(places), np.int64)
    for individual in order:
        deme = demes[individual]
        welcome = taken[deme] < places[deme]
        for seat in range(taken[deme] if welcome and alike >= 0 else 0):
            welcome &= abs(errors[seats[deme, seat]] - errors[individual]) > alike
        if welcome:
            seats[deme, taken[deme]] = individual
            taken[deme] += 1
    chosen, at = np.empty(taken.sum(), np.int64), 0
    for deme in range(len(places)):
        for seat in range(taken[deme]):
            chosen[at] = seats[deme, seat]
            at += 1
    return chosen
