"""Writes an expression in infix notation, naming its large parts."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from functools import reduce
from typing import NamedTuple

from flashctl import limits
from flashctl.errors import LimitExceeded
from flashd.programs.expression import Call, Expression, Product, Sum, Symbol, bottom_up
from flashd.programs.primitives import BARE_SQRT, BY_OP, POW

# How tightly a piece of text binds.
SUM, PRODUCT, POWER, ATOM = range(4)

_WHOLE_SIZE = 250  # up to here a formula is written in one piece
_PART_SIZE, _PART_DEPTH = 120, 30
_SHARED_SIZE = 5


class Text(NamedTuple):
    text: str
    binding: int = ATOM


def shortest(value: float) -> str:
    """Every digit that matters: 0.3 for 0.1 + 0.2, and 2 for 2.0."""
    short = float(f"{value:.12g}")
    return repr(short if abs(short - value) <= 4e-15 * abs(value) else value).removesuffix(".0")


def fraction_of(value: float) -> tuple[int, int] | None:
    """The numerator and denominator of a small number of halves, thirds or quarters."""
    below = next((each for each in (1, 2, 3, 4) if round(value * each) / each == value), 1)
    return (round(value * below), below) if below > 1 and abs(value) < 10 else None


class Notation:
    """Plain text, which the other notations vary."""

    times = "*"
    line_break = "\n    "  # between the terms of a long sum

    def number(self, value: float) -> Text:
        return Text("pi" if value == math.pi else shortest(value))

    def enclose(self, text: str) -> str:
        return f"({text})"

    def whole(self, text: str) -> str:
        return f"({self.line_break}{text})" if "\n" in text else text

    def call(self, op: int, operands: list[Text]) -> Text:
        if op == POW:
            return Text("**".join(self.bound(each, ATOM) for each in operands), POWER)
        return Text(f"{BY_OP[op].name}({', '.join(each.text for each in operands)})")

    def power(self, base: Text, exponent: float) -> Text:
        if exponent == 0.5:
            return self.call(BARE_SQRT, [base])
        fraction = fraction_of(exponent)
        if fraction and fraction[1] == 3:
            return self.call(POW, [base, self.quotient(*([self.number(n)] for n in fraction))])
        return self.call(POW, [base, self.number(exponent)])

    def quotient(self, above: list[Text], below: list[Text]) -> Text:
        divisor = below[0] if len(below) == 1 else self.product(below)
        return Text(f"{self.product(above).text}/{self.bound(divisor, POWER)}", PRODUCT)

    def product(self, factors: list[Text]) -> Text:
        if len(factors) < 2:
            single = factors[0] if factors else self.number(1)
            return single if single.binding > SUM else Text(self.enclose(single.text))
        return Text(self.times.join(self.bound(each, PRODUCT) for each in factors), PRODUCT)

    def bound(self, piece: Text, binding: int) -> str:
        return piece.text if piece.binding >= binding else self.enclose(piece.text)


class SourceNotation(Notation):
    """For languages whose numbers are typed, and whose min and max take two operands."""

    line_break = "\n        "

    def number(self, value: float) -> Text:
        text = shortest(value)
        return Text(f"{text}.0" if text.isdigit() else text)

    def function(self, op: int) -> str:
        raise NotImplementedError

    def call(self, op: int, operands: list[Text]) -> Text:
        function, texts = self.function(op), [each.text for each in operands]
        if len(texts) == 1:
            return Text(f"{function}({texts[0]})")
        return Text(reduce(lambda a, b: f"{function}({a}, {b})", texts))


def write(
    root: Expression, symbols: Mapping[int, str], notation: Notation, label: Callable[[int], str]
) -> tuple[list[tuple[str, str]], str]:
    """The named parts in order, each with its `label`, and the formula in terms of them."""
    nodes = bottom_up(root)
    uses = Counter(part for node in nodes for part in node.parts)
    _check_length(uses, symbols)
    writer = _Writer(notation, symbols)
    named: list[tuple[str, str]] = []
    sizes: dict[Expression, int] = {}
    depths: dict[Expression, int] = {}
    for node in nodes:
        piece = writer.piece(node, wrap=root.size > _WHOLE_SIZE)
        sizes[node] = 2 + sum(sizes[part] for part in node.parts)
        depths[node] = 1 + max((depths[part] for part in node.parts), default=0)
        is_shared = uses[node] > 1 and node.size >= _SHARED_SIZE
        is_large = root.size > _WHOLE_SIZE and (is_shared or sizes[node] > _PART_SIZE)
        if node is not root and (is_large or depths[node] > _PART_DEPTH):
            named.append((label(len(named) + 1), notation.whole(piece.text)))
            piece, sizes[node], depths[node] = Text(named[-1][0]), 1, 1
            writer.named.add(node)
        writer.pieces[node] = piece
    return named, notation.whole(writer.pieces[root].text)


def _check_length(uses: Counter[Expression], symbols: Mapping[int, str]) -> None:
    names = sum(
        count * len(symbols[node.index]) for node, count in uses.items() if type(node) is Symbol
    )
    if names > limits.EXPORT_CHARACTERS:
        raise LimitExceeded(f"the formula is over {limits.EXPORT_CHARACTERS:,} characters long")


class _Writer:
    def __init__(self, notation: Notation, symbols: Mapping[int, str]) -> None:
        self.notation, self.symbols = notation, symbols
        self.pieces: dict[Expression, Text] = {}
        self.named: set[Expression] = set()

    def piece(self, node: Expression, wrap: bool) -> Text:
        match node:
            case Symbol():
                return Text(self.symbols[node.index])
            case Call():
                return self.notation.call(node.op, [self.pieces[each] for each in node.operands])
            case Product():
                return self._product(1.0, node.factors)
        assert isinstance(node, Sum)
        return self._sum(node, self.notation.line_break if wrap and len(node.terms) > 4 else " ")

    def _product(self, coefficient: float, factors: Mapping[Expression, float]) -> Text:
        above = [self.notation.number(coefficient)] if coefficient != 1 else []
        below: list[Text] = []
        for base, exponent in factors.items():
            piece = self.pieces[base]
            if abs(exponent) != 1:
                piece = self.notation.power(piece, abs(exponent))
            (above if exponent > 0 else below).append(piece)
        return self.notation.quotient(above, below) if below else self.notation.product(above)

    def _sum(self, node: Sum, gap: str) -> Text:
        signed = []
        for term, coefficient in node.terms.items():
            is_open = isinstance(term, Product) and term not in self.named
            factors = term.factors if is_open else {term: 1.0}  # type: ignore[attr-defined]
            signed.append((coefficient < 0, self._product(abs(coefficient), factors)))
        if node.constant or not signed:
            signed.append((node.constant < 0, self.notation.number(abs(node.constant))))
        if len(signed) == 2 and signed[0][0] and not signed[1][0]:
            signed.reverse()
        (is_negative, first), *rest = signed
        if not rest and not is_negative:
            return first
        others = "".join(f"{gap}{'-' if minus else '+'} {piece.text}" for minus, piece in rest)
        return Text("-" * is_negative + first.text + others, SUM)
