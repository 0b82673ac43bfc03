"""What the user allows a formula to hold."""

from dataclasses import dataclass

from flashd.laws.lowering import Parametric
from flashd.laws.shape import Call, Factor, Sum, every_factor, every_term, inner_sums
from flashd.programs import primitives as ops
from flashd.programs.literal import literal

_BENDS = {ops.SIN, ops.COS, ops.TAN, ops.TANH, ops.ATAN, ops.ASIN, ops.ACOS, ops.ERF}
_BY_POWER = {2: {ops.SQUARE}, 3: {ops.CUBE}, 4: {ops.QUART}}


@dataclass(frozen=True)
class Limits:
    max_size: int
    functions: frozenset[int] | None = None  # as users name them, so the protected ones
    unnested: frozenset[int] = frozenset()  # none of these may lie inside another
    categorical: frozenset[int] = frozenset()  # features that stand for a text

    def has_room_for(self, curve: Parametric) -> bool:
        return literal(curve.fixed_at(curve.values)).size <= self.max_size

    def allows(self, shape: Sum) -> bool:
        if shape.key.count("f") > 1 and self._nests(shape, False):
            return False
        if self.categorical and any(map(self._bends_a_category, every_factor(shape))):
            return False
        return self.functions is None or all(
            self._allows_factor(factor, self.functions, len(term.factors))
            for term in every_term(shape)
            for factor in term.factors
        )

    def _bends_a_category(self, factor: Factor) -> bool:
        """A wave can pass through any few points, and so be a table of levels in disguise."""
        return _named(factor) in _BENDS and any(
            isinstance(each.base, int) and each.base in self.categorical
            for operand in inner_sums(factor.base)
            for each in every_factor(operand)
        )

    def _nests(self, shape: Sum, is_inside: bool) -> bool:
        for factor in (each for term in shape.terms for each in term.factors):
            is_listed = _named(factor) in self.unnested
            if is_listed and is_inside:
                return True
            if any(self._nests(each, is_inside or is_listed) for each in inner_sums(factor.base)):
                return True
        return False

    def _allows_factor(self, factor: Factor, given: frozenset[int], factors: int) -> bool:
        """Sums and scales need no permission, nor do the bounds of the target's own range."""
        if _named(factor) not in (None, ops.MIN, ops.MAX, *given) or (
            factors > 1 and given.isdisjoint((ops.MUL, ops.DIV))
        ):
            return False
        if ops.POW in given or {ops.EXP, ops.LOG} <= given:
            return factor.power >= 0 or ops.DIV in given or ops.POW in given or factor.is_free
        size = abs(factor.power)
        if factor.is_free or size % 0.5 or (size % 1 and ops.SQRT not in given):
            return False
        repeats = size <= 1 or not given.isdisjoint({ops.MUL, *_BY_POWER.get(int(size), ())})
        return repeats and (factor.power > 0 or ops.DIV in given)


def _named(factor: Factor) -> int | None:
    if not isinstance(factor.base, Call):
        return None
    op = factor.base.op
    return (ops.BY_OP[op].bare_form_of or op) if op in ops.BY_OP else op
