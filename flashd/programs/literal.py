"""A program of the bare primitives as an expression, just as it stands: no constant is moved."""

import math

from flashd.programs import primitives as ops
from flashd.programs.expression import Expression, Pool, Product, Sum, Weights
from flashd.programs.program import Program

EXPONENTS = {ops.SQUARE: 2.0, ops.CUBE: 3.0, ops.QUART: 4.0, ops.BARE_SQRT: 0.5, ops.SQRT: 0.5}
NOT_LITERAL = (ops.DIV, ops.LOG, ops.SQRT)  # which it takes for their bare forms


def literal(program: Program) -> Expression:
    reader = _Reader()
    return program.fold(reader.leaf, reader.node)


class _Reader:
    def __init__(self) -> None:
        self._pool = Pool()

    def leaf(self, op: int, arg: float) -> Expression:
        return self._pool.symbol(int(arg)) if op == ops.VARIABLE else self._pool.sum({}, arg)

    def node(self, op: int, a: Expression, b: Expression | None = None) -> Expression:
        pool = self._pool
        if b is None and op == ops.RECIPROCAL:
            coefficient, factors = self._factors(a)
            if coefficient != 1:
                factors = {pool.sum({}, coefficient): 1.0, **factors}
            return self._product(1.0, {base: -power for base, power in factors.items()})
        if b is None:
            if op in EXPONENTS:
                return pool.product({a: EXPONENTS[op]})
            if op in (ops.RAMP, ops.ASIN):
                floored = pool.call(ops.MAX, a, pool.sum({}, 0.0 if op == ops.RAMP else -1.0))
                held = pool.call(ops.MIN, floored, pool.sum({}, 1.0))
                return held if op == ops.RAMP else pool.call(ops.BARE_ASIN, held)
            return pool.call(ops.BARE.get(op, op), a)
        if op in (ops.ADD, ops.SUB):
            return self._sum(a, b, -1.0 if op == ops.SUB else 1.0)
        if op in (ops.MUL, ops.DIV):
            b = b if op == ops.MUL else self.node(ops.RECIPROCAL, b)
            (left, factors), (right, more) = self._factors(a), self._factors(b)
            for base, power in more.items():
                factors[base] = factors.get(base, 0.0) + power
            return self._product(left * right, factors)
        if op == ops.POW and (exponent := _number(b)) is not None:
            return self._product(1.0, {a: exponent})
        return pool.call(op, *((b, a) if _number(a) is not None and op != ops.POW else (a, b)))

    def _sum(self, a: Expression, b: Expression, sign: float) -> Expression:
        terms: Weights = {}
        constant = 0.0
        for part, scale in ((a, 1.0), (b, sign)):
            for term, each in part.terms.items() if isinstance(part, Sum) else [(part, 1.0)]:
                terms[term] = terms.get(term, 0.0) + scale * each
            constant += scale * part.constant if isinstance(part, Sum) else 0.0
        return self._pool.sum({term: each for term, each in terms.items() if each}, constant)

    def _factors(self, expression: Expression) -> tuple[float, Weights]:
        coefficient = 1.0
        if (value := _number(expression)) is not None and value != math.pi:
            return value, {}
        if isinstance(expression, Sum) and len(expression.terms) == 1 and not expression.constant:
            ((expression, coefficient),) = expression.terms.items()
        is_product = isinstance(expression, Product)
        return coefficient, dict(expression.factors) if is_product else {expression: 1.0}  # type: ignore[attr-defined]

    def _product(self, coefficient: float, factors: Weights) -> Expression:
        factors = {base: power for base, power in factors.items() if power}
        if not (factors and coefficient):
            return self._pool.sum({}, coefficient)
        return self._pool.sum({self._pool.product(factors): coefficient})


def _number(expression: Expression) -> float | None:
    return expression.constant if isinstance(expression, Sum) and not expression.terms else None
