"""What a shape costs to describe, in nats, before any constant is given its digits.

The costs rank operations as they turn up in the sciences. None belongs to a particular law.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from flashd.laws.shape import Call, Factor, Sum, Term, every_factor
from flashd.programs import primitives as ops

# There are more shapes than these costs allow for, so their sum is weighed up.
_WEIGHT = 1.3
_TERM, _INPUT, _BRACKET, _FREE, _MINUS = 0.7, 0.7, 1.2, 1.7, 0.1
_FREE_POWER, _ORIGIN = 1.5, 1.0
_LINE = 1.6  # off the cost of a straight line, which misses the origin about as often as not
POWERS = {
    **{1.0: 0.0, -1.0: 0.7, 2.0: 1.2, -2.0: 2.2, 0.5: 2.2, -0.5: 2.7, 3.0: 2.7, -3.0: 4.0},
    **{4.0: 3.7, -4.0: 4.5, 1.5: 3.7, -1.5: 4.5, 1 / 3: 4.5, 2 / 3: 4.5, -1 / 3: 5.0, -2 / 3: 5.0},
    **{sign * power: 5.5 for sign in (1, -1) for power in (0.25, 0.75, 2.5, 4 / 3, 5.0, 6.0)},
    **{float(sign * power): 6.5 for sign in (1, -1) for power in range(7, 13)},
}
# By size. A measured constant comes near one of the dearer ones by chance, unless it is precise.
NUMBERS = {
    **{1.0: 0.0, 2.0: 4.0, 0.5: 4.0, math.pi: 5.0, 2 * math.pi: 5.0},
    **dict.fromkeys((3.0, 4.0, 0.25, 1.5, 1 / 3, 2 / 3, 4 / 3), 7.0),
    **{
        whole * math.pi**power: 9.0
        for whole in (1 / 8, 1 / 6, 1 / 4, 1 / 3, 1 / 2, 4 / 3, 1, 2, 4, 8)
        for power in (1, -1, 2, -2)
        if (whole, power) not in ((1, 1), (2, 1))
    },
    **dict.fromkeys((math.sqrt(2 * math.pi), 1 / math.sqrt(2 * math.pi)), 9.0),
}
_OTHER_NUMBER = 16.0
ONE_OUTSIDE = 4.0  # a whole formula's scale is seldom 1, since it has units
_A_LOG_OUTSIDE = 0.2  # the share of that for a log, since a target in logs has none
_ONE_INSIDE = 3.0  # likewise for an input inside a function, or beside another
_FUNCTIONS = {ops.EXP: 1.2, ops.BARE_LOG: 2.5, ops.SIN: 2.7, ops.COS: 2.7, ops.TANH: 3.5}
_OTHER_FUNCTION, _OWN_FUNCTION = 5.0, 1.5
_NESTED = 1.5  # for a function inside another
_STACKED = 0.2  # a fraction in a denominator, so that a*x/(x + b) is preferred to a/(b/x + 1)
_RAISED_CALL = 1.0  # a function's result is seldom raised, but to its square
_SCALE_FREE = (ops.BARE_LOG, ops.ABS, ops.MIN, ops.MAX)  # a scale can be taken out of these
_MOST_KNOWN = 20_000  # costs that are remembered


@dataclass(frozen=True)
class Prior:
    inputs: int
    one_outside: float
    # By key, the inputs that lie far from zero, less a round number near them; and for each of
    # those inputs, the log of its distance from zero in ranges.
    origins: dict[str, Sum] = field(default_factory=dict)
    distances: dict[int, float] = field(default_factory=dict)
    _known: dict[tuple[str, int], float] = field(default_factory=dict, compare=False)

    def cost(self, shapes: Sequence[Sum]) -> float:
        fixed = (term for shape in shapes for term in shape.terms if not term.is_free)
        outside = sum(_A_LOG_OUTSIDE if _is_a_log(term) else 1 for term in fixed)
        # An exponent near zero pays for its leading zeros, or it would be a cheap log.
        powers = (
            f for shape in shapes if "^?" in shape.key for f in every_factor(shape) if f.is_free
        )
        zeros = -sum(math.log(abs(each.power)) for each in powers if 0 < abs(each.power) < 1)
        parts = sum(self._of_sum(shape, 0) - _LINE * _is_a_line(shape) for shape in shapes)
        return zeros + _WEIGHT * (self.one_outside * outside + parts)

    def _of_sum(self, shape: Sum, depth: int) -> float:
        return sum(self._of_term(term, depth) for term in shape.terms)

    def _of_term(self, term: Term, depth: int) -> float:
        cost = _TERM + (
            _FREE if term.is_free else NUMBERS.get(abs(term.coefficient), _OTHER_NUMBER)
        )
        cost += _MINUS * (term.coefficient < 0 and not term.is_free)
        return cost + sum(self._of_factor(factor, depth) for factor in term.factors)

    def _of_factor(self, factor: Factor, depth: int) -> float:
        if (cost := self._known.get((factor.key, depth))) is None:
            if len(self._known) > _MOST_KNOWN:
                self._known.clear()
            cost = self._known[factor.key, depth] = self._of_new_factor(factor, depth)
        return cost

    def _of_new_factor(self, factor: Factor, depth: int) -> float:
        base = factor.base
        cost = _FREE_POWER if factor.is_free else POWERS.get(factor.power, _OTHER_NUMBER)
        if isinstance(base, int) or base.key in self.origins:
            return cost + _INPUT + math.log(self.inputs) + _ORIGIN * isinstance(base, Sum)
        if isinstance(base, Call):
            own = _OWN_FUNCTION if base.op >= ops.FIRST_DEFINED else _OTHER_FUNCTION
            cost += _FUNCTIONS.get(base.op, own) + _NESTED * depth - _TERM
            if base.op == ops.BARE_LOG and any(
                t.is_free and t.factors for t in base.operands[0].terms
            ):
                cost += 2 * _TERM  # a scale inside a log stands for a constant term outside it
            cost += _RAISED_CALL * (factor.is_free or factor.power not in (1, 2))
            (inner, *_), has_scale = base.operands, base.op not in _SCALE_FREE
            cost += _ONE_INSIDE * _ties(inner, has_scale)
            return cost + sum(self._of_sum(each, depth + 1) for each in base.operands)
        has_fraction = any(each.power < 0 for term in base.terms for each in term.factors)
        cost += _ONE_INSIDE * _ties(base, False) + _STACKED * (has_fraction and factor.power < 0)
        return cost + _BRACKET - _TERM + self._of_sum(base, depth) - self._discount(base)

    def _discount(self, shape: Sum) -> float:
        """A place on an input needs only the digits that tell it from the rest of the range."""
        match shape.terms:
            case (Term((Factor(int() as column, 1.0, False),), _, False), Term((), _, True)):
                return self.distances.get(column, 0.0)
        return 0.0


def _ties(shape: Sum, has_scale: bool) -> int:
    """Its fixed coefficients that hold only in the right units. One may set an open scale."""
    fixed = [term for term in shape.terms if not term.is_free]
    bases = (factor.base for term in fixed for factor in term.factors)
    if all(isinstance(base, Call) and base.op != ops.BARE_LOG for base in bases):
        return 0
    return len(fixed) - (not has_scale)


def _is_a_line(shape: Sum) -> bool:
    match shape.terms:
        case (Term((Factor(int(), 1.0, False),), _, True), Term((), _, True)):
            return True
    return False


def _is_a_log(term: Term) -> bool:
    match term.factors:
        case (Factor(Call(ops.BARE_LOG), 1.0, False),):
            return True
    return False
