"""Proofs that a program only rises, or only falls, as some of its variables move.

A direction is that of a value as the increasing columns rise and the decreasing ones fall.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from flashd.jit import jit
from flashd.programs import intervals
from flashd.programs.primitives import ADD, ARITY, BY_OP, FIRST_DEFINED, MAX, MIN, SUB, VARIABLE
from flashd.programs.program import Program, Programs, call, variable
from flashd.programs.slopes import SLOPES

FLAT, UP, DOWN, MIXED = range(4)  # as bits, so that a sum has those of its terms
SIGNS = np.array([0, 1, -1, np.nan])  # that a coefficient must have, by direction
_TURNED = np.array([[FLAT] * 4, [FLAT, UP, DOWN, MIXED], [FLAT, DOWN, UP, MIXED], [0, 3, 3, 3]])
_PASS_INFINITIES_ON = (ADD, SUB, MIN, MAX)
# What a batch knows of a value: nothing, or its sign. Each has bounds that stand for all like it.
_KINDS = ((-100.0, 100.0), (0.0, 100.0), (0.01, 100.0), (-100.0, 0.0), (-100.0, -0.01))


class Course(NamedTuple):
    low: float
    high: float
    direction: int = FLAT


def course_of(program: Program, box: np.ndarray, directions: np.ndarray) -> Course:
    """For every point of `box[end, variable]`, where the variables have those directions."""

    def leaf(op: int, arg: float) -> Course:
        at = int(arg) if op == VARIABLE else None
        return Course(arg, arg) if at is None else Course(box[0, at], box[1, at], directions[at])

    with np.errstate(all="ignore"):
        return program.fold(leaf, _course)


def held(
    program: Program, box: np.ndarray, domain: np.ndarray, directions: np.ndarray
) -> Program | None:
    """One that never falls, anywhere in the domain. It is the same within the smaller box, and
    holds a variable to that only where the proof needs it. None if even that proves nothing."""

    def rises(ends: np.ndarray) -> bool:
        return course_of(program, ends, directions).direction in (FLAT, UP)

    read = program.columns()
    if not directions[read].any() or rises(domain):
        return program
    if not rises(ends := box.copy()):
        return None
    inputs = [variable(column) for column in range(box.shape[1])]
    for column in read:
        for end, op in enumerate((MAX, MIN)):
            ends[end, column] = domain[end, column]
            if not rises(ends):
                ends[end, column] = box[end, column]
                inputs[column] = call(op, inputs[column], box[end, column])
    return program.substituted(Programs.of(inputs))


class Directions(NamedTuple):
    """Of some inputs. From their signs alone it is quick to judge whole populations."""

    kinds: np.ndarray
    directions: np.ndarray

    @staticmethod
    def of(inputs: Programs, box: np.ndarray, directions: np.ndarray) -> Directions:
        """Of programs over variables that lie in the box, and have those directions."""
        courses = [course_of(each, box, directions) for each in inputs.each()]
        kinds = [_kind(low, high) for low, high, _ in courses]
        return Directions(np.array(kinds), np.array([each.direction for each in courses]))

    def signs(self, programs: Programs) -> np.ndarray:
        """That each one's coefficient must have: 0 for any, and NaN if none would do."""
        return SIGNS[_directions(programs, self.kinds, self.directions, *_tables())]


def _course(op: int, *operands: Course) -> Course:
    primitive, ranges = BY_OP[op], [np.array(each[:2]) for each in operands]
    low, high = map(float, primitive.bounds(primitive.apply, *ranges))
    if not any(each.direction for each in operands):
        return Course(low, high) if low <= high else Course(-np.inf, np.inf)
    # An overflow may give NaN further on, unless it came from a part that does not move.
    was_finite = np.isfinite(ranges).all()
    if not (np.isfinite([low, high]).all() if was_finite else op in _PASS_INFINITIES_ON):
        return Course(-np.inf, np.inf, MIXED)
    direction = FLAT
    for at, each in enumerate(operands):
        if each.direction:
            direction |= _TURNED[_slope(op, at, (low, high), ranges), each.direction]
    return Course(*((low, high) if low <= high else (-np.inf, np.inf)), direction)


def _slope(op: int, operand: int, result: intervals.Interval, ranges: list[np.ndarray]) -> int:
    """The direction of the result as that operand rises."""
    bounds = BY_OP[op].bounds
    if bounds is intervals.rising or op in (MIN, MAX):
        return UP
    if bounds is intervals.falling:
        return DOWN
    low, high = ranges[0]
    if bounds is not intervals.of_magnitude:
        box = np.array([(1, 1), result, ranges[0], ranges[-1]]).T
        low, high, _ = course_of(SLOPES[op][operand], box, np.zeros(4, np.int64))
    return UP if low >= 0 else DOWN if high <= 0 else MIXED


def _kind(low: float, high: float) -> int:
    return 2 if low > 0 else 4 if high < 0 else 1 if low >= 0 else 3 if high <= 0 else 0


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """By operation and its operands' kinds: the result's kind, and what each operand's direction
    makes of the result's."""
    kinds = np.zeros((FIRST_DEFINED, len(_KINDS), len(_KINDS)), np.int64)
    turns = np.zeros((*kinds.shape, 2, 4), np.int64)
    with np.errstate(all="ignore"):
        for op, *pair in product(BY_OP, range(len(_KINDS)), range(len(_KINDS))):
            arity = BY_OP[op].arity
            for moving in range(arity):
                operands = (Course(*_KINDS[pair[at]], UP * (at == moving)) for at in range(arity))
                low, high, direction = _course(op, *operands)
                kinds[op, *pair], turns[op, *pair, moving] = _kind(low, high), _TURNED[direction]
    return kinds, turns


@jit
def _directions(
    programs: Programs,
    input_kinds: np.ndarray,
    input_directions: np.ndarray,
    kinds: np.ndarray,
    turns: np.ndarray,
) -> np.ndarray:
    """Each program leaves its result on the stack."""
    ops, args, starts = programs
    kind, direction, top = np.zeros(len(ops), np.int64), np.zeros(len(ops), np.int64), -1
    for node in range(len(ops)):
        op, arg, last = ops[node], args[node], top
        top += 1 - ARITY[op]
        if op == VARIABLE:
            kind[top], direction[top] = input_kinds[int(arg)], input_directions[int(arg)]
        elif ARITY[op] == 0:
            kind[top], direction[top] = 2 if arg > 0 else 4 if arg < 0 else 1, FLAT
        else:
            turn = turns[op, kind[top], kind[last]]
            direction[top] = turn[0, direction[top]] | turn[1, direction[last]]
            kind[top] = kinds[op, kind[top], kind[last]]
    return direction[: len(starts) - 1]
