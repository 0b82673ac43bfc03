"""Compiled loops over float32 data stored flat as tiles of [column][row].

A block of a few tiles stays in the L2 cache while a whole batch of programs runs over it.
"""

import numpy as np

from flashd.backends.code import Code
from flashd.backends.cpu.interpreter import TILE, interpret
from flashd.backends.cpu.reductions import (
    PATCH_COLUMNS,
    PATCH_ROWS,
    add_patch,
    centre_and_sum,
    dot_column,
    least_and_greatest,
)
from flashd.jit import helper, jit

BLOCK = 2048
PRODUCT_BLOCK = 1024
PRODUCT_STRIDE = PRODUCT_BLOCK + 16  # off a multiple of the page size, or lines would collide
PANEL = 64  # vectors of outputs that stay in the L2 cache together
SHIFT, TOTAL, SQUARE, LOW, HIGH, ABSOLUTE, CROSS = range(7)


@helper
def _run(
    code: Code, program: int, data: np.ndarray, stride: int, start: int, stop: int, out: np.ndarray
) -> None:
    """Fill `out` with the outputs on the tiles that hold rows `start:stop`."""
    first, last = code.starts[program], code.starts[program + 1]
    for tile in range(start // TILE, (stop + TILE - 1) // TILE):
        out_at = (tile - start // TILE) * TILE
        interpret(TILE, code.words, code.constants, first, last, data, tile * stride, out, out_at)


@helper
def _mask(out: np.ndarray, start: int, stop: int, value: float) -> None:
    """Overwrite what `_run` wrote for rows outside `start:stop`."""
    for lane in range(start % TILE):
        out[lane] = value
    tail = out[stop - start + start % TILE :]
    for lane in range(-stop % TILE):
        tail[lane] = value


@helper
def _subtract(
    out: np.ndarray, data: np.ndarray, stride: int, tiles: int, into: np.ndarray, target: int
) -> None:
    for tile in range(tiles):
        outputs, errors = out[tile * TILE :], into[tile * TILE :]
        targets = data[tile * stride + target :]
        for lane in range(TILE):
            errors[lane] = abs(outputs[lane] - targets[lane])


@jit
def score(
    code: Code,
    programs: tuple[int, int],
    windows: np.ndarray,
    rows: tuple[int, int],
    data: np.ndarray,
    stride: int,
    targets: np.ndarray,
    weight: int,
    wanted: tuple[bool, bool],
    scratch: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add some programs' moments over some rows, which start on a block, to `sums`."""
    out, errors = scratch[:BLOCK], scratch[BLOCK:]
    extremes, absolute = wanted
    target, weight = targets[0] * TILE, weight * TILE
    for block in range(rows[0], rows[1], BLOCK):
        for program in range(programs[0], programs[1]):
            own = program if len(windows) > 1 else 0
            first = windows[own, 0]
            start, stop = max(first, block), min(windows[own, 1], block + BLOCK)
            if start >= stop:
                continue
            into = sums[program]
            if first < block == rows[0]:
                _run(code, program, data, stride, first, first + 1, out)
                into[SHIFT] = into[LOW] = into[HIGH] = out[first % TILE]
            _run(code, program, data, stride, start, stop, out)
            if first == start:
                into[SHIFT] = into[LOW] = into[HIGH] = out[first % TILE]
            shift = np.float32(into[SHIFT])
            _mask(out, start, stop, shift)
            tiles = (stop + TILE - 1) // TILE - start // TILE
            here = data[start // TILE * stride :]
            if extremes:
                low, high = least_and_greatest(out, tiles)
                into[LOW], into[HIGH] = min(into[LOW], low), max(into[HIGH], high)
            if absolute:
                _subtract(out, here, stride, tiles, errors, target)
                _mask(errors, start, stop, np.float32(0))
                into[ABSOLUTE] += centre_and_sum(errors, tiles, here, stride, target, weight, 0)[0]
            total, square, cross = centre_and_sum(out, tiles, here, stride, target, weight, shift)
            into[TOTAL] += total
            into[SQUARE] += square
            into[CROSS] += cross
            for other in range(1, len(targets)):
                into[CROSS + other] += dot_column(out, tiles, here, stride, targets[other] * TILE)


@helper
def _take_roots(out: np.ndarray, data: np.ndarray, stride: int, tiles: int, weight: int) -> None:
    """Both sides of a product take the weight's root, so one buffer can serve as both."""
    for tile in range(tiles):
        outputs, weights = out[tile * TILE :], data[tile * stride + weight * TILE :]
        for lane in range(TILE):
            outputs[lane] = np.sqrt(weights[lane])


@jit
def multiply(
    code: Code,
    lefts: int,
    rows: tuple[int, int],
    data: np.ndarray,
    stride: int,
    weight: int,
    scratch: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add products of the first `lefts` programs with the rest to `sums`.

    With no rest, add at least the lower triangle of their products with themselves.
    """
    count = len(code.starts) - 1
    symmetric = lefts == count
    right_at, pitch = (0 if symmetric else lefts), sums.shape[1]
    cells = sums.reshape(-1)
    roots = scratch[(count + PATCH_ROWS) * PRODUCT_STRIDE :]
    for block in range(rows[0] - rows[0] % TILE, rows[1], PRODUCT_BLOCK):
        start, stop = max(block, rows[0]), min(block + PRODUCT_BLOCK, rows[1])
        tiles = (stop - block + TILE - 1) // TILE
        if weight >= 0:
            _take_roots(roots, data[block // TILE * stride :], stride, tiles, weight)
        for program in range(count):
            out = scratch[program * PRODUCT_STRIDE :]
            _run(code, program, data, stride, start, stop, out)
            if weight >= 0:
                for lane in range(tiles * TILE):
                    out[lane] *= roots[lane]
            _mask(out, start, stop, np.float32(0))
        for panel in range(0, count - right_at, PANEL):
            for i in range(panel if symmetric else 0, lefts, PATCH_ROWS):
                end = min(panel + PANEL, i + PATCH_ROWS if symmetric else count - right_at)
                left = scratch[i * PRODUCT_STRIDE :]
                for j in range(panel, end, PATCH_COLUMNS):
                    right, patch = (
                        scratch[(right_at + j) * PRODUCT_STRIDE :],
                        cells[i * pitch + j :],
                    )
                    add_patch(left, right, PRODUCT_STRIDE, tiles * TILE, patch, pitch)


@jit
def overwrite(
    code: Code, data: np.ndarray, stride: int, column: int, rows: tuple[int, int]
) -> None:
    """The rows that pad the last tile stay zero."""
    for start in range(rows[0], rows[1], TILE):
        stop, out = min(start + TILE, rows[1]), data[start // TILE * stride + column * TILE :]
        _run(code, 0, data, stride, start, stop, out)
        _mask(out, start, stop, np.float32(0))


@jit
def gather(
    data: np.ndarray,
    stride: int,
    rows: np.ndarray,
    columns: np.ndarray,
    into: np.ndarray,
    into_stride: int,
) -> None:
    offsets = np.empty(TILE, np.uint64)
    for start in range(0, len(rows), TILE):
        count = min(TILE, len(rows) - start)
        for lane in range(count):
            offsets[lane] = rows[start + lane] // TILE * stride + rows[start + lane] % TILE
        for column in range(len(columns)):
            source = data[columns[column] * TILE :]
            out = into[start // TILE * into_stride + column * TILE :]
            for lane in range(count):
                out[lane] = source[offsets[lane]]
