"""Random programs, by Koza's ramped half-and-half."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from flashd.evolution.chance import below, new_state, uniform
from flashd.jit import helper, jit
from flashd.programs.primitives import ARITY, BY_NAME
from flashd.programs.program import Programs


class Grammar(NamedTuple):
    """What programs are made of. Listing a function or terminal twice doubles its odds."""

    functions: np.ndarray  # uint8
    terminals: Programs  # variables, constants, or whole building blocks
    terminal_odds: float  # that a growing branch ends at the next node
    max_size: int
    max_depth: int


def function_set(names: Iterable[str]) -> np.ndarray:
    return np.array([BY_NAME[name].op for name in names], np.uint8)


@helper
def append(source: Programs, start: int, stop: int, into: Programs, at: int) -> int:
    """Copy nodes and return the new end. What does not fit is counted, and not written."""
    if at + stop - start <= len(into.ops):
        ops, args = into.ops[at:], into.args[at:]
        from_ops, from_args = source.ops[start:], source.args[start:]
        for node in range(stop - start):
            ops[node], args[node] = from_ops[node], from_args[node]
    return at + stop - start


@helper
def append_node(op: int, arg: float, into: Programs, at: int) -> int:
    if at < len(into.ops):
        into.ops[at], into.args[at] = op, arg
    return at + 1


@helper
def grow(
    grammar: Grammar,
    depths: tuple[int, int],
    state: np.ndarray,
    stack: np.ndarray,
    into: Programs,
    at: int,
) -> int:
    """Append a tree whose leaves lie between two depths. It gives up past the size limit."""
    terminals, limit, level = grammar.terminals, at + grammar.max_size, 0
    while at <= limit:
        may_end = level + 1 >= depths[0] and uniform(state) < grammar.terminal_odds
        if level + 1 < depths[1] and not may_end:
            op = grammar.functions[below(state, len(grammar.functions))]
            stack[2 * level], stack[2 * level + 1] = op, ARITY[op]
            level += 1
            continue
        terminal = below(state, len(terminals.starts) - 1)
        at = append(terminals, terminals.starts[terminal], terminals.starts[terminal + 1], into, at)
        while level and stack[2 * level - 1] == 1:
            level -= 1
            at = append_node(stack[2 * level], 0.0, into, at)
        if level == 0:
            break
        stack[2 * level - 1] -= 1
    return at


@jit
def nursery(count: int, nodes: int) -> Programs:
    return Programs(np.empty(nodes, np.uint8), np.empty(nodes), np.zeros(count + 1, np.int64))


@jit
def with_room(batch: Programs, used: int, more: int) -> Programs:
    larger = nursery(0, 2 * (used + more))
    append(batch, 0, used, larger, 0)
    return Programs(larger.ops, larger.args, batch.starts)


def ramped_half_and_half(
    grammar: Grammar, count: int, depths: tuple[int, int], rng: np.random.Generator
) -> Programs:
    return _ramped_half_and_half(grammar, count, depths, new_state(rng))


@jit
def _ramped_half_and_half(
    grammar: Grammar, count: int, depths: tuple[int, int], state: np.ndarray
) -> Programs:
    batch, at = nursery(count, 16 * count), 0
    stack = np.empty(2 * depths[1], np.int64)
    for program in range(count):
        if at + grammar.max_size > len(batch.ops):
            batch = with_room(batch, at, grammar.max_size)
        depth = depths[0] + program // 2 % (depths[1] - depths[0] + 1)
        while True:
            least = depth if program % 2 else min(depths[0], depth)
            end = grow(grammar, (least, depth), state, stack, batch, at)
            if end - at <= grammar.max_size:
                break
            depth = max(depth - 1, 1)
        batch.starts[program + 1] = at = end
    return Programs(batch.ops[:at], batch.args[:at], batch.starts)
