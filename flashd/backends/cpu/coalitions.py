"""Exact Shapley values of small programs, by running each on every coalition of its players.

A player in a coalition has the row's own values, and any other has those of a reference row. A
subtree runs only on the coalitions of the players that it reads, so most nodes run a few times.
"""

from math import factorial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from flashd.backends.cpu.lanes import REGISTER_FLOATS, Lanes, cases, data_pointers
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
    out = np.zeros((lines, rows))
    stack = np.empty(heights.max() * level)
    return _play(games, np.ascontiguousarray(features), reference, stack, level, out), out


@intrinsic
def _apply(_: Any, op: Any, stack: Any, first_at: Any, second_at: Any, result_at: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        op, stack, *places = data_pointers(context, builder, signature, arguments)
        first, second, result = (builder.gep(stack, [at]) for at in places)
        for number in cases(builder, op, [*BINARY, *UNARY]):
            operands = [Lanes.load(builder, at, _WIDTH) for at in (first, second)[: ARITY[number]]]
            (BINARY.get(number) or UNARY[number])(*operands).store(result)  # type: ignore[operator]

    return types.void(types.int32, stack, types.int64, types.int64, types.int64), generate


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
        op = ops[node]
        top += 1 - ARITY[op]
        own = stack[top * level :]
        if op == CONSTANT or op == VARIABLE:  # noqa: SIM109
            feature = int(args[node]) if op == VARIABLE else 0
            value = reference[feature] if op == VARIABLE else args[node]
            for lane in range(_WIDTH):
                own[lane] = value
            masks[top] = 1 << games.seats[node] if op == VARIABLE else 0
            into, values = own[masks[top] * _WIDTH :], tile[feature * _WIDTH :]
            for lane in range(_WIDTH if op == VARIABLE else 0):
                into[lane] = values[lane]
            continue
        first, second = masks[top], masks[top + 1] if ARITY[op] == 2 else 0
        masks[top] = coalition = first | second
        while True:  # downwards, so that no value is overwritten while it is still needed
            _apply(
                np.int32(op),
                own,
                (coalition & first) * _WIDTH,
                level + (coalition & second) * _WIDTH,
                coalition * _WIDTH,
            )
            if not coalition:
                break
            coalition = (coalition - 1) & masks[top]
    return masks[0]


@helper
def _credit(
    values: np.ndarray, everyone: int, nobody: float, gains: np.ndarray, credits: np.ndarray
) -> None:
    """A coalition counts for each of its members, and against all; the last line is for all."""
    players = _size(everyone)
    for at in range(len(credits)):
        credits[at] = 0.0
    against = credits[MOST_PLAYERS * _WIDTH :]
    for coalition in range(1, everyone + 1):
        size, own = _size(coalition), values[coalition * _WIDTH :]
        outside, inside = _WEIGHTS[players, size], _WEIGHTS[players, size - 1]
        for lane in range(_WIDTH):
            gain = own[lane] - nobody
            gains[lane] = gain if abs(gain) < 1e300 else 0.0
        for lane in range(_WIDTH):
            against[lane] += outside * gains[lane]
        for seat in range(players):
            if coalition >> seat & 1:
                member = credits[seat * _WIDTH :]
                for lane in range(_WIDTH):
                    member[lane] += (inside + outside) * gains[lane]


@helper
def _size(coalition: int) -> int:
    size = 0
    while coalition:
        size, coalition = size + 1, coalition & (coalition - 1)
    return size


@jit
def _play(
    games: Games,
    features: np.ndarray,
    reference: np.ndarray,
    stack: np.ndarray,
    level: int,
    out: np.ndarray,
) -> float:
    tile, masks = (
        np.zeros((len(features) + 1) * _WIDTH),
        np.zeros(len(stack) // level + 1, np.int64),
    )
    gains, credits = np.empty(_WIDTH), np.empty((MOST_PLAYERS + 1) * _WIDTH)
    sums, base = np.empty((len(out), _WIDTH)), 0.0
    for start in range(0, max(out.shape[1], 1), _WIDTH):
        count, base = min(_WIDTH, out.shape[1] - start), 0.0
        sums[:] = 0.0
        for feature in range(len(features)):
            for lane in range(count):
                tile[feature * _WIDTH + lane] = features[feature, start + lane]
        for game, weight in enumerate(games.weights):
            everyone = _run(games, game, tile, reference, stack, level, masks)
            nobody = stack[0] if abs(stack[0]) < 1e300 else 0.0
            _credit(stack, everyone, nobody, gains, credits)
            base += weight * nobody
            against = credits[MOST_PLAYERS * _WIDTH :]
            for seat in range(_size(everyone)):
                line, member = sums[games.players[game, seat]], credits[seat * _WIDTH :]
                for lane in range(_WIDTH):
                    line[lane] += weight * (member[lane] - against[lane])
        for player in range(len(out)):
            for lane in range(count):
                out[player, start + lane] = sums[player, lane]
    return base
