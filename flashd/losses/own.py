"""A user's own loss, such as `abs(y - p)**1.5`. It is parsed and differentiated, and never run."""

from functools import lru_cache

import numpy as np

from flashctl.errors import InvalidInput, LimitExceeded
from flashd.losses.link import Link
from flashd.losses.loss import Loss, Scale
from flashd.losses.named import NAMED, Domain
from flashd.programs.parse import parse_formula
from flashd.programs.primitives import ABS, MAX, MIN
from flashd.programs.program import Program, Programs, call, variable
from flashd.programs.reference import evaluate
from flashd.programs.slopes import slope_of

_MOST_NODES = 100
_REACH = 0.3  # widths past the target and the score, between which the curvature is taken
_FLATTEST = 1e-4  # of a loss whose baseline is 1


@lru_cache(64)
def parsed(text: str) -> Program:
    """Of the target and the prediction."""
    try:
        program = parse_formula(text, "yp", bare=True)
    except InvalidInput as error:
        cause = "" if text.isidentifier() else f" ({error})"
        raise InvalidInput(
            f"unknown loss {text[:60]!r}: choose from {', '.join(NAMED)}, or write a formula of "
            f"the target y and the prediction p{cause}"
        ) from None
    if len(program.columns()) < 2:
        raise InvalidInput("the loss must read both the target y and the prediction p")
    if len(program) > _MOST_NODES:
        raise LimitExceeded(f"the loss has over {_MOST_NODES} nodes")
    return program


def own_domain(text: str) -> Domain:
    def holds(targets: np.ndarray) -> np.ndarray:
        return np.isfinite(evaluate(parsed(text), np.array([targets, targets])))

    return Domain("such that the loss is defined where p equals y", holds)


def own_loss(text: str, scale: Scale, unit: float) -> Loss:
    """In that unit, and less its value at a perfect prediction."""
    target, score, width = map(variable, range(3))
    program = parsed(text)
    slope = slope_of(program, 1)

    def at(formula: Program, standardised: Program) -> Program:
        raw = (each * scale.spread + scale.centre for each in (target, standardised))
        return formula.substituted(Programs.of(raw))

    def pull(standardised: Program) -> Program:
        return at(slope, standardised) * (-scale.spread / unit / 2)

    # A secant, since the second derivative may be 0 or infinite, as at a kink.
    low, high = call(MIN, target, score) - width * _REACH, call(MAX, target, score) + width * _REACH
    wide = call(ABS, pull(low) - pull(high)) / (high - low)
    # `max` passes over NaN, so this stands in where the loss is undefined so far out.
    near = call(ABS, pull(score) / (call(ABS, target - score) + width * _REACH))
    curvature = call(MAX, call(MAX, wide, near), _FLATTEST)
    value = (at(program, score) - at(program, target)) * (1 / unit)
    return Loss(Link.IDENTITY, value, pull(score), curvature)
