"""Turns postfix programs into instructions for the interpreters of every backend.

The machine has an accumulator and a small stack. A leaf and the operator after it are one
instruction, and the deeper operand goes first, so the stack needs at most log2(leaves) slots.
"""

from typing import NamedTuple

import numpy as np

from flashd.jit import helper, jit
from flashd.programs.primitives import ARITY, CONSTANT, FIRST_DEFINED, PRIMITIVES
from flashd.programs.program import Programs

# Operations beside the primitives, which do `accumulator = f(accumulator[, operand])`.
LOAD = 0  # accumulator = operand
PUSH = 1  # stack[slot] = accumulator, then LOAD
# For each operation that does not commute, one that does `f(operand, accumulator)`.
REVERSES = {
    each.op: FIRST_DEFINED + number
    for number, each in enumerate(p for p in PRIMITIVES if p.arity == 2 and not p.commutes)
}

# Where the operand comes from. Unary operations have none, and say FROM_COLUMN.
FROM_COLUMN, FROM_CONSTANT, FROM_STACK = 0, 64, 128
SLOT_SHIFT = 8

_REVERSED = np.array([range(FIRST_DEFINED), [REVERSES.get(op, op) for op in range(FIRST_DEFINED)]])


class Code(NamedTuple):
    """Program i is instructions `starts[i]:starts[i + 1]`."""

    # int32 [instruction, 2]: operation + source + (slot << SLOT_SHIFT), then the column's number
    # or the bits of the float32 constant.
    words: np.ndarray
    constants: np.ndarray  # float64 [instruction]; meant only where the operand is a constant
    starts: np.ndarray  # int64
    slots: int  # the deepest stack that any program needs


def assemble(programs: Programs) -> Code:
    return Code(*_assemble(*programs))


# A tree's shape cannot be predicted, so both passes choose by arithmetic and not by branches.


@helper
def _measure(ops: np.ndarray, sizes: np.ndarray, slots: np.ndarray, lengths: np.ndarray) -> None:
    """Each subtree's nodes, stack slots (-1 for a leaf) and instructions."""
    size = slot = length = 0  # of the node before, which is the last operand
    for node in range(len(ops)):
        arity = ARITY[ops[node]]
        inner, binary = np.int64(arity > 0), arity >> 1
        left = np.uint64(node - binary * (size + 1))
        left_slot = binary * (slots[left] + 1) - 1
        fused = binary & (min(left_slot, slot) < 0)
        size = 1 + inner * size + binary * sizes[left]
        length = 1 + inner * length + binary * lengths[left] - fused
        slot = inner * (max(left_slot, slot) + (left_slot == slot) + 1) - 1
        sizes[node], slots[node], lengths[node] = size, slot, length


@jit
def _assemble(
    ops: np.ndarray, args: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    nowhere = len(ops)  # takes what is written for an operand that a node lacks
    sizes, slots, lengths, places, depths = np.empty((5, nowhere + 1), np.int32)
    _measure(ops, sizes, slots, lengths)
    code_starts, deepest = np.zeros(len(starts), np.int64), 0
    for program in range(len(starts) - 1):
        root = starts[program + 1] - 1
        code_starts[program + 1] = code_starts[program] + lengths[root]
        places[root], depths[root] = code_starts[program + 1] - 1, -1
        deepest = max(deepest, slots[root])
    words, constants = np.zeros((code_starts[-1], 2), np.int32), np.empty(code_starts[-1])
    # From the roots down, a node tells its operands where their last instructions go, and how
    # many values lie on the stack when they start. A fused leaf shares its parent's instruction.
    for node in range(nowhere - 1, -1, -1):
        op, place, depth = np.int64(ops[node]), places[node], np.int64(depths[node])
        inner, binary = np.int64(ARITY[op] > 0), ARITY[op] >> 1
        right = node - inner
        left = right - binary * sizes[np.uint64(right)]
        swapped = np.int64(slots[np.uint64(right)] > slots[np.uint64(left)])
        first, second = left + swapped * (right - left), right - swapped * (right - left)
        stacked = binary & (sizes[np.uint64(second)] > 1)
        between = stacked * lengths[np.uint64(second)]
        first = np.uint64(nowhere + inner * (first - nowhere))
        second = np.uint64(nowhere + binary * (second - nowhere))
        places[first], depths[first] = place - between - 1, depth
        places[second], depths[second] = place - stacked, stacked * (depth + 2) - 1

        reverse = binary & (swapped ^ stacked)  # the right operand is in the accumulator
        operation = _REVERSED[reverse, op] + stacked * (FROM_STACK + ((depth + 1) << SLOT_SHIFT))
        push, constant = (depth >= 0) * (PUSH + (depth << SLOT_SHIFT)), np.int64(op == CONSTANT)
        column = np.int32(0.0 if constant else args[node])
        bits = np.float32(args[node]).view(np.int32)
        at = np.uint64(place)
        words[at, 0] += inner * operation + (1 - inner) * push + constant * FROM_CONSTANT
        words[at, 1], constants[at] = constant * bits + column, args[node]
    return words, constants, code_starts, deepest
