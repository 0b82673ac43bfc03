"""The slow, plain evaluator that defines what a program means."""

import numpy as np

from flashd.programs.primitives import BY_OP, VARIABLE
from flashd.programs.program import Program


def evaluate(program: Program, columns: np.ndarray) -> np.ndarray:
    """The program's output on `columns[column, row]`, in that array's precision."""

    def leaf(op: int, arg: float) -> np.ndarray:
        if op == VARIABLE:
            return columns[int(arg)]
        return np.full(columns.shape[1], arg, columns.dtype)

    with np.errstate(all="ignore"):
        return program.fold(leaf, lambda op, *operands: BY_OP[op].apply(*operands))
