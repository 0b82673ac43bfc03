"""Decides what each column holds, reading only as far into the data as it must."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flashctl.reading.blocks import Block, Shortcut
from flashctl.reading.cells import Meaning, Unreadable, is_text, kind_of, present, sample_of
from flashctl.reading.dates import parse_dates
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
from flashctl.table import NO_ZONE, UNKNOWN, Kind, Reading
from flashctl.zones import Offsets

QUANTITY = re.compile(r"-?\d+(?:[.,]\d+ ?| )([^\d\s.,]{1,6})")
WHOLE = r"^[^.,]*[1-9][^.,]*$"  # such as 980, beside which 1.360 may well be whole too
ROUND = r"\.\d\d0\b"  # such as 250.000
TEXT_LEVELS = 12  # so few of "36 months" and its like are fine as categories


class Wanted(NamedTuple):
    name: str
    kind: Kind | None = None  # if it is already known
    trained: Reading | None = None  # how it was written in training, if it is a model's input


def survey(
    blocks: Iterable[Block],
    columns: Mapping[int, Wanted],
    options: ReadOptions,
    usual_decimal: str = "",
) -> tuple[dict[int, Meaning], str]:
    """The meaning of the columns at the given positions, and the decimal mark of the whole."""
    file = _File(options, usual_decimal)
    clues = {position: _Clues(wanted, file) for position, wanted in columns.items()}
    meanings: dict[int, Meaning] = {}
    for block in blocks:
        cells = block.cells(Shortcut()).columns
        undecided = [position for position in clues if position not in meanings]
        for position in undecided:
            clues[position].add(cells[position], block)
        for position in undecided:
            if meaning := clues[position].verdict():
                meanings[position] = meaning
        if len(meanings) == len(clues):
            break
    final = {at: each.complete(meanings.get(at) or each.last_word()) for at, each in clues.items()}
    return final, file.decimal or "."


@dataclass
class _File:
    """What the columns show together."""

    options: ReadOptions
    usual_decimal: str
    marks: set[str] = field(default_factory=set)  # that some column can only have as decimal marks
    surprises: set[Spelling] = field(default_factory=set)  # shown by a column, unlike in training
    is_grouped: bool = False  # some column has commas between thousands

    @property
    def decimal(self) -> str:
        return self.options.decimal or min(self.marks, default="")  # a comma sorts first


@dataclass
class _Doubt:
    """A cell that the candidates read differently."""

    cell: str
    place: str


class _Clues:
    def __init__(self, wanted: Wanted, file: _File) -> None:
        self._name, self._kind, self._trained = wanted
        self._file, self._options = file, file.options
        text = Meaning(self._name, Kind.TEXT, "text", keeps_numbers=self._trained is not None)
        self._meaning = text if self._kind is Kind.TEXT else None
        self._doubt: _Doubt | None = None
        self._is_plain = False
        self._needs_order = False
        self._hints_at_thousands = False
        self._offsets: dict[Spelling, Offsets] = {}
        self.candidates: list[Spelling] = []

    def add(self, array: pa.Array, block: Block) -> None:
        if self._meaning:
            return
        if array.null_count == len(array) and not pa.types.is_timestamp(array.type):
            return
        if not is_text(array) and not (self._kind and pa.types.is_dictionary(array.type)):
            kind, description = kind_of(self._name, array.type)
            zone = (getattr(array.type, "tz", None) or NO_ZONE) if kind is Kind.TIME else ""
            kind = self._kind or kind
            self._meaning = Meaning(self._name, kind, description, reading=Reading(zone=zone))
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
        first = self.candidates[0]
        if self.candidates == [first] and first.convention not in ("", self._habit):
            self._file.surprises.add(first)
        if first.kind is Kind.TIME:
            self._note_offsets(values)
        elif first.convention:
            self._note_marks(values)

    def verdict(self, is_final: bool = False) -> Meaning | None:
        """None while later rows, of this column or of another, may yet change it."""
        if self._meaning or not self.candidates:
            return self._meaning
        spelling: Spelling | None = self.candidates[0]
        if len(self.candidates) > 1:
            settle = self._dates if self.candidates[0].kind is Kind.TIME else self._numbers
            spelling = settle(is_final)
        if spelling is None or (any(self._offsets.values()) and not is_final):
            return None
        return Meaning(self._name, spelling.kind, spelling.description, spelling)

    def last_word(self) -> Meaning:
        if meaning := self.verdict(is_final=True):
            return meaning
        if self._doubt is None:
            return Meaning(self._name, self._kind or Kind.NUMBER, "empty", is_empty=True)
        if self.candidates[0].kind is Kind.TIME:
            question = " or ".join(each.description.split(", ")[1] for each in self.candidates)
            remedy = " or ".join(f"--date-order {each.convention}" for each in self.candidates)
        else:
            question = "a decimal fraction or thousands"
            remedy = "the decimal mark, --decimal , or --decimal ."
        raise Unreadable(
            f"{self._doubt.place}, column {self._name!r}: {self._doubt.cell!r} is ambiguous, "
            f"{question}",
            f"give {remedy}",
        )

    def complete(self, meaning: Meaning) -> Meaning:
        """With what could be known only once every column had its meaning."""
        spelling, file = meaning.spelling, self._file
        if meaning.kind is Kind.TIME:
            order = (spelling and spelling.convention) or self._options.date_order or ""
            zone = self._zone(spelling) if spelling else meaning.reading.zone
            reading = Reading(date_order=order, zone=zone)
            if zone not in ("", NO_ZONE):
                meaning = replace(meaning, description=f"{meaning.description}, in {zone}")
            return replace(meaning, reading=reading)
        if meaning.kind is Kind.TEXT:
            return meaning
        mark = spelling.convention if spelling else ""
        is_plain = mark == (file.decimal or ".") and (self._is_plain or mark == ",")
        if not (mark and (self._doubt or len(self.candidates) == 1)):
            mark = file.decimal
        # Every program writes a point, so that alone says nothing of what a comma would mean.
        grouped = bool(self._options.decimal) or mark == "," or file.is_grouped
        reading = Reading(mark, grouped) if mark else UNKNOWN
        return replace(meaning, is_plain=is_plain, reading=reading)

    @property
    def _habit(self) -> str:
        """The decimal mark or the date order that the column had in training."""
        trained = self._trained or UNKNOWN
        return trained.date_order if self._kind is Kind.TIME else trained.decimal

    def _kept_habit(self) -> str:
        """The habit, unless some column shows that this file is written another way."""
        rivals = {each.convention for each in self._file.surprises if each.kind is self._kind}
        fits = any(each.convention == self._habit for each in self.candidates)
        return self._habit if fits and rivals <= {self._habit} else ""

    def _dates(self, is_final: bool) -> Spelling | None:
        if (self._doubt or self._needs_order) and not is_final:
            return None
        if order := self._kept_habit():
            return DATES[order]
        return None if self._doubt else UNORDERED_DATES

    def _numbers(self, is_final: bool) -> Spelling | None:
        marks, usual, habit = self._file.marks, self._file.usual_decimal, self._kept_habit()
        grouped = bool(habit and self._trained and self._trained.grouped)
        as_trained = (NUMBERS if grouped else UNGROUPED_NUMBERS).get(habit)
        if self._doubt is None:
            if not marks and "," in (usual, habit) and not is_final:
                return None
            return as_trained or UNGROUPED_NUMBERS[self._file.decimal or "."]
        written = "," if "," in self._doubt.cell else "."
        if grouped or habit == written:
            # Among commas, 1.360 is seldom German, whatever the training file was.
            is_unlikely = (habit, written, usual) == (",", ".", ".")
            is_settled = habit in marks or habit == usual == "." or (is_final and not is_unlikely)
            return as_trained if is_settled else None
        # No mark is taken to separate thousands on the word of other columns alone.
        if marks - {written}:
            return None
        if written == ",":
            is_fraction = bool(marks) and not self._hints_at_thousands
        else:
            is_fraction = "." in (*marks, usual) or (is_final and not self._hints_at_thousands)
        return UNGROUPED_NUMBERS[written] if is_fraction else None

    def _note_marks(self, values: pa.Array) -> None:
        if len(self.candidates) > 1:
            hint = f"{WHOLE}|{ROUND}" if self._file.usual_decimal == "," else WHOLE
            self._hints_at_thousands |= pc.match_substring_regex(values, hint).true_count > 0
            return
        self._file.marks.add(mark := self.candidates[0].convention)
        if mark == "." and not self._file.is_grouped:
            self._file.is_grouped = pc.match_substring(values, ",").true_count > 0

    def _note_offsets(self, values: pa.Array) -> None:
        if self._trained is None:  # a model has its own zone
            for spelling in self.candidates if self._needs_order else self.candidates[:1]:
                offsets = self._offsets.setdefault(spelling, Offsets())
                offsets.add(*parse_dates(values, spelling.convention))

    def _zone(self, spelling: Spelling) -> str:
        if self._trained:
            return self._trained.zone
        return (self._offsets.get(spelling) or next(iter(self._offsets.values()))).zone

    def _possible(self, values: pa.Array) -> list[Spelling]:
        decimal, order = self._options.decimal, self._options.date_order
        numbers = [NUMBERS[decimal]] if decimal else list(NUMBERS.values())
        dates = [DATES[order]] if order else [DATES["dmy"], DATES["mdy"]]
        if not order and (self._habit == "ymd" or _may_start_with_year(values)):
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
    """Days mistaken for years scatter over decades, which tells on the rarer order."""
    match = re.match(r"\d\d([-/.])\d\d\1\d\d\b", values[0].as_py())
    if not match or match[1] == "-":
        return bool(match)
    spans = {}
    for order in ("ymd", "dmy"):
        seconds = DATES[order].parse(values)
        spans[order] = np.fmax.reduce(seconds) - np.fmin.reduce(seconds)
    if match[1] == ".":  # with dots the year is first more seldom still
        return bool(spans["dmy"] > 2 * spans["ymd"])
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
