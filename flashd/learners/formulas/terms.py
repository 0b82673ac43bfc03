"""Evolves the term that adds most to a sketch, once its other terms are projected out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flashd.backends.frame import MAX_TARGETS, Frame
from flashd.evolution.creation import Grammar
from flashd.evolution.fitness import Objective
from flashd.evolution.loop import Recipe
from flashd.evolution.scoring import Roles, Sample
from flashd.evolution.shape import pick, subtrees
from flashd.evolution.survival import Truncation
from flashd.evolution.variation import Variation
from flashd.learners.formulas.sketch import Fitter
from flashd.learners.instance import Instance
from flashd.programs.monotone import Directions
from flashd.programs.primitives import CONSTANT, LOG, MAX, MIN, MUL, SUB
from flashd.programs.program import Program, Programs, call, constants, variables

SCRATCH_COLUMNS = MAX_TARGETS + 1  # the weights, the residual, and the basis

_ARITHMETIC = ("add", "sub", "mul", "div", "mul")
_ALGEBRAIC = (*_ARITHMETIC * 2, "square", "square", "sqrt")
# A search takes each with these odds, so that a plain form is found before an exotic disguise.
_TRANSCENDENTAL = {"sin": 0.5, "cos": 0.5, "exp": 0.4, "log": 0.3, "tanh": 0.3, "asin": 0.1}
_PIECEWISE = (*_ARITHMETIC * 2, "mul", "min", "max", "abs", "square", "sqrt", "sin", "log", "tanh")
_VARIATION = Variation(
    crossover=0.2,
    subtree=0.1,
    insert=0.3,
    delete=0.08,
    point=0.17,
    nudge=0.15,
    subtree_depth=3,
    nudge_floor=0.0,
)
_DEMES = 6


class Wanted(NamedTuple):
    """The kind of term to evolve."""

    columns: np.ndarray  # to draw from
    size: int  # at most
    lawlike: bool
    directions: Directions | None


def _grammar(features: np.ndarray, parts: Programs, wanted: Wanted, instance: Instance) -> Grammar:
    rng, count, (_, size, lawlike, _) = instance.rng, 96, wanted

    def columns() -> np.ndarray:
        return rng.choice(wanted.columns, count)

    numbers = np.append(rng.choice([1.0, 1.0, 2.0, 0.5], 16), 10 ** rng.uniform(-1, 1, 8))
    terminals = [variables(columns()), constants(numbers)]
    smooth = (*_ALGEBRAIC, *(name for name, odds in _TRANSCENDENTAL.items() if rng.random() < odds))
    functions = instance.options.function_set(smooth if lawlike else _PIECEWISE)
    if not lawlike:  # Constants in the columns' own units, which chance alone would seldom hit.
        terminals.append(variables(columns()))
        for op in {SUB, MIN, MAX, MUL}.intersection(functions.tolist()):
            chosen = columns()[: count // 3]
            values = features[chosen, rng.integers(features.shape[1], size=len(chosen))]
            if op == MUL:
                values = 1 / (features[chosen, :64].std(axis=1) + 1e-3 * np.abs(values) + 1e-9)
            terminals.append(variables(chosen).followed_by((CONSTANT, values), (op, 0)))
    if parts.number:
        pieces = subtrees(parts, rng.integers(len(parts.ops), size=count // 3))
        terminals.append(pick(pieces, np.flatnonzero(pieces.sizes < size)))
    return Grammar(functions, Programs.joined(terminals), 0.5, size, size)


def find_terms(
    frame: Frame,
    fitter: Fitter,
    kept: Sequence[Program],
    dropped: Sequence[Program],
    wanted: Wanted,
    instance: Instance,
) -> list[Program]:
    """Each subpopulation's best. `frame` holds the rows of `fitter`, then `SCRATCH_COLUMNS`."""
    rng, weight = instance.rng, frame.columns - SCRATCH_COLUMNS
    residual, basis = fitter.projection(kept[: MAX_TARGETS - 1])
    frame.write(weight, np.vstack([fitter.rows.weights, residual, basis]))
    roles = Roles(weight + 1, weight, weight + 1, tuple(range(weight + 2, weight + 2 + len(basis))))
    outer = LOG if fitter.logarithmic and rng.random() < 0.8 else None
    sample = Sample(
        frame, roles, ((0, frame.rows),) * _DEMES, outer=outer, directions=wanted.directions
    )

    def bare(term: Program) -> Program:
        return Program(term.ops[:-1], term.args[:-1]) if term.ops[-1] == outer else term

    parts = Programs.of(map(bare, [*kept, *dropped]))
    grammar = _grammar(fitter.rows.features, parts, wanted, instance)
    # Half the subpopulations, at most, start from what was dropped; the rest start afresh.
    again = [bare(term) for term in dropped if rng.random() < 0.6] * 2
    columns = variables(rng.permutation(np.unique(wanted.columns)))
    lawlike = wanted.lawlike
    recipe = Recipe(
        64 * _DEMES,
        20 if lawlike else 10,
        (Objective.CORRELATION,),
        Truncation(rng.choice((0.003, 0.01) if lawlike else (0.005, 0.02, 0.06))),
        _VARIATION,
        initial_depths=(2, 4) if lawlike else (1, 3),
        survivors=0.25,
    )
    last = instance.evolved(recipe, grammar, sample, Programs.joined([Programs.of(again), columns]))
    leaders = last.leaders(1).each()
    return [term if outer is None else call(outer, term) for term in leaders]
