"""How each parameter of a program enters it, which decides how it is best fitted."""

import numpy as np

from flashd.jit import jit
from flashd.programs.primitives import ADD, ARITY, COS, DIV, EXP, MUL, POW, SIN, SUB, TAN, VARIABLE
from flashd.programs.program import Programs

# The linear parameters are solved for together. A multiplier stands before an exponential that
# has parameters, and moves by ratios, since the two then trade along a straight valley.
PLAIN, LINEAR, MULTIPLIER, IN_A_WAVE = range(4)


@jit
def roles_of(programs: Programs, columns: int, most: int) -> np.ndarray:
    """[program, parameter]. A program's variables from `columns` on are its parameters."""
    ops, args, starts = programs
    roles = np.zeros((len(starts) - 1, most), np.int64)
    uses, sizes = np.zeros(most, np.int64), np.ones(len(ops), np.int64)
    # Of each subtree: how many parameters it can be linear in, and whether they scale it whole.
    linear, scales = np.zeros(len(ops), np.int64), np.zeros(len(ops), np.bool_)
    varies, grows = np.zeros(len(ops), np.bool_), np.zeros(len(ops), np.bool_)
    offered = np.zeros(len(ops), np.int64)  # the role that a node's place gives it
    for program in range(len(starts) - 1):
        first, stop = starts[program], starts[program + 1]
        uses[:] = 0
        for node in range(first, stop):
            if ops[node] == VARIABLE and args[node] >= columns:
                uses[int(args[node]) - columns] += 1
                varies[node] = True
        for node in range(first, stop):
            op, arity = ops[node], ARITY[ops[node]]
            if arity == 0:
                linear[node] = scales[node] = varies[node] and uses[int(args[node]) - columns] == 1
                continue
            left, right = node - 1 - (arity == 2) * sizes[node - 1], node - 1
            sizes[node] += sizes[right] + (arity == 2) * sizes[left]
            varies[node] = varies[left] or varies[right]
            grows[node] = grows[left] or grows[right] or (op in (EXP, POW) and varies[right])
            if op in (ADD, SUB):
                linear[node] = linear[left] + linear[right]
                scales[node] = scales[left] and scales[right]
            elif op in (MUL, DIV):
                on_right = op == MUL and (scales[right], linear[right]) > (
                    scales[left],
                    linear[left],
                )
                side = right if on_right else left
                linear[node], scales[node] = linear[side], scales[side]

        offered[stop - 1] = LINEAR
        for node in range(stop - 1, first - 1, -1):
            op, arity, role = ops[node], ARITY[ops[node]], offered[node]
            if arity == 0:
                if varies[node] and (role != LINEAR or scales[node]):
                    roles[program, int(args[node]) - columns] = role
                continue
            left, right = node - 1 - (arity == 2) * sizes[node - 1], node - 1
            inner = IN_A_WAVE if role == IN_A_WAVE or op in (SIN, COS, TAN) else PLAIN
            offered[left] = offered[right] = inner
            if role == LINEAR and op in (ADD, SUB):
                offered[left] = offered[right] = LINEAR
            elif role == LINEAR and op in (MUL, DIV):
                on_right = op == MUL and (scales[right], linear[right]) > (
                    scales[left],
                    linear[left],
                )
                offered[right if on_right else left] = LINEAR
            elif op == MUL and inner == PLAIN and sizes[left] == 1 and grows[right]:
                offered[left] = MULTIPLIER
    return roles
