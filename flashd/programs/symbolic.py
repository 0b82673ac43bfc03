"""Expressions as SymPy's stock classes, unevaluated, so that they keep their shape and size."""

import math
from collections.abc import Sequence
from functools import cmp_to_key
from typing import Any

import sympy

from flashctl import limits
from flashctl.errors import LimitExceeded
from flashd.programs.expression import Call, Expression, Product, Sum, Symbol, bottom_up
from flashd.programs.infix import fraction_of, shortest
from flashd.programs.primitives import spelling_of

_CANONICAL = cmp_to_key(sympy.Basic.compare)


def to_sympy(root: Expression, names: Sequence[str]) -> Any:
    if root.size > limits.EXPORT_NODES:
        raise LimitExceeded(f"as one expression the model has over {limits.EXPORT_NODES:,} nodes")
    made: dict[Expression, Any] = {}
    depths: dict[Expression, int] = {}
    for node in bottom_up(root):
        depths[node] = 1 + max((depths[part] for part in node.parts), default=0)
        if depths[node] > limits.FORMULA_DEPTH:
            raise LimitExceeded(f"as one expression the model is over {limits.FORMULA_DEPTH} deep")
        match node:
            case Symbol():
                made[node] = sympy.Symbol(names[node.index])
            case Sum():
                terms = [_scaled(each, term, made[term]) for term, each in node.terms.items()]
                constant = [_number(node.constant)] if node.constant or not terms else []
                made[node] = _joined(sympy.Add, constant, terms)
            case Product():
                factors = [_power(made[base], each) for base, each in node.factors.items()]
                made[node] = _joined(sympy.Mul, [], factors)
            case Call():
                made[node] = _call(node.op, [made[operand] for operand in node.operands])
        hash(made[node])  # cached now, so that no later hash recurses
    return made[root]


def _number(value: float) -> Any:
    if value % 1 == 0 and abs(value) < 1e6:
        return sympy.Integer(int(value))
    if value == math.pi:
        return sympy.pi
    # SymPy prints, and so lambdify keeps, only as many digits as a number is given.
    text = shortest(value)
    return sympy.Float(text, 15 if float(f"{value:.15g}") == float(text) else 17)


def _joined(kind: Any, numbers: list[Any], parts: list[Any]) -> Any:
    """In SymPy's own order, so that x*y equals the x*y that a user writes."""
    return kind(*numbers, *sorted(parts, key=_CANONICAL), evaluate=False)


def _scaled(coefficient: float, term: Expression, made: Any) -> Any:
    if coefficient == 1:
        return made
    is_product = isinstance(term, Product) and len(term.factors) > 1
    return sympy.Mul(_number(coefficient), *(made.args if is_product else [made]), evaluate=False)


def _power(base: Any, exponent: float) -> Any:
    if exponent == 1:
        return base
    fraction = fraction_of(exponent)
    number = sympy.Rational(*fraction) if fraction else _number(exponent)
    return sympy.Pow(base, number, evaluate=False)


def _call(op: int, operands: list[Any]) -> Any:
    return getattr(sympy, spelling_of(op).sympy)(*operands, evaluate=False)
