"""A formula as a sum of products of powers, with each constant marked as free or as fixed.

A free constant is fitted, and is NaN until it has a value.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from math import nan

from msgspec import Struct


class _Part(Struct, frozen=True, array_like=True, dict=True):
    """`key` names its structure: parts that differ only in free constants share it."""


class Call(_Part, frozen=True, tag=True):
    op: int
    operands: tuple[Sum, ...]

    @cached_property
    def key(self) -> str:
        return f"f{self.op}{''.join(each.key for each in self.operands)}"


class Factor(_Part, frozen=True):
    base: int | Call | Sum  # an input's number, if it is one
    power: float = 1.0
    is_free: bool = False

    @cached_property
    def base_key(self) -> str:
        return f"x{self.base}" if isinstance(self.base, int) else self.base.key

    @cached_property
    def key(self) -> str:
        return f"{self.base_key}^{'?' if self.is_free else self.power}"


class Term(_Part, frozen=True):
    factors: tuple[Factor, ...] = ()
    coefficient: float = 1.0
    is_free: bool = False

    @cached_property
    def factors_key(self) -> str:
        return "*".join(each.key for each in self.factors)

    @cached_property
    def key(self) -> str:
        return f"{self.factors_key}:{'?' if self.is_free else self.coefficient}"

    def times(self, factor: float, is_free: bool = False) -> Term:
        return Term(self.factors, self.coefficient * factor, self.is_free or is_free)


class Sum(_Part, frozen=True, tag=True):
    terms: tuple[Term, ...]

    @cached_property
    def key(self) -> str:
        return f"({'+'.join(each.key for each in self.terms)})"


def unknown(*factors: Factor) -> Term:
    return Term(factors, nan, True)


def number(value: float, is_free: bool = False) -> Sum:
    return Sum((Term((), value, is_free),))


def product(*factors: Factor) -> Sum:
    return Sum((Term(factors),))


def applied(op: int, *operands: Sum) -> Factor:
    return Factor(Call(op, operands))


def inner_sums(base: int | Call | Sum) -> tuple[Sum, ...]:
    return () if isinstance(base, int) else base.operands if isinstance(base, Call) else (base,)


def every_term(shape: Sum) -> Iterator[Term]:
    for term in shape.terms:
        yield term
        for factor in term.factors:
            for inner in inner_sums(factor.base):
                yield from every_term(inner)


def every_factor(shape: Sum) -> Iterator[Factor]:
    return (factor for term in every_term(shape) for factor in term.factors)


def with_values(shape: Sum, values: Iterable[float]) -> Sum:
    """With the free constants in the order of `lowering`: coefficient, then power, then base."""
    remaining = iter(values)

    def of_sum(part: Sum) -> Sum:
        return Sum(tuple(map(of_term, part.terms))) if "?" in part.key else part

    def of_term(term: Term) -> Term:
        coefficient = next(remaining) if term.is_free else term.coefficient
        return Term(tuple(map(of_factor, term.factors)), coefficient, term.is_free)

    def of_factor(factor: Factor) -> Factor:
        if "?" not in factor.key:
            return factor
        power, base = next(remaining) if factor.is_free else factor.power, factor.base
        if isinstance(base, Call):
            base = Call(base.op, tuple(map(of_sum, base.operands)))
        return Factor(of_sum(base) if isinstance(base, Sum) else base, power, factor.is_free)

    return of_sum(shape)
