"""Decides what each column holds, reading only as far into the data as it must."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flashctl.reading.blocks import Block, Shortcut
from flashctl.reading.cells import Meaning, Unreadable, is_text, kind_of, present, sample_of
from flashctl.reading.numbers import as_plain_numbers
from flashctl.reading.options import ReadOptions
from flashctl.reading.spellings import (
    BOOLEANS,
    CLOCK,
    COMMA_NUMBER,
    DATES,
    NUMBERS,
    UNGROUPED_NUMBERS,
    UNORDERED_DATES,
    Spelling,
    looks_like_value,
)
from flashctl.table import Kind

QUANTITY = re.compile(r"-?\d+(?:[.,]\d+ ?| )([^\d\s.,]{1,6})")
TEXT_LEVELS = 12  # so few of "36 months" and its like are fine as categories


def survey(
    blocks: Iterable[Block], columns: Mapping[int, tuple[str, Kind | None]], options: ReadOptions
) -> tuple[dict[int, Meaning], str]:
    """The meaning of the columns at the given positions, and the decimal mark of the whole.

    A column comes with its name, and with its kind if that is already known.
    """
    clues = {position: _Clues(name, kind, options) for position, (name, kind) in columns.items()}
    meanings: dict[int, Meaning] = {}
    decimal = options.decimal or "."
    for block in blocks:
        cells = block.cells(Shortcut()).columns
        undecided = [position for position in clues if position not in meanings]
        for position in undecided:
            clues[position].add(cells[position], block)
            if clues[position].candidates == [NUMBERS[","]]:
                decimal = ","
        for position in undecided:
            if meaning := clues[position].verdict(decimal):
                meanings[position] = meaning
        if len(meanings) == len(clues):
            break
    final = {at: meanings.get(at) or each.last_word(decimal) for at, each in clues.items()}
    return final, decimal


@dataclass
class _Doubt:
    """A cell that the candidates read differently."""

    cell: str
    place: str


class _Clues:
    def __init__(self, name: str, kind: Kind | None, options: ReadOptions) -> None:
        self._name, self._kind, self._options = name, kind, options
        self._meaning = Meaning(name, kind, "text") if kind is Kind.TEXT else None
        self._doubt: _Doubt | None = None
        self._is_plain = False
        self._needs_order = False
        self.candidates: list[Spelling] = []

    def add(self, array: pa.Array, block: Block) -> None:
        if self._meaning or array.null_count == len(array):
            return
        if not is_text(array) and not (self._kind and pa.types.is_dictionary(array.type)):
            kind, description = kind_of(self._name, array.type)
            self._meaning = Meaning(self._name, self._kind or kind, description)
            return
        cells = present(array, self._options.missing)
        values = cells.drop_null()
        if not len(values):
            return
        if not self.candidates and self._kind is None and _is_words(values):
            self._meaning = Meaning(self._name, Kind.TEXT, "text", is_guess=True)
            return
        self.candidates = self.candidates or self._possible(values)
        # A long series that starts on 01/01 shows its order only later.
        self._needs_order = bool(re.match(r"\d\d?[-/.]\d", values[0].as_py()))
        if disputed := self._narrow(values):
            self._doubt = self._doubt or _Doubt(
                disputed, block.place(cells.index(disputed).as_py())
            )

    def verdict(self, decimal: str, is_final: bool = False) -> Meaning | None:
        if self._meaning or not self.candidates:
            return self._meaning
        spelling = self.candidates[0]
        if len(self.candidates) > 1 and spelling.kind is Kind.TIME:
            if self._doubt or (self._needs_order and not is_final):
                return None
            spelling = UNORDERED_DATES
        elif len(self.candidates) > 1:
            # No mark is taken to separate thousands on the word of other columns alone.
            if self._doubt and decimal not in self._doubt.cell:
                return None
            spelling = UNGROUPED_NUMBERS[decimal]
        is_plain = spelling in (NUMBERS[decimal], UNGROUPED_NUMBERS[decimal])
        is_plain = is_plain and (self._is_plain or decimal == ",")
        return Meaning(self._name, spelling.kind, spelling.description, spelling, is_plain=is_plain)

    def last_word(self, decimal: str) -> Meaning:
        if meaning := self.verdict(decimal, is_final=True):
            return meaning
        if self._doubt is None:
            return Meaning(self._name, self._kind or Kind.NUMBER, "empty", is_empty=True)
        if self.candidates[0].kind is Kind.TIME:
            orders = [order for order, dates in DATES.items() if dates in self.candidates]
            question = " or ".join(DATES[order].description.split(", ")[1] for order in orders)
            remedy = " or ".join(f"--date-order {order}" for order in orders)
        else:
            question = "a decimal fraction or thousands"
            remedy = "the decimal mark, --decimal , or --decimal ."
        raise Unreadable(
            f"{self._doubt.place}, column {self._name!r}: {self._doubt.cell!r} is ambiguous, "
            f"{question}",
            f"give {remedy}",
        )

    def _possible(self, values: pa.Array) -> list[Spelling]:
        decimal, order = self._options.decimal, self._options.date_order
        numbers = [NUMBERS[decimal]] if decimal else list(NUMBERS.values())
        dates = [DATES[order]] if order else [DATES["dmy"], DATES["mdy"]]
        if not order and _may_start_with_year(values):
            dates.append(DATES["ymd"])
        spellings = [*numbers, BOOLEANS, *dates, CLOCK]
        return [spelling for spelling in spellings if self._kind in (None, spelling.kind)]

    def _narrow(self, values: pa.Array) -> str | None:
        """Keeps the candidates that accept the most cells. Returns a cell that they dispute."""
        if NUMBERS["."] in self.candidates and as_plain_numbers(values) is not None:
            self._is_plain = True
            fractions = values.filter(pc.match_substring(values, "."))
            if self._options.decimal or not all(
                COMMA_NUMBER.fullmatch(c.as_py()) for c in fractions
            ):
                self.candidates = [NUMBERS["."]]
                return None
            if not len(fractions):
                self.candidates = list(NUMBERS.values())
                return None
        # A sample rules most candidates out cheaply, and all the cells then judge the rest.
        for cells in (pa.array(sample_of(values)), pc.unique(values)):
            if len(self.candidates) == 1:
                return None
            readings = {spelling: spelling.parse(cells) for spelling in self.candidates}
            accepted = {each: np.count_nonzero(~np.isnan(read)) for each, read in readings.items()}
            self.candidates = [s for s in self.candidates if accepted[s] == max(accepted.values())]
        if len(self.candidates) > 1:
            rivals = list(
                NUMBERS.values() if self.candidates[0] in NUMBERS.values() else DATES.values()
            )
            self.candidates = [s for s in self.candidates if s in rivals] or self.candidates[:1]
        table = np.array([readings[spelling] for spelling in self.candidates])
        disputed = np.flatnonzero((table != table[0]).any(axis=0) & ~np.isnan(table).all(axis=0))
        return cells[int(disputed[0])].as_py() if disputed.size else None


def _may_start_with_year(values: pa.Array) -> bool:
    """With slashes the year is seldom first, and days mistaken for years scatter over decades."""
    match = re.match(r"\d\d([-/])\d\d\1\d\d\b", values[0].as_py())
    if not match or match[1] == "-":
        return bool(match)
    spans = {}
    for order in ("ymd", "dmy"):
        seconds = DATES[order].parse(values)
        spans[order] = np.fmax.reduce(seconds) - np.fmin.reduce(seconds)
    return not spans["ymd"] > 2 * spans["dmy"]


def _is_words(values: pa.Array) -> bool:
    """False for a column of numbers or dates, even with many stray words or a unit in each cell."""
    if as_plain_numbers(values) is not None:
        return False
    sample = sample_of(values)
    distinct = {cell: looks_like_value(cell) for cell in sample_of(pc.unique(values))}
    units = {match and match[1] for match in map(QUANTITY.fullmatch, distinct)}
    return not (
        2 * sum(map(looks_like_value, sample)) >= len(sample)
        or 2 * sum(distinct.values()) > len(distinct)
        or sorted(distinct.values()) == [False, True]
        or (len(distinct) > TEXT_LEVELS and len(units) == 1 and None not in units)
    )
