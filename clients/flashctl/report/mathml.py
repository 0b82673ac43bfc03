"""Typesets a formula's text as MathML, which browsers draw without scripts or fonts to fetch."""

import ast
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from flashctl.report.markup import tag

DIGITS = 5
UNBROKEN_CHARACTERS = 60
MINUS, TIMES, DOT = "\u2212", "\u00d7", "\u22c5"
_NAME = re.compile(r"""(?<![\w.])[^\W\d][\w.]*|`[^`]*`|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


def typeset(statement: str, *before: Element) -> Element:
    """`statement` is an expression, or `name = expression`, in the text format."""
    return tag("div", *before, *_breakable(_Statement(statement).element()))


def _breakable(element: Element) -> Iterator[Element | str]:
    """Browsers break no line inside <math>, so a long row becomes several of those."""
    if element.tag == "mrow" and _length(element) > UNBROKEN_CHARACTERS:
        for child in element:
            yield from _breakable(child)
    else:
        yield tag("math", element)


def _length(element: Element) -> int:
    return len("".join(element.itertext()))


class _Statement:
    def __init__(self, line: str) -> None:
        # With its names replaced, the line has Python's syntax. It is parsed, and never run.
        self._names: list[str] = []
        (self._statement,) = ast.parse(_NAME.sub(self._stand_in, line)).body

    def element(self) -> Element:
        assert isinstance(self._statement, ast.Assign | ast.Expr)
        value = self._node(self._statement.value)
        if isinstance(self._statement, ast.Expr):
            return value
        return tag("mrow", self._node(self._statement.targets[0]), _sign("="), value)

    def _stand_in(self, match: re.Match[str]) -> str:
        name = match[0]
        self._names.append(name[1:-1] if name[0] in "`'\"" else name)
        return f"n{len(self._names) - 1}"

    def _name(self, node: ast.Name) -> str:
        return self._names[int(node.id[1:])]

    def _factor(self, node: ast.expr) -> Element:
        return _fenced(self._node(node)) if _is_sum(node) else self._node(node)

    def _node(self, node: ast.expr) -> Element:
        match node:
            case ast.Constant(value=int() | float() as value):
                return _number(value)
            case ast.Name():
                name = self._name(node)
                return tag("mi", "\u03c0" if name == "pi" else name)
            case ast.UnaryOp(op=ast.USub()):
                return tag("mrow", tag("mo", MINUS), self._factor(node.operand))
            case ast.Call(func=ast.Name() as function):
                return _call(self._name(function), [self._node(each) for each in node.args])
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                sign = _sign("+" if isinstance(node.op, ast.Add) else MINUS)
                return tag("mrow", self._node(node.left), sign, self._factor(node.right))
            case ast.BinOp(op=ast.Mult()):
                return tag("mrow", self._factor(node.left), _sign(DOT), self._factor(node.right))
            case ast.BinOp(op=ast.Div()):
                return self._fraction(node)
            case ast.BinOp(op=ast.Pow()):
                base = self._node(node.left)
                is_atom = isinstance(node.left, ast.Name | ast.Call)
                return tag("msup", base if is_atom else _fenced(base), self._node(node.right))
        raise ValueError(f"no way to typeset {ast.dump(node)}")

    def _fraction(self, node: ast.expr) -> Element:
        """a/b/c is set as a over b times c."""
        divisors: list[ast.expr] = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            divisors.insert(0, node.right)
            node = node.left
        below = divisors[0]
        for divisor in divisors[1:]:
            below = ast.BinOp(below, ast.Mult(), divisor)
        top, bottom = self._node(node), self._node(below)
        if max(_length(top), _length(bottom)) > UNBROKEN_CHARACTERS:  # a fraction cannot break
            return tag("mrow", _fenced(top) if _is_sum(node) else top, _sign("/"), _fenced(bottom))
        return tag("mfrac", top, bottom)


def _is_sum(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)


def _sign(symbol: str) -> Element:
    return tag("mo", symbol, form="infix")


def _fenced(*inside: Element, fences: str = "()") -> Element:
    return tag("mrow", tag("mo", fences[0]), *inside, tag("mo", fences[1]))


def _call(name: str, operands: list[Element]) -> Element:
    if name == "sqrt":
        return tag("msqrt", *operands)
    if name == "abs":
        return _fenced(*operands, fences="||")
    separated = [part for operand in operands for part in (_sign(","), operand)][1:]
    return tag("mrow", tag("mi", name), _fenced(*separated))


def _number(value: float) -> Element:
    digits, _, exponent = f"{value:.{DIGITS}g}".partition("e")
    if not exponent:
        return tag("mn", digits)
    power = tag("msup", tag("mn", "10"), tag("mn", str(int(exponent)).replace("-", MINUS)))
    return power if digits == "1" else tag("mrow", tag("mn", digits), tag("mo", TIMES), power)
