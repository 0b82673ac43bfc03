"""What can be read off a program without running it."""

import numpy as np

from flashd.evolution.chance import scramble
from flashd.jit import helper, jit
from flashd.programs.primitives import ARITY, PRIMITIVES
from flashd.programs.program import Programs

# What an operation multiplies its last operand's fingerprint by. 1 lets the operands commute.
_LAST_OPERAND = np.array([0, 1, 0x2545F4914F6CDD1D], np.uint64)[ARITY]
_LAST_OPERAND[[each.op for each in PRIMITIVES if each.commutes]] = 1


@helper
def subtree_start(ops: np.ndarray, root: int) -> int:
    wanted = ARITY[ops[root]]
    while wanted:
        root -= 1
        wanted += ARITY[ops[root]] - 1
    return root


@helper
def depth_of(ops: np.ndarray, start: int, stop: int, stack: np.ndarray) -> int:
    """A lone leaf has depth 1."""
    top = depth = 0
    for op in ops[start:stop]:
        leaf, binary = int(ARITY[op] == 0), int(ARITY[op] >> 1)
        stack[np.uint64(top)] = depth
        top += leaf - binary
        depth = 1 + max((1 - leaf) * depth, binary * stack[np.uint64(top)])
    return depth


@jit
def describe(programs: Programs) -> tuple[np.ndarray, np.ndarray]:
    """Each program's fingerprint, and its Subtree Complexity: the sum of its subtrees' sizes.

    Programs that differ only in the order of commuting operands share a fingerprint.
    """
    ops, starts, bits = programs.ops, programs.starts, programs.args.view(np.uint64)
    fingerprints, complexity = np.empty(len(starts) - 1, np.uint64), np.zeros(len(starts) - 1)
    hashes, sizes = np.empty(len(ops) + 1, np.uint64), np.empty(len(ops) + 1, np.uint64)
    one, zero = np.uint64(1), np.uint64(0)
    for program in range(len(starts) - 1):
        # The stack's top is in `last` and `size`. Arithmetic stands in for unpredictable branches.
        top = last = size = total = zero
        for node in range(np.uint64(starts[program]), np.uint64(starts[program + 1])):
            op, arity = ops[node], np.uint64(ARITY[ops[node]])
            leaf, binary = np.uint64(arity == 0), arity >> one
            hashes[top], sizes[top] = last, size
            top += leaf - binary
            own = leaf * bits[node] + np.uint64(op + 1) * np.uint64(0x9E3779B97F4A7C15)
            last = scramble(last * _LAST_OPERAND[op] + binary * hashes[top] + own)
            size = one + (one - leaf) * size + binary * sizes[top]
            total += size
        fingerprints[program], complexity[program] = last, total
    return fingerprints, complexity


@jit
def _spans(programs: Programs, firsts: np.ndarray, stops: np.ndarray) -> Programs:
    starts = np.zeros(len(firsts) + 1, np.int64)
    for index in range(len(firsts)):
        starts[index + 1] = starts[index] + stops[index] - firsts[index]
    ops, args = np.empty(starts[-1], np.uint8), np.empty(starts[-1])
    for index, first in enumerate(firsts):
        # Counting from zero in slices lets the copy be vectorised.
        to_ops, from_ops = ops[starts[index] :], programs.ops[first:]
        to_args, from_args = args[starts[index] :], programs.args[first:]
        for node in range(stops[index] - first):
            to_ops[node], to_args[node] = from_ops[node], from_args[node]
    return Programs(ops, args, starts)


@jit
def subtrees(programs: Programs, roots: np.ndarray) -> Programs:
    """The subtrees at some nodes of a batch."""
    firsts = np.empty(len(roots), np.int64)
    for index, root in enumerate(roots):
        firsts[index] = subtree_start(programs.ops, root)
    return _spans(programs, firsts, roots + 1)


def pick(programs: Programs, indices: np.ndarray) -> Programs:
    return _spans(programs, programs.starts[indices], programs.starts[indices + 1])
