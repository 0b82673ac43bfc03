"""Sums that are still being built, and the smallest expressions to close them into.

Scales and shifts ride along here, outside the expressions, so that those of standardised inputs,
clamps and fitted coefficients all merge.
"""

import math
import sys
from collections import defaultdict

from flashd.programs.expression import (
    LONGEST_SUM,
    Expression,
    Pool,
    Product,
    Sum,
    Weights,
    scaling_cost,
)

_ROUNDING = 4 * sys.float_info.epsilon
_MOST_FACTORED_TERMS = 24


def finite(number: float) -> float:
    if -math.inf < number < math.inf:
        return number
    return math.copysign(sys.float_info.max, number) if number == number else 0.0


def added(a: float, b: float) -> float:
    """A sum in which what is left of a cancellation is exactly zero."""
    total = a + b
    return 0.0 if abs(total) <= _ROUNDING * abs(a) else finite(total)


def times(a: float, b: float) -> float:
    """A product in which a scale and its reciprocal make exactly one."""
    product = a * b
    return math.copysign(1.0, product) if abs(abs(product) - 1) <= _ROUNDING else finite(product)


def over(a: float, b: float) -> float:
    return times(a / b, 1.0)


class Linear:
    """`scale * (sum of terms + constant)`. Operations may reuse their operands."""

    __slots__ = ("constant", "scale", "terms")

    def __init__(self, terms: Weights, constant: float = 0.0, scale: float = 1.0) -> None:
        self.terms, self.constant, self.scale = terms, constant, scale

    @staticmethod
    def of(expression: Expression, scale: float = 1.0) -> Linear:
        if type(expression) is Sum and scale:
            return Linear(dict(expression.terms), expression.constant, scale)
        return Linear({expression: 1.0}, 0.0, scale) if scale else Linear({})

    def scaled(self, factor: float) -> Linear:
        if self.terms and (scale := times(self.scale, factor)):
            self.scale = scale
            return self
        return Linear({}, times(self.constant * self.scale, factor))

    def plus(self, other: Linear, pool: Pool) -> Linear:
        if len(self.terms) + LONGEST_SUM < len(other.terms) or not self.terms:
            self, other = other, self
        if not other.terms and not other.constant:
            return self
        if self.scale != 1:
            # Rescaling a long sum at every step would take quadratic time.
            if len(self.terms) > LONGEST_SUM:
                self.terms, self.constant = {pool.sum(self.terms, self.constant): 1.0}, 0.0
            self._distribute()
        terms, scale = self.terms, other.scale
        for term, coefficient in other.terms.items():
            if scale != 1:
                coefficient = times(coefficient, scale)
            if term in terms:
                coefficient = added(terms.pop(term), coefficient)
            if coefficient:
                terms[term] = coefficient
        if other.constant:
            self.constant = added(self.constant, other.constant * scale)
        return self

    def _distribute(self) -> None:
        scale = self.scale
        self.terms = {
            term: product for term, each in self.terms.items() if (product := times(each, scale))
        }
        self.constant, self.scale = times(self.constant, scale), 1.0

    def closed(self, pool: Pool) -> Expression:
        """The value as one expression."""
        if len(self.terms) == 1 and self.constant and self.scale != 1:
            ((term, coefficient),) = self.terms.items()
            if coefficient == 1 and scaling_cost(term) == 2:  # s*(x - m) is as small, and exact
                return pool.sum({pool.sum(self.terms, self.constant): self.scale})
        return self.spread(pool)

    def spread(self, pool: Pool) -> Expression:
        """As `closed`, but s*x + k rather than s*(x - m)."""
        if self.scale != 1:
            self._distribute()
        if len(self.terms) > 1:
            self._factor(pool)
            shared = set(self.terms.values())
            if len(shared) == 1 and len(self.terms) > 1 and shared != {1}:
                scale, inner = self.split(pool)
                return pool.sum({inner: scale})
            self._group(pool)
        return pool.sum(self.terms, self.constant)

    def parted(self, pool: Pool) -> tuple[float, Expression, float]:
        """The value, which is not a number, as `scale * (expression + shift)`."""
        content = self._normalise(pool)
        return self._scale(content), pool.sum(self.terms), self.constant

    def split(self, pool: Pool) -> tuple[float, Expression]:
        """The value, which is not a number, as `scale * expression`."""
        content = self._normalise(pool)
        return self._scale(content), pool.sum(self.terms, self.constant)

    def _scale(self, content: float) -> float:
        return self.scale if content == 1 else times(self.scale, content) or sys.float_info.min

    def _normalise(self, pool: Pool) -> float:
        """Divide by the coefficient whose going saves the most nodes, and return it."""
        if len(self.terms) > 1:
            self._factor(pool)
        if len(self.terms) == 1:
            (content,) = self.terms.values()
        else:
            savings = {1.0: 0.5}
            for term, coefficient in self.terms.items():
                savings[coefficient] = savings.get(coefficient, 0) + scaling_cost(term)
            content = max(savings, key=savings.__getitem__)
            # On whole numbers 3*x - 2*y can be exactly zero, and x - 0.667*y cannot.
            if all(each % 1 == 0 for each in savings) and any(
                each % content for each in self.terms.values()
            ):
                content = 1.0
        if content != 1:
            self.terms = {
                term: ratio for term, each in self.terms.items() if (ratio := over(each, content))
            }
            self.constant = over(self.constant, content)
        if len(self.terms) > 2:
            self._group(pool)
        return content

    def _group(self, pool: Pool) -> None:
        """c*x + c*y + z becomes c*(x + y) + z."""
        if len(set(self.terms.values())) == len(self.terms):
            return
        alike = defaultdict(list)
        for term, coefficient in self.terms.items():
            alike[coefficient].append(term)
        for coefficient, terms in alike.items():
            if coefficient != 1 and sum(map(scaling_cost, terms)) > 3:
                group = pool.sum(dict.fromkeys(terms, 1.0))
                if group not in self.terms:
                    for term in terms:
                        del self.terms[term]
                    self.terms[group] = coefficient

    def _factor(self, pool: Pool) -> None:
        """a*u*v + b*u becomes a*u*(v + b/a), wherever that is smaller."""
        if len(self.terms) > _MOST_FACTORED_TERMS:
            return
        holders: dict[tuple[Expression, float], list[Expression]] = {}
        for term in self.terms:
            if type(term) is Product:
                for factor in term.factors.items():
                    holders.setdefault(factor, []).append(term)
        shared = [
            (factor, terms)
            for factor, terms in holders.items()
            if len(terms) > 1 or (factor[1] == 1 and _unshifted(factor[0])[0] in self.terms)
        ]
        for (base, exponent), terms in sorted(shared, key=lambda each: -each[0][0].size):
            if len(self.terms) > 1:
                self._take_out(base, exponent, [term for term in terms if term in self.terms], pool)

    def _take_out(
        self, base: Expression, exponent: float, holders: list[Expression], pool: Pool
    ) -> None:
        bare, shift = _unshifted(base)
        alone = self.terms.get(bare, 0.0) if exponent == 1 else 0.0
        if len(holders) + bool(alone) < 2:
            return
        rest, taken = Linear({}, alone), [*holders, bare] if alone else holders
        for term in holders:
            others = {each: power for each, power in factors_of(term).items() if each is not base}
            remainder = Linear.of(pool.product(others)) if others else Linear({}, 1.0)
            rest = rest.plus(remainder.scaled(self.terms[term]), pool)
        if not rest.terms or base.size > 1000:
            return
        scale, inner = rest.split(pool)
        factors = factors_of(inner)
        product = pool.product({base: exponent, **factors})
        before = sum(term.size + (self.terms[term] != 1) * scaling_cost(term) for term in taken)
        constant = added(self.constant, -alone * shift)
        after = product.size + (scale != 1) + bool(constant) - bool(self.constant)
        if after < before and base not in factors and product not in self.terms:
            for term in taken:
                del self.terms[term]
            self.terms[product], self.constant = scale, constant


def factors_of(expression: Expression) -> Weights:
    return expression.factors if type(expression) is Product else {expression: 1.0}


def _unshifted(expression: Expression) -> tuple[Expression, float]:
    """u + k as u and k."""
    if type(expression) is Sum and len(expression.terms) == 1:
        ((term, coefficient),) = expression.terms.items()
        if coefficient == 1:
            return term, expression.constant
    return expression, 0.0
