"""Runs a model's steps in float64. Step i defines the variable after those before it."""

import numpy as np

from flashd.backends.code import Code
from flashd.backends.cpu.interpreter import TILE, run
from flashd.jit import helper, jit

_WIDTH = TILE // 2
_BLOCK_TILES, _BLOCK_CELLS = 16, 2**16  # a block stays in the L2 cache


def predict(code: Code, features: np.ndarray) -> np.ndarray:
    """The last step's output on float64 `features[feature, row]`, on the calling thread."""
    out = np.empty(features.shape[1])
    predict_rows(code, np.require(features, np.float64, ["C", "W"]), 0, len(out), out)
    return out


@jit
def predict_rows(code: Code, features: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    inputs, steps = len(features), len(code.starts) - 1
    stride = (inputs + steps) * _WIDTH
    most_tiles = max(1, min(_BLOCK_CELLS // stride, _BLOCK_TILES, -(-(stop - start) // _WIDTH)))
    memory = np.zeros(most_tiles * stride + 8)
    block = memory[-np.int64(memory.ctypes.data) % 64 // 8 :]
    for first in range(start, stop, most_tiles * _WIDTH):
        rows = range(first, min(first + most_tiles * _WIDTH, stop), _WIDTH)
        for feature in range(inputs):
            for tile, row in enumerate(rows):
                into = block[tile * stride + feature * _WIDTH :]
                _copy(features[feature, row:stop], into)
        for step in range(steps):
            run(code, step, block, stride, len(rows), block[(inputs + step) * _WIDTH :], stride)
        for tile, row in enumerate(rows):
            _copy(block[(tile + 1) * stride - _WIDTH :], out[row:stop])


@helper
def _copy(source: np.ndarray, into: np.ndarray) -> None:
    for lane in range(min(_WIDTH, len(source), len(into))):
        into[lane] = source[lane]
