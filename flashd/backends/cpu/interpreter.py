"""Runs one program on a few tiles of rows, with the accumulator in vector registers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from flashd.backends.code import (
    FROM_COLUMN,
    FROM_CONSTANT,
    FROM_STACK,
    LOAD,
    PUSH,
    REVERSES,
    SLOT_SHIFT,
    Code,
)
from flashd.backends.cpu.lanes import (
    INT32,
    INT64,
    REGISTER_FLOATS,
    Accumulator,
    Lanes,
    cases,
    data_pointers,
    out_of_line,
)
from flashd.backends.cpu.vector_math import BINARY, LONG, UNARY, WITH_A_CONSTANT
from flashd.jit import helper, intrinsic

TILE = 8 * REGISTER_FLOATS  # float32 rows: eight registers hide the latency of each operation
_PIECE = 48  # instructions whose branches the processor learns from one tile for the next
_POPS_SLOT_0 = FROM_STACK // FROM_CONSTANT  # a word without its operation
STACK_SLOTS = 32  # enough for 2^32 leaves


def _reversed(apply: Callable[[Lanes, Lanes], Lanes]) -> Callable[[Lanes, Lanes], Lanes]:
    return lambda accumulator, operand: apply(operand, accumulator)


_WITH_OPERAND: dict[int, Callable[[Lanes, Lanes], Lanes]] = {
    **BINARY,
    LOAD: lambda _, operand: operand,
    PUSH: lambda _, operand: operand,
    **{reverse: _reversed(BINARY[op]) for op, reverse in REVERSES.items()},
}
_INSTRUCTIONS = {
    operation + source: (operation, source)
    for operation in _WITH_OPERAND
    for source in (FROM_COLUMN, FROM_CONSTANT, FROM_STACK)
}


_LONG = LONG | {REVERSES[op] for op in LONG if op in REVERSES}


def _applied(operation: int, apply: Callable[..., Lanes], *operands: Lanes) -> Lanes:
    """Written in line, a long operation would push the accumulator out of its registers."""
    return out_of_line(apply, *operands) if operation in _LONG else apply(*operands)


def _emit(builder: ir.IRBuilder, width: int, arguments: list[Any]) -> None:
    words, constants, first, last, data, tile_at, out, out_at = arguments
    element = data.type.pointee
    tile = builder.gep(data, [tile_at])
    stack_memory = cgutils.alloca_once(builder, element, STACK_SLOTS * width)
    stack_memory.align = 64
    result = builder.gep(out, [out_at])
    accumulator = Accumulator(Lanes.load(builder, result, width))

    def row(base: Any, index: Any) -> Any:
        return builder.gep(base, [builder.mul(builder.zext(index, INT64), INT64(width))])

    with cgutils.for_range(builder, last, start=first) as loop:
        word_at = builder.gep(words, [builder.shl(loop.index, INT64(1))])
        word, argument = builder.load(word_at), builder.gep(word_at, [INT64(1)])

        def slot() -> Any:
            return row(stack_memory, builder.lshr(word, INT32(SLOT_SHIFT)))

        def operand(source: int) -> Lanes:
            if source == FROM_STACK:
                return Lanes.load(builder, slot(), width)
            if source == FROM_COLUMN:
                return Lanes.load(builder, row(tile, builder.load(argument)), width)
            if element == ir.DoubleType():
                return Lanes.splat(
                    builder, builder.load(builder.gep(constants, [loop.index])), width
                )
            return Lanes.splat(builder, builder.load(builder.bitcast(argument, data.type)), width)

        selector = builder.and_(word, INT32((1 << SLOT_SHIFT) - 1))
        for number in cases(builder, selector, [*_INSTRUCTIONS, *UNARY]):
            if number in UNARY:
                accumulator.set(_applied(number, UNARY[number], accumulator.get()))
                continue
            operation, source = _INSTRUCTIONS[number]
            if operation == PUSH:
                accumulator.get().store(slot())
            apply = _WITH_OPERAND[operation]
            if source == FROM_CONSTANT:
                apply = WITH_A_CONSTANT.get(operation, apply)
            accumulator.set(_applied(operation, apply, accumulator.get(), operand(source)))
    accumulator.get().store(result)


@intrinsic
def _interpret(
    _: Any,
    words: Any,
    constants: Any,
    first: Any,
    last: Any,
    data: Any,
    tile_at: Any,
    out: Any,
    out_at: Any,
) -> Any:
    """Run instructions `first:last` on the [column, row] tile at `data[tile_at]`.

    The accumulator starts from, and ends in, `out[out_at]`.
    """
    width = TILE * 32 // data.dtype.bitwidth
    index = types.int64

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        _emit(builder, width, data_pointers(context, builder, signature, values))

    return types.void(words, constants, index, index, data, index, out, index), generate


@helper
def run(
    code: Code,
    program: int,
    data: np.ndarray,
    stride: int,
    tiles: int,
    out: np.ndarray,
    out_stride: int,
) -> None:
    """A long program runs in pieces, each of which ends with an empty stack.

    So `out` must be no column that the program reads.
    """
    first, end = code.starts[program], code.starts[program + 1]
    while first < end:
        last = min(first + _PIECE, end)
        while last < end and code.words[last - 1, 0] // FROM_CONSTANT != _POPS_SLOT_0:
            last += 1
        for tile in range(tiles):
            at, out_at = tile * stride, tile * out_stride
            _interpret(code.words, code.constants, first, last, data, at, out, out_at)
        first = last
