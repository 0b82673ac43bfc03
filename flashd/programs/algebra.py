"""From programs to small expressions that give the same values, up to rounding and overflow.

A protection is dropped only where the range of its operand shows it to be idle.
"""

import math
from collections.abc import Sequence

import numpy as np

from flashctl import limits
from flashctl.errors import LimitExceeded
from flashd.programs import primitives as ops
from flashd.programs.bounds import clamped_last, extreme
from flashd.programs.expression import Call, Expression, Pool
from flashd.programs.linear import Linear, finite, over
from flashd.programs.primitives import ADD, CONSTANT, DIV, LOG, MAX, MIN, MUL, RAMP, SUB, VARIABLE
from flashd.programs.products import divide, guarded, magnitude, multiply, power, raise_to
from flashd.programs.program import Program, Programs

_ARITY = ops.ARITY.tolist()
_EXPONENTS = {ops.SQRT: 0.5, ops.SQUARE: 2.0, ops.CUBE: 3.0, ops.QUART: 4.0}
BARE_POWERS = {ops.RECIPROCAL: -1.0, ops.BARE_SQRT: 0.5}
_MOST_INLINED_TERMS = 16  # a longer step stays one term of the steps that use it


def formula_size(program: Program) -> int:
    """The number of nodes in the program's SymPy form."""
    pool = Pool()
    return _whole(_build(program, {}, pool), pool).size


def simplify(steps: Programs, features: int) -> Expression:
    """The last step in terms of the features, where step i defines variable `features + i`."""
    if len(steps.ops) > limits.EXPORT_NODES:
        raise LimitExceeded(
            f"the model has {len(steps.ops):,} nodes; the most to export is {limits.EXPORT_NODES:,}"
        )
    pool = Pool()
    defined: dict[int, Linear] = {}
    for number, step in enumerate(steps.each(), features):
        value = _build(step, defined, pool)
        if len(value.terms) > _MOST_INLINED_TERMS and number < features + steps.number - 1:
            value = Linear({value.closed(pool): 1.0})
        defined[number] = value
    return _whole(value, pool)


def _whole(value: Linear, pool: Pool) -> Expression:
    clamped, plain = clamped_last(value, pool), value.spread(pool)
    return clamped if clamped and clamped.size <= plain.size else plain


def _build(program: Program, defined: dict[int, Linear], pool: Pool) -> Linear:
    codes = program.ops.tolist()
    literal = _summed_beside_poles(codes)
    stack: list[Linear] = []
    for node, (op, arg) in enumerate(zip(codes, program.args.tolist(), strict=True)):
        if op == CONSTANT:
            value = Linear({}, finite(arg))
        elif op == VARIABLE:
            if step := defined.get(int(arg)):
                value = Linear(dict(step.terms), step.constant, step.scale)
            else:
                value = Linear({pool.symbol(int(arg)): 1.0})
        elif _ARITY[op] == 1:
            value = _unary(op, stack.pop(), pool, node in literal)
        else:
            b, a = stack.pop(), stack.pop()
            if op == MUL:
                value = multiply(a, b, pool)
            elif op == ADD:
                value = a.plus(b, pool)
            elif op == SUB:
                value = a.plus(b.scaled(-1.0), pool)
            elif op == DIV:
                value = divide(a, b, pool)
            elif op in (MIN, MAX):
                value = _extreme(op, a, b, pool, node in literal)
            else:
                value = _function(op, pool, a, b)
        if not value.terms and value.scale != 1:
            value = value.scaled(1.0)
        stack.append(value)
    return stack[0]


def _summed_beside_poles(codes: Sequence[int]) -> set[int]:
    """The clamps in sums that a `log` reads, or that are factors beside or below a `div`.

    1 - ramp(u) is exactly zero on many rows, and there a rounding error would outweigh TINY.
    """
    present = set(codes)
    if present.isdisjoint((DIV, LOG)) or present.isdisjoint((MIN, MAX, RAMP)):
        return set()
    found: set[int] = set()
    # For each operand: its clamps that are in a sum, its others, and whether it is a quotient.
    stack: list[tuple[list[int], list[int], bool]] = []
    for node, op in enumerate(codes):
        summed, loose, has_pole = stack.pop() if _ARITY[op] else ([], [], False)
        if _ARITY[op] == 2:
            other = stack.pop()
            summed, loose = _union(summed, other[0]), _union(loose, other[1])
            has_pole = op == DIV or (op == MUL and (has_pole or other[2]))
        elif op not in _EXPONENTS:
            has_pole = False
        if op in (ADD, SUB):
            summed, loose = _union(summed, loose), []
        elif op in (MIN, MAX, RAMP):
            loose.append(node)
        elif has_pole or op == LOG:
            found.update(summed)
            summed = []
        stack.append((summed, loose, has_pole))
    return found


def _union(a: list[int], b: list[int]) -> list[int]:
    longer, shorter = (a, b) if len(a) > len(b) else (b, a)
    longer += shorter
    return longer


def _extreme(op: int, a: Linear, b: Linear, pool: Pool, literal: bool) -> Linear:
    if not a.terms and not b.terms:
        return Linear({}, (min if op == MIN else max)(a.constant, b.constant))
    return extreme(op, a, b, pool, literal=literal)


def _clamp(value: Linear, low: float, high: float, pool: Pool, literal: bool) -> Linear:
    value = _extreme(MAX, value, Linear({}, low), pool, literal)
    return _extreme(MIN, value, Linear({}, high), pool, literal)


def _unary(op: int, value: Linear, pool: Pool, literal: bool) -> Linear:
    if not value.terms:
        return _function(op, pool, value)
    if op in BARE_POWERS:
        return _function(ops.POW, pool, value, Linear({}, BARE_POWERS[op]))
    if op in _EXPONENTS:
        return power(value, _EXPONENTS[op], pool)
    if op == RAMP:
        return _clamp(value, 0.0, 1.0, pool, literal)
    if op == ops.EXP:
        return _exp(value, pool)
    if op in (ops.ABS, LOG):
        scale, inner = value.split(pool)
        size = magnitude(inner, pool)
        return _log(size, abs(scale), pool) if op == LOG else size.scaled(abs(scale))
    if op == ops.ASIN:  # literally, so that no rounding error leaves its domain
        op, value = ops.BARE_ASIN, _clamp(value, -1.0, 1.0, pool, literal=True)
    symmetry = ops.BY_OP[op].symmetry
    if symmetry and all(coefficient * value.scale < 0 for coefficient in value.terms.values()):
        return _function(op, pool, value.scaled(-1.0)).scaled(symmetry)
    return _function(op, pool, value)


def _function(op: int, pool: Pool, *operands: Linear) -> Linear:
    """One of which the algebra knows no more than its row in the table."""
    closed = [each.closed(pool) for each in operands]
    if not any(each.terms for each in operands):
        with np.errstate(all="ignore"):
            value = float(ops.BY_OP[op].apply(*(np.float64(each.low) for each in closed)))
        if math.isfinite(value) or not ops.BY_OP[op].spelling or op == ops.EXP:
            return Linear({}, finite(value))
    return Linear({pool.call(op, *closed): 1.0})


def _log(size: Linear, scale: float, pool: Pool) -> Linear:
    """Of `scale * size`, both positive."""
    operand = guarded(size.closed(pool), over(ops.TINY, scale), pool)
    if type(operand) is Call and operand.op == ops.EXP:
        value = Linear.of(operand.operands[0])
    else:
        value = Linear({pool.call(ops.BARE_LOG, operand): 1.0})
    return value.plus(Linear({}, math.log(scale)), pool)


def _exp(value: Linear, pool: Pool) -> Linear:
    """exp(c*log(u) + v + k) becomes e**k * u**c * exp(v), while no factor is enormous."""
    logs = {
        term: coefficient * value.scale
        for term, coefficient in value.terms.items()
        if type(term) is Call
        and term.op == ops.BARE_LOG
        and term.operands[0].low >= 0
        and abs(coefficient * value.scale) <= 8
    }
    constant = value.constant * value.scale
    if len(logs) > 8 or not abs(constant) <= (150 if logs else 15):
        return Linear({pool.call(ops.EXP, value.closed(pool)): 1.0})
    result = Linear({}, math.exp(constant))
    for term, exponent in logs.items():
        result = multiply(result, raise_to(term.operands[0], exponent, pool), pool)
    if rest := {term: each for term, each in value.terms.items() if term not in logs}:
        operand = Linear(rest, 0.0, value.scale).closed(pool)
        result = multiply(result, Linear({pool.call(ops.EXP, operand): 1.0}), pool)
    return result
