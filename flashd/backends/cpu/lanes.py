"""Vector registers for numba intrinsics: arithmetic on `Lanes` writes LLVM instructions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils

_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
REGISTER_FLOATS = 16 if "+avx512f" in _FEATURES else 8

INT32, INT64 = ir.IntType(32), ir.IntType(64)


def _arithmetic(on_floats: str, on_integers: str, reverse: bool = False) -> Callable[..., Lanes]:
    def method(self: Lanes, other: Lanes | float) -> Lanes:
        operands = (self.value, self.like(other).value)
        emit = getattr(self.builder, on_integers if self.integral else on_floats)
        return self._of(emit(*(operands[::-1] if reverse else operands)))

    return method


@dataclass(frozen=True)
class Lanes:
    builder: ir.IRBuilder
    value: Any

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", reverse=True)
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __truediv__ = _arithmetic("fdiv", "sdiv")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "ashr")
    __xor__ = _arithmetic("", "xor")

    @staticmethod
    def load(builder: ir.IRBuilder, pointer: Any, width: int) -> Lanes:
        vector = ir.VectorType(pointer.type.pointee, width)
        return Lanes(builder, builder.load(builder.bitcast(pointer, vector.as_pointer()), align=4))

    @staticmethod
    def splat(builder: ir.IRBuilder, scalar: Any, width: int) -> Lanes:
        empty = ir.Constant(ir.VectorType(scalar.type, width), ir.Undefined)
        first = builder.insert_element(empty, scalar, INT32(0))
        return Lanes(
            builder, builder.shuffle_vector(first, empty, ir.VectorType(INT32, width)(None))
        )

    def store(self, pointer: Any) -> None:
        target = self.builder.bitcast(pointer, self.value.type.as_pointer())
        self.builder.store(self.value, target, align=4)

    @property
    def width(self) -> int:
        return self.value.type.count

    @property
    def integral(self) -> bool:
        return isinstance(self.value.type.element, ir.IntType)

    @property
    def double(self) -> bool:
        return isinstance(self.value.type.element, ir.DoubleType)

    def _of(self, value: Any) -> Lanes:
        return Lanes(self.builder, value)

    def like(self, other: Lanes | float) -> Lanes:
        if isinstance(other, Lanes):
            return other
        return Lanes.splat(self.builder, self.value.type.element(other), self.width)

    def _declare(self, name: str, returns: Any, operands: list[Any]) -> Any:
        suffix = f"v{self.width}f{64 if self.double else 32}"
        signature = ir.FunctionType(returns, [operand.type for operand in operands])
        return cgutils.get_or_insert_function(self.builder.module, signature, f"{name}.{suffix}")

    def llvm(self, name: str, *others: Lanes | float) -> Lanes:
        """Call one of LLVM's lane-wise intrinsics."""
        operands = [self.value, *(self.like(other).value for other in others)]
        function = self._declare(f"llvm.{name}", self.value.type, operands)
        return self._of(self.builder.call(function, operands))

    def through_c(self, name: str, *others: Lanes) -> Lanes:
        """Call a float64 function of the C library on one lane after another."""
        builder, element, double = self.builder, self.value.type.element, ir.DoubleType()
        signature = ir.FunctionType(double, [double] * (1 + len(others)))
        function = cgutils.get_or_insert_function(builder.module, signature, name)
        cells = [cgutils.alloca_once(builder, element, self.width) for _ in (self, *others)]
        for lanes, cell in zip((self, *others), cells, strict=True):
            lanes.store(cell)
        with cgutils.for_range(builder, INT64(self.width)) as loop:
            places = [builder.gep(cell, [loop.index]) for cell in cells]
            result = builder.call(
                function, [builder.fpext(builder.load(at), double) for at in places]
            )
            builder.store(builder.fptrunc(result, element), places[0])
        return Lanes.load(builder, cells[0], self.width)

    def fma(self, factor: Lanes | float, addend: Lanes | float) -> Lanes:
        return self.llvm("fma", factor, addend)

    def __abs__(self) -> Lanes:
        return self.llvm("fabs")

    def __lt__(self, other: Lanes | float) -> Lanes:
        return self._of(self.builder.fcmp_ordered("<", self.value, self.like(other).value))

    def __gt__(self, other: Lanes | float) -> Lanes:
        return self.like(other) < self

    def where(self, mask: Lanes, otherwise: Lanes | float) -> Lanes:
        return self._of(self.builder.select(mask.value, self.value, self.like(otherwise).value))

    def any(self) -> Any:
        packed = ir.IntType(self.width)
        return self.builder.icmp_unsigned("!=", self.builder.bitcast(self.value, packed), packed(0))

    def bits(self) -> Lanes:
        integers = ir.VectorType(INT64 if self.double else INT32, self.width)
        return self._of(self.builder.bitcast(self.value, integers))

    def from_bits(self, bits: Lanes) -> Lanes:
        return self._of(self.builder.bitcast(bits.value, self.value.type))

    def from_small_integers(self, integers: Lanes) -> Lanes:
        narrow = self.builder.trunc(integers.value, ir.VectorType(INT32, self.width))
        return self._of(self.builder.sitofp(narrow, self.value.type))

    def fold(self, combine: Callable[[Lanes, Lanes], Lanes]) -> Any:
        """Reduce to one scalar by halves, in a fixed order."""
        if self.width == 1:
            return self.builder.extract_element(self.value, INT32(0))
        half = self.width // 2
        masks = (ir.VectorType(INT32, half)(list(range(at, at + half))) for at in (0, half))
        low, high = (self.builder.shuffle_vector(self.value, self.value, mask) for mask in masks)
        return combine(self._of(low), self._of(high)).fold(combine)


class Accumulator:
    """Lanes that change in a loop. LLVM keeps them in registers."""

    def __init__(self, first: Lanes) -> None:
        self._builder = first.builder
        self._cell = cgutils.alloca_once(first.builder, first.value.type)
        self.set(first)

    def get(self) -> Lanes:
        return Lanes(self._builder, self._builder.load(self._cell))

    def set(self, lanes: Lanes) -> None:
        self._builder.store(lanes.value, self._cell)


def out_of_line(apply: Callable[..., Lanes], *operands: Lanes) -> Lanes:
    """Through memory, in a function of its own, so that it takes no register from its caller."""
    builder, width, element = operands[0].builder, operands[0].width, operands[0].value.type.element
    signature = ir.FunctionType(ir.VoidType(), [element.as_pointer()] * len(operands))
    function = ir.Function(builder.module, signature, builder.module.get_unique_name("apart"))
    function.linkage = "internal"
    function.attributes.add("noinline")
    inner = ir.IRBuilder(function.append_basic_block())
    apply(*(Lanes.load(inner, each, width) for each in function.args)).store(function.args[0])
    inner.ret_void()
    cells = [cgutils.alloca_once(builder, element, width) for _ in operands]
    for lanes, cell in zip(operands, cells, strict=True):
        cell.align = 64
        lanes.store(cell)
    builder.call(function, cells)
    return Lanes.load(builder, cells[0], width)


def cases(builder: ir.IRBuilder, selector: Any, numbers: Iterable[int]) -> Iterator[int]:
    """A jump table: what is written after each number is yielded becomes that number's case."""
    done, never = builder.append_basic_block(), builder.append_basic_block()
    switch = builder.switch(selector, never)
    for number in numbers:
        block = builder.append_basic_block()
        switch.add_case(INT32(number), block)
        builder.position_at_end(block)
        yield number
        builder.branch(done)
    builder.position_at_end(never)
    builder.unreachable()
    builder.position_at_end(done)


def data_pointers(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> list[Any]:
    """An intrinsic's arguments, with each array as the pointer to its first element."""
    return [
        context.make_array(kind)(context, builder, value).data
        if isinstance(kind, numba.types.Array)
        else value
        for kind, value in zip(signature.args, values, strict=True)
    ]


def aligned(count: int, dtype: type) -> np.ndarray:
    """Zeros that start on a cache line."""
    memory: np.ndarray = np.zeros(count + 16, dtype)
    skip = -memory.ctypes.data % 64 // memory.itemsize
    return memory[skip : skip + count]
