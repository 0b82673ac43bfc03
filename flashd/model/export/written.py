"""A `Machine` whose values are formulas in text, as in SQL and spreadsheets."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from flashd.model.export.machine import Machine
from flashd.programs.infix import ATOM, PRODUCT, SUM, shortest

# Parsers limit a formula's length and depth, so a part beyond these gets a name.
_LONGEST_PART, _LONGEST_SUM, _DEEPEST = 400, 3000, 8
_NOT_WORTH_A_NAME = 24  # characters


class Cell(NamedTuple):
    text: str
    binding: int = ATOM
    reads: frozenset[int] = frozenset()  # named parts, by number
    depth: int = 0


class Written(Machine[Cell]):
    def __init__(self) -> None:
        self.parts: list[Cell] = []
        self._names: dict[str, Cell] = {}

    @abstractmethod
    def name_of(self, part: int) -> str: ...

    def literal(self, size: float) -> str:
        return shortest(size)

    def number(self, value: float) -> Cell:
        text = self.literal(min(abs(value), 9e307))
        return Cell(f"-{text}", SUM) if value < 0 else Cell(text)

    def shared(self, value: Cell) -> Cell:
        return (
            value if len(value.text) <= _NOT_WORTH_A_NAME and not value.depth else self.named(value)
        )

    def named(self, value: Cell) -> Cell:
        if value.text not in self._names:
            self._names[value.text] = Cell(
                self.name_of(len(self.parts)), ATOM, frozenset([len(self.parts)])
            )
            self.parts.append(value)
        return self._names[value.text]

    def filled(self, template: str, *operands: Cell, binding: int = ATOM) -> Cell:
        """The template has no text of the user's."""
        return self.made(template.format(*(each.text for each in operands)), operands, binding)

    def made(self, text: str, operands: Sequence[Cell], binding: int = ATOM) -> Cell:
        reads = frozenset[int]().union(*(each.reads for each in operands))
        cell = Cell(text, binding, reads, 1 + max((each.depth for each in operands), default=0))
        return self.named(cell) if len(text) > _LONGEST_PART or cell.depth > _DEEPEST else cell

    def sum(self, terms: Sequence[tuple[float, Cell]], constant: float = 0.0) -> Cell:
        signed = [
            (
                weight < 0,
                value if abs(weight) == 1 else self.product([self.number(abs(weight)), value]),
            )
            for weight, value in terms
        ]
        if constant or not signed:
            signed.append((constant < 0, self.number(abs(constant))))
        if len(signed) == 1 and not signed[0][0]:
            return signed[0][1]
        text, operands = "", list[Cell]()
        for is_negative, value in signed:
            if len(text) > _LONGEST_SUM:
                operands = [self.made(text, operands)]
                text = operands[0].text
            text += (" - " if is_negative else " + ") if text else "-" * is_negative
            text += _bound(value, PRODUCT)
            operands.append(value)
        return self.made(text, operands, SUM)

    def product(self, above: Sequence[Cell], below: Sequence[Cell] = ()) -> Cell:
        result, *rest = above or [self.number(1)]
        for sign, factors in (("*", rest), ("/", below)):
            for each in factors:
                text = f"{_bound(result, PRODUCT)}{sign}{_bound(each, ATOM)}"
                result = self.made(
                    text, [result._replace(depth=max(result.depth - 1, 0)), each], PRODUCT
                )
        return result


def _bound(value: Cell, binding: int) -> str:
    return value.text if value.binding >= binding else f"({value.text})"
