"""Runs a model's steps in float64. Step i defines the variable after those before it."""

import numpy as np

from flashd.backends.code import Code
from flashd.backends.cpu.interpreter import TILE, run
from flashd.jit import helper, jit

WIDTH = TILE // 2
_BLOCK_TILES, _BLOCK_CELLS = 16, 2**16  # a block stays in the L2 cache
NO_COLUMNS, _NONE_READ = np.empty((0, 0)), np.empty(0, np.int64)


def predict(code: Code, features: np.ndarray) -> np.ndarray:
    """The last step's output on float64 `features[feature, row]`, on the calling thread."""
    features, out = np.require(features, np.float64, ["C", "W"]), np.empty(features.shape[1])
    predict_rows(code, NO_COLUMNS, _NONE_READ, features, 0, len(out), out)
    return out


@jit
def predict_rows(
    code: Code,
    columns: np.ndarray,
    read: np.ndarray,
    more: np.ndarray,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    """The steps read those of the columns, then `more`."""
    inputs, steps = len(read) + len(more), len(code.starts) - 1
    stride = (inputs + steps) * WIDTH
    most_tiles = max(1, min(_BLOCK_CELLS // stride, _BLOCK_TILES, -(-(stop - start) // WIDTH)))
    block = new_block(most_tiles * stride)
    for first in range(start, stop, most_tiles * WIDTH):
        last = min(first + most_tiles * WIDTH, stop)
        rows = range(first, last, WIDTH)
        for at in range(inputs):
            values = columns[read[at]] if at < len(read) else more[at - len(read)]
            copy_in(values[first:last], block[at * WIDTH :], stride)
        for step in range(steps):
            run(code, step, block, stride, len(rows), block[(inputs + step) * WIDTH :], stride)
        for tile, row in enumerate(rows):
            _copy(block[(tile + 1) * stride - WIDTH :], out[row:stop])


@jit
def new_block(cells: int) -> np.ndarray:
    """Zeros that start on a cache line."""
    memory = np.zeros(cells + 8)
    return memory[-np.int64(memory.ctypes.data) % 64 // 8 :]


@helper
def copy_in(values: np.ndarray, column: np.ndarray, stride: int) -> None:
    for tile, row in enumerate(range(0, len(values), WIDTH)):
        _copy(values[row:], column[tile * stride :])


@helper
def _copy(source: np.ndarray, into: np.ndarray) -> None:
    for lane in range(min(WIDTH, len(source), len(into))):
        into[lane] = source[lane]
