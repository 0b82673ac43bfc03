"""From a program of the protected primitives to a shape of the bare ones."""

import math

import numpy as np

from flashd.laws.normal import normal
from flashd.laws.shape import Factor, Sum, Term, applied, number, product
from flashd.programs import primitives as ops
from flashd.programs.program import Program

type Valued = tuple[Sum, np.ndarray]

_POWERS = {
    **{ops.SQUARE: 2.0, ops.CUBE: 3.0, ops.QUART: 4.0},
    **{ops.SQRT: 0.5, ops.BARE_SQRT: 0.5, ops.RECIPROCAL: -1.0},
}


def shape_of(program: Program, features: np.ndarray) -> Sum:
    """The same on those rows. A magnitude, `min` or `max` stays only if they show its kink."""

    def leaf(op: int, arg: float) -> Valued:
        if op == ops.VARIABLE:
            return product(Factor(int(arg))), features[int(arg)]
        return number(arg, is_free=abs(arg) not in (0, 1)), np.array([arg])

    def node(op: int, *operands: Valued) -> Valued:
        value = ops.BY_OP[op].apply(*(values for _, values in operands))
        return normal(_shape(op, *operands)), value

    with np.errstate(all="ignore"):
        return program.fold(leaf, node)[0]


def _shape(op: int, first: Valued, second: Valued | None = None) -> Sum:
    a, values = first
    if second:
        return _of_two(op, first, second)
    if op in (ops.ABS, ops.SQRT, ops.LOG):
        a = _magnitude(a, values)
    if op in _POWERS:
        return product(Factor(a, _POWERS[op]))
    if op == ops.RAMP:
        floored = _of_two(ops.MAX, first, (number(0.0), np.zeros(1))), np.fmax(values, 0)
        return _of_two(ops.MIN, floored, (number(1.0), np.ones(1)))
    if op == ops.ASIN and np.abs(values).max() > 1:
        return product(applied(op, a))
    return a if op == ops.ABS else product(applied(ops.BARE.get(op, op), a))


def _of_two(op: int, first: Valued, second: Valued) -> Sum:
    (a, left), (b, right) = first, second
    if op in (ops.ADD, ops.SUB):
        return Sum(a.terms + (b.terms if op == ops.ADD else (Term((Factor(b),), -1.0),)))
    if op in (ops.MUL, ops.DIV):
        return product(Factor(a), Factor(b, 1.0 if op == ops.MUL else -1.0))
    if op == ops.POW and len(right) == 1 and math.isfinite(right[0]):
        return product(Factor(a, float(right[0]), bool(right[0] % 0.5)))
    if op in (ops.MIN, ops.MAX) and ((left >= right).all() or (left <= right).all()):
        return a if (left >= right).all() == (op == ops.MAX) else b
    return product(applied(op, a, b))


def _magnitude(shape: Sum, values: np.ndarray) -> Sum:
    if values.min() >= 0 or values.max() <= 0:
        return shape if values.min() >= 0 else Sum((Term((Factor(shape),), -1.0),))
    return product(applied(ops.ABS, shape))
