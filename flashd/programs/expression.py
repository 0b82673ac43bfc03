"""Immutable expressions shaped like SymPy's. Each knows its size there, and its range.

Equal expressions from one `Pool` are one object, so they compare and hash by identity.
"""

import math
from collections.abc import Iterable
from math import inf

import numpy as np

from flashd.programs.primitives import BY_OP, MAX, MIN

_LARGEST_SIZE = 10**18  # shared steps can double a size at every level
# Longer sums are nested, since Python's compiler recurses once for each term.
LONGEST_SUM = 64

type Weights = dict[Expression, float]


class Expression:
    """`low` and `high` bound the value on all finite inputs, or are NaN after an overflow."""

    __slots__ = ("high", "low", "size")
    size: int
    low: float
    high: float

    @property
    def parts(self) -> Iterable[Expression]:
        return ()


class Symbol(Expression):
    __slots__ = ("index",)

    def __init__(self, index: int) -> None:
        self.index, self.size, self.low, self.high = index, 1, -inf, inf


class Sum(Expression):
    """Terms times their coefficients, plus a constant. With no terms, a number."""

    __slots__ = ("constant", "terms")

    def __init__(self, terms: Weights, constant: float) -> None:
        self.terms, self.constant = terms, constant
        low = high = constant
        size = 1 if constant or not terms else 0
        size += len(terms) + size > 1
        for term, coefficient in terms.items():
            size += term.size if coefficient == 1 else term.size + scaling_cost(term)
            low += coefficient * (term.low if coefficient > 0 else term.high)
            high += coefficient * (term.high if coefficient > 0 else term.low)
        self.size, self.low, self.high = min(size, _LARGEST_SIZE), low, high

    @property
    def parts(self) -> Iterable[Expression]:
        return self.terms


class Guard(Sum):
    """`inner` plus the tiny constant that protects a division or a logarithm."""

    __slots__ = ("inner",)

    def __init__(self, inner: Expression, tiny: float) -> None:
        # The tiny constant rounds away unless it is added last. Only of a polynomial with no
        # other constant does SymPy promise that; any other sum keeps its brackets.
        if type(inner) is Sum and not inner.constant and all(map(_is_monomial, inner.terms)):
            super().__init__(inner.terms, tiny)
        else:
            super().__init__({inner: 1.0}, tiny)
        self.inner = inner


class Product(Expression):
    """Bases raised to exponents. A base that may be negative has a whole exponent."""

    __slots__ = ("factors",)

    def __init__(self, factors: Weights) -> None:
        self.factors = factors
        size, low, high = int(len(factors) > 1), 1.0, 1.0
        for base, exponent in factors.items():
            size += base.size if exponent == 1 else base.size + 2
            least, most = base.low, base.high
            if exponent != 1:
                least, most = _power_range(least, most, exponent)
            if low >= 0 and least >= 0:
                low, high = low * least, high * most
            elif math.isfinite(low + high + least + most):
                corners = low * least, low * most, high * least, high * most
                low, high = min(corners), max(corners)
            else:
                low, high = -inf, inf
        self.size, self.low, self.high = min(size, _LARGEST_SIZE), low, high

    @property
    def parts(self) -> Iterable[Expression]:
        return self.factors


class Call(Expression):
    """A primitive that has a spelling. A number is the last operand of `min` and `max`."""

    __slots__ = ("op", "operands")

    def __init__(self, op: int, operands: tuple[Expression, ...]) -> None:
        self.op, self.operands = op, operands
        size = 1 + sum(each.size for each in operands)
        if op in (MIN, MAX):
            pick = min if op == MIN else max
            low, high = pick(each.low for each in operands), pick(each.high for each in operands)
        else:
            low, high = _call_range(op, operands)
        self.size, self.low, self.high = min(size, _LARGEST_SIZE), low, high

    @property
    def parts(self) -> Iterable[Expression]:
        return self.operands


def scaling_cost(term: Expression) -> int:
    """The nodes that a coefficient adds: itself, and a product unless the term is one."""
    return 1 if type(term) is Product and len(term.factors) > 1 else 2


def _is_monomial(term: Expression) -> bool:
    if type(term) is Product:
        return all(type(base) is Symbol and power > 0 for base, power in term.factors.items())
    return type(term) is Symbol


def raised(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except OverflowError, ValueError:
        return -inf if base < 0 and exponent % 2 == 1 else inf


def _magnitudes(low: float, high: float) -> tuple[float, float]:
    return (low, high) if low >= 0 else (-high, -low) if high <= 0 else (0.0, max(-low, high))


def _power_range(low: float, high: float, exponent: float) -> tuple[float, float]:
    if exponent % 2 != 1:
        low, high = _magnitudes(low, high)
    if exponent > 0:
        return raised(low, exponent), raised(high, exponent)
    return (raised(high, exponent), raised(low, exponent)) if low >= 0 or high < 0 else (-inf, inf)


def _call_range(op: int, operands: tuple[Expression, ...]) -> tuple[float, float]:
    primitive = BY_OP[op]
    with np.errstate(all="ignore"):
        given = ((np.float64(each.low), np.float64(each.high)) for each in operands)
        low, high = map(float, primitive.bounds(primitive.apply, *given))
    return (low, high) if low <= high else (-inf, inf)


class Pool:
    """Makes each distinct expression once. It keeps the dicts that it is given."""

    def __init__(self) -> None:
        self._made: dict[object, Expression] = {}

    def symbol(self, index: int) -> Expression:
        return self._made.get(index) or self._made.setdefault(index, Symbol(index))

    def sum(self, terms: Weights, constant: float = 0.0) -> Expression:
        if len(terms) == 1 and not constant:
            ((term, coefficient),) = terms.items()
            if coefficient == 1:
                return term
        while len(terms) > LONGEST_SUM:
            items, starts = list(terms.items()), range(0, len(terms), LONGEST_SUM)
            terms = {self.sum(dict(items[at : at + LONGEST_SUM])): 1.0 for at in starts}
        key = (frozenset(terms.items()), constant) if terms else (constant,)
        return self._made.get(key) or self._made.setdefault(key, Sum(terms, constant))

    def guard(self, inner: Expression, tiny: float) -> Expression:
        key = (inner, tiny)
        return self._made.get(key) or self._made.setdefault(key, Guard(inner, tiny))

    def product(self, factors: Weights) -> Expression:
        if len(factors) == 1:
            ((base, exponent),) = factors.items()
            if exponent == 1:
                return base
        key = frozenset(factors.items())
        return self._made.get(key) or self._made.setdefault(key, Product(factors))

    def call(self, op: int, *operands: Expression) -> Expression:
        key = (op, frozenset(operands) if BY_OP[op].commutes else operands)
        return self._made.get(key) or self._made.setdefault(key, Call(op, operands))


def bottom_up(root: Expression) -> list[Expression]:
    """Each distinct part once, after its own parts, at any depth."""
    ordered: list[Expression] = []
    seen, path = {root}, [(root, iter(root.parts))]
    while path:
        part = next((part for part in path[-1][1] if part not in seen), None)
        if part is None:
            ordered.append(path.pop()[0])
        else:
            seen.add(part)
            path.append((part, iter(part.parts)))
    return ordered
