"""Dates with their times of day, and the way between a zone's clocks and UTC.

A clock time is what a clock on the wall shows, in seconds since it showed 1970.
"""

from collections.abc import Sequence
from datetime import date, datetime
from functools import partial

import numpy as np

from flashctl.literals.clocks import HALF, SECONDS, parts_of, seconds_after
from flashctl.literals.conventions import read_alike

# A zone: the instants at which its offset from UTC changes, and the offsets around them.
Shifts = tuple[np.ndarray, np.ndarray]
# A clock time, and its offset from UTC if one was written.
type Moment = tuple[float, float | None]

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_EPOCH = datetime(1970, 1, 1)

_NAME = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_LONG_YEAR = r"(?P<year>[12]\d{3})"
_RECENT_YEAR = r"(?P<year>(?:19|20)\d\d)"  # 1/1000 is a fraction
OFFSET = r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
_TIME = rf"(?:(?:t|,? +)(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.]{SECONDS})?(?:{HALF})?{OFFSET})?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"

# `first` and `middle` are the parts whose meaning depends on the date order.
DATE_PATTERNS = [
    _WEEKDAY + day + _TIME
    for day in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"(?P<first>\d\d?)[-/.](?P<middle>\d\d?)[-/.]{_LONG_YEAR}",
        r"(?P<first>\d\d?)[-/](?P<middle>\d\d?)[-/](?P<last>\d\d)",
        r"(?P<first>\d\d)\.(?P<middle>\d\d)\.(?P<last>\d\d)",
        rf"{_DAY}(?:\. |[-/ ])?{_NAME}(?:, |[-/ ])?{_YEAR}",
        rf"{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
        rf"{_LONG_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
        rf"{_LONG_YEAR}[-/](?P<month>\d\d?)",
        rf"{_NAME}[- ]{_LONG_YEAR}",
        rf"{_RECENT_YEAR}[- ]{_NAME}",
        rf"{_RECENT_YEAR}-?m(?P<month>\d\d?)",
        rf"(?P<month>0?[1-9]|1[0-2])[-/]{_RECENT_YEAR}",
        rf"{_RECENT_YEAR}[- ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[-/ ]{_RECENT_YEAR}",
    )
]


def moment_of(text: str, order: str) -> Moment | None:
    """Without an order, a date is accepted only if the order cannot matter."""
    is_iso = text[4:8:3] == "--" and text[13:14] in ("", ":")
    if is_iso and (moment := _iso_moment(text)):  # much the quicker way
        return moment
    if (parts := parts_of(text, DATE_PATTERNS)) is None:
        return _iso_moment(text)
    days = _days_of(parts, order)
    if days is None or int(parts.get("hour", 0)) > 24:
        return None
    if (clock := seconds_after(days, parts)) is None:
        return None
    if "sign" not in parts:
        return clock, 0.0 if "utc" in parts else None
    minutes = 60 * int(parts["zone_hour"]) + int(parts.get("zone_minute", 0))
    return clock, minutes * float(f"{parts['sign']}60")


def _iso_moment(text: str) -> Moment | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    if (offset := moment.utcoffset()) is None:
        return (moment - _EPOCH).total_seconds(), None
    return (moment.replace(tzinfo=None) - _EPOCH).total_seconds(), offset.total_seconds()


def _days_of(parts: dict[str, str], order: str) -> int | None:
    year, day = int(parts.get("year") or parts["last"]), int(parts.get("day", 1))
    if "name" in parts:
        month = MONTHS.index(parts["name"][:3]) + 1
    elif "quarter" in parts:
        month = 3 * int(parts["quarter"]) - 2
    elif "first" in parts:
        day, month = int(parts["first"]), int(parts["middle"])
        if order == "ymd":
            year, day = day, int(parts.get("last", 0))
        elif order == "mdy":
            day, month = month, day
        elif not order and day != month:
            return None
    else:
        month = int(parts["month"])
    if len(parts.get("year", "")) < 4:
        year += 2000 if year < 69 else 1900  # as POSIX reads two digits
    try:
        return (date(year, month, day) - _EPOCH.date()).days
    except ValueError:
        return None


def read_times(
    texts: Sequence[str], order: str, zone: Shifts | None, missing: Sequence[str]
) -> np.ndarray:
    """In that date order, unless the texts show another. See `placed` for the zone."""
    # Only with dashes is a year of two digits as likely to come first as last.
    orders = ("dmy", "mdy", "ymd") if any("-" in text[:4] for text in texts) else ("dmy", "mdy")
    others = (partial(moment_of, order=each) for each in orders)
    moments = read_alike(texts, partial(moment_of, order=order), others, missing)
    clocks, offsets = np.array([each or (None, None) for each in moments], float).reshape(-1, 2).T
    return placed(clocks, offsets, zone)


def placed(clocks: np.ndarray, offsets: np.ndarray, zone: Shifts | None) -> np.ndarray:
    """Seconds since 1970 (UTC), with a clock time that has no offset taken to be in the zone.

    With no zone there is only the clock to go by, so clock times stay as they are.
    """
    if zone is None:
        return clocks
    return np.where(np.isnan(offsets), to_instants(clocks, zone), clocks - offsets)


def to_clocks(instants: np.ndarray, zone: Shifts) -> np.ndarray:
    changes, offsets = zone
    return instants + offsets[changes.searchsorted(instants, "right")]


def to_instants(clocks: np.ndarray, zone: Shifts) -> np.ndarray:
    """A clock time that a change repeats or skips has the offset from before the change."""
    changes, offsets = zone
    ends = changes + np.maximum(offsets[:-1], offsets[1:])
    return clocks - offsets[ends.searchsorted(clocks, "right")]
