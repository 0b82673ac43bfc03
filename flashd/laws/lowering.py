"""From shapes to programs of the bare primitives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flashd.laws.shape import Call, Factor, Sum, Term
from flashd.programs import primitives as ops
from flashd.programs.primitives import CONSTANT, MUL, VARIABLE
from flashd.programs.program import Program

_POWERS = {
    1.0: (),
    2.0: (ops.SQUARE,),
    3.0: (ops.CUBE,),
    4.0: (ops.QUART,),
    0.5: (ops.BARE_SQRT,),
}
# Quicker than `pow` while constants are fitted.
_COMPOSED = {
    1.5: (ops.BARE_SQRT, ops.CUBE),
    6.0: (ops.CUBE, ops.SQUARE),
    8.0: (ops.QUART, ops.SQUARE),
}


class Parametric(NamedTuple):
    """A program whose variables from `first` on are its free constants."""

    program: Program
    first: int
    values: np.ndarray

    def fixed_at(self, values: np.ndarray) -> Program:
        ops, args = self.program.ops.copy(), self.program.args.copy()
        free = (ops == VARIABLE) & (args >= self.first)
        ops[free], args[free] = CONSTANT, values[args[free].astype(np.intp) - self.first]
        return Program(ops, args)


class Writer:
    """Appends nodes to one program. Unless `as_written`, it may take a quicker way to a power."""

    def __init__(
        self, first: int, values: Sequence[float], as_written: bool, defined: dict[int, Program]
    ) -> None:
        self._ops: list[int] = []
        self._args: list[float] = []
        self.values = list(values)
        self._first, self._as_written, self._defined = first, as_written, defined

    def written(self) -> Parametric:
        return Parametric(self._taken(0), self._first, np.array(self.values, np.float64))

    def node(self, op: int, arg: float = 0.0) -> None:
        self._ops.append(op)
        self._args.append(arg)

    def apart(self, shape: Sum) -> Program:
        """The shape as a program of its own, whose constants are numbered among this one's."""
        start = len(self._ops)
        self._sum(shape)
        return self._taken(start)

    def inline(self, body: Program, operands: Sequence[Program]) -> None:
        """With the operands in place of the body's first variables."""
        for op, arg in zip(body.ops.tolist(), body.args.tolist(), strict=True):
            if op == VARIABLE and arg < min(len(operands), self._first):
                self._ops += operands[int(arg)].ops.tolist()
                self._args += operands[int(arg)].args.tolist()
            else:
                self.node(op, arg)

    def _taken(self, start: int) -> Program:
        program = Program(
            np.array(self._ops[start:], np.uint8), np.array(self._args[start:], float)
        )
        del self._ops[start:], self._args[start:]
        return program

    def _sum(self, shape: Sum) -> None:
        if not shape.terms:
            self.node(CONSTANT, 0.0)
        for place, term in enumerate(shape.terms):
            is_subtracted = bool(place) and not term.is_free and term.coefficient < 0
            self._term(term.times(-1) if is_subtracted else term)
            if place:
                self.node(ops.SUB if is_subtracted else ops.ADD)

    def _constant(self, value: float, is_free: bool) -> tuple[int, float]:
        if not is_free:
            return CONSTANT, value
        self.values.append(value)
        return VARIABLE, self._first + len(self.values) - 1

    def _term(self, term: Term) -> None:
        shows_coefficient = term.is_free or term.coefficient != 1 or not term.factors
        if shows_coefficient:
            self.node(*self._constant(term.coefficient, term.is_free))
        for place, factor in enumerate(term.factors):
            self._factor(factor)
            if place:
                self.node(MUL)
        if shows_coefficient and term.factors:
            self.node(MUL)

    def _factor(self, factor: Factor) -> None:
        power, size = self._constant(factor.power, factor.is_free), abs(factor.power)
        if not factor.is_free and (size in _POWERS or (size in _COMPOSED and not self._as_written)):
            self._base(factor.base)
            for op in (
                *_POWERS.get(size, _COMPOSED.get(size, ())),
                *[ops.RECIPROCAL] * (factor.power < 0),
            ):
                self.node(op)
        elif self._as_written or not (factor.is_free or size % 1):
            self._base(factor.base)
            self.node(*power)
            self.node(ops.POW)
        else:
            self.node(*power)
            self._base(factor.base)
            for op in (ops.BARE_LOG, MUL, ops.EXP):
                self.node(op)

    def _base(self, base: int | Call | Sum) -> None:
        if isinstance(base, int):
            self.node(VARIABLE, base)
        elif isinstance(base, Sum):
            self._sum(base)
        elif base.op in self._defined:
            self.inline(self._defined[base.op], list(map(self.apart, base.operands)))
        else:
            for operand in base.operands:
                self._sum(operand)
            self.node(base.op)
