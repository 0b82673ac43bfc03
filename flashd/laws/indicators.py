"""An input that is only 0 or 1 needs no power or function: any is a line through two points."""

import math
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from flashd.laws.normal import normal
from flashd.laws.shape import Call, Factor, Sum, Term, every_factor
from flashd.programs.primitives import BY_OP


def with_bare_indicators(shape: Sum, indicators: Collection[int]) -> Sum:
    """It has the same values. Its constants must be known."""
    if not any(
        each.base in indicators for each in every_factor(shape) if isinstance(each.base, int)
    ):
        return shape

    def of_sum(part: Sum) -> Sum:
        return Sum(tuple(each for term in part.terms for each in of_term(term)))

    def of_term(term: Term) -> list[Term]:
        alone, others = defaultdict(list), []
        for factor in term.factors:
            inputs = {
                f.base for f in every_factor(Sum((Term((factor,)),))) if isinstance(f.base, int)
            }
            if len(inputs) == 1 and (only := inputs.pop()) in indicators:
                alone[only].append(factor)
            else:
                others.append(of_factor(factor))
        coefficient, is_free = term.coefficient, term.is_free
        for indicator, factors in alone.items():
            off, on = (_product(factors, value) for value in (0.0, 1.0))
            if factors == [bare := Factor(indicator)] or not math.isfinite(off + on):
                others += factors
            elif not off:
                others, coefficient, is_free = [*others, bare], coefficient * on, True
            elif len(alone) == 1 and not others:
                return [
                    Term((), coefficient * off, True),
                    Term((bare,), coefficient * (on - off), True),
                ]
            else:
                others.append(Factor(Sum((Term(), Term((bare,), on / off - 1, True)))))
                coefficient, is_free = coefficient * off, True
        return [Term(tuple(others), coefficient, is_free)]

    def of_factor(factor: Factor) -> Factor:
        base = factor.base
        if isinstance(base, Call):
            base = Call(base.op, tuple(map(of_sum, base.operands)))
        return Factor(of_sum(base) if isinstance(base, Sum) else base, factor.power, factor.is_free)

    with np.errstate(all="ignore"):
        return normal(of_sum(shape))


def _product(factors: Collection[Factor], value: float) -> float:
    """Where their one input has that value. A user's own operator gives NaN."""

    def of_base(base: int | Call | Sum) -> np.float64:
        if isinstance(base, Sum):
            return np.float64(
                sum(each.coefficient * _product(each.factors, value) for each in base.terms)
            )
        if isinstance(base, Call):
            return (
                BY_OP[base.op].apply(*map(of_base, base.operands))
                if base.op in BY_OP
                else np.float64("nan")
            )
        return np.float64(value)

    return float(math.prod(of_base(each.base) ** each.power for each in factors))
