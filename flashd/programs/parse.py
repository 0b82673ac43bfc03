"""Reads a formula in infix notation. The text is never evaluated as code."""

import ast
import keyword
import math
import re
import warnings
from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple, NoReturn

import numpy as np

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.frames import match_columns
from flashctl.words import counted
from flashd.programs import primitives as ops
from flashd.programs.program import Program, Programs, call, constant, variable
from flashd.programs.reference import evaluate

_NAME = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""\s+ | \#[^\n]*
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<name>{_NAME})
    | (?P<quoted>`[^`]*` | '(?:[^'\\\n]|\\.)*' | "(?:[^"\\\n]|\\.)*")
    | (?P<sign>\*\*|.)""",
    re.VERBOSE,
)
_ALIASES = {"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan"}
_WHOLE_POWERS = {2: ops.SQUARE, 3: ops.CUBE, 4: ops.QUART}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_MOST_NODES = 2 * limits.FORMULA_CHARACTERS  # powers repeat their base
_MOST_NODES_OF_A_NUMBER = 20


def quote(name: str) -> str:
    """A name as a formula spells it."""
    if name.isidentifier() and re.fullmatch(_NAME, name) and not keyword.iskeyword(name):
        return name
    return f"`{name}`" if name.isprintable() and "`" not in name else repr(name)


class Defined(NamedTuple):
    """A user's own operator. Its body's variables are its operands."""

    name: str
    arity: int
    body: Program


def parse_formula(
    text: str, feature_names: Sequence[str], defined: Sequence[Defined] = (), bare: bool = False
) -> Program:
    """Unless `bare`, division, `log`, `sqrt`, `asin` and powers are protected."""
    return Parser(text, feature_names, defined, bare).formula()


class Parser:
    def __init__(
        self, text: str, names: Sequence[str], defined: Sequence[Defined], bare: bool
    ) -> None:
        if len(text) > limits.FORMULA_CHARACTERS:
            raise LimitExceeded(
                f"the formula has {len(text):,} characters; "
                f"the limit is {limits.FORMULA_CHARACTERS:,}"
            )
        found = (match for match in _TOKEN.finditer(text) if match.lastgroup)
        self.tokens = [(match.lastgroup, match[0], match.start()) for match in found]
        self.tokens.append(("end", "", len(text)))
        self.names, self.at, self.depth = names, 0, 0
        self.defined, self._bare = {each.name: each for each in defined}, bare
        self._columns: dict[str, int] = {}

    def formula(self) -> Program:
        program = self.sum()
        if self.tokens[self.at][0] != "end":
            self.fail("an operator")
        return program

    def fail(self, expected: str) -> NoReturn:
        _, token, position = self.tokens[self.at]
        found = f"{token[:30]!r} at character {position + 1}" if token else "its end"
        raise InvalidInput(f"cannot read the formula: expected {expected}, not {found}")

    def accept(self, *signs: str) -> str | None:
        token = self.tokens[self.at][1]
        if token not in signs:
            return None
        self.at += 1
        return token

    def _close(self) -> None:
        if not self.accept(")"):
            self.fail("')'")

    def sum(self) -> Program:
        program = self._product()
        while sign := self.accept("+", "-"):
            program = self._apply(ops.ADD if sign == "+" else ops.SUB, program, self._product())
        return program

    def _product(self) -> Program:
        program = self._factor()
        while sign := self.accept("*", "/"):
            program = self._apply(ops.MUL if sign == "*" else ops.DIV, program, self._factor())
        return program

    def _factor(self) -> Program:
        self.depth += 1
        if self.depth > limits.FORMULA_DEPTH:
            raise LimitExceeded(f"the formula is nested over {limits.FORMULA_DEPTH} deep")
        if sign := self.accept("+", "-"):
            program = self._factor()
            if sign == "-":
                program = self._apply(ops.MUL, constant(-1), program)
        else:
            program = self._atom()
            if self.accept("**", "^"):
                program = self._power(program, self._factor())
        self.depth -= 1
        return program

    def _atom(self) -> Program:
        kind, token, _ = self.tokens[self.at]
        if self.accept("("):
            program = self.sum()
            self._close()
            return program
        if kind not in ("number", "name", "quoted"):
            self.fail("a number, a name or '('")
        self.at += 1
        if kind == "number":
            return _number(float(token))
        if kind == "quoted":
            return self.column(unquoted(token))
        if self.accept("("):
            operands = [self.sum()]
            while self.accept(","):
                operands.append(self.sum())
            self._close()
            return self.function(token, operands)
        return self.name(token)

    def name(self, name: str) -> Program:
        """One that is not in quotes."""
        if name in _CONSTANTS and name not in self.names:
            return constant(_CONSTANTS[name])
        return self.column(name)

    def column(self, name: str) -> Program:
        if name not in self._columns:
            try:
                self._columns[name] = match_columns([name], self.names)[0]
            except InvalidInput as error:
                raise InvalidInput(f"cannot use the formula: {error}") from None
        return variable(self._columns[name])

    def function(self, token: str, operands: list[Program]) -> Program:
        name = canonical(token)
        function = self.defined.get(token) or ops.BY_NAME.get(name)
        if function is None:
            known = ", ".join([*ops.BY_NAME, *self.defined])
            raise InvalidInput(
                f"unknown function {token[:30]!r} in the formula: choose from {known}"
            )
        if name in ("min", "max") and len(operands) > 1:
            return reduce(partial(self._apply, ops.BY_NAME[name].op), operands)
        if len(operands) != function.arity:
            wanted = counted(function.arity, "operand")
            raise InvalidInput(
                f"cannot use the formula: {name} takes {wanted}, not {len(operands)}"
            )
        if isinstance(function, Defined):
            _limit(len(function.body) * max(map(len, operands)))
            return function.body.substituted(Programs.of(operands))
        return self._power(*operands) if name == "pow" else self._apply(function.op, *operands)

    def _apply(self, op: int, *operands: Program) -> Program:
        if op in (ops.DIV, ops.LOG):
            operands = (*operands[:-1], _unprotected(operands[-1]))
        if self._bare and op == ops.DIV:
            program = operands[0] * call(ops.RECIPROCAL, operands[1])
        elif self._bare:
            program = call(ops.BARE.get(op, op), *operands)
        elif op in (ops.LOG, ops.SQRT) and operands[0].ops[-1] == ops.ABS:
            program = call(op, Program(operands[0].ops[:-1], operands[0].args[:-1]))
        else:
            program = call(op, *operands)
        # A bare formula is shown as it was written, with its 2*pi and its 1/3.
        keeps_its_parts = self._bare and op in (ops.MUL, ops.DIV) and value_of(operands[0]) != -1
        if not keeps_its_parts and all(value_of(each) is not None for each in operands):
            return _number(float(evaluate(program, np.empty((0, 1)))[0]))
        _limit(len(program))
        return program

    def _power(self, base: Program, exponent: Program) -> Program:
        power = value_of(exponent)
        if power is not None and value_of(base) is None and (not self._bare or power in (2, 3, 4)):
            _limit(len(program := _raised(base, power)))
            return program
        if self._bare or power is not None:
            return self._apply(ops.POW, base, exponent if power is None else _number(power))
        return self._apply(ops.EXP, self._apply(ops.MUL, exponent, self._apply(ops.LOG, base)))


def canonical(function: str) -> str:
    return _ALIASES.get(function.lower(), function.lower())


def value_of(program: Program) -> float | None:
    """If it reads no variable."""
    if len(program) > _MOST_NODES_OF_A_NUMBER or ops.VARIABLE in program.ops:
        return None
    return float(evaluate(program, np.empty((0, 1)))[0])


def unquoted(token: str) -> str:
    if token[0] == "`" or "\\" not in token:
        return token[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):
            return str(ast.literal_eval(token))
    except SyntaxError, ValueError:
        raise InvalidInput(f"cannot read the formula: bad escape in {token[:30]!r}") from None


def _number(value: float) -> Program:
    if not math.isfinite(value):
        raise InvalidInput("cannot use the formula: a constant in it is not a finite number")
    return constant(value)


def _limit(nodes: int) -> None:
    if nodes > _MOST_NODES:
        raise LimitExceeded(f"the formula comes to over {_MOST_NODES:,} nodes")


def _unprotected(program: Program) -> Program:
    """Without the `+ 1e-30` that an export shows, since the primitive adds it again."""
    ending = program.ops[-2:].tolist()
    if ending == [ops.CONSTANT, ops.ADD] and program.args[-2] == ops.TINY:
        return Program(program.ops[:-2], program.args[:-2])
    return program


def _raised(base: Program, exponent: float) -> Program:
    """A power that is not whole is one of the base's magnitude."""
    if exponent in (0, 1):
        return base if exponent else constant(1)
    if exponent % 0.25 or (abs(exponent) > 64 and exponent % 2 != 1):
        return call(ops.EXP, call(ops.LOG, base) * exponent)
    if exponent < 0:
        return _raised(call(ops.DIV, 1.0, base), -exponent)
    if exponent % 1:
        return _raised(call(ops.SQRT, base), 2 * exponent)
    for factor in (4, 3, 2):
        if exponent % factor == 0:
            return _raised(call(_WHOLE_POWERS[factor], base), exponent // factor)
    return _raised(base, exponent - 1) * base
