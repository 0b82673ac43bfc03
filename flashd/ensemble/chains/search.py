"""Many small populations, each evolving a term that correlates with a chain's residual."""

import numpy as np

from flashd.ensemble.chains.fit import Fit
from flashd.ensemble.chains.tuning import T
from flashd.ensemble.instance import Instance
from flashd.evolution.creation import Grammar, function_set
from flashd.evolution.fitness import Objective
from flashd.evolution.loop import Recipe
from flashd.evolution.scoring import Sample
from flashd.evolution.shape import pick, subtrees
from flashd.evolution.survival import Truncation
from flashd.evolution.variation import Variation
from flashd.programs.primitives import CONSTANT, MUL, RAMP, SUB, VARIABLE
from flashd.programs.program import Programs, constants, variables


def _thresholds(
    sorted_inputs: np.ndarray, columns: np.ndarray, rng: np.random.Generator
) -> Programs:
    """Ramps between two quantiles of an input, from sharp steps to long slopes, either way up."""
    rows = sorted_inputs.shape[1]
    middle, width = rng.random(len(columns)), T.sharp ** rng.random(len(columns))
    ends = np.clip([middle - width / 2, middle + width / 2], 0, 1) * (rows - 1)
    low, high = sorted_inputs[columns, ends.astype(np.int64)]
    for index in np.flatnonzero(low == high):  # within a run of ties: step to a neighbour
        values = sorted_inputs[columns[index]]
        above = np.searchsorted(values, low[index], "right")
        below = np.searchsorted(values, low[index]) - 1
        low[index], high[index] = values[[above - 1, above] if above < rows else [below, below + 1]]
    foot, top = np.where(rng.random(len(columns)) < 0.5, [low, high], [high, low])
    slope = 1 / np.where(np.abs(top - foot) > 1e-6, top - foot, 1)
    return variables(columns).followed_by(
        (CONSTANT, foot), (SUB, 0), (CONSTANT, slope), (MUL, 0), (RAMP, 0)
    )


def _grammar(
    sorted_inputs: np.ndarray, terms: Programs, functions: np.ndarray, rng: np.random.Generator
) -> Grammar:
    used = terms.args[terms.ops == VARIABLE].astype(np.int64)

    def columns(count: int) -> np.ndarray:
        anywhere = rng.integers(len(sorted_inputs), size=count)
        if not len(used):
            return anywhere
        return np.where(rng.random(count) < T.used, rng.choice(used, count), anywhere)

    terminals = [variables(columns(T.n_vars)), constants(rng.normal(size=T.n_consts))]
    if RAMP in functions:
        terminals.append(_thresholds(sorted_inputs, columns(T.n_ramps), rng))
    if terms.number:
        parts = subtrees(terms, rng.integers(len(terms.ops), size=3 * T.n_parts))
        sizes = parts.sizes
        terminals.append(pick(parts, np.flatnonzero((sizes > 5) & (sizes < 0.6 * T.max_size))))
    return Grammar(functions, Programs.joined(terminals), 0.5, T.max_size, T.max_size)


def find_terms(fit: Fit, sorted_inputs: np.ndarray, instance: Instance) -> Programs:
    """The best of each subpopulation, which sees just enough rows to tell a term from chance."""
    rng, frame, terms = instance.rng, fit.frame, fit.chain.terms.programs
    rows = min(
        frame.rows, int(np.clip(T.signal / fit.chain.signal, T.min_rows, T.max_rows)) // 256 * 256
    )
    starts = rng.integers((frame.rows - rows) // 256 + 1, size=T.demes) * 256
    windows = tuple((start, start + rows) for start in starts.tolist())
    recipe = Recipe(
        T.demes * T.deme_size,
        T.generations,
        (Objective.SHRUNK,),
        Truncation(T.parsimony),
        Variation(*T.rates),
        initial_depths=(1, 3),
        survivors=T.survivors,
    )
    functions = function_set(instance.options.functions or T.functions)
    grammar = _grammar(sorted_inputs, terms, functions, rng)
    seeds = pick(terms, rng.permutation(terms.number)[: int(recipe.population * T.seeds)])
    sample = Sample(frame, fit.layout, windows, shrinkage=fit.shrinkage * rows / frame.rows)
    return instance.evolved(recipe, grammar, sample, seeds).leaders(T.per_deme)
