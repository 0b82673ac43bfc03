"""Dimensional analysis: which constants must carry a unit, and which products need none.

A unit is held as the powers of the columns' own units, so that a constant's reads in the user's
terms. Its last power is that of the columns that have no known unit, which constrain nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, islice
from math import sqrt

import numpy as np

from flashd.laws.prior import NUMBERS
from flashd.laws.shape import Call, Factor, Sum, Term
from flashd.programs.primitives import ABS, MAX, MIN

_PRICE = 1.5  # nats for a constant that has a dimension
_ANY_POWER = sqrt(2)  # stands for a free one, which no other can cancel
_MOST_SUBSETS, _MOST_IN_A_GROUP = 3000, 5


@dataclass(frozen=True)
class Dimensions:
    columns: np.ndarray  # [feature, unit]; then the target's
    bases: np.ndarray  # [unit, base]: the powers of SI's, then the log of the unit's size in them

    def is_plain(self, unit: np.ndarray) -> bool:
        """Whether it is a plain number, or may be for all that is known."""
        return abs(unit[-1]) > 1e-9 or bool(np.abs(unit[:-1] @ self.bases).max(initial=0) < 1e-9)

    def sound(self, shape: Sum) -> Sum:
        """With each fixed coefficient set free that would need a unit."""
        return self._of_sum(shape, self.columns[-1])[0]

    def cost(self, shape: Sum) -> float:
        return self._of_sum(shape, self.columns[-1])[2]

    def _of_sum(self, shape: Sum, wanted: np.ndarray | None) -> tuple[Sum, np.ndarray, float]:
        """The sound shape, its unit and its cost. If none is wanted, a fixed term sets the unit."""
        parts = [self._of_factors(term.factors) for term in shape.terms]
        if wanted is None:
            fixed = (p[1] for t, p in zip(shape.terms, parts, strict=True) if _is_pure(t))
            wanted = next(fixed, 0 * self.columns[-1])
        terms, total = [], 0.0
        for term, (factors, unit, cost) in zip(shape.terms, parts, strict=True):
            has_unit = not self.is_plain(wanted - unit)
            terms.append(
                Term(factors, term.coefficient, term.is_free or (has_unit and _is_pure(term)))
            )
            total += cost + _PRICE * has_unit
        return Sum(tuple(terms)), wanted, total

    def _of_factors(
        self, factors: tuple[Factor, ...]
    ) -> tuple[tuple[Factor, ...], np.ndarray, float]:
        sound, total, cost = [], 0 * self.columns[-1], 0.0
        for factor in factors:
            base, own = factor.base, 0.0
            if isinstance(base, int):
                unit = self.columns[base]
            elif isinstance(base, Sum):
                base, unit, own = self._of_sum(base, None)
            else:
                base, unit, own = self._of_call(base)
            sound.append(Factor(base, factor.power, factor.is_free))
            total = total + unit * (_ANY_POWER if factor.is_free else factor.power)
            cost = cost + own
        return tuple(sound), total, cost

    def _of_call(self, call: Call) -> tuple[Call, np.ndarray, float]:
        unit = None if call.op in (ABS, MIN, MAX) else 0 * self.columns[-1]
        operands, cost = [], 0.0
        for operand in call.operands:
            sound, unit, own = self._of_sum(operand, unit)
            operands.append(sound)
            cost += own
        assert unit is not None
        return Call(call.op, tuple(operands)), unit, cost

    def groups(self) -> tuple[list[tuple[Factor, ...]], list[tuple[Factor, ...]]]:
        """The shortest products of inputs that have no dimension, and those with the target's."""
        plain, leading, target = [], [], len(self.columns) - 1
        for members, powers in self._circuits():
            powers = (
                powers / -powers[-1] if members[-1] == target else powers / np.abs(powers).min()
            )
            factors = tuple(
                Factor(column, float(Fraction(power).limit_denominator(12)))
                for column, power in zip(members, powers.tolist(), strict=True)
                if column != target
            )
            if members[-1] != target:
                plain += [factors, tuple(Factor(each.base, -each.power) for each in factors)]
            elif factors:
                leading.append(factors)
        return plain, leading

    def _circuits(self) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
        """Sets of columns that make a plain number in just one way, with every one of them."""
        dimensions = self.columns[:, :-1] @ self.bases[:, :-1]
        known = np.flatnonzero((self.columns[:, -1] == 0) & dimensions.any(axis=1)).tolist()
        sizes = range(2, _MOST_IN_A_GROUP + 2)
        for members in islice(
            (s for size in sizes for s in combinations(known, size)), _MOST_SUBSETS
        ):
            _, strengths, directions = np.linalg.svd(dimensions[list(members)].T)
            powers = directions[-1]
            if (
                np.count_nonzero(strengths > 1e-9) == len(members) - 1
                and np.abs(powers).min() > 1e-9
            ):
                yield members, powers


def _is_pure(term: Term) -> bool:
    """Whether its coefficient is a number of mathematics, and not one that was measured."""
    return not term.is_free and abs(term.coefficient) in NUMBERS
