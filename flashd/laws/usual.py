"""The shape in which a formula is usually written: exp(-t/900), (x - 656.3), sqrt(L/g), 2*pi.

It is the same curve, with as many free constants.
"""

import math
from fractions import Fraction

from flashd.laws.normal import normal
from flashd.laws.shape import Call, Factor, Sum, Term, applied, number, product
from flashd.programs import primitives as ops

_SLOW_RATE = 0.1  # below this a rate reads better as a time


def usual(shape: Sum) -> Sum:
    terms = [_usual_term(part) for term in shape.terms for part in _multiplied_out(term)]
    return Sum(tuple(sorted(terms, key=lambda term: (not term.factors, term.coefficient < 0))))


def _multiplied_out(term: Term) -> list[Term]:
    """a*x*(x**2 + b) is a polynomial."""
    brackets = [each for each in term.factors if not isinstance(each.base, int)]
    if term.is_free and len(brackets) == 1 and brackets[0].key.endswith("^1.0"):
        inner, rest = brackets[0].base, [each for each in term.factors if each is not brackets[0]]
        is_plain = isinstance(inner, Sum) and "(" not in inner.key[1:]
        if is_plain and isinstance(inner, Sum) and sum(not t.is_free for t in inner.terms) == 1:
            parts = (
                Term((*rest, *t.factors), t.coefficient * term.coefficient, True)
                for t in inner.terms
            )
            return list(normal(Sum(tuple(parts))).terms)
    return [term]


def _usual_term(term: Term) -> Term:
    coefficient, factors = term.coefficient, []
    for factor in term.factors:
        base, scale = factor.base, 1.0
        if isinstance(base, Call):
            base, scale = _usual_call(base, factor, coefficient)
        elif isinstance(base, Sum):
            base, scale = _usual_bracket(base, factor, coefficient, term.is_free)
        coefficient *= scale**factor.power if scale != 1 else 1
        factors.append(Factor(base, factor.power, factor.is_free))
    factors = _under_one_root(sorted(factors, key=_place))
    if term.is_free:
        return Term(tuple(factors), coefficient, True)
    whole, parts = _spelled_out(coefficient)
    return Term((*parts, *factors), whole)


def _place(factor: Factor) -> tuple[int, int]:
    base = factor.base
    return (0, base) if isinstance(base, int) else (1 + isinstance(base, Call), 0)


def _is_whole(factor: Factor) -> bool:
    return not factor.is_free and factor.power % 1 == 0


def _negated(shape: Sum) -> Sum:
    return Sum(tuple(term.times(-1) for term in shape.terms))


def _usual_bracket(shape: Sum, factor: Factor, outside: float, is_free: bool) -> tuple[Sum, float]:
    """And the scale that was taken out of it."""
    scale = 1.0
    varying = [term for term in shape.terms if term.factors]
    if _is_whole(factor) and min(t.coefficient for t in shape.terms) < 0:
        is_mixed = max(term.coefficient for term in shape.terms) > 0
        if (
            (factor.power % 2 and outside < 0)
            or not is_mixed
            or (
                factor.power % 2 == 0
                and varying[0].coefficient < 0
                and isinstance(varying[0].factors[0].base, int)
            )
        ):
            shape, scale = _negated(shape), -1.0
    if len(shape.terms) == 2 and len(varying) == 1:
        level, step = sorted(shape.terms, key=lambda term: len(term.factors))
        size = abs(level.coefficient)
        if (
            level.is_free != step.is_free
            and size
            and (is_free or not level.is_free)
            and (placed := _placed(step.times(1 / size)))
        ):
            return Sum((placed, Term((), math.copysign(1, level.coefficient)))), scale * size
    return usual(shape), scale


def _placed(step: Term) -> Term | None:
    """Beside 1, c*exp(a*x) is exp(a*(x - m)), and c*x**n is (x/K)**n."""
    if len(step.factors) != 1 or not step.coefficient:
        return None
    (only,) = step.factors
    sign = math.copysign(1, step.coefficient)
    log_size = math.log(abs(step.coefficient))
    if only.is_free and isinstance(only.base, int) and abs(log_size) < 700 * abs(only.power):
        middle, side = number(math.exp(-log_size / only.power), True), math.copysign(1, only.power)
        ratio = product(Factor(only.base, side), Factor(middle, -side))
        return Term((Factor(ratio, abs(only.power), True),), sign)
    if isinstance(only.base, Call) and only.base.op == ops.EXP:
        centred = _centred(Sum((*only.base.operands[0].terms, Term((), log_size, True))))
        return Term((applied(ops.EXP, centred),), sign) if centred else None
    return None


def _centred(line: Sum) -> Sum | None:
    """a*x + b as a*(x - m)."""
    match line.terms:
        case (Term((Factor(base, 1.0, False),), slope, True), Term((), shift, True)) if slope:
            parts = base.terms if isinstance(base, Sum) else (Term((Factor(base),)),)
            if any(each.is_free for each in parts):
                return None
            middle = shift / slope + sum(each.coefficient for each in parts if not each.factors)
            moved = (*(each for each in parts if each.factors), Term((), middle, True))
            return Sum((_as_time(Term((Factor(Sum(moved)),), slope, True), math.inf),))
    return None


def _usual_call(call: Call, factor: Factor, outside: float) -> tuple[Call, float]:
    operands, scale = tuple(map(usual, call.operands)), 1.0
    (inner, *others), op = operands, call.op
    symmetry = ops.BY_OP[op].symmetry if op in ops.BY_OP else 0
    if others or not inner.terms:
        return Call(op, operands), scale
    if symmetry and _is_whole(factor) and inner.terms[0].coefficient < 0:
        inner, scale = usual(_negated(call.operands[0])), float(symmetry)
    *rest, last = inner.terms
    if op in (ops.SIN, ops.COS) and last.is_free and not last.factors:
        turned = _is_whole(factor) and factor.power % 2 == 1 and outside * scale < 0
        phase = math.remainder(last.coefficient + math.pi * turned, math.tau)
        return Call(op, (Sum((*rest, Term((), phase, True))),)), -scale if turned else scale
    if op == ops.EXP:
        inner = Sum(tuple(_as_time(t, _SLOW_RATE * (t.coefficient < 0)) for t in inner.terms))
    elif op == ops.BARE_LOG and not rest:
        inner = Sum((_as_time(last, math.inf),))
    elif op not in (ops.SIN, ops.COS, ops.TAN, ops.BARE_LOG):
        inner = _centred(inner) or (inner if rest else Sum((_as_time(last, _SLOW_RATE),)))
    return Call(op, (inner,)), scale


def _as_time(term: Term, slow: float) -> Term:
    """a*x as x/b, if b is the rounder number or, failing that, if the rate is slow."""
    rate = abs(term.coefficient)
    if not (
        term.is_free and 1e-300 < rate < 1e300 and any(each.power > 0 for each in term.factors)
    ):
        return term
    own, other = (len(f"{each:.6e}".partition("e")[0].rstrip("0")) for each in (rate, 1 / rate))
    if not (other < own if abs(own - other) > 2 else rate < slow):
        return term
    divisor = Factor(number(1 / rate, True), -1.0)
    return Term((*term.factors, divisor), math.copysign(1, term.coefficient))


def _under_one_root(factors: list[Factor]) -> list[Factor]:
    roots = [each for each in factors if not each.is_free and abs(each.power) == 0.5]
    if len(roots) < 2 or max(each.power for each in roots) < 0:
        return factors
    inside = product(*(Factor(each.base, 2 * each.power) for each in roots))
    return [*(each for each in factors if each not in roots), Factor(inside, 0.5)]


def _spelled_out(value: float) -> tuple[float, list[Factor]]:
    """A fixed number as a whole one, times pi and over another if that makes it."""
    for power in (0, 1, -1, 2, -2, 0.5, -0.5):
        rest = value / math.pi**power if power % 1 == 0 else value / math.tau**power
        fraction = Fraction(rest if abs(rest) < 100 else 0).limit_denominator(8)
        if fraction and math.isclose(fraction, rest, rel_tol=1e-14):
            base = (
                product(Factor(number(2.0)), Factor(number(math.pi)))
                if power % 1
                else number(math.pi)
            )
            below = [Factor(number(float(fraction.denominator)), -1.0)] * (fraction.denominator > 1)
            parts = below + [Factor(base, float(power))] * bool(power)
            return float(fraction.numerator), parts
    return value, []
