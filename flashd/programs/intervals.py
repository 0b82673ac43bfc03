"""Interval arithmetic: bounds on a function's result, from the function and its operands' bounds.

An interval is the pair (low, high), of numbers or of arrays. NaN says that a pole, or a point
where the function is undefined, may lie inside.
"""

from collections.abc import Callable
from functools import reduce
from math import pi
from typing import Any

import numpy as np

type Interval = tuple[Any, Any]
type Function = Callable[..., Any]


def rising(function: Function, a: Interval) -> Interval:
    return function(a[0]), function(a[1])


def falling(function: Function, a: Interval) -> Interval:
    return function(a[1]), function(a[0])


def at_corners(function: Function, a: Interval, b: Interval) -> Interval:
    corners = [function(x, y) for x in a for y in b]
    bounds = reduce(np.minimum, corners), reduce(np.maximum, corners)
    return _unless(np.isnan(a[0] + b[0]) & ~np.isinf(a[0]), bounds)


def of_magnitude(function: Function, a: Interval) -> Interval:
    """For a function that rises with its operand's size."""
    low, high = a
    return rising(function, (np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)))


def of_reciprocal(function: Function, a: Interval) -> Interval:
    return _unless(_holds_zero(a), falling(function, a))


def of_quotient(function: Function, a: Interval, b: Interval) -> Interval:
    return _unless(_holds_zero(b), at_corners(function, a, b))


def of_power(function: Function, base: Interval, exponent: Interval) -> Interval:
    low, high = at_corners(function, base, exponent)
    is_whole = (exponent[0] == exponent[1]) & (exponent[0] % 1 == 0)
    has_pole = _holds_zero(base) & (exponent[0] < 0)
    bounds = np.where(_holds_zero(base), np.minimum(low, 0), low), high
    return _unless(has_pole | ((base[0] < 0) & ~is_whole), bounds)


def of_tangent(function: Function, a: Interval) -> Interval:
    return _unless(_meets(a, pi / 2, pi), rising(function, a))


def wave(crest: float) -> Callable[[Function, Interval], Interval]:
    def bounds(function: Function, a: Interval) -> Interval:
        ends = rising(function, a)
        low = np.where(_meets(a, crest + pi, 2 * pi), -1.0, np.minimum(*ends))
        return low, np.where(_meets(a, crest, 2 * pi), 1.0, np.maximum(*ends))

    return bounds


def _meets(a: Interval, point: float, period: float) -> Any:
    return np.ceil((a[0] - point) / period) <= (a[1] - point) / period


def _holds_zero(a: Interval) -> Any:
    return (a[0] <= 0) & (a[1] >= 0)


def _unless(is_undefined: Any, a: Interval) -> Interval:
    return np.where(is_undefined, np.nan, a[0]), np.where(is_undefined, np.nan, a[1])
