"""Finds equal subtrees, so that each is computed once. Kin in a population share most of theirs."""

from typing import NamedTuple

import numpy as np

from flashd.jit import jit
from flashd.programs.primitives import ARITY, VARIABLE
from flashd.programs.program import Programs


class Distinct(NamedTuple):
    """The distinct subtrees of a batch. The first are its columns."""

    nodes: np.ndarray  # int32 [node, (operation, first operand, second operand, depth)]
    values: np.ndarray  # of the nodes that are constants
    of: np.ndarray  # the distinct node at each place in the batch


@jit
def distinct_subtrees(programs: Programs, columns: int) -> Distinct:
    """A variable past the last column stands for the output of an earlier program."""
    size = columns + len(programs.ops)
    nodes, values = np.zeros((size, 4), np.int32), np.empty(size)
    slots = 64
    while slots < 2 * size:
        slots *= 2
    table = np.zeros(slots, np.int32)  # node + 1
    halves = programs.args.view(np.int32)
    stack, of = np.empty(size, np.int32), np.empty(len(programs.ops), np.int32)
    count, top = columns, 0
    for at, op in enumerate(programs.ops):
        arity = ARITY[op]
        top += 1 - arity
        if op == VARIABLE:
            node = int(programs.args[at])
            if node >= columns:
                node = of[programs.starts[node - columns + 1] - 1]
        else:
            a = stack[top - 1] if arity else halves[2 * at]
            b = stack[top + arity - 2] if arity else halves[2 * at + 1]
            key = (a * 0x9E3779B1 + b) * 32 + np.int64(op)
            slot = (key * 0x2545F4914F6CDD1D >> 32) & (slots - 1)
            while table[slot]:
                node = table[slot] - 1
                if (nodes[node, 0] == op) & (nodes[node, 1] == a) & (nodes[node, 2] == b):
                    break
                slot = (slot + 1) & (slots - 1)
            else:
                node, count = count, count + 1
                nodes[node, 0], nodes[node, 1], nodes[node, 2] = op, a, b
                nodes[node, 3] = 1 + max(nodes[a, 3], nodes[b, 3]) if arity else 0
                values[node], table[slot] = programs.args[at], count
        stack[top - 1] = of[at] = node
    return Distinct(nodes[:count], values, of)


@jit
def with_shared_steps(
    programs: Programs, columns: int, always: np.ndarray
) -> tuple[Programs, np.ndarray]:
    """The repeated subtrees, then the programs rewritten to read them; and the columns read.

    The columns read, which begin with `always`, are numbered from 0, and the repeated subtrees
    after them.
    """
    nodes, values, of = distinct_subtrees(programs, columns)
    uses, number = np.zeros(len(nodes), np.int32), np.full(len(nodes), -1, np.int32)
    for node in range(columns, len(nodes)):
        for operand in range(ARITY[nodes[node, 0]]):
            uses[nodes[node, 1 + operand]] += 1
    for end in programs.starts[1:]:
        uses[of[end - 1]] += 1
    read, count = np.empty(len(always) + columns, np.int64), 0
    for place in range(len(read)):
        column = always[place] if place < len(always) else place - len(always)
        if place < len(always) or (uses[column] and number[column] < 0):
            read[count], number[column] = column, count
            count += 1

    # Each step leaves at least one node behind in a program, so both fit in twice the room.
    room = 2 * len(programs.ops)
    ops, args, starts = np.empty(room, np.uint8), np.empty(room), np.zeros(room + 1, np.int64)
    todo, steps, at = np.empty(room + 2, np.int32), 0, 0
    for entry in range(len(nodes) + len(programs.starts) - 1):
        is_step = entry < len(nodes)
        root = entry if is_step else of[programs.starts[entry - len(nodes) + 1] - 1]
        if is_step and (uses[root] < 2 or nodes[root, 3] < 2):
            continue
        todo[0], waiting = root, 1  # a node to descend into, or ~node to write
        while waiting:
            waiting -= 1
            node = max(todo[waiting], ~todo[waiting])
            op = nodes[node, 0]
            if number[node] >= 0:
                ops[at], args[at] = VARIABLE, number[node]
            elif todo[waiting] < 0 or ARITY[op] == 0:
                ops[at], args[at] = op, 0.0 if ARITY[op] else values[node]
            else:
                todo[waiting] = ~node
                todo[waiting + 1], todo[waiting + ARITY[op]] = nodes[node, 2], nodes[node, 1]
                waiting += 1 + ARITY[op]
                continue
            at += 1
        if is_step:
            number[root] = count + steps
        steps += 1
        starts[steps] = at
    return Programs(ops[:at], args[:at], starts[: steps + 1]), read[:count]
