"""Compiled loops over float32 data stored flat as tiles of [column][row].

A block of a few tiles stays in the L2 cache while a whole batch of programs runs over it.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from flashd.backends.code import Code
from flashd.backends.cpu.interpreter import TILE, run
from flashd.backends.cpu.reductions import (
    PATCH_COLUMNS,
    PATCH_ROWS,
    add_patch,
    centre_and_sum,
    dot_column,
    least_and_greatest,
)
from flashd.backends.frame import Moments
from flashd.jit import helper, jit

BLOCK = 2048
PRODUCT_BLOCK = 1024
PRODUCT_STRIDE = PRODUCT_BLOCK + 16  # off a multiple of the page size, or lines would collide
PANEL = 64  # vectors of outputs that stay in the L2 cache together
SHIFT, TOTAL, SQUARE, LOW, HIGH, ABSOLUTE, CROSS = range(7)


_sched_yield = types.ExternalFunction("sched_yield", types.int32())


@helper
def _give_way(gives_way: bool, step: int) -> None:
    """Every few steps. A low priority alone can leave a prediction waiting for the timer's tick."""
    if gives_way and step % 32 == 0:
        _sched_yield()


@helper
def _tiles(start: int, stop: int) -> int:
    return (stop + TILE - 1) // TILE - start // TILE


@helper
def _mask(out: np.ndarray, start: int, stop: int, value: float) -> None:
    """Overwrite what `run` wrote for rows outside `start:stop`."""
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


@helper
def _copy_tile(source: np.ndarray, into: np.ndarray) -> None:
    for lane in range(TILE):
        into[lane] = source[lane]


class Request(NamedTuple):
    """What to sum. With `read`, the code is from `with_shared_steps`."""

    code: Code
    read: np.ndarray
    windows: np.ndarray  # one for all programs, or one each
    targets: np.ndarray
    weight: int  # negative for none
    extremes: bool
    absolute: bool
    gives_way: bool


@helper
def _share(
    request: Request, steps: int, data: np.ndarray, stride: int, tiles: int, into: np.ndarray
) -> None:
    """Copy the columns read, and compute the shared steps beside them."""
    code, read = request.code, request.read
    width = (len(read) + steps) * TILE
    for tile in range(tiles):
        for place, column in enumerate(read):
            _copy_tile(data[tile * stride + column * TILE :], into[tile * width + place * TILE :])
    for step in range(steps):
        _give_way(request.gives_way, step)
        run(code, step, into, width, tiles, into[(len(read) + step) * TILE :], width)


@helper
def _add_moments(
    request: Request,
    data: np.ndarray,
    stride: int,
    start: int,
    stop: int,
    scratch: np.ndarray,
    into: np.ndarray,
) -> None:
    """Of the outputs that `run` has left at the start of `scratch`."""
    out, errors, shift = scratch, scratch[BLOCK:], np.float32(into[SHIFT])
    targets, weight = request.targets, request.weight * TILE
    target, tiles = targets[0] * TILE, _tiles(start, stop)
    _mask(out, start, stop, shift)
    if request.extremes:
        low, high = least_and_greatest(out, tiles)
        into[LOW], into[HIGH] = min(into[LOW], low), max(into[HIGH], high)
    if request.absolute:
        _subtract(out, data, stride, tiles, errors, target)
        _mask(errors, start, stop, np.float32(0))
        into[ABSOLUTE] += centre_and_sum(errors, tiles, data, stride, target, weight, 0)[0]
    total, square, cross = centre_and_sum(out, tiles, data, stride, target, weight, shift)
    into[TOTAL] += total
    into[SQUARE] += square
    into[CROSS] += cross
    for other in range(1, len(targets)):
        into[CROSS + other] += dot_column(out, tiles, data, stride, targets[other] * TILE)


@jit
def score(
    request: Request, rows: tuple[int, int], data: np.ndarray, stride: int, sums: np.ndarray
) -> None:
    """Add each program's moments over some rows, which start on a block, to `sums`."""
    code, windows = request.code, request.windows
    steps = len(code.starts) - 1 - len(sums)
    width = (len(request.read) + steps) * TILE if len(request.read) else stride
    memory = np.empty(
        2 * BLOCK + 16 + (BLOCK // TILE * width if len(request.read) else 0), np.float32
    )
    scratch = memory[-np.int64(memory.ctypes.data) % 64 // 4 :]
    for program in range(len(sums)):
        sums[program, SHIFT] = sums[program, LOW] = sums[program, HIGH] = np.nan
    # A first pass finds the shift of programs whose window began before these rows.
    for block in range(rows[0] - BLOCK, rows[1], BLOCK):
        prepared = -1
        for program in range(len(sums)):
            own = program if len(windows) > 1 else 0
            first, last = windows[own, 0], windows[own, 1]
            start, stop = max(first, block), min(last, block + BLOCK)
            if block < rows[0]:
                start, stop = first, first + (first < rows[0] < last)
            if start >= stop:
                continue
            _give_way(request.gives_way, program)
            base = start - start % TILE
            here = data[base // TILE * stride :]
            if len(request.read):
                if prepared != base:
                    _share(request, steps, here, stride, _tiles(start, stop), scratch[2 * BLOCK :])
                here, prepared = scratch[2 * BLOCK :], base
            run(code, steps + program, here, width, _tiles(start, stop), scratch, TILE)
            into = sums[program]
            if first == start:
                into[SHIFT] = into[LOW] = into[HIGH] = scratch[start - base]
            if block >= rows[0]:
                _add_moments(request, here, width, start - base, stop - base, scratch, into)


@jit
def merged(sums: np.ndarray) -> Moments:
    """Of `sums[segment, program, moment]`, with the segments taken in order."""
    count = sums.shape[1]
    own, cross = np.empty((CROSS, count)), np.empty((count, sums.shape[2] - CROSS))
    for program in range(count):
        for moment in range(sums.shape[2]):
            total = sums[0, program, moment]
            for segment in range(1, len(sums)):
                more = sums[segment, program, moment]
                if moment == LOW:
                    total = np.fmin(total, more)
                elif moment in (SHIFT, HIGH):
                    total = np.fmax(total, more)
                else:
                    total += more
            if moment < CROSS:
                own[moment, program] = total
            else:
                cross[program, moment - CROSS] = total
    return Moments(own[SHIFT], own[TOTAL], own[SQUARE], own[LOW], own[HIGH], own[ABSOLUTE], cross)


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
    gives_way: bool,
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
        tiles, here = _tiles(start, stop), data[block // TILE * stride :]
        if weight >= 0:
            _take_roots(roots, here, stride, tiles, weight)
        for program in range(count):
            _give_way(gives_way, program)
            out = scratch[program * PRODUCT_STRIDE :]
            run(code, program, here, stride, tiles, out, TILE)
            if weight >= 0:
                for lane in range(tiles * TILE):
                    out[lane] *= roots[lane]
            _mask(out, start, stop, np.float32(0))
        for panel in range(0, count - right_at, PANEL):
            for i in range(panel if symmetric else 0, lefts, PATCH_ROWS):
                end = min(panel + PANEL, i + PATCH_ROWS if symmetric else count - right_at)
                _give_way(gives_way, i)
                left = scratch[i * PRODUCT_STRIDE :]
                for j in range(panel, end, PATCH_COLUMNS):
                    right = scratch[(right_at + j) * PRODUCT_STRIDE :]
                    patch = cells[i * pitch + j :]
                    add_patch(left, right, PRODUCT_STRIDE, tiles * TILE, patch, pitch)


@jit
def overwrite(
    code: Code,
    data: np.ndarray,
    stride: int,
    column: int,
    rows: tuple[int, int],
    out: np.ndarray,
    gives_way: bool,
) -> None:
    """The rows that pad the last tile stay zero."""
    for start in range(rows[0], rows[1], BLOCK):
        stop, here = min(start + BLOCK, rows[1]), data[start // TILE * stride :]
        _give_way(gives_way, 0)
        run(code, 0, here, stride, _tiles(start, stop), out, TILE)
        _mask(out, start, stop, np.float32(0))
        for tile in range(_tiles(start, stop)):
            _copy_tile(out[tile * TILE :], here[tile * stride + column * TILE :])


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
