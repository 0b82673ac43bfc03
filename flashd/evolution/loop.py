"""The evolution loop."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from flashd.evolution.chance import new_state
from flashd.evolution.creation import Grammar, ramped_half_and_half
from flashd.evolution.fitness import Objective
from flashd.evolution.population import Population
from flashd.evolution.racing import Race
from flashd.evolution.sampling.base import Sampling
from flashd.evolution.scoring import Sample, Scorer
from flashd.evolution.survival import Survival
from flashd.evolution.variation import Variation, breed
from flashd.programs.program import Programs


@dataclass(frozen=True)
class Recipe:
    population: int
    generations: int  # the random one included
    objectives: tuple[Objective, ...]
    survival: Survival
    variation: Variation
    initial_depths: tuple[int, int] = (2, 6)
    racing: bool = False
    survivors: float = 1.0  # as a share of the population


def evolve(
    recipe: Recipe,
    grammar: Grammar,
    sampling: Sampling,
    rng: np.random.Generator,
    seeds: Programs | None = None,
) -> Iterator[Population]:
    """Yield each generation. `seeds` join the first."""
    survival, state = recipe.survival, new_state(rng)

    @lru_cache(2)  # Interleaving comes back to the whole sample, and keeps its scores.
    def judges(sample: Sample) -> tuple[Scorer, Race | None]:
        expected = recipe.population * (recipe.generations if sample is sampling.whole else 2)
        race = Race(sample, recipe.objectives, expected) if recipe.racing else None
        return Scorer(sample, recipe.objectives, expected), race

    sample: Sample | None = None
    population: Population | None = None
    shown: Population | None = None  # in primitives alone
    for generation in range(recipe.generations):
        previous, sample = sample, sampling.choose(generation, shown)
        if changed := sample is not previous:
            scorer, race = judges(sample)
            demes = np.arange(recipe.population) % len(sample.windows)
            places = np.ceil(np.bincount(demes) * recipe.survivors).astype(np.int64)
        if population is None or sampling.restarts(generation):
            programs = ramped_half_and_half(grammar, len(demes), recipe.initial_depths, rng)
            programs = programs if seeds is None else Programs.joined([seeds, programs])
            homes = rng.permutation(np.arange(programs.number) % len(places))
            field = Population.unscored(programs, homes).scored(scorer)
        else:
            # Parents that only breed can do so by their old ranks. Their scores are not compared.
            if changed and (survival.parents_compete or population.demes[-1] >= len(places)):
                population = population._replace(demes=population.demes % len(places))
                population = population.scored(scorer)
                population = population.take(survival.choose(population, places))
            bounds = np.searchsorted(population.demes, np.arange(len(places) + 1))
            # Where offspring replace their parents, each subpopulation's best takes one place.
            homes = demes if survival.parents_compete else demes[len(places) :]
            children = breed(population.programs, bounds, homes, grammar, recipe.variation, state)
            offspring = Population.unscored(children, homes)
            if race:
                offspring = race.finalists(population, offspring, survival, places)
            parents = population if survival.parents_compete else population.take(bounds[:-1])
            parents = parents.scored(scorer) if changed else parents
            field = parents.joined(offspring.scored(scorer))
        population = field.take(survival.choose(field, places))
        yield (shown := population._replace(programs=sample.plain(population.programs)))
