"""Reads a formula in infix notation. The text is never evaluated as code."""

import ast
import keyword
import math
import re
import warnings
from collections.abc import Sequence
from functools import reduce
from typing import NoReturn

import numpy as np

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.frames import match_columns
from flashd.programs import primitives as ops
from flashd.programs.lowering import raised
from flashd.programs.program import Program, call, constant, variable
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
_ALIASES = {"ln": "log", "arcsin": "asin"}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_MOST_NODES = 2 * limits.FORMULA_CHARACTERS  # powers repeat their base


def quote(name: str) -> str:
    """A name as a formula spells it."""
    if name.isidentifier() and re.fullmatch(_NAME, name) and not keyword.iskeyword(name):
        return name
    return f"`{name}`" if name.isprintable() and "`" not in name else repr(name)


def parse_formula(text: str, feature_names: Sequence[str]) -> Program:
    """Division, `log` and `sqrt` mean their protected primitives."""
    if len(text) > limits.FORMULA_CHARACTERS:
        raise LimitExceeded(
            f"the formula has {len(text):,} characters; the limit is {limits.FORMULA_CHARACTERS:,}"
        )
    return _Parser(text, feature_names).formula()


class _Parser:
    def __init__(self, text: str, names: Sequence[str]) -> None:
        found = (match for match in _TOKEN.finditer(text) if match.lastgroup)
        self.tokens = [(match.lastgroup, match[0], match.start()) for match in found]
        self.tokens.append(("end", "", len(text)))
        self.names, self.at, self.depth = names, 0, 0
        self.columns: dict[str, int] = {}

    def formula(self) -> Program:
        program = self._sum()
        if self.tokens[self.at][0] != "end":
            self._fail("an operator")
        return program

    def _fail(self, expected: str) -> NoReturn:
        _, token, position = self.tokens[self.at]
        found = f"{token[:30]!r} at character {position + 1}" if token else "its end"
        raise InvalidInput(f"cannot read the formula: expected {expected}, not {found}")

    def _accept(self, *signs: str) -> str | None:
        token = self.tokens[self.at][1]
        if token not in signs:
            return None
        self.at += 1
        return token

    def _close(self) -> None:
        if not self._accept(")"):
            self._fail("')'")

    def _sum(self) -> Program:
        program = self._product()
        while sign := self._accept("+", "-"):
            program = _apply(ops.ADD if sign == "+" else ops.SUB, program, self._product())
        return program

    def _product(self) -> Program:
        program = self._factor()
        while sign := self._accept("*", "/"):
            program = _apply(ops.MUL if sign == "*" else ops.DIV, program, self._factor())
        return program

    def _factor(self) -> Program:
        self.depth += 1
        if self.depth > limits.FORMULA_DEPTH:
            raise LimitExceeded(f"the formula is nested over {limits.FORMULA_DEPTH} deep")
        if sign := self._accept("+", "-"):
            program = self._factor()
            if sign == "-":
                program = _apply(ops.MUL, constant(-1), program)
        else:
            program = self._atom()
            if self._accept("**", "^"):
                program = _power(program, self._factor())
        self.depth -= 1
        return program

    def _atom(self) -> Program:
        kind, token, _ = self.tokens[self.at]
        if self._accept("("):
            program = self._sum()
            self._close()
            return program
        if kind not in ("number", "name", "quoted"):
            self._fail("a number, a name or '('")
        self.at += 1
        if kind == "number":
            return _number(float(token))
        if kind == "quoted":
            return self._column(_unquoted(token))
        if self._accept("("):
            operands = [self._sum()]
            while self._accept(","):
                operands.append(self._sum())
            self._close()
            return _call(token, operands)
        if token in _CONSTANTS and token not in self.names:
            return constant(_CONSTANTS[token])
        return self._column(token)

    def _column(self, name: str) -> Program:
        if name not in self.columns:
            try:
                self.columns[name] = match_columns([name], self.names)[0]
            except InvalidInput as error:
                raise InvalidInput(f"cannot use the formula: {error}") from None
        return variable(self.columns[name])


def _unquoted(token: str) -> str:
    if token[0] == "`" or "\\" not in token:
        return token[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):
            return str(ast.literal_eval(token))
    except (SyntaxError, ValueError):
        raise InvalidInput(f"cannot read the formula: bad escape in {token[:30]!r}") from None


def _number(value: float) -> Program:
    if not math.isfinite(value):
        raise InvalidInput("cannot use the formula: a constant in it is not a finite number")
    return constant(value)


def _value(program: Program) -> float | None:
    return float(program.args[0]) if len(program) == 1 and program.ops[0] == ops.CONSTANT else None


def _limited(program: Program) -> Program:
    if len(program) > _MOST_NODES:
        raise LimitExceeded(f"the formula comes to over {_MOST_NODES:,} nodes")
    return program


def _apply(op: int, *operands: Program) -> Program:
    if op in (ops.DIV, ops.LOG):
        operands = (*operands[:-1], _unprotected(operands[-1]))
    if op in (ops.LOG, ops.SQRT) and operands[0].ops[-1] == ops.ABS:
        operands = (Program(operands[0].ops[:-1], operands[0].args[:-1]),)
    program = call(op, *operands)
    if all(_value(operand) is not None for operand in operands):
        return _number(float(evaluate(program, np.empty((0, 1)))[0]))
    return _limited(program)


def _unprotected(program: Program) -> Program:
    """Without the `+ 1e-30` that an export shows, since the primitive adds it again."""
    ending = program.ops[-2:].tolist()
    if ending == [ops.CONSTANT, ops.ADD] and program.args[-2] == ops.TINY:
        return Program(program.ops[:-2], program.args[:-2])
    return program


def _power(base: Program, exponent: Program) -> Program:
    number, power = _value(base), _value(exponent)
    if power is None:
        return _apply(ops.EXP, _apply(ops.MUL, exponent, _apply(ops.LOG, base)))
    if number is None:
        return _limited(raised(base, power))
    with np.errstate(all="ignore"):
        return _number(float(np.power(number, power)))


def _call(token: str, operands: list[Program]) -> Program:
    name = _ALIASES.get(token.lower(), token.lower())
    if name not in (*ops.BY_NAME, "pow", "tan"):
        known = ", ".join([*ops.BY_NAME, "pow", "tan"])
        raise InvalidInput(f"unknown function {token[:30]!r} in the formula: choose from {known}")
    if name in ("min", "max") and len(operands) > 1:
        return reduce(lambda a, b: _apply(ops.BY_NAME[name].op, a, b), operands)
    arity = {"pow": 2, "tan": 1}.get(name) or ops.BY_NAME[name].arity
    if len(operands) != arity:
        wanted = f"{arity} operand{'s' * (arity > 1)}"
        raise InvalidInput(f"cannot use the formula: {name} takes {wanted}, not {len(operands)}")
    if name == "tan":
        return _apply(ops.DIV, _apply(ops.SIN, *operands), _apply(ops.COS, *operands))
    return _power(*operands) if name == "pow" else _apply(ops.BY_NAME[name].op, *operands)
