"""Sums over a block of outputs, in vector registers and in a fixed order."""

from collections.abc import Iterator
from itertools import product
from operator import add
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from flashd.backends.cpu.interpreter import TILE
from flashd.backends.cpu.lanes import INT64, REGISTER_FLOATS, Accumulator, Lanes, data_pointers
from flashd.jit import intrinsic

_WIDTH = 2 * REGISTER_FLOATS  # two chains of additions, to hide their latency
# The patch of a matrix product whose sums fit the register file.
PATCH_ROWS, PATCH_COLUMNS = 4, 4 if REGISTER_FLOATS == 16 else 2
_INDEX = types.int64


def _filled(builder: ir.IRBuilder, count: int, width: int = _WIDTH) -> list[Accumulator]:
    return [Accumulator(Lanes.splat(builder, ir.FloatType()(0), width)) for _ in range(count)]


def _add_product(total: Accumulator, a: Lanes, b: Lanes) -> None:
    total.set(a.fma(b, total.get()))


def _walk(
    builder: ir.IRBuilder, out: Any, tiles: Any, data: Any, stride: Any, *columns_at: Any
) -> Iterator[list[Any]]:
    """Pointers that step through a block's outputs and, beside them, through some columns."""
    with cgutils.for_range(builder, tiles) as loop:
        tile = builder.gep(data, [builder.mul(loop.index, stride)])
        bases = [builder.gep(out, [builder.mul(loop.index, INT64(TILE))])]
        bases += [builder.gep(tile, [at]) for at in columns_at]
        for offset in range(0, TILE, _WIDTH):
            yield [builder.gep(base, [INT64(offset)]) for base in bases]


@intrinsic
def centre_and_sum(
    _: Any, out: Any, tiles: Any, data: Any, stride: Any, target: Any, weight: Any, shift: Any
) -> Any:
    """With u = out - shift: leave w u in `out`, and return the sums of w u, w u u and w u y.

    `target` and `weight` are offsets into the first tile; a negative `weight` means ones.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        *block, target, weight, shift = data_pointers(context, builder, signature, values)
        centre = Lanes.splat(builder, shift, _WIDTH)
        total, square, cross = sums = _filled(builder, 3)
        with builder.if_else(builder.icmp_signed(">=", weight, INT64(0))) as branches:
            for branch, weighted in zip(branches, (True, False), strict=True):
                with branch:
                    for v_at, y_at, w_at in _walk(builder, *block, target, weight):
                        u = Lanes.load(builder, v_at, _WIDTH) - centre
                        wu = u * Lanes.load(builder, w_at, _WIDTH) if weighted else u
                        wu.store(v_at)
                        total.set(total.get() + wu)
                        _add_product(square, wu, u)
                        _add_product(cross, wu, Lanes.load(builder, y_at, _WIDTH))
        folded = [each.get().fold(add) for each in sums]
        return context.make_tuple(builder, signature.return_type, folded)

    returns = types.UniTuple(types.float32, 3)
    return returns(out, _INDEX, data, _INDEX, _INDEX, _INDEX, types.float32), generate


@intrinsic
def dot_column(_: Any, out: Any, tiles: Any, data: Any, stride: Any, column: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        (total,) = _filled(builder, 1)
        for pointers in _walk(builder, *data_pointers(context, builder, signature, values)):
            _add_product(total, *(Lanes.load(builder, at, _WIDTH) for at in pointers))
        return total.get().fold(add)

    return types.float32(out, _INDEX, data, _INDEX, _INDEX), generate


@intrinsic
def least_and_greatest(_: Any, out: Any, tiles: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        out, tiles = data_pointers(context, builder, signature, values)
        picks = (lambda a, b: a.where(a < b, b), lambda a, b: a.where(a > b, b))
        extremes = [(Accumulator(Lanes.load(builder, out, _WIDTH)), pick) for pick in picks]
        for (at,) in _walk(builder, out, tiles, out, INT64(0)):
            for extreme, pick in extremes:
                extreme.set(pick(extreme.get(), Lanes.load(builder, at, _WIDTH)))
        folded = [extreme.get().fold(pick) for extreme, pick in extremes]
        return context.make_tuple(builder, signature.return_type, folded)

    return types.UniTuple(types.float32, 2)(out, _INDEX), generate


@intrinsic
def add_patch(_: Any, left: Any, right: Any, stride: Any, rows: Any, sums: Any, pitch: Any) -> Any:
    """Add to `sums` the dot products of the first few vectors of `left` and of `right`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        left, right, stride, rows, sums, pitch = data_pointers(context, builder, signature, values)
        cells = list(product(range(PATCH_ROWS), range(PATCH_COLUMNS)))
        totals = _filled(builder, len(cells), REGISTER_FLOATS)

        def at(base: Any, line: int, step: Any, offset: Any) -> Any:
            return builder.gep(base, [builder.add(builder.mul(step, INT64(line)), offset)])

        with cgutils.for_range_slice(builder, INT64(0), rows, INT64(REGISTER_FLOATS)) as (row, _):
            for (i, j), total in zip(cells, totals, strict=True):
                a = Lanes.load(builder, at(left, i, stride, row), REGISTER_FLOATS)
                _add_product(total, a, Lanes.load(builder, at(right, j, stride, row), a.width))
        for (i, j), total in zip(cells, totals, strict=True):
            cell = at(sums, i, pitch, INT64(j))
            addend = builder.fpext(total.get().fold(add), ir.DoubleType())
            builder.store(builder.fadd(builder.load(cell), addend), cell)

    return types.void(left, right, _INDEX, _INDEX, sums, _INDEX), generate


@intrinsic
def dot_float64(_: Any, block: Any, left: Any, right: Any, tiles: Any, stride: Any) -> Any:
    """Of the two columns of a float64 block that start at those offsets."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        block, left, right, tiles, stride = data_pointers(context, builder, signature, values)
        total = Accumulator(Lanes.splat(builder, ir.DoubleType()(0), _WIDTH))
        with cgutils.for_range(builder, tiles) as loop:
            tile = builder.gep(block, [builder.mul(loop.index, stride)])
            for offset in map(INT64, range(0, TILE // 2, _WIDTH)):
                pointers = (builder.gep(tile, [builder.add(at, offset)]) for at in (left, right))
                _add_product(total, *(Lanes.load(builder, at, _WIDTH) for at in pointers))
        return total.get().fold(add)

    return types.float64(block, _INDEX, _INDEX, _INDEX, _INDEX), generate
