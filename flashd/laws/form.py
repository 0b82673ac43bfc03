"""What is known of a formula before the search: from nothing at all to every part of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import add, sub
from typing import NamedTuple

import numpy as np

from flashd.laws.lowering import Parametric, Writer
from flashd.laws.shape import Sum
from flashd.programs.primitives import VARIABLE
from flashd.programs.program import Program, constant, variable


class Use(NamedTuple):
    """Of an unknown function, at one place in a form."""

    function: int
    operands: tuple[Program, ...] | None  # None for all the features


class ByLevel(NamedTuple):
    """A constant that has a value for each level of a column."""

    indicators: tuple[int, ...]  # features
    first: int  # among the constants


@dataclass(frozen=True)
class Form:
    """Its variables are the features, `SPARE_COLUMNS`, and from `first` on its constants.

    Variable -1 - i stands for `parts[i]`.
    """

    program: Program
    first: int
    parts: tuple[Use | ByLevel, ...]
    constants: tuple[str, ...] = ()
    limits: np.ndarray | None = None  # [end, constant]
    defined: dict[int, Program] = field(default_factory=dict)  # the user's own operators

    @staticmethod
    def unknown(first: int, defined: dict[int, Program]) -> Form:
        return Form(variable(-1), first, (Use(0, None),), defined=defined)

    @cached_property
    def uses(self) -> list[Use]:
        return [part for part in self.parts if isinstance(part, Use)]

    @property
    def is_open(self) -> bool:
        """Whether nothing at all is known."""
        return bool(self.uses) and self.uses[0].operands is None

    def lowered(
        self, shapes: Sequence[Sum], values: Sequence[float], as_written: bool = False
    ) -> Parametric:
        """With those shapes for its functions. Their constants come after its own."""
        writer = Writer(self.first, values, as_written, self.defined)
        written = [writer.apart(shape) for shape in shapes]
        if self.is_open:
            return Parametric(written[0], self.first, np.array(writer.values, np.float64))
        for op, arg in zip(self.program.ops.tolist(), self.program.args.tolist(), strict=True):
            if op != VARIABLE or arg >= 0:
                writer.node(op, arg)
            elif isinstance(part := self.parts[-1 - int(arg)], Use):
                writer.inline(written[part.function], part.operands or ())
            else:
                writer.inline(self._by_level(part, values, as_written), ())
        return writer.written()

    def _by_level(self, part: ByLevel, values: Sequence[float], as_written: bool) -> Program:
        """A level that training did not see gets the mean of the others."""
        own = range(part.first, part.first + len(part.indicators))
        indicators = list(map(variable, part.indicators))
        total = reduce(
            add,
            (variable(self.first + at) * each for at, each in zip(own, indicators, strict=True)),
        )
        mean = float(f"{np.mean([values[at] for at in own]):.4g}")
        return total + reduce(sub, indicators, constant(1)) * mean if as_written else total
