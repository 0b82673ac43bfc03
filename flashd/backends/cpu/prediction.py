"""Runs a model's steps in float64. Step i defines the variable after those before it."""

import numpy as np

from flashd.backends.code import Code
from flashd.backends.cpu.interpreter import TILE, interpret
from flashd.jit import jit

_WIDTH = TILE // 2


def predict(code: Code, features: np.ndarray) -> np.ndarray:
    """The last step's output on float64 `features[feature, row]`, on the calling thread."""
    out = np.empty(features.shape[1])
    predict_rows(*code[:3], np.require(features, np.float64, "CW"), 0, len(out), out)
    return out


@jit
def predict_rows(
    words: np.ndarray,
    constants: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    inputs, steps = len(features), len(starts) - 1
    memory = np.zeros((inputs + steps) * _WIDTH + 8)
    tile = memory[-np.int64(memory.ctypes.data) % 64 // 8 :]
    for row in range(start, stop, _WIDTH):
        count = min(_WIDTH, stop - row)
        for feature in range(inputs):
            source, into = features[feature, row:], tile[feature * _WIDTH :]
            for lane in range(count):
                into[lane] = source[lane]
        for step in range(steps):
            first, last, at = starts[step], starts[step + 1], (inputs + step) * _WIDTH
            interpret(_WIDTH, words, constants, first, last, tile, 0, tile, at)
        for lane in range(count):
            out[row + lane] = tile[(inputs + steps - 1) * _WIDTH + lane]
