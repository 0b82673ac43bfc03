"""The slow, plain evaluator that defines what a program means."""

from collections import defaultdict

import numpy as np

from flashd.programs.primitives import BY_OP, VARIABLE
from flashd.programs.program import Program, Programs

_CACHED_CELLS = 2**15


def evaluate(program: Program, columns: np.ndarray) -> np.ndarray:
    """The program's output on `columns[column, row]`, in that array's precision."""

    def leaf(op: int, arg: float) -> np.ndarray:
        if op == VARIABLE:
            return columns[int(arg)]
        return np.full(columns.shape[1], arg, columns.dtype)

    with np.errstate(all="ignore"):
        return program.fold(leaf, lambda op, *operands: BY_OP[op].apply(*operands))


def evaluate_all(
    programs: Programs, columns: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    """Outputs [program, row]. Programs of one shape are evaluated together."""
    alike = defaultdict(list)
    ops, starts = programs.ops.tobytes(), programs.starts.tolist()
    for number in range(programs.number):
        alike[ops[starts[number] : starts[number + 1]]].append(number)
    out = np.empty((programs.number, columns.shape[1]), columns.dtype) if out is None else out
    step = 1 + _CACHED_CELLS // max(columns.shape[1], 1)
    for shape, numbers in alike.items():
        for at in range(0, len(numbers), step):
            chosen = numbers[at : at + step]
            args = programs.args[programs.starts[chosen] + np.arange(len(shape))[:, None]]
            out[chosen] = _outputs(np.frombuffer(shape, np.uint8), args, columns)
    return out


def _outputs(ops: np.ndarray, args: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Of the programs that have these operations, and `args[node, program]`."""

    def leaf(op: int, node: float) -> np.ndarray:
        own = args[int(node)]
        return (
            columns[own.astype(np.intp)] if op == VARIABLE else own[:, None].astype(columns.dtype)
        )

    with np.errstate(all="ignore"):
        numbered = Program(ops, np.arange(len(ops)))
        return numbered.fold(leaf, lambda op, *operands: BY_OP[op].apply(*operands))
