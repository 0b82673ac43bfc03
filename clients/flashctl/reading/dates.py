"""Dates, times of day and durations as seconds. A cell that is not accepted gives NaN."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flashctl.literals.clocks import CLOCK_PATTERNS, DAY
from flashctl.literals.times import DATE_PATTERNS, MONTHS, OFFSET

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def seconds_of(array: pa.Array) -> np.ndarray:
    """Arrow's dates, timestamps, times of day and durations."""
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("ms"))
    if pa.types.is_time(array.type):
        array = array.cast(pa.time64("ns"))
    ticks = TICKS_PER_SECOND[array.type.unit]
    whole, part = np.divmod(array.cast(pa.int64()).fill_null(0).to_numpy(), ticks)
    return np.where(array.is_null().to_numpy(zero_copy_only=False), np.nan, whole + part / ticks)


def parse_dates(cells: pa.Array, order: str) -> tuple[np.ndarray, np.ndarray]:
    """Clock times, and their offsets from UTC, which are NaN where none is written.

    Without an order, a date is accepted only if the order cannot matter.
    """
    if (clocks := _as_iso(cells, None)) is not None:
        return clocks, np.full(len(cells), np.nan)
    if (instants := _as_iso(cells, "UTC")) is not None:
        ends = pc.dictionary_encode(pc.utf8_slice_codeunits(cells, -6).fill_null("Z"))
        parts = _Parts(ends.dictionary, f".*?{OFFSET}", np.ones(len(ends.dictionary), bool))
        offsets = _offsets(parts)[ends.indices.to_numpy()]
        return instants + offsets, offsets
    distinct = pc.dictionary_encode(cells, null_encoding="encode")
    clocks, offsets = np.full((2, len(distinct.dictionary)), np.nan)
    for pattern in DATE_PATTERNS:
        if (parts := _Parts(distinct.dictionary, pattern, np.isnan(clocks))).rows.size:
            whole = _days_since_1970(parts, order) * DAY + _time_of_day(parts)
            whole[parts["hour"] > 24] = np.nan
            clocks[parts.rows], offsets[parts.rows] = whole + parts.fraction, _offsets(parts)
    rows = distinct.indices.to_numpy()
    return clocks[rows], offsets[rows]


def _as_iso(cells: pa.Array, zone: str | None) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid):
        cells[:8].cast(pa.timestamp("us", zone))  # a cast that fails is slow, so try a few first
        return seconds_of(cells.cast(pa.timestamp("us", zone)))
    return None


def parse_clock(cells: pa.Array) -> np.ndarray:
    """Seconds since midnight, or of a duration."""
    seconds = np.full(len(cells), np.nan)
    for pattern in CLOCK_PATTERNS:
        if (parts := _Parts(cells, pattern, np.isnan(seconds))).rows.size:
            seconds[parts.rows] = parts["days"] * DAY + _time_of_day(parts) + parts.fraction
    return seconds


class _Parts:
    """The named groups of a pattern, for those of the wanted cells that match it."""

    def __init__(self, cells: pa.Array, pattern: str, wanted: np.ndarray) -> None:
        self.rows = np.flatnonzero(wanted)
        if self.rows.size:
            lowered = pc.ascii_lower(cells.take(self.rows))
            matches = pc.match_substring_regex(lowered, f"^{pattern}$").fill_null(False)
            self.rows = self.rows[matches.to_numpy(zero_copy_only=False)]
            self._groups = pc.extract_regex(lowered.filter(matches), f"^{pattern}$")

    def __contains__(self, name: str) -> bool:
        return self._groups.type.get_field_index(name) >= 0

    def __getitem__(self, name: str) -> np.ndarray:
        """A group as numbers, 0 where it is absent."""
        return pc.utf8_lpad(self.text(name), 1, "0").cast(pa.float64()).to_numpy()

    def text(self, name: str) -> pa.Array:
        return self._groups.field(name) if name in self else pa.repeat("", len(self.rows))

    def equals(self, name: str, text: str) -> np.ndarray:
        return pc.equal(self.text(name), text).to_numpy(zero_copy_only=False)

    @property
    def fraction(self) -> np.ndarray:
        decimals = pc.binary_join_element_wise("0.", self.text("fraction"), "")
        return decimals.cast(pa.float64()).to_numpy()


def _days_since_1970(parts: _Parts, order: str) -> np.ndarray:
    year, month = parts["year"] + parts["last"], parts["month"]
    day = parts["day"] if "day" in parts else np.ones_like(year)
    if "name" in parts:
        names = pc.utf8_slice_codeunits(parts.text("name"), 0, 3)
        month = pc.index_in(names, pa.array(MONTHS)).to_numpy() + 1
    elif "quarter" in parts:
        month = 3 * parts["quarter"] - 2
    elif "first" in parts:
        first, middle = parts["first"], parts["middle"]
        if order == "ymd":
            year, month, day = first, middle, parts["last"]
        elif order == "mdy":
            month, day = first, middle
        else:
            day, month = first, middle if order else np.where(first == middle, middle, 0)
    is_short = pc.utf8_length(parts.text("year")).to_numpy() < 4
    year = year + is_short * np.where(year < 69, 2000, 1900)  # as POSIX reads two digits
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    start, end = (
        each.astype("datetime64[D]").astype(np.int64)
        for each in (months, months + np.timedelta64(1, "M"))
    )
    exists = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(exists, start + day - 1, np.nan)


def _time_of_day(parts: _Parts) -> np.ndarray:
    hour, minute, second = parts["hour"], parts["minute"], parts["second"]
    is_24_hour = parts.equals("half", "")
    exists = (minute < 60) & (second <= 60) & (is_24_hour | (hour <= 12))
    hour = np.where(is_24_hour, hour, hour % 12 + 12 * parts.equals("half", "p"))
    return np.where(exists, (hour * 60 + minute) * 60 + second, np.nan)


def _offsets(parts: _Parts) -> np.ndarray:
    minutes = parts["zone_hour"] * 60 + parts["zone_minute"]
    seconds = minutes * np.where(parts.equals("sign", "-"), -60, 60)
    return np.where(parts.equals("sign", "") & parts.equals("utc", ""), np.nan, seconds)
