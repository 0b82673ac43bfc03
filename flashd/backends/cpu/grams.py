"""Runs routines in float64, and sums the products of their results."""

import numpy as np

from flashd.backends.cpu.interpreter import run
from flashd.backends.cpu.prediction import WIDTH, copy_in, new_block
from flashd.backends.cpu.reductions import dot_float64
from flashd.backends.precise import Routines
from flashd.jit import helper, jit

_BLOCK_TILES = 4  # the steps of a formula and its derivatives then stay in the L2 cache


@jit
def add_grams(
    routines: Routines,
    trials: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    grams: np.ndarray,
) -> None:
    """As `PreciseFrame.grams` has it."""
    (inputs, rows), firsts, most = columns.shape, routines.firsts, 0
    for routine in trials:
        most = max(most, routines.parameters[routine] + firsts[routine + 1] - firsts[routine])
    stride = (inputs + most) * WIDTH
    # The block's length decides the order of the sums, so it must not depend on the batch.
    block = new_block(_BLOCK_TILES * stride)
    for first in range(0, rows, _BLOCK_TILES * WIDTH):
        count = min(_BLOCK_TILES * WIDTH, rows - first)
        tiles = -(-count // WIDTH)
        for column in range(inputs):
            copy_in(columns[column, first : first + count], block[column * WIDTH :], stride)
        for trial, routine in enumerate(trials):
            at = inputs * WIDTH
            for parameter in range(routines.parameters[routine]):
                _fill(block[at:], stride, tiles, values[trial, parameter])
                at += WIDTH
            for step in range(firsts[routine], firsts[routine + 1]):
                run(routines.code, step, block, stride, tiles, block[at:], stride)
                at += WIDTH
            results = routines.results[routine]
            _add_products(block[at - results * WIDTH :], stride, count, results, grams[trial])


@helper
def _fill(column: np.ndarray, stride: int, tiles: int, value: float) -> None:
    for tile in range(tiles):
        lanes = column[tile * stride :]
        for lane in range(WIDTH):
            lanes[lane] = value


@helper
def _add_products(
    results: np.ndarray, stride: int, rows: int, count: int, gram: np.ndarray
) -> None:
    tiles = -(-rows // WIDTH)
    for i in range(count):
        padding = results[(tiles - 1) * stride + i * WIDTH + rows % WIDTH :]
        for lane in range(-rows % WIDTH):
            padding[lane] = 0
        for j in range(i + 1):
            gram[i, j] += dot_float64(results, i * WIDTH, j * WIDTH, tiles, stride)
            gram[j, i] = gram[i, j]
