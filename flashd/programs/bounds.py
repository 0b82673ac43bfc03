"""Simplifying `min` and `max`. A clamp on a standardised input becomes one on the input."""

from flashd.programs.expression import Call, Expression, Pool, Sum, Symbol
from flashd.programs.linear import Linear, added, over, times
from flashd.programs.primitives import MAX, MIN

_OPPOSITE = {MIN: MAX, MAX: MIN}
_MOST_OPERANDS = 16
_MOST_RESCALED_NODES = 3
_ROUNDING = 1e-13


def extreme(op: int, a: Linear, b: Linear, pool: Pool, *, literal: bool = False) -> Linear:
    """With `literal`, the value on the flat side keeps its every bit."""
    if not a.terms:
        a, b = b, a
    # Taking the scale out of a whole formula's clamp would add nodes, and hide its units.
    if literal or (not b.terms and sum(term.size for term in a.terms) > _MOST_RESCALED_NODES):
        return Linear.of(_extreme(op, a.closed(pool), b.closed(pool), pool))
    if b.terms:
        if _is_unscaled(a) or _is_unscaled(b):
            return Linear.of(_extreme(op, a.closed(pool), b.closed(pool), pool))
        scale, inner = a.split(pool)
        other = b.scaled(over(1.0, scale)).closed(pool)
        return Linear.of(_extreme(op if scale > 0 else _OPPOSITE[op], inner, other, pool), scale)

    scale, inner, shift = a.parted(pool)
    bound = over(b.constant, scale)
    if 0 < abs(bound) < 1e-7 * abs(shift):  # it would drown in the shift
        inner, shift = Linear.of(inner).plus(Linear({}, shift), pool).closed(pool), 0.0
    op = op if scale > 0 else _OPPOSITE[op]
    value = Linear.of(_extreme(op, inner, pool.sum({}, added(bound, -shift)), pool))
    if shift:
        value = value.plus(Linear({}, shift), pool)
    return value.scaled(scale)


def clamped_last(value: Linear, pool: Pool) -> Expression | None:
    """c*max(u, b) + k as max(c*u + k, c*b + k), whose bounds are in the value's own units."""
    if len(value.terms) != 1:
        return None
    ((inner, coefficient),) = value.terms.items()
    clamps = []
    while type(inner) is Call and len(inner.operands) == 2 and _is_number(inner.operands[1]):
        op = inner.op if coefficient * value.scale > 0 else _OPPOSITE[inner.op]
        bound = added(coefficient * inner.operands[1].low, value.constant)
        clamps.append((op, pool.sum({}, times(bound, value.scale))))
        inner = inner.operands[0]
    # A clamp on a lone input reads best in that input's units, unless it is a floor at zero.
    if not clamps or (type(inner) is Symbol and all(bound.low for _, bound in clamps)):
        return None
    moved = Linear.of(inner, coefficient).plus(Linear({}, value.constant), pool)
    result = moved.scaled(value.scale).spread(pool)
    if _is_number(result):
        return None
    for op, number in reversed(clamps):
        result = pool.call(op, result, number)
    return result


def _is_unscaled(value: Linear) -> bool:
    return any(value.scale * coefficient == 1 for coefficient in value.terms.values())


def _is_number(expression: Expression) -> bool:
    return type(expression) is Sum and not expression.terms


def _at_most(a: float, b: float) -> bool:
    return a <= b or a - b < _ROUNDING * abs(b)


def _extreme(op: int, a: Expression, b: Expression, pool: Pool) -> Expression:
    if a is b or _at_most(b.high, a.low):
        return a if op == MAX else b
    if _at_most(a.high, b.low):
        return b if op == MAX else a
    if type(a) is Call and _is_number(b) and a.op == _OPPOSITE[op] and len(a.operands) == 2:
        inner, limit = a.operands
        if type(inner) is Call and inner.op == op and _is_number(limit):  # a clamp of a clamp
            return pool.call(a.op, _merged(op, inner, b, pool), limit)
    return _merged(op, a, b, pool)


def _merged(op: int, a: Expression, b: Expression, pool: Pool) -> Expression:
    operands: list[Expression] = []
    for each in (a, b):
        if type(each) is Call and each.op == op and len(each.operands) < _MOST_OPERANDS:
            operands += each.operands
        else:
            operands.append(each)
    if len(operands) == 2 and not _is_number(a):
        return pool.call(op, a, b)
    numbers = [each for each in operands if _is_number(each)]
    others = dict.fromkeys(each for each in operands if not _is_number(each))
    numbers.sort(key=lambda number: number.low, reverse=op == MAX)
    return pool.call(op, *others, *numbers[:1])
