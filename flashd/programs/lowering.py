"""From expressions back to programs, so that a formula's printed constants can be short."""

from functools import partial, reduce

import numpy as np

from flashd.programs import primitives as ops
from flashd.programs.algebra import formula_size, simplify
from flashd.programs.expression import (
    Call,
    Expression,
    Guard,
    Product,
    Sum,
    Symbol,
    Weights,
    bottom_up,
)
from flashd.programs.program import Program, Programs, call, constant, variable
from flashd.programs.reference import evaluate

_WHOLE_POWERS = {2: ops.SQUARE, 3: ops.CUBE, 4: ops.QUART}
_DIGITS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12)


def shortened(program: Program, features: np.ndarray, tolerance: np.ndarray | float) -> Program:
    """The simplified program with as few digits in its constants as `tolerance` allows.

    That, which may differ by row, bounds the root mean square change on float64
    `features[feature, row]`, for which a thousand rows are plenty. The result's formula is never
    larger.
    """
    wanted = evaluate(program, features)

    def is_close(candidate: Program, share: float) -> bool:
        with np.errstate(all="ignore"):
            change = np.sqrt(
                np.mean(np.square((evaluate(candidate, features) - wanted) / tolerance))
            )
        return bool(change <= share)

    def rounded(best: Program) -> Program:
        is_constant = best.ops == ops.CONSTANT
        values = np.unique(best.args[is_constant]).tolist()
        places = [is_constant & (best.args == value) for value in values]
        for number, (value, place) in enumerate(zip(values, places, strict=True), 1):
            shorter = [float(f"{value:.{digits}g}") for digits in _DIGITS]
            # A guard is idle on these rows too, but must not vanish for that.
            is_bound = np.isin(best.ops[1:][place[:-1]], (ops.MIN, ops.MAX)).any()
            for short in dict.fromkeys(shorter if is_bound else [0.0, *shorter]):
                candidate = Program(best.ops, np.where(place, short, best.args))
                if is_close(candidate, number / len(values)):
                    best = candidate
                    break
        return best

    expression = simplify(Programs.of([program]), len(features))
    # Simplifying twice may give more nodes than once. Then the program's own constants are cut.
    for best in map(rounded, (_lowered(expression), program)):
        if is_close(best, 1) and formula_size(best) <= expression.size:
            return best
    return program


def raised(base: Program, exponent: float) -> Program:
    """A power that is not whole is one of the base's magnitude."""
    if exponent in (0, 1):
        return base if exponent else constant(1)
    if exponent % 0.25 or (abs(exponent) > 64 and exponent % 2 != 1):
        return call(ops.EXP, call(ops.LOG, base) * exponent)
    if exponent < 0:
        return raised(call(ops.DIV, 1.0, base), -exponent)
    if exponent % 1:
        return raised(call(ops.SQRT, base), 2 * exponent)
    for factor in (4, 3, 2):
        if exponent % factor == 0:
            return raised(call(_WHOLE_POWERS[factor], base), exponent // factor)
    return raised(base, exponent - 1) * base


def _lowered(root: Expression) -> Program:
    """A program with the expression's own constants, and the primitives' own protections."""
    made: dict[Expression, Program] = {}
    for node in bottom_up(root):
        match node:
            case Symbol():
                made[node] = variable(node.index)
            case Guard():
                made[node] = made.get(node.inner) or _sum(node.terms, 0.0, made)
            case Sum():
                made[node] = _sum(node.terms, node.constant, made)
            case Product():
                factors = (raised(made[base], power) for base, power in node.factors.items())
                made[node] = reduce(Program.__mul__, factors)
            case Call():
                first, *rest = (made[operand] for operand in node.operands)
                op = ops.BY_OP[node.op].bare_form_of or node.op
                made[node] = reduce(partial(call, op), rest, first) if rest else call(op, first)
    return made[root]


def _sum(terms: Weights, shift: float, made: dict[Expression, Program]) -> Program:
    parts = [made[term] if each == 1 else made[term] * each for term, each in terms.items()]
    return reduce(Program.__add__, [*parts, constant(shift)] if shift or not parts else parts)
