"""Turns postfix programs into instructions for the interpreters of every backend.

The machine has an accumulator and a small stack. A leaf and the operator after it are one
instruction, and the deeper operand goes first, so the stack needs at most log2(leaves) slots.
"""

from typing import NamedTuple

import numpy as np

from flashd.jit import helper, jit
from flashd.programs.primitives import ARITY, DIV, SUB, VARIABLE
from flashd.programs.program import Programs

# Operations beside the primitives, which do `accumulator = f(accumulator[, operand])`.
LOAD = 0  # accumulator = operand
PUSH = 1  # stack[slot] = accumulator, then LOAD
REVERSE_SUB = 30  # accumulator = operand - accumulator
REVERSE_DIV = 31

# Where the operand comes from. Unary operations have none, and say FROM_COLUMN.
FROM_COLUMN, FROM_CONSTANT, FROM_STACK = 0, 32, 64
SLOT_SHIFT = 8


class Code(NamedTuple):
    """Program i is instructions `starts[i]:starts[i + 1]`."""

    # int32 [instruction, 2]: operation + source + (slot << SLOT_SHIFT), then the column's number
    # or the bits of the float32 constant.
    words: np.ndarray
    constants: np.ndarray  # float64 [instruction]
    starts: np.ndarray  # int64
    slots: int  # the deepest stack that any program needs


def assemble(programs: Programs) -> Code:
    return Code(*_assemble(*programs))


@helper
def _measure(ops: np.ndarray, sizes: np.ndarray, slots: np.ndarray) -> None:
    for node in range(len(ops)):
        arity = ARITY[ops[node]]
        if arity == 0:
            sizes[node], slots[node] = 1, -1
        elif arity == 1:
            sizes[node], slots[node] = sizes[node - 1] + 1, max(slots[node - 1], 0)
        else:
            right = node - 1
            left = right - sizes[right]
            sizes[node] = sizes[left] + sizes[right] + 1
            slots[node] = max(slots[left], slots[right]) + (slots[left] == slots[right])


@jit
def _assemble(
    ops: np.ndarray, args: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    sizes, slots = np.empty(len(ops), np.int32), np.empty(len(ops), np.int32)
    _measure(ops, sizes, slots)
    words, constants = np.empty((len(ops), 2), np.int32), np.empty(len(ops))
    floats = words.view(np.float32)
    code_starts = np.zeros(len(starts), np.int64)
    todo = np.empty(2 * len(ops), np.int32)  # a node to descend into, or ~node to finish
    at = deepest = 0
    for program in range(len(starts) - 1):
        todo[0], waiting = starts[program + 1] - 1, 1
        depth = -1  # values on the stack; the first load has nothing to push
        while waiting:
            waiting -= 1
            finishing = todo[waiting] < 0
            node = ~todo[waiting] if finishing else todo[waiting]
            word, arity, leaf = np.int64(ops[node]), ARITY[ops[node]], -1
            first = second = node - 1
            if arity == 2:
                first = second - sizes[second]
                if slots[second] > slots[first]:
                    first, second = second, first
            if arity and not finishing:
                todo[waiting] = ~node
                if arity == 2 and sizes[second] > 1:
                    waiting += 1
                    todo[waiting] = second
                todo[waiting + 1] = first
                waiting += 2
                continue
            if arity == 0:
                word, leaf = LOAD if depth < 0 else PUSH + (depth << SLOT_SHIFT), node
                depth += 1
                deepest = max(deepest, depth)
            elif arity == 2:
                in_accumulator = first if sizes[second] == 1 else second
                if in_accumulator == node - 1:
                    word = REVERSE_SUB if word == SUB else REVERSE_DIV if word == DIV else word
                if sizes[second] == 1:
                    leaf = second
                else:
                    depth -= 1
                    word += FROM_STACK + (depth << SLOT_SHIFT)
            words[at, 0], words[at, 1], constants[at] = word, 0, 0.0
            if leaf >= 0 and ops[leaf] == VARIABLE:
                words[at, 1] = args[leaf]
            elif leaf >= 0:
                words[at, 0] += FROM_CONSTANT
                floats[at, 1] = constants[at] = args[leaf]
            at += 1
        code_starts[program + 1] = at
    return words[:at], constants[:at], code_starts, deepest
