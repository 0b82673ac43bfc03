"""Programs in postfix form, alone and in batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flashd.programs.primitives import ADD, ARITY, CONSTANT, DIV, MAX, MIN, MUL, SUB, VARIABLE


@dataclass(frozen=True, eq=False)
class Program:
    """Node i is `ops[i]`; `args[i]` is a variable's column or a constant's value, else 0."""

    ops: np.ndarray  # uint8
    args: np.ndarray  # float64

    def __len__(self) -> int:
        return len(self.ops)

    def __add__(self, other: Program | float) -> Program:
        return call(ADD, self, other)

    def __sub__(self, other: Program | float) -> Program:
        return call(SUB, self, other)

    def __mul__(self, other: Program | float) -> Program:
        return call(MUL, self, other)

    def __truediv__(self, other: Program | float) -> Program:
        return call(DIV, self, other)

    def clamped(self, low: float, high: float) -> Program:
        return call(MIN, call(MAX, self, low), high)

    def columns(self) -> np.ndarray:
        return np.unique(self.args[self.ops == VARIABLE]).astype(np.int64)

    def renumbered(self, columns: np.ndarray) -> Program:
        """The same program, reading `columns[i]` wherever it read column i."""
        return Program(self.ops, _renumbered(self.ops, self.args, columns))

    def substituted(self, inputs: Programs) -> Program:
        """The same program, with input i in place of variable i."""
        read = self.columns()
        nodes = Programs(self.ops, self.args, np.arange(len(self) + 1))
        pieces = Programs.joined([nodes, inputs.take(read)])
        own = np.arange(len(self))
        chosen = np.where(self.ops == VARIABLE, len(self) + read.searchsorted(self.args), own)
        return Program(*pieces.take(chosen)[:2])

    def fold[T](self, leaf: Callable[[int, float], T], node: Callable[..., T]) -> T:
        """Reduce bottom up with `leaf(op, arg)` and `node(op, *operands)`, at any depth."""
        stack: list[T] = []
        for op, arg in zip(self.ops.tolist(), self.args.tolist(), strict=True):
            operands = [stack.pop() for _ in range(ARITY[op])][::-1]
            stack.append(node(op, *operands) if operands else leaf(op, arg))
        return stack[0]


def _renumbered(ops: np.ndarray, args: np.ndarray, columns: np.ndarray) -> np.ndarray:
    variables = ops == VARIABLE
    args = args.copy()
    args[variables] = columns[args[variables].astype(np.int64)]
    return args


def variable(column: int) -> Program:
    return Program(np.array([VARIABLE], np.uint8), np.array([column], np.float64))


def variables(columns: Sequence[float] | np.ndarray) -> Programs:
    count = len(columns)
    ops = np.full(count, VARIABLE, np.uint8)
    return Programs(ops, np.array(columns, np.float64), np.arange(count + 1))


def constants(values: Sequence[float] | np.ndarray) -> Programs:
    return variables(values)._replace(ops=np.full(len(values), CONSTANT, np.uint8))


def constant(value: float) -> Program:
    return Program(np.array([CONSTANT], np.uint8), np.array([value], np.float64))


def call(op: int, *operands: Program | float) -> Program:
    programs = [each if isinstance(each, Program) else constant(each) for each in operands]
    return Program(
        np.concatenate([*(program.ops for program in programs), np.array([op], np.uint8)]),
        np.concatenate([*(program.args for program in programs), [0.0]]),
    )


class Programs(NamedTuple):
    """A batch laid end to end: program i spans `starts[i]:starts[i + 1]`."""

    ops: np.ndarray  # uint8
    args: np.ndarray  # float64
    starts: np.ndarray  # int64

    @staticmethod
    def of(programs: Iterable[Program]) -> Programs:
        listed = list(programs)
        return Programs(
            np.concatenate([np.empty(0, np.uint8), *(program.ops for program in listed)]),
            np.concatenate([np.empty(0), *(program.args for program in listed)]),
            np.cumsum([0, *map(len, listed)], dtype=np.int64),
        )

    @staticmethod
    def joined(batches: Sequence[Programs]) -> Programs:
        sizes = np.concatenate([[0], *(batch.sizes for batch in batches)])
        return Programs(
            np.concatenate([batch.ops for batch in batches]),
            np.concatenate([batch.args for batch in batches]),
            np.cumsum(sizes, dtype=np.int64),
        )

    @property
    def number(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    def at(self, index: int) -> Program:
        span = slice(self.starts[index], self.starts[index + 1])
        return Program(self.ops[span].copy(), self.args[span].copy())

    def each(self) -> Iterator[Program]:
        return map(self.at, range(self.number))

    def take(self, indices: np.ndarray) -> Programs:
        sizes = self.starts[indices + 1] - self.starts[indices]
        starts = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=starts[1:])
        nodes = np.arange(starts[-1]) + np.repeat(self.starts[indices] - starts[:-1], sizes)
        return Programs(self.ops[nodes], self.args[nodes], starts)

    def followed_by(self, *nodes: tuple[int, np.ndarray | float]) -> Programs:
        """Each program with the same nodes after it. An argument may differ by program."""
        starts = self.starts + len(nodes) * np.arange(len(self.starts))
        ops, args = np.empty(starts[-1], np.uint8), np.empty(starts[-1])
        old = np.ones(starts[-1], bool)
        for offset, (op, arg) in enumerate(nodes, -len(nodes)):
            at = starts[1:] + offset
            ops[at], args[at], old[at] = op, arg, False
        ops[old], args[old] = self.ops, self.args
        return Programs(ops, args, starts)

    def renumbered(self, columns: np.ndarray) -> Programs:
        return self._replace(args=_renumbered(self.ops, self.args, columns))

    def reading_only(self, features: int, also: Sequence[int] = ()) -> tuple[np.ndarray, Programs]:
        """The features that these steps read, and the steps renumbered to read just those."""
        kept = np.arange(features + self.number) >= features
        kept[list(also)] = True
        kept[self.args[self.ops == VARIABLE].astype(np.intp)] = True
        return np.flatnonzero(kept[:features]), self.renumbered(np.cumsum(kept) - 1)


def weighted_sum(terms: Programs, coefficients: np.ndarray, intercept: float) -> Program:
    scaled = terms.followed_by((CONSTANT, coefficients), (MUL, 0), (ADD, 0))
    return Program(np.append(np.uint8(CONSTANT), scaled.ops), np.append(intercept, scaled.args))
