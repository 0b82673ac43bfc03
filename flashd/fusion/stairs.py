"""A quantile of a target with few values is one of those values, which a smooth blend misses."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from flashd.fusion.judge import Judge
from flashd.fusion.mixing import Fused
from flashd.programs.primitives import RAMP
from flashd.programs.program import Program, call, constant, variable

_MOST_LEVELS, _ROWS_A_LEVEL = 16, 20
_PLACES = (0.2, 0.35, 0.5, 0.65, 0.8)  # of a step, between two levels
_STEEPNESS = 50


def with_stairs(fused: Fused, training: Judge, validation: Judge) -> Fused:
    """Rounded to the targets' own values, if that does better on both sets of rows together."""
    targets = training.rows.target
    scores, levels = training.scores(fused.residuals(training)), np.unique(targets)
    if len(levels) * _ROWS_A_LEVEL > len(targets):
        return fused
    first, last = np.searchsorted(levels, (scores.min(), scores.max()))
    if not 1 < len(levels := levels[max(first - 1, 0) : last + 1]) <= _MOST_LEVELS:
        return fused

    def total(each: Fused) -> float:
        return sum(
            judge.block_errors(each.residuals(judge)).sum() for judge in (training, validation)
        )

    best = min([fused, *(replace(fused, stairs=_stairs(levels, at)) for at in _PLACES)], key=total)
    return replace(best, block_errors=validation.block_errors(best.residuals(validation)))


def _stairs(levels: np.ndarray, place: float) -> Program:
    steps = (
        call(RAMP, (variable(0) - (low + place * (high - low))) * (_STEEPNESS / (high - low)) + 0.5)
        * (high - low)
        for low, high in pairwise(levels)
    )
    return sum(steps, constant(levels[0]))
