"""Tournaments, subtree crossover and mutation. Every operator replaces one subtree."""

from typing import NamedTuple

import numpy as np

from flashd.evolution.chance import below, uniform
from flashd.evolution.creation import Grammar, append, append_node, grow, nursery, with_room
from flashd.evolution.shape import depth_of, subtree_start
from flashd.jit import helper, jit
from flashd.programs.primitives import ARITY, CONSTANT
from flashd.programs.program import Programs

_ATTEMPTS = 4  # at a child within the limits, before its parent is copied
_CROSSOVER, _SUBTREE, _INSERT, _DELETE, _POINT, _NUDGE, _COPY = range(7)


class Variation(NamedTuple):
    """The probability of each operator. What is left over copies the parent."""

    crossover: float
    subtree: float  # a new random subtree
    insert: float = 0.0  # a new function above a subtree
    delete: float = 0.0  # a function gives way to one of its operands
    point: float = 0.0  # another function of the same arity, or another terminal
    nudge: float = 0.0  # a constant moves
    tournament: int = 2
    subtree_depth: int = 2
    nudge_floor: float = 0.3  # added to a constant's size to scale its step, so it can cross zero
    inner_odds: float = 0.9  # that crossover or subtree mutation cuts at a function (Koza)


@helper
def _tournament(state: np.ndarray, first: int, last: int, size: int) -> int:
    """Parents are sorted best first, so the lowest position wins."""
    winner = last
    for _ in range(size):
        winner = min(winner, first + below(state, last - first))
    return winner


@helper
def _operator(state: np.ndarray, rates: Variation) -> int:
    left = uniform(state)
    odds = (rates.crossover, rates.subtree, rates.insert, rates.delete, rates.point, rates.nudge)
    for operator in range(len(odds)):
        left -= odds[operator]
        if left < 0:
            return operator
    return _COPY


@helper
def _site(state: np.ndarray, programs: Programs, program: int, inner_odds: float) -> int:
    start, stop = programs.starts[program], programs.starts[program + 1]
    inner = stop - start > 1 and uniform(state) < inner_odds
    while True:
        node = start + below(state, stop - start)
        if (ARITY[programs.ops[node]] > 0) == inner:
            return node


@helper
def _constant_site(state: np.ndarray, programs: Programs, program: int) -> int:
    chosen, seen = -1, 0
    for node in range(programs.starts[program], programs.starts[program + 1]):
        if programs.ops[node] == CONSTANT:
            seen += 1
            chosen = node if below(state, seen) == 0 else chosen
    return chosen


@helper
def _child(
    parents: Programs,
    deme: tuple[int, int],
    grammar: Grammar,
    rates: Variation,
    operator: int,
    parent: int,
    state: np.ndarray,
    stack: np.ndarray,
    into: Programs,
    at: int,
) -> int:
    ops = parents.ops
    root = _constant_site(state, parents, parent) if operator == _NUDGE else -1
    if root < 0:
        operator = _POINT if operator == _NUDGE else operator
        odds = rates.inner_odds if operator <= _SUBTREE else 1.0 if operator == _DELETE else 0.5
        root = _site(state, parents, parent, odds)
    start, arity = subtree_start(ops, root), ARITY[ops[root]]
    function = grammar.functions[below(state, len(grammar.functions))]
    at = append(parents, parents.starts[parent], start, into, at)
    if operator == _CROSSOVER:
        mate = _tournament(state, deme[0], deme[1], rates.tournament)
        gift = _site(state, parents, mate, rates.inner_odds)
        at = append(parents, subtree_start(ops, gift), gift + 1, into, at)
    elif operator == _NUDGE:
        value = parents.args[root]
        step = (
            (abs(value) + rates.nudge_floor)
            * 40.0 ** -uniform(state)
            * (1 if below(state, 2) else -1)
        )
        at = append_node(CONSTANT, value + step, into, at)
    elif operator == _INSERT:
        keep_first = ARITY[function] == 1 or below(state, 2) == 0
        for operand in range(ARITY[function]):
            if keep_first == (operand == 0):
                at = append(parents, start, root + 1, into, at)
            else:
                at = grow(grammar, (1, 1 + (below(state, 4) == 0)), state, stack, into, at)
        at = append_node(function, 0.0, into, at)
    elif operator == _SUBTREE or arity == 0:
        depth = rates.subtree_depth if operator == _SUBTREE else 1
        at = grow(grammar, (1, depth), state, stack, into, at)
    elif operator == _DELETE:
        kept = root - 1 if arity == 1 or below(state, 2) else subtree_start(ops, root - 1) - 1
        at = append(parents, subtree_start(ops, kept), kept + 1, into, at)
    else:
        at = append(parents, start, root, into, at)
        at = append_node(function if ARITY[function] == arity else ops[root], 0.0, into, at)
    return append(parents, root + 1, parents.starts[parent + 1], into, at)


@jit
def breed(
    parents: Programs,
    bounds: np.ndarray,
    demes: np.ndarray,
    grammar: Grammar,
    rates: Variation,
    state: np.ndarray,
) -> Programs:
    """A child for each entry d of `demes`, from the parents `bounds[d]:bounds[d + 1]`."""
    children, at = nursery(len(demes), 2 * len(parents.ops) + grammar.max_size), 0
    stack = np.empty(grammar.max_size + 2 * rates.subtree_depth + 4, np.int64)
    for child, d in enumerate(demes):
        deme = (bounds[d], bounds[d + 1])
        parent = _tournament(state, deme[0], deme[1], rates.tournament)
        start, stop = parents.starts[parent], parents.starts[parent + 1]
        if at + grammar.max_size + stop - start > len(children.ops):
            children = with_room(children, at, grammar.max_size + stop - start)
        operator = _operator(state, rates)
        for _ in range(0 if operator == _COPY else _ATTEMPTS):
            end = _child(
                parents, deme, grammar, rates, operator, parent, state, stack, children, at
            )
            if end - at <= grammar.max_size and (
                end - at <= grammar.max_depth
                or depth_of(children.ops, at, end, stack) <= grammar.max_depth
            ):
                break
        else:
            end = append(parents, start, stop, children, at)
        children.starts[child + 1] = at = end
    return Programs(children.ops[:at], children.args[:at], children.starts)
