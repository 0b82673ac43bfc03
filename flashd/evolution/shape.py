"""What can be read off a program without running it."""

import numpy as np

from flashd.evolution.chance import scramble
from flashd.jit import helper, jit
from flashd.programs.primitives import ADD, ARITY, MAX, MIN, MUL
from flashd.programs.program import Programs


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
    top = 0
    for node in range(start, stop):
        arity = ARITY[ops[node]]
        top -= arity
        stack[top] = 1 + (max(stack[top], stack[top + arity - 1]) if arity else 0)
        top += 1
    return stack[0]


@jit
def describe(programs: Programs) -> tuple[np.ndarray, np.ndarray]:
    """Each program's fingerprint, and its Subtree Complexity: the sum of its subtrees' sizes.

    Programs that differ only in the order of commuting operands share a fingerprint.
    """
    ops, starts, bits = programs.ops, programs.starts, programs.args.view(np.uint64)
    fingerprints, complexity = np.empty(len(starts) - 1, np.uint64), np.zeros(len(starts) - 1)
    hashes, sizes = np.empty(len(ops), np.uint64), np.empty(len(ops), np.int64)
    for program in range(len(starts) - 1):
        top = total = 0
        for node in range(starts[program], starts[program + 1]):
            op = ops[node]
            top -= ARITY[op]
            if ARITY[op] == 0:
                hashes[top], sizes[top] = bits[node], 0
            elif ARITY[op] == 2:
                commutes = (op == ADD) | (op == MUL) | (op == MIN) | (op == MAX)
                hashes[top] += hashes[top + 1] * np.uint64(1 if commutes else 0x2545F4914F6CDD1D)
                sizes[top] += sizes[top + 1]
            hashes[top] = scramble(hashes[top] + np.uint64(op + 1) * np.uint64(0x9E3779B97F4A7C15))
            sizes[top] += 1
            total += sizes[top]
            top += 1
        fingerprints[program], complexity[program] = hashes[0], total
    return fingerprints, complexity


@jit
def subtrees(programs: Programs, roots: np.ndarray) -> Programs:
    """The subtrees at some nodes of a batch."""
    starts = np.zeros(len(roots) + 1, np.int64)
    for index, root in enumerate(roots):
        starts[index + 1] = starts[index] + root + 1 - subtree_start(programs.ops, root)
    ops, args = np.empty(starts[-1], np.uint8), np.empty(starts[-1])
    for index, root in enumerate(roots):
        offset = root + 1 - starts[index + 1]
        for node in range(starts[index], starts[index + 1]):
            ops[node], args[node] = programs.ops[node + offset], programs.args[node + offset]
    return Programs(ops, args, starts)


def pick(programs: Programs, indices: np.ndarray) -> Programs:
    return subtrees(programs, programs.starts[indices + 1] - 1)
