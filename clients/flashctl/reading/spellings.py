"""The ways in which a column of text can spell values."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from flashctl.literals.clocks import CLOCK_PATTERNS
from flashctl.literals.numbers import number_pattern
from flashctl.literals.times import DATE_PATTERNS
from flashctl.reading.dates import parse_clock, parse_dates
from flashctl.reading.numbers import parse_booleans, parse_numbers
from flashctl.table import Kind


@dataclass(frozen=True)
class Spelling:
    description: str
    kind: Kind
    parse: Callable[[pa.Array], np.ndarray]
    convention: str = ""  # the decimal mark or the date order


def _numbers(decimal: str, grouped: bool) -> Spelling:
    description = "numbers" if decimal == "." else "numbers with a decimal comma"
    parse = partial(parse_numbers, decimal=decimal, grouped=grouped)
    return Spelling(description, Kind.NUMBER, parse, decimal)


def _dates(description: str, order: str) -> Spelling:
    return Spelling(description, Kind.TIME, lambda cells: parse_dates(cells, order)[0], order)


# By decimal mark. Only a column that has shown its mark may use the other one between thousands.
NUMBERS = {decimal: _numbers(decimal, grouped=True) for decimal in ".,"}
UNGROUPED_NUMBERS = {decimal: _numbers(decimal, grouped=False) for decimal in ".,"}
BOOLEANS = Spelling("true and false", Kind.NUMBER, parse_booleans)
CLOCK = Spelling("times of day or durations, in seconds", Kind.NUMBER, parse_clock)
DATES = {
    "dmy": _dates("dates, day first", "dmy"),
    "mdy": _dates("dates, month first", "mdy"),
    "ymd": _dates("dates, year first", "ymd"),
}
UNORDERED_DATES = _dates("dates", "")

COMMA_NUMBER = re.compile(number_pattern(",", grouped=True))
_NUMBER = re.compile(f"{number_pattern('.', grouped=True)}|{COMMA_NUMBER.pattern}|(?i:true|false)")
_MOMENT = re.compile(
    "|".join(re.sub(r"\?P<\w+>", "?:", pattern) for pattern in DATE_PATTERNS + CLOCK_PATTERNS),
    re.IGNORECASE,
)


def looks_like_number(cell: str) -> bool:
    return len(cell) < 400 and bool(_NUMBER.fullmatch(cell))


def looks_like_value(cell: str) -> bool:
    return looks_like_number(cell) or (len(cell) < 400 and bool(_MOMENT.fullmatch(cell)))
