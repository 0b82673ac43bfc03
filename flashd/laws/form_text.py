"""Reads a form such as `A[sample]*exp(-t/tau) + f(T); tau > 0`. It is never run as code."""

import difflib
import math
import re
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from flashctl.errors import InvalidInput
from flashctl.units import name_and_unit
from flashd.laws.form import Use
from flashd.programs.defined import definitions
from flashd.programs.parse import Defined, Parser, canonical, unquoted, value_of
from flashd.programs.primitives import BY_NAME, VARIABLE
from flashd.programs.program import Program, variable

_FURTHER_FUNCTIONS = (
    "log10(x) = log(x)/log(10)",
    "log2(x) = log(x)/log(2)",
    "sinh(x) = (exp(x) - exp(-x))/2",
    "cosh(x) = (exp(x) + exp(-x))/2",
)
_UNKNOWN_FUNCTION = re.compile(r"[^\W\d][0-9]*")  # any longer name is more likely a slip
_ALIKE, _SHORTEST_SLIP = 0.75, 3  # as difflib measures it; letters


class Named(NamedTuple):
    """A constant of the form."""

    name: str
    by: str | None = None  # the column for whose levels it has a value each
    low: float = -math.inf
    high: float = math.inf


class FormText(Parser):
    """In `program`, variable i is `columns[i]`, and after those come the constants.

    Variable -1 - i is `uses[i]`. `others` are columns that are no inputs, each with the reason.
    """

    def __init__(
        self,
        text: str,
        columns: Sequence[str],
        target: str,
        others: dict[str, str],
        defined: Sequence[Defined],
    ) -> None:
        further = definitions(_FURTHER_FUNCTIONS, True).values()
        super().__init__(text, columns, [*further, *defined], bare=True)
        self._others = {**others, target: "the target"}
        self._spelled = {name_and_unit(name)[0]: name for name in (*columns, *self._others)}
        self._spelled |= {name: name for name in (*columns, *self._others)}
        self.constants: list[Named] = []
        self.uses: list[Use] = []
        self.read: set[str] = set()  # as numbers
        self._functions: dict[str, int] = {}
        if self.tokens[min(1, len(self.tokens) - 1)][1] == "=":
            self._skip_target(target)
        self.program = self.sum()
        if not self.read and not any(each.by for each in self.constants):
            raise InvalidInput(f"the form names no column; there are {_listed(columns)}")
        while self.accept(";", ",") and self.tokens[self.at][0] != "end":
            self._read_bounds()
        if self.tokens[self.at][0] != "end":
            self.fail("an operator")

    def name(self, name: str) -> Program:
        if name in self._spelled:
            return self.column(name)
        if name == "pi" or (name == "e" and self.tokens[self.at][1] in ("**", "^")):
            return super().name(name)
        self._refuse_slip(name)
        named = Named(name, self._level_column() if self.accept("[") else None)
        if all(each.name != name for each in self.constants):
            self.constants.append(named)
        if named not in self.constants:
            _refuse(f"{name!r} must have the same [column] wherever it stands")
        return variable(len(self.names) + self.constants.index(named))

    def column(self, name: str) -> Program:
        program = super().column(self._input(name))
        self.read.add(self.names[int(program.args[0])])
        return program

    def function(self, token: str, operands: list[Program]) -> Program:
        if (
            token in self.defined
            or canonical(token) in BY_NAME
            or not _UNKNOWN_FUNCTION.fullmatch(token)
        ):
            return super().function(token, operands)
        if token in self._spelled or any(each.name == token for each in self.constants):
            _refuse(f"{token!r} is no function; write {token}*(...) to multiply")
        number = self._functions.setdefault(token, len(self._functions))
        if any(
            use.function == number and len(use.operands or ()) != len(operands) for use in self.uses
        ):
            _refuse(f"{token!r} must have as many operands wherever it stands")
        for operand in operands:
            for read in operand.args[operand.ops == VARIABLE].astype(int).tolist():
                if read < 0 or (
                    read >= len(self.names) and self.constants[read - len(self.names)].by
                ):
                    _refuse(
                        f"{token!r} cannot be of an unknown function, or of a constant by level"
                    )
        self.uses.append(Use(number, tuple(operands)))
        return variable(-len(self.uses))

    def _skip_target(self, target: str) -> None:
        if self._spelled.get(name := self._next_name(), target) != target:
            _refuse(f"it is one for {name!r}, but the target is {target!r}")
        self.accept("=")

    def _next_name(self) -> str:
        kind, token, _ = self.tokens[self.at]
        if kind not in ("name", "quoted"):
            self.fail("a name")
        self.at += 1
        return unquoted(token) if kind == "quoted" else token

    def _input(self, name: str) -> str:
        if (name := self._spelled.get(name, name)) in self._others:
            _refuse(f"{name!r} is {self._others[name]}")
        return name

    def _level_column(self) -> str:
        program = super().column(self._input(self._next_name()))
        if not self.accept("]"):
            self.fail("']'")
        return self.names[int(program.args[0])]

    def _refuse_slip(self, name: str) -> None:
        folded = {each.casefold(): each for each in self._spelled if len(each) >= _SHORTEST_SLIP}
        close = difflib.get_close_matches(name.casefold(), folded, 3, _ALIKE)
        for column in (folded[each] for each in close if len(name) >= _SHORTEST_SLIP):
            # By custom, mass0 and mass_max are constants that go with the column mass.
            if not re.fullmatch(rf"{re.escape(column)}(_\w+|[0-9]+)", name):
                _refuse(f"{name!r} is no column. Is it {column!r}? If it is a constant, rename it")

    def _read_bounds(self) -> None:
        """Such as `0 < tau < 10`."""
        known, left = len(self.constants), self.sum()
        while sign := self.accept("<", ">"):
            self.accept("=")
            right = self.sum()
            self._bound(*((left, right) if sign == "<" else (right, left)), known)
            left = right
            if self.tokens[self.at][1] not in ("<", ">"):
                return
        self.fail("'<' or '>'")

    def _bound(self, lesser: Program, greater: Program, known: int) -> None:
        low, high = value_of(lesser), value_of(greater)
        bounded = lesser if low is None else greater
        at = int(bounded.args[0]) - len(self.names)
        if (low is None) == (high is None) or len(bounded) > 1 or not 0 <= at < known:
            _refuse("a bound must be between one of its constants and a number")
        old = self.constants[at]
        new = (
            old._replace(low=max(old.low, low))
            if low is not None
            else old._replace(high=min(old.high, high or 0.0))
        )
        if new.low > new.high:
            _refuse(f"the bounds on {old.name!r} leave it no value")
        self.constants[at] = new


def _refuse(problem: str) -> NoReturn:
    raise InvalidInput(f"cannot use the form: {problem}")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:12])
