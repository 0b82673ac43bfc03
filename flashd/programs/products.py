"""Simplifying products, quotients and powers."""

from flashd.programs.expression import Call, Expression, Guard, Pool, Product, Weights, raised
from flashd.programs.linear import Linear, factors_of, finite, over, times
from flashd.programs.primitives import ABS, EXP, TINY

_MOST_FACTORS = 16  # past which a product is nested, so that building one stays linear
_IDLE = 1e12  # a protection this many times smaller than its operand changes nothing


def multiply(a: Linear, b: Linear, pool: Pool) -> Linear:
    if not b.terms:
        return a.scaled(b.constant)
    if not a.terms:
        return b.scaled(a.constant)
    (left_scale, left), (right_scale, right) = a.split(pool), b.split(pool)
    factors, more = dict(_few_factors(left)), _few_factors(right)
    for base, exponent in more.items():
        factors[base] = factors.get(base, 0.0) + exponent
    return _product(factors, pool).scaled(times(left_scale, right_scale))


def divide(a: Linear, b: Linear, pool: Pool) -> Linear:
    if not b.terms:
        divisor = b.constant + TINY
        return a.scaled(finite(1 / divisor) if divisor else finite(float("inf")))
    scale, inner = b.split(pool)
    inverse = raise_to(guarded(inner, over(TINY, scale), pool), -1.0, pool)
    return multiply(a, inverse.scaled(over(1.0, scale)), pool)


def guarded(inner: Expression, tiny: float, pool: Pool) -> Expression:
    """`inner + tiny`, unless `inner` stays far from zero."""
    margin = _IDLE * abs(tiny)
    is_idle = inner.low > margin or inner.high < -margin or not tiny
    return inner if is_idle else pool.guard(inner, float(f"{tiny:.6g}"))


def power(value: Linear, exponent: float, pool: Pool) -> Linear:
    """Of the value's magnitude, unless the exponent is whole."""
    scale, base = value.split(pool)
    scale = raised(scale if exponent % 1 == 0 else abs(scale), exponent)
    return raise_to(base, exponent, pool).scaled(finite(scale))


def magnitude(expression: Expression, pool: Pool) -> Linear:
    if expression.low >= 0 or expression.high <= 0:
        return Linear.of(expression, 1.0 if expression.low >= 0 else -1.0)
    return Linear({pool.call(ABS, expression): 1.0})


def raise_to(base: Expression, exponent: float, pool: Pool) -> Linear:
    """As `power`. (x*y)**2 stays as it is, since x**2*y**2 is larger."""
    factors = factors_of(base)
    if sum(each == 1 for each in factors.values()) > 1:
        factors = {base: 1.0}
    powers: Weights = {}
    for part, own in factors.items():
        total = times(own, exponent)
        if exponent % 1 and total % 2 and not part.low >= 0:
            part = pool.call(ABS, part)
        powers[part] = powers.get(part, 0.0) + total
    return _product(powers, pool)


def _few_factors(expression: Expression) -> Weights:
    factors = factors_of(expression)
    return factors if len(factors) <= _MOST_FACTORS else {expression: 1.0}


def _product(factors: Weights, pool: Pool) -> Linear:
    exponentials = []
    for base in list(factors):
        if type(base) is Guard:
            _cancel(base, factors)
        elif type(base) is Call and base.op == EXP:
            exponentials.append(base)
        elif type(base) is Call and base.op == ABS and factors[base] % 2 == 0:
            factors[base.operands[0]] = factors.pop(base) + factors.get(base.operands[0], 0.0)
    if len(exponentials) > 1 or (exponentials and factors[exponentials[0]] != 1):
        total = Linear({})
        for each in exponentials:
            total = total.plus(Linear.of(each.operands[0], factors.pop(each)), pool)
        if total.terms or total.constant:
            merged = pool.call(EXP, total.closed(pool))
            factors[merged] = factors.get(merged, 0.0) + 1
    if len(factors) == 1 or not all(factors.values()):
        factors = {base: exponent for base, exponent in factors.items() if exponent}
        if len(factors) < 2:
            return Linear.of(pool.product(factors)) if factors else Linear({}, 1.0)
    if any(type(base) is Product and exponent == 1 for base, exponent in factors.items()):
        factors = _flattened(factors)
    return Linear({pool.product(factors): 1.0})


def _flattened(factors: Weights) -> Weights:
    flat: Weights = {}
    for base, exponent in factors.items():
        inner = _few_factors(base) if exponent == 1 else {base: exponent}
        for part, own in inner.items():
            flat[part] = flat.get(part, 0.0) + own
    return flat if all(flat.values()) else factors


def _cancel(guard: Guard, factors: Weights) -> None:
    """x*x/(x + tiny) is x, even at zero. x/(x + tiny) is not 1 there, so it stays."""
    below = factors[guard]
    left = factors.get(guard.inner, 0.0) + below
    if below < 0 and below % 1 == 0 and left >= 1 and abs(guard.constant) < _IDLE * TINY:
        factors[guard], factors[guard.inner] = 0.0, left
