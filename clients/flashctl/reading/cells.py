"""Turns a column of cells into values, and refuses any cell that does not fit."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flashctl.errors import InvalidInput
from flashctl.literals.numbers import blanked, missing_numbers
from flashctl.literals.texts import MISSING_TEXT, MISSING_VALUE, tidy
from flashctl.literals.times import placed
from flashctl.reading.blocks import Block, Cells
from flashctl.reading.dates import parse_dates, seconds_of
from flashctl.reading.spellings import DATES, NUMBERS, Spelling, looks_like_value
from flashctl.table import UNKNOWN, Column, Kind, Reading
from flashctl.zones import shifts_of

SAMPLE_CELLS = 200
# A column of text has changed its kind after this many values in a row.
CHANGE_DISTINCT, CHANGE_ROWS = 20, 200


@dataclass(frozen=True)
class Meaning:
    name: str
    kind: Kind
    description: str
    spelling: Spelling | None = None  # for values that are written as text
    is_plain: bool = False  # numbers that Arrow's CSV reader can parse itself
    is_guess: bool = False  # text, only because the first rows are
    is_empty: bool = False
    keeps_numbers: bool = False  # in place of text, since only a model knows that 7 is "007"
    reading: Reading = UNKNOWN


class Unreadable(InvalidInput):
    """A cell that is ambiguous or does not fit its column. The remedy names options."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}; {remedy}")
        self.problem = problem


def convert(
    cells: Cells, position: int, meaning: Meaning, missing: Sequence[str], block: Block
) -> Column:
    array = cells.columns[position]
    if meaning.keeps_numbers and are_exact_numbers(array):
        meaning = Meaning(meaning.name, Kind.NUMBER, "numbers")
    if meaning.kind is Kind.TEXT:
        return _categories(cells.text(position), meaning, missing, block)
    if meaning.is_empty or array.null_count == len(array):
        values = np.full(len(array), np.nan)
    elif meaning.spelling and array.type != pa.float64():
        values = _parse(present(array, missing), meaning, meaning.spelling, block)
    else:
        values = _typed_values(array, meaning)
    values = blanked(values, missing_numbers(missing, meaning.reading.decimal))
    return Column(meaning.name, meaning.kind, values, reading=meaning.reading)


def is_text(array: pa.Array) -> bool:
    return array.type in (pa.string(), pa.large_string(), pa.string_view())


def are_exact_numbers(array: pa.Array) -> bool:
    """False for integers that a float would round, as it may an identifier."""
    if pa.types.is_integer(array.type):
        return not (np.abs(array.drop_null().to_numpy()) > 2**53).any()
    return pa.types.is_floating(array.type)


def as_text(array: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return as_text(array.dictionary).take(array.indices)
    return array.cast(pa.string())


def kind_of(name: str, arrow_type: pa.DataType) -> tuple[Kind, str]:
    """The kind of a column that came with a type, and that kind in words."""
    types = pa.types
    if types.is_date(arrow_type) or types.is_timestamp(arrow_type):
        return Kind.TIME, "dates"
    if types.is_time(arrow_type) or types.is_duration(arrow_type):
        return Kind.NUMBER, "times of day or durations, in seconds"
    if types.is_boolean(arrow_type):
        return Kind.NUMBER, "true and false"
    if (
        types.is_integer(arrow_type)
        or types.is_floating(arrow_type)
        or types.is_decimal(arrow_type)
    ):
        return Kind.NUMBER, "numbers"
    if types.is_dictionary(arrow_type):
        return Kind.TEXT, "text"
    raise InvalidInput(f"column {name!r} holds {arrow_type}, not numbers, text or dates")


def present(array: pa.Array, missing: Sequence[str]) -> pa.Array:
    """Cells of text without their padding, and null where they mean that a value is missing."""
    cells = pc.utf8_trim_whitespace(as_text(array))
    absent = pc.is_in(cells, pa.array([*MISSING_VALUE, *missing]))
    return pc.if_else(absent, None, cells) if absent.true_count else cells


def sample_of(cells: pa.Array) -> list[str]:
    return cells[:: len(cells) // SAMPLE_CELLS + 1].to_pylist()


def _typed_values(array: pa.Array, meaning: Meaning) -> np.ndarray:
    if pa.types.is_floating(array.type) and meaning.kind is Kind.NUMBER:
        array = array.cast(pa.float32()) if array.type == pa.float16() else array
        return array.to_numpy(zero_copy_only=False)
    kind, description = kind_of(meaning.name, array.type)
    if kind is not meaning.kind:
        expected = "dates" if meaning.kind is Kind.TIME else "numbers"
        raise InvalidInput(
            f"column {meaning.name!r} holds {description}, and {expected} are expected"
        )
    if pa.types.is_temporal(array.type):
        return seconds_of(array)
    if pa.types.is_decimal(array.type):
        array = as_text(array)  # the direct cast does not round to the nearest float
    return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _parse(cells: pa.Array, meaning: Meaning, spelling: Spelling, block: Block) -> np.ndarray:
    if spelling.kind is Kind.TIME:
        values = placed(*parse_dates(cells, spelling.convention), shifts_of(meaning.reading.zone))
    else:
        values = spelling.parse(cells)
    strays = np.flatnonzero(np.isnan(values) & cells.is_valid().to_numpy(zero_copy_only=False))
    if not strays.size:
        return values
    name, row = meaning.name, int(strays[0])
    cell = cells[row].as_py()[:80]
    options = [f"--missing={_quoted(cell)} to read it as empty"]
    if spelling.kind is Kind.TIME and _accepts(DATES, cell):
        options = ["--date-order"]
    elif spelling.kind is Kind.NUMBER and _accepts(NUMBERS, cell):
        options = ["--decimal"]
    options.append(f"--text {_quoted(name)} to read the column as categories")
    raise Unreadable(
        f"{block.place(row)}: column {name!r} is read as {spelling.description}, "
        f"but this cell is {cell!r}",
        f"correct it, or give {', or '.join(options)}",
    )


def _accepts(spellings: dict[str, Spelling], cell: str) -> bool:
    return any(not np.isnan(each.parse(pa.array([cell]))[0]) for each in spellings.values())


def _quoted(word: str) -> str:
    return shlex.quote(word) if word.isprintable() else repr(word)


def _categories(array: pa.Array, meaning: Meaning, missing: Sequence[str], block: Block) -> Column:
    """Categories are numbered in the order in which they first appear."""
    written = pc.dictionary_encode(as_text(array), null_encoding="encode")
    levels = pc.utf8_trim(pc.utf8_trim_whitespace(written.dictionary), "\0")
    if pc.string_is_ascii(levels).false_count:
        texts = levels.to_pylist()
        levels = pa.array([text and tidy(text) for text in texts], pa.string())
    levels = pc.if_else(pc.is_in(levels, pa.array([*MISSING_TEXT, *missing])), None, levels)
    cleaned = pc.dictionary_encode(levels)
    codes = cleaned.indices.fill_null(-1).to_numpy()[written.indices.to_numpy()]
    categories = cleaned.dictionary.to_pylist()
    if meaning.is_guess and (code := _turn_to_values(codes, categories)) is not None:
        raise Unreadable(
            f"{block.place(int(np.argmax(codes == code)))}: column {meaning.name!r} turns from "
            f"text to numbers or dates, such as {categories[code]!r}",
            f"correct it, or give --missing for its words, or --text {_quoted(meaning.name)}",
        )
    return Column(meaning.name, Kind.TEXT, codes, categories)


def _turn_to_values(codes: np.ndarray, categories: list[str]) -> int | None:
    """The code of an early one, if the newest categories or the last rows are all values."""
    start = len(categories)
    while start and looks_like_value(categories[start - 1]):
        start -= 1
    if len(categories) - start >= CHANGE_DISTINCT:
        return start
    last = np.unique(codes[-CHANGE_ROWS:])
    last = last[last >= 0]
    has_turned = len(last) > 1 and all(looks_like_value(categories[code]) for code in last)
    return int(last[0]) if has_turned and len(codes) >= CHANGE_ROWS else None
