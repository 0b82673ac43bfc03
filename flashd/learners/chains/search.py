"""Many small populations, each evolving a term that correlates with a chain's residual."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flashd.evolution.creation import Grammar
from flashd.evolution.fitness import Objective
from flashd.evolution.loop import Recipe
from flashd.evolution.scoring import Sample
from flashd.evolution.shape import pick, subtrees
from flashd.evolution.survival import Truncation
from flashd.evolution.variation import Variation
from flashd.learners.chains.fit import Fit
from flashd.learners.instance import Instance
from flashd.programs.primitives import CONSTANT, MUL, RAMP, SUB, VARIABLE
from flashd.programs.program import Programs, constants, variables


class Effort(NamedTuple):
    generations: int
    signal_rows: int  # a window holds enough rows for a good term to explain this many rows' error
    most_rows: int


# While much is unexplained, more terms gain more than better ones. Later it is the other way round.
QUICK, THOROUGH = Effort(6, 60, 8192), Effort(10, 100, 16_384)

_DEMES = 24
_RECIPE = Recipe(
    population=16 * _DEMES,
    generations=THOROUGH.generations,
    objectives=(Objective.SHRUNK,),
    survival=Truncation(parsimony=0.025),
    variation=Variation(
        crossover=0.05, subtree=0.1, insert=0.35, delete=0.08, point=0.17, nudge=0.25
    ),
    initial_depths=(1, 3),
    survivors=0.25,
)
# None has a pole, so a term is tame between the rows that it was trained on.
_FUNCTIONS = ("mul",) * 4 + ("add", "sub") * 2 + ("min", "max", "ramp", "tanh", "sin", "abs")
_MAX_SIZE = 32
_SHARPEST = 0.02  # the least share of the rows that lies on a ramp's slope
_LEAST_ROWS, _ROW_STEP = 512, 256


def _thresholds(
    sorted_inputs: np.ndarray, columns: np.ndarray, rng: np.random.Generator
) -> Programs:
    """Ramps between two quantiles of an input, from sharp steps to long slopes, either way up."""
    rows = sorted_inputs.shape[1]
    middle, width = rng.random(len(columns)), _SHARPEST ** rng.random(len(columns))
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
    """Terminals are inputs, thresholds on them, and parts of the terms found so far."""
    used = terms.args[terms.ops == VARIABLE].astype(np.int64)

    def columns(count: int) -> np.ndarray:
        anywhere = rng.integers(len(sorted_inputs), size=count)
        if not len(used):
            return anywhere
        return np.where(rng.random(count) < 0.5, rng.choice(used, count), anywhere)

    terminals = [variables(columns(160)), constants(rng.normal(size=24))]
    if RAMP in functions:
        terminals.append(_thresholds(sorted_inputs, columns(160), rng))
    if terms.number:
        parts = subtrees(terms, rng.integers(len(terms.ops), size=384))
        sizes = parts.sizes
        terminals.append(pick(parts, np.flatnonzero((sizes > 5) & (sizes < 0.6 * _MAX_SIZE))))
    return Grammar(functions, Programs.joined(terminals), 0.5, _MAX_SIZE, _MAX_SIZE)


def find_terms(
    fit: Fit, sorted_inputs: np.ndarray, batch: int, effort: Effort, instance: Instance
) -> Programs:
    """The best of each subpopulation, which sees just enough rows to tell a term from chance."""
    rng, frame, terms = instance.rng, fit.frame, fit.chain.terms.programs
    # A batch is for a device whose calls cost more than its rows, so its least grows fastest.
    least, most = _LEAST_ROWS * batch**4, effort.most_rows * batch
    wanted = int(min(max(batch * effort.signal_rows / fit.chain.signal, least), most))
    recipe = replace(_RECIPE, population=_RECIPE.population * batch, generations=effort.generations)
    rows = min(frame.rows, wanted - wanted % _ROW_STEP)
    starts = rng.integers((frame.rows - rows) // _ROW_STEP + 1, size=_DEMES * batch) * _ROW_STEP
    windows = tuple((start, start + rows) for start in starts.tolist())
    shrinkage = fit.shrinkage * rows / frame.rows
    sample = Sample(frame, fit.roles, windows, shrinkage, directions=fit.directions)
    functions = instance.options.function_set(_FUNCTIONS)
    if fit.directions:  # The others may overflow, which a proof by signs does not see.
        functions = functions[np.isin(functions, instance.options.operations(_FUNCTIONS))]
        functions = functions if len(functions) else np.array([MUL], np.uint8)
    grammar = _grammar(sorted_inputs, terms, functions, rng)
    seeds = pick(terms, rng.permutation(terms.number)[: recipe.population // 4])
    return instance.evolved(recipe, grammar, sample, seeds).leaders(2)
