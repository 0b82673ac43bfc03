"""Random starting values that suit the data, whatever its units.

A program is run on a few rows, from the leaves up. Wherever unknown parameters can scale a part,
they are set so that it matters: beside what it is added to, or across a function's bend.
"""

from typing import NamedTuple

import numpy as np

from flashd.backends.code import LOAD, Code
from flashd.backends.cpu.interpreter import run
from flashd.backends.cpu.prediction import WIDTH, new_block
from flashd.evolution.chance import below, uniform
from flashd.jit import helper, jit
from flashd.programs import primitives as op
from flashd.programs.primitives import ARITY, CONSTANT, VARIABLE
from flashd.programs.program import Programs

PROBED_ROWS = WIDTH
_EXPONENTS = (-3.0, 4.0)
_BALANCE = 30.0  # the most that one part of a sum outweighs another on a row
_BENDS = (0.4, 100.0)  # how far a function's argument moves over the rows

# The power of its operand's scale that a function's result has; 0 if it has none.
_DEGREES = np.zeros(len(ARITY))
_DEGREES[[op.ABS, op.SQUARE, op.CUBE, op.QUART, op.RECIPROCAL]] = 1, 2, 3, 4, -1
_DEGREES[[op.SQRT, op.BARE_SQRT]] = 0.5


class _Walk(NamedTuple):
    """One program, and by node: what is known of its subtree."""

    ops: np.ndarray
    parameters: np.ndarray  # of a leaf that is an unknown one; else -1
    sizes: np.ndarray
    scalable: np.ndarray
    outputs: np.ndarray  # [node, row]
    values: np.ndarray  # of the parameters
    factors: np.ndarray  # scratch


@jit
def draw_starts(
    programs: Programs,
    probe: np.ndarray,
    trials: np.ndarray,
    values: np.ndarray,
    widest_angle: float,
    state: np.ndarray,
) -> None:
    """Replace each NaN of `values[trial, parameter]`. `probe` has `PROBED_ROWS` rows."""
    longest, columns = np.diff(programs.starts).max(), len(probe)
    block = new_block(longest * WIDTH)[: longest * WIDTH]
    outputs, factors = block.reshape(longest, WIDTH), np.empty(longest)
    parameters, sizes = np.empty(longest, np.int64), np.empty(longest, np.int64)
    scalable = np.empty(longest, np.bool_)
    code = Code(np.zeros((2, 2), np.int32), np.zeros(2), np.array([0, 2]), 0)
    code.words[0, 0] = LOAD
    for trial, program in enumerate(trials):
        span = slice(programs.starts[program], programs.starts[program + 1])
        ops, args = programs.ops[span], programs.args[span]
        walk = _Walk(ops, parameters, sizes, scalable, outputs, values[trial], factors)
        for node in range(len(ops)):
            sizes[node], parameters[node], scalable[node] = 1, -1, False
            arity, value = ARITY[ops[node]], args[node]
            if arity:
                left, right = node - 1 - (arity == 2) * sizes[node - 1], node - 1
                sizes[node] += sizes[right] + (arity == 2) * sizes[left]
                scalable[node] = _prepare(walk, node, left, right, widest_angle, state)
                code.words[0, 1], code.words[1, 0], code.words[1, 1] = left, ops[node], right
                run(code, 0, block, 0, 1, block[node * WIDTH :], 0)
                continue
            is_column = ops[node] == VARIABLE and value < columns
            if ops[node] != CONSTANT and not is_column:
                parameter = int(value) - columns
                if np.isnan(walk.values[parameter]):
                    walk.values[parameter] = _between(state, 0.3, 3.0)
                    parameters[node], scalable[node] = parameter, True
                value = walk.values[parameter]
            for row in range(WIDTH):
                outputs[node, row] = probe[int(value), row] if is_column else value


@helper
def _between(state: np.ndarray, low: float, high: float) -> float:
    """Evenly in logs."""
    return low * (high / low) ** uniform(state)


@helper
def _sign(state: np.ndarray, odds_of_plus: float) -> float:
    return 1.0 if uniform(state) < odds_of_plus else -1.0


@helper
def _prepare(
    walk: _Walk, node: int, left: int, right: int, widest_angle: float, state: np.ndarray
) -> bool:
    """Scale a node's operands to suit it. Says whether its own result can still be scaled."""
    ops, scalable, row = walk.ops, walk.scalable, below(state, WIDTH)
    operation, factor = ops[node], 1.0
    side = right if scalable[right] else left
    if not scalable[side] or operation in (op.MUL, op.DIV):
        return scalable[side]
    value, is_scalable = walk.outputs[side, row], False
    exponent = _EXPONENTS[0] + uniform(state) * (_EXPONENTS[1] - _EXPONENTS[0])
    if operation == op.POW:
        factor = exponent / value if side == right else _between(state, 0.3, 3.0) / value
        is_scalable = scalable[left]
    elif left != right:
        other = walk.outputs[left + right - side, row] * (-1 if operation == op.ADD else 1)
        # As often as not the two meet on this row, which places a peak, an edge or a kink.
        balance = _between(state, 1 / _BALANCE, _BALANCE) * _sign(state, 0.25)
        factor = other / value * (1.0 if uniform(state) < 0.4 else balance)
        is_scalable = scalable[left] and scalable[right]
    elif _DEGREES[operation]:
        factor, is_scalable = (np.sign(value) if _DEGREES[operation] % 1 else 1.0), True
    elif operation in (op.LOG, op.BARE_LOG):
        factor = _between(state, 0.1, 10.0) / value
    elif (
        ops[side] == op.MUL
        and ops[side - 1] == op.BARE_LOG
        and walk.parameters[side - 1 - walk.sizes[side - 1]] >= 0
    ):
        factor = exponent / walk.outputs[side - 1 - walk.sizes[side - 1], row]
    else:
        low = high = value
        for each in walk.outputs[side]:
            low, high = min(low, each), max(high, each)
        if operation in (op.ASIN, op.BARE_ASIN, op.ACOS):
            factor = _between(state, 0.3, 1.0) / max(high, -low)
        elif operation in (op.SIN, op.COS, op.TAN):
            factor = _between(state, 1.5, widest_angle) / (high - low)
        else:
            # An argument that spans decades may bend among its small values.
            reach = high - low if uniform(state) < 0.7 else min(high - low, 10 * abs(value))
            factor = _between(state, *_BENDS) / reach * _sign(state, 0.3) * np.sign(value)
    if np.isfinite(factor) and factor != 0:
        _rescale(walk, side, factor)
    return is_scalable


@helper
def _rescale(walk: _Walk, root: int, factor: float) -> None:
    """Multiply a scalable subtree, by passing the factor down to its unknown parameters."""
    ops, factors, first = walk.ops, walk.factors, root + 1 - walk.sizes[root]
    for row in range(WIDTH):
        walk.outputs[root, row] *= factor
    for node in range(first, root):
        factors[node] = 1.0
    factors[root] = factor
    for node in range(root, first - 1, -1):
        arity, factor = ARITY[ops[node]], factors[node]
        if arity == 0 or factor == 1:
            if walk.parameters[node] >= 0:
                walk.values[walk.parameters[node]] *= factor
            continue
        left, right = node - 1 - (arity == 2) * walk.sizes[node - 1], node - 1
        if ops[node] in (op.MUL, op.DIV) and walk.scalable[left]:
            factors[left] = factor
        elif ops[node] in (op.MUL, op.DIV):
            factors[right] = factor if ops[node] == op.MUL else 1 / factor
        elif arity == 1 or ops[node] == op.POW:
            degree = _DEGREES[ops[node]] if arity == 1 else walk.outputs[right, 0]
            factors[left] = abs(factor) ** (1 / degree) * (
                np.sign(factor) if degree % 2 == 1 else 1
            )
        else:
            factors[left] = factors[right] = factor
