"""The primitives on vector registers. numba has no vector libm, so these are short series.

Each is within 4 units in the last place of max(1, |result|), and `exp` of the result itself.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from flashd.backends.cpu.lanes import Accumulator, Lanes
from flashd.programs import primitives as op
from flashd.programs.primitives import FLOAT32_ANGLE_LIMIT, PRIMITIVES, TINY, Primitive

_SINE = [(-1) ** n / math.factorial(2 * n + 1) for n in range(11)]
_EXPM1 = [1 / math.factorial(n + 1) for n in range(13)]
_ATANH = [2 / (2 * n + 1) for n in range(11)]
_ARCSINE = [math.comb(2 * n, n) / 4**n / (2 * n + 1) for n in range(24)]
# What a float64 leaves over of pi and ln 2.
_PI_REST, _LN2_REST = 1.2246467991473532e-16, 2.3190468138462996e-17
_FLOAT64_SERIES_ANGLE_LIMIT = 2.0**40


def _series(x: Lanes, coefficients: Sequence[float], float32_terms: int) -> Lanes:
    *lower, highest = coefficients if x.double else coefficients[:float32_terms]
    total = x.like(highest)
    for coefficient in reversed(lower):
        total = total.fma(x, coefficient)
    return total


def _mantissa_bits(x: Lanes) -> int:
    return 52 if x.double else 23


def _round(x: Lanes) -> tuple[Lanes, Lanes]:
    """The nearest whole number, as floats and as integers."""
    magic = x.like(1.5 * 2.0 ** _mantissa_bits(x))
    shifted = x + magic
    return shifted - magic, shifted.bits() - magic.bits()


def _less_multiple(x: Lanes, times: Lanes, unit: float, rest: float) -> Lanes:
    high = unit if x.double else float(np.float32(unit))
    return times.fma(high - unit - rest, times.fma(-high, x))


def _sinusoid(x: Lanes, name: str) -> Lanes:
    phase = 0.5 if name == "cos" else 0.0
    turns, whole = _round(x.fma(1 / math.pi, phase))
    angle = _less_multiple(x, turns - phase, math.pi, _PI_REST)
    sine = angle * _series(angle * angle, _SINE, 6)
    result = x.from_bits(sine.bits() ^ (whole << (63 if x.double else 31)))
    if not x.double:
        return result.where(abs(x) < FLOAT32_ANGLE_LIMIT, math.nan)
    huge, mended = abs(x) > _FLOAT64_SERIES_ANGLE_LIMIT, Accumulator(result)
    with x.builder.if_then(huge.any(), likely=False):
        mended.set(x.llvm(name).where(huge, result))
    return mended.get()


def _limited(x: Lanes, limit: float) -> Lanes:
    """Unlike a clamp, this keeps a NaN."""
    x = x.like(limit).where(x > limit, x)
    return x.like(-limit).where(x < -limit, x)


def _split_exponential(x: Lanes) -> tuple[Lanes, Lanes]:
    """Floats f and integers k such that exp(x) = (1 + f) 2^k."""
    times, whole = _round(x * (1 / math.log(2)))
    rest = _less_multiple(x, times, math.log(2), _LN2_REST)
    return rest * _series(rest, _EXPM1, 7), whole


def _power_of_two(x: Lanes, exponent: Lanes) -> Lanes:
    return x.from_bits((exponent << _mantissa_bits(x)) + x.like(1.0).bits())


def _exp(x: Lanes) -> Lanes:
    fraction, exponent = _split_exponential(_limited(x, 750.0 if x.double else 105.0))
    half = exponent >> 1  # Two factors overflow and underflow just where the result should.
    return (fraction + 1.0) * _power_of_two(x, half) * _power_of_two(x, exponent - half)


def _tanh(x: Lanes) -> Lanes:
    fraction, exponent = _split_exponential(_limited(x + x, 40.0))
    scale = _power_of_two(x, exponent)
    expm1 = fraction.fma(scale, scale - 1.0)
    return expm1 / (expm1 + 2.0)


def _log(x: Lanes) -> Lanes:
    """Of a normal number above zero."""
    exponent = (x.bits() - x.like(math.sqrt(0.5)).bits()) >> _mantissa_bits(x)
    mantissa = x.from_bits(x.bits() - (exponent << _mantissa_bits(x)))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    rest = ratio * _series(ratio * ratio, _ATANH, 5)
    return x.from_small_integers(exponent).fma(math.log(2), rest).where(x < math.inf, x)


def _bare_log(x: Lanes) -> Lanes:
    """The subnormal numbers count as zero, as they do on a GPU."""
    otherwise = x.like(-math.inf).where(x > -_least_normal(x), math.nan)
    return _log(x).where(x > _least_normal(x), otherwise)


def _least_normal(x: Lanes) -> float:
    return float(np.finfo(np.float64 if x.double else np.float32).tiny)


def _clamp_below(x: Lanes, low: Lanes | float) -> Lanes:
    return x.where(x > low, low)


def _clamp_above(x: Lanes, high: Lanes | float) -> Lanes:
    return x.where(x < high, high)


def _clamp(x: Lanes, low: float, high: float) -> Lanes:
    return _clamp_above(_clamp_below(x, low), high)


def _asin(x: Lanes) -> Lanes:
    x = _clamp(x, -1.0, 1.0)
    small = abs(x) < 0.5
    squared = (x * x).where(small, abs(x).fma(-0.5, 0.5))
    angle = abs(x).where(small, squared.llvm("sqrt")) * _series(squared, _ARCSINE, 10)
    return angle.where(small, angle.fma(-2.0, math.pi / 2)).llvm("copysign", x)


_FAST: dict[int, Callable[..., Lanes]] = {
    op.ADD: lambda a, b: a + b,
    op.SUB: lambda a, b: a - b,
    op.MUL: lambda a, b: a * b,
    op.DIV: lambda a, b: a / (b + TINY),
    op.MIN: lambda a, b: a.llvm("minnum", b),
    op.MAX: lambda a, b: a.llvm("maxnum", b),
    op.SIN: lambda a: _sinusoid(a, "sin"),
    op.COS: lambda a: _sinusoid(a, "cos"),
    op.EXP: _exp,
    op.LOG: lambda a: _log(abs(a) + TINY),
    op.SQRT: lambda a: abs(a).llvm("sqrt"),
    op.SQUARE: lambda a: a * a,
    op.CUBE: lambda a: a * a * a,
    op.QUART: lambda a: (a * a) * (a * a),
    op.ABS: abs,
    op.TANH: _tanh,
    op.RAMP: lambda a: _clamp(a, 0.0, 1.0),
    op.ASIN: _asin,
    op.RECIPROCAL: lambda a: a.like(1.0) / a,
    op.BARE_LOG: _bare_log,
    op.BARE_SQRT: lambda a: a.llvm("sqrt"),
}


def _form(primitive: Primitive) -> Callable[..., Lanes]:
    return _FAST.get(primitive.op, lambda a, *others: a.through_c(primitive.name, *others))


UNARY = {each.op: _form(each) for each in PRIMITIVES if each.arity == 1}
BINARY = {each.op: _form(each) for each in PRIMITIVES if each.arity == 2}
# One instruction a register in place of three, as only the constant needs a test for NaN.
WITH_A_CONSTANT: dict[int, Callable[[Lanes, Lanes], Lanes]] = {
    op.MIN: lambda a, b: _clamp_above(a, b.llvm("minnum", math.inf)),
    op.MAX: lambda a, b: _clamp_below(a, b.llvm("maxnum", -math.inf)),
}
LONG = {op.ASIN, *(each.op for each in PRIMITIVES if each.op not in _FAST)}
