"""Keeps a formula away from the poles that no training row came near."""

import numpy as np

from flashd.programs.primitives import BY_OP, DIV, LOG, MAX, MIN, VARIABLE
from flashd.programs.program import Program, call, constant, variable

Valued = tuple[Program, np.ndarray]


def guarded(program: Program, features: np.ndarray, share: float) -> tuple[Program, bool]:
    """Hold each divisor, and each argument of a log, to a share of the least size that it had.

    Also says whether one of them changes sign, and so has a pole among the rows themselves.
    """
    has_pole = False

    def leaf(op: int, arg: float) -> Valued:
        if op == VARIABLE:
            return variable(int(arg)), features[int(arg)]
        return constant(arg), np.array([arg])

    def node(op: int, *operands: Valued) -> Valued:
        nonlocal has_pole
        programs, values = (list(each) for each in zip(*operands, strict=True))
        if op in (DIV, LOG) and len(values[-1]) > 1:
            low, high = values[-1].min(), values[-1].max()
            if low > 0 or high < 0:
                bound = float(f"{share * (low if low > 0 else high):.1g}")
                programs[-1] = call(MAX if low > 0 else MIN, programs[-1], bound)
            else:
                has_pole = True
        return call(op, *programs), BY_OP[op].apply(*values)

    return program.fold(leaf, node)[0], has_pole
