"""Racing: only offspring that would survive on a few rows are scored on all of them."""

from dataclasses import replace

import numpy as np

from flashd.evolution.fitness import Objective
from flashd.evolution.population import Population
from flashd.evolution.scoring import Sample, Scorer
from flashd.evolution.survival import Survival

_SHORTEST_HEAT = 2048  # rows
_HEAT_SHARE = 1 / 32


class Race:
    def __init__(self, sample: Sample, objectives: tuple[Objective, ...], expected: int) -> None:
        # A frame's rows are in random order, so its first rows are a random sample.
        rows = min(stop - start for start, stop in sample.windows)
        heat = max(_SHORTEST_HEAT, int(rows * _HEAT_SHARE) // 256 * 256)
        windows = tuple((start, start + heat) for start, _ in sample.windows)
        worthwhile = rows >= 4 * heat
        self._heat = (
            Scorer(replace(sample, windows=windows), objectives, expected) if worthwhile else None
        )

    def finalists(
        self, parents: Population, offspring: Population, survival: Survival, places: np.ndarray
    ) -> Population:
        if self._heat is None or not survival.parents_compete:
            return offspring
        # The parents run too: fitness from different samples is never compared.
        field = parents.scored(self._heat).joined(offspring.scored(self._heat))
        chosen = survival.choose(field, places) - len(parents.demes)
        return offspring.take(chosen[chosen >= 0])
