"""What every GP instance has: the user's options, its own random numbers, and the job's clock."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from flashd.evolution.creation import Grammar
from flashd.evolution.fitness import Objective
from flashd.evolution.loop import Recipe, evolve
from flashd.evolution.population import Population
from flashd.evolution.sampling.base import Sampling, Settings
from flashd.evolution.sampling.methods import METHODS
from flashd.evolution.scoring import Sample
from flashd.programs.defined import bodies_of
from flashd.programs.program import Programs
from flashd.staging.options import TrainingOptions


class Clock:
    """Tells instances, on any thread, when to return their best so far."""

    def __init__(self, spent: float = 0.0, limit: float | None = None) -> None:
        self._spent, self._limit = spent, limit
        self._started: float | None = None
        self.stopped = False
        self.generations = 0

    def start(self) -> None:
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        return self._spent + (0 if self._started is None else time.monotonic() - self._started)

    @property
    def over(self) -> bool:
        return self.stopped or (self._limit is not None and self.seconds >= self._limit)


@dataclass(frozen=True)
class Instance:
    index: int
    options: TrainingOptions
    clock: Clock
    rng: np.random.Generator

    @staticmethod
    def numbered(index: int, options: TrainingOptions, clock: Clock) -> Instance:
        return Instance(index, options, clock, np.random.default_rng([options.seed, index]))

    def afresh(self) -> Instance:
        """With its random numbers rewound: after a device fault, its work is done again."""
        return self.numbered(self.index, self.options, self.clock)

    def evolve(
        self,
        recipe: Recipe,
        grammar: Grammar,
        sample: Sample,
        seeds: Programs | None = None,
        odds: np.ndarray | None = None,
    ) -> Iterator[Population]:
        """At least one generation of a preset's recipe, as far as the user has left it alone."""
        recipe = replace(
            recipe,
            population=self.options.population or recipe.population,
            generations=self.options.generations or recipe.generations,
            racing=recipe.racing and self.options.racing,
        )
        bodies = bodies_of(self.options.defined(bare=False)) if self.options.define else None
        sample = replace(sample, windows=sample.windows[: recipe.population // 2], bodies=bodies)
        with closing(self._sampling(recipe, sample, odds)) as sampling:
            for population in evolve(recipe, grammar, sampling, self.rng, seeds):
                self.clock.generations += 1
                yield population
                if self.clock.over:
                    return

    def _sampling(self, recipe: Recipe, sample: Sample, odds: np.ndarray | None) -> Sampling:
        options = self.options
        settings = Settings(
            recipe.population,
            recipe.generations,
            Objective.ABSOLUTE not in recipe.objectives,
            options.sems_subsets,
            options.sems_percent,
            options.interleave_probability,
            options.subset_fraction,
            options.subset_renewal,
            odds,
        )
        # A basis is orthonormal on its own rows only.
        return METHODS["none" if sample.roles.basis else options.sampling](
            sample, settings, self.rng
        )

    def evolved(
        self, recipe: Recipe, grammar: Grammar, sample: Sample, seeds: Programs | None = None
    ) -> Population:
        for population in self.evolve(recipe, grammar, sample, seeds):
            last = population
        return last
