"""One form for shapes that are the same family of curves, with no constant that another repeats."""

from collections.abc import Iterable
from math import copysign, e, nan, pi
from operator import attrgetter

import numpy as np

from flashd.laws.shape import Call, Factor, Sum, Term, applied
from flashd.programs.expression import raised
from flashd.programs.primitives import BARE_LOG, BY_OP, COS, EXP, SIN


def normal(shape: Sum) -> Sum:
    if "is_normal" in vars(shape):
        return shape
    terms: list[Term] = []
    for term in map(_normal_term, shape.terms):
        terms += _distributed(term)
    shape = Sum(tuple(sorted(_collected(terms), key=attrgetter("key"), reverse=True)))
    vars(shape)["is_normal"] = True
    return shape


def value_of(shape: Sum) -> Term | None:
    """Its only term, if it is a number."""
    if not shape.terms:
        return Term((), 0.0)
    return shape.terms[0] if len(shape.terms) == 1 and not shape.terms[0].factors else None


def _collected(terms: Iterable[Term]) -> list[Term]:
    collected: dict[str | int, Term] = {}
    for place, term in enumerate(terms):
        name = place if "?" in term.factors_key else term.factors_key
        if other := collected.get(name):
            total = other.coefficient + term.coefficient
            term = Term(term.factors, total, term.is_free or other.is_free)
        collected[name] = term
    return [term for term in collected.values() if term.coefficient or term.is_free]


def _distributed(term: Term) -> Iterable[Term]:
    """a*(x + b) is a*x + b. a*(x - z) stays, since apart it would have another constant."""
    if len(term.factors) == 1 and isinstance(inner := (only := term.factors[0]).base, Sum):
        fixed = sum(not each.is_free for each in inner.terms)
        if only.power == 1 and not only.is_free and (fixed <= 1 or not term.is_free):
            return [each.times(term.coefficient, term.is_free) for each in inner.terms]
    return (term,)


def _normal_term(term: Term) -> Term:
    if "is_normal" in vars(term):
        return term
    built, waiting = _Product(term.coefficient, term.is_free), list(term.factors)
    while waiting:
        waiting += built.take(waiting.pop())
    term = built.finished()
    vars(term)["is_normal"] = True
    return term


class _Product:
    def __init__(self, coefficient: float, is_free: bool) -> None:
        self._coefficient, self._is_free = coefficient, is_free
        self._factors: dict[str | int, Factor] = {}
        self._exponent: list[Term] = []  # of its one exponential

    def take(self, factor: Factor) -> Iterable[Factor]:
        """Returns the parts that it falls into, if it does."""
        base = factor.base
        if isinstance(base, int) or "is_normal" in vars(factor):
            return self._keep(factor)
        if isinstance(base, Sum):
            return self._take_sum(normal(base), factor)
        operands = tuple(map(normal, base.operands))
        if base.op == EXP:
            return self._take_exponent(
                each.times(factor.power, factor.is_free) for each in operands[0].terms
            )
        numbers = [each for each in map(value_of, operands) if each]
        if len(numbers) == len(operands) and base.op in BY_OP:
            with np.errstate(all="ignore"):
                value = BY_OP[base.op].apply(*(np.float64(each.coefficient) for each in numbers))
            return self._scale(float(value), any(each.is_free for each in numbers), factor)
        if base.op in (SIN, COS) and (turned := _without_quarter_turns(base.op, operands[0])):
            return [Factor(turned, factor.power, factor.is_free)]
        if base.op == BARE_LOG and (inside := _sole_factor(operands[0])):
            if isinstance(inside.base, Call) and inside.base.op == EXP:
                return [Factor(inside.base.operands[0], factor.power, factor.is_free)]
            if inside.is_free or inside.power % 2:  # which keep the base's sign
                self._scale(inside.power, inside.is_free, factor)
                operands = (normal(Sum((Term((Factor(inside.base),)),))),)
        return self._keep(Factor(Call(base.op, operands), factor.power, factor.is_free))

    def finished(self) -> Term:
        factors = [each for each in self._factors.values() if each.power or each.is_free]
        for factor in self._factors.values():
            vars(factor)["is_normal"] = True
        if self._exponent and (exponent := normal(Sum(tuple(self._exponent)))).terms:
            factors.append(applied(EXP, exponent))
        factors.sort(key=attrgetter("key"), reverse=True)
        if self._is_free:
            factors = [self._without_scale(each) for each in factors]
        return Term(tuple(factors), self._coefficient, self._is_free)

    def _scale(self, value: float, is_free: bool, factor: Factor) -> Iterable[Factor]:
        self._coefficient *= nan if value != value else raised(value, factor.power)
        self._is_free |= is_free or (factor.is_free and value != 1)
        return ()

    def _keep(self, factor: Factor) -> Iterable[Factor]:
        name = len(self._factors) if "?" in factor.base_key else factor.base_key
        if other := self._factors.get(name):
            factor = Factor(
                factor.base, factor.power + other.power, factor.is_free or other.is_free
            )
        self._factors[name] = factor
        return ()

    def _take_sum(self, base: Sum, factor: Factor) -> Iterable[Factor]:
        if value := value_of(base):
            return self._scale(value.coefficient, value.is_free, factor)
        if len(base.terms) > 1:
            return self._keep(Factor(base, factor.power, factor.is_free))
        (term,), is_whole = base.terms, not factor.is_free and factor.power % 1 == 0
        sign = 1.0 if is_whole else copysign(1.0, term.coefficient)
        self._scale(term.coefficient * sign, term.is_free, factor)
        # Under a root, signs may cancel between factors, or in a square.
        if is_whole or (sign > 0 and len(term.factors) == 1 and term.factors[0].power % 2):
            return [
                Factor(each.base, each.power * factor.power, each.is_free or factor.is_free)
                for each in term.factors
            ]
        return self._keep(Factor(Sum((Term(term.factors, sign),)), factor.power, factor.is_free))

    def _take_exponent(self, terms: Iterable[Term]) -> Iterable[Factor]:
        powers = []
        for term in terms:
            only = term.factors[0] if len(term.factors) == 1 else None
            if not term.factors:
                self._scale(e, term.is_free, Factor(0, term.coefficient))
            elif (
                only
                and only.key.endswith("^1.0")
                and isinstance(only.base, Call)
                and only.base.op == BARE_LOG
            ):
                powers.append(Factor(only.base.operands[0], term.coefficient, term.is_free))
            else:
                self._exponent.append(term)
        return powers

    def _without_scale(self, factor: Factor) -> Factor:
        """A bracket whose coefficients are all free gives one of them to the product's own."""
        base = factor.base
        if not (isinstance(base, Sum) and all(each.is_free for each in base.terms)):
            return factor
        first, *rest = base.terms
        scale = first.coefficient or 1.0
        if scale == scale and (factor.is_free or factor.power % 1):
            scale = abs(scale)
        self._scale(scale, True, factor)
        lead = Term(first.factors, -1.0 if first.coefficient / scale < 0 else 1.0)
        terms = (lead, *(each.times(1 / scale) for each in rest))
        return Factor(normal(Sum(terms)), factor.power, factor.is_free)


def _without_quarter_turns(op: int, angle: Sum) -> Sum | None:
    """sin(u + pi/2) is cos(u). None if the angle has no such fixed part."""
    phase = sum(term.coefficient for term in angle.terms if not (term.factors or term.is_free))
    if not phase or phase / (pi / 2) % 1:
        return None
    turns = round(phase / (pi / 2)) + (op == COS)
    wave = applied(COS if turns % 2 else SIN, Sum(tuple(t for t in angle.terms if t.factors)))
    return Sum((Term((wave,), -1.0 if turns % 4 > 1 else 1.0),))


def _sole_factor(shape: Sum) -> Factor | None:
    if len(shape.terms) == 1 and len((term := shape.terms[0]).factors) == 1:
        return term.factors[0] if term.coefficient == 1 and not term.is_free else None
    return None
