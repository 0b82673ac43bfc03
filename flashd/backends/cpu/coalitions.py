"""Exact Shapley values of small programs, by running each on every coalition of its players.

A player in a coalition has the row's own values, and any other has those of a reference row. A
subtree runs only on the coalitions of the players that it reads, so most nodes run a few times.
"""

from collections.abc import Callable
from math import factorial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from flashd.backends.cpu.lanes import REGISTER_FLOATS, Lanes, aligned, cases, data_pointers
from flashd.backends.cpu.vector_math import BINARY, UNARY
from flashd.jit import helper, intrinsic, jit
from flashd.programs.primitives import ARITY, CONSTANT, VARIABLE
from flashd.programs.program import Programs

MOST_PLAYERS = 12  # of one program
_WIDTH = 2 * REGISTER_FLOATS  # rows at once
# [players, size]: Shapley's weight of a coalition of that size, which a further player joins.
_WEIGHTS = np.array(
    [
        [
            factorial(size) * factorial(n - size - 1) / factorial(n) if size < n else 0.0
            for size in range(MOST_PLAYERS + 1)
        ]
        for n in range(MOST_PLAYERS + 1)
    ]
)
_SIZES = np.array([each.bit_count() for each in range(2**MOST_PLAYERS)], np.int8)


class Games(NamedTuple):
    """A weighted sum of programs."""

    programs: Programs
    weights: np.ndarray
    players: np.ndarray  # int64 [program, MOST_PLAYERS]: each one's line of the result; then -1
    seats: np.ndarray  # int64 [node]: of a variable, its player's place in that list


def shapley_values(
    games: Games, features: np.ndarray, reference: np.ndarray, lines: int
) -> tuple[float, np.ndarray]:
    """The sum on the reference row, and what each player adds to that: [line, row].

    A coalition on which a program is undefined adds nothing.
    """
    rows, ops = features.shape[1], games.programs.ops
    if not len(ops):
        return 0.0, np.zeros((lines, rows))
    heights = np.cumsum(1 - ARITY[ops]) - np.repeat(
        np.arange(len(games.weights)), games.programs.sizes
    )
    level = _WIDTH << int((games.players >= 0).sum(axis=1).max())
    out, stack = np.zeros((lines, rows)), aligned(heights.max() * level, np.float64)
    tile, sums = (aligned((count + 1) * _WIDTH, np.float64) for count in (len(features), lines))
    features = np.ascontiguousarray(features)
    return _play(games, features, reference, (stack, tile, sums), level, out), out


@intrinsic
def _apply(_: Any, op: Any, stack: Any, first_at: Any, second_at: Any, result_at: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        op, stack, *places = data_pointers(context, builder, signature, arguments)
        first, second, result = (builder.gep(stack, [at]) for at in places)
        for number in cases(builder, op, [*BINARY, *UNARY]):
            operands = [Lanes.load(builder, at, _WIDTH) for at in (first, second)[: ARITY[number]]]
            (BINARY.get(number) or UNARY[number])(*operands).store(result)  # type: ignore[operator]

    return types.void(types.int32, stack, types.int64, types.int64, types.int64), generate


@intrinsic
def _fill(_: Any, target: Any, at: Any, value: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        target, at, value = data_pointers(context, builder, signature, arguments)
        Lanes.splat(builder, value, _WIDTH).store(builder.gep(target, [at]))

    return types.void(target, types.int64, types.float64), generate


def _on_two_lines(combine: Callable[[Lanes, Lanes, Lanes], Lanes]) -> Any:
    """An intrinsic that sets a line of `target` from itself, a line of `source` and a number."""

    def typed(_: Any, target: Any, at: Any, source: Any, start: Any, number: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
            target, at, source, start, number = data_pointers(
                context, builder, signature, arguments
            )
            places = builder.gep(target, [at]), builder.gep(source, [start])
            own, other = (Lanes.load(builder, each, _WIDTH) for each in places)
            combine(own, other, Lanes.splat(builder, number, _WIDTH)).store(places[0])

        return types.void(target, types.int64, source, types.int64, types.float64), generate

    return intrinsic(typed)


def _finite(values: Lanes) -> Lanes:
    return values.where(abs(values) < 1e300, 0.0)


_set = _on_two_lines(lambda _, other, weight: other * weight)
_add = _on_two_lines(lambda own, other, weight: other.fma(weight, own))
_gain_over = _on_two_lines(lambda own, other, weight: _finite(own - _finite(other)) * weight)


@helper
def _run(
    games: Games,
    game: int,
    tile: np.ndarray,
    reference: np.ndarray,
    stack: np.ndarray,
    level: int,
    masks: np.ndarray,
) -> int:
    """Leaves coalition c's values at `stack[c * _WIDTH]`. Returns the coalition of all."""
    ops, args, starts = games.programs
    top = -1
    for node in range(starts[game], starts[game + 1]):
        op = np.int32(ops[node])
        top += 1 - ARITY[op]
        own = top * level
        if op == CONSTANT:
            masks[top] = 0
            _fill(stack, own, args[node])
            continue
        if op == VARIABLE:
            masks[top], feature = 1 << games.seats[node], int(args[node])
            _fill(stack, own, reference[feature])
            _set(stack, own + masks[top] * _WIDTH, tile, feature * _WIDTH, 1.0)
            continue
        first, second = masks[top], masks[top + 1] if ARITY[op] == 2 else 0
        masks[top] = coalition = both = first | second
        while True:  # downwards, so that no value is overwritten while it is still needed
            first_at, second_at = (coalition & first) * _WIDTH, (coalition & second) * _WIDTH
            _apply(op, stack, own + first_at, own + level + second_at, own + coalition * _WIDTH)
            if not coalition:
                break
            coalition = (coalition - 1) & both
    return masks[0]


@helper
def _credit(
    values: np.ndarray, everyone: int, weight: float, players: np.ndarray, sums: np.ndarray
) -> None:
    """A coalition's gain counts for each of its members, and against all, in the last line."""
    count, against = _SIZES[everyone], len(sums) - _WIDTH
    _fill(sums, against, 0.0)
    for coalition in range(1, everyone + 1):
        at, size = coalition * _WIDTH, _SIZES[coalition]
        _gain_over(
            values, at, values, 0, weight * (_WEIGHTS[count, size] + _WEIGHTS[count, size - 1])
        )
        if size < count:
            _add(sums, against, values, at, size / count)
    # The last player's coalitions are the upper half. That is then folded onto the lower one.
    for seat in range(count - 1, -1, -1):
        half, line = _WIDTH << seat, players[seat] * _WIDTH
        for at in range(0, half, _WIDTH):
            _add(sums, line, values, half + at, 1.0)
            _add(values, at, values, half + at, 1.0)
        _add(sums, line, sums, against, -1.0)


@jit
def _play(
    games: Games,
    features: np.ndarray,
    reference: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    level: int,
    out: np.ndarray,
) -> float:
    (stack, tile, sums), base = scratch, 0.0
    masks = np.zeros(len(stack) // level + 1, np.int64)
    for start in range(0, max(out.shape[1], 1), _WIDTH):
        count, base = min(_WIDTH, out.shape[1] - start), 0.0
        sums[:] = 0.0
        for feature in range(len(features)):
            for lane in range(count):
                tile[feature * _WIDTH + lane] = features[feature, start + lane]
        for game, weight in enumerate(games.weights):
            everyone = _run(games, game, tile, reference, stack, level, masks)
            base += weight * stack[0] if abs(stack[0]) < 1e300 else 0.0
            _credit(stack, everyone, weight, games.players[game], sums)
        for player in range(len(out)):
            for lane in range(count):
                out[player, start + lane] = sums[player * _WIDTH + lane]
    return base
