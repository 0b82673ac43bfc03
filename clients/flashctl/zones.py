"""Time zones as tables of their offsets, which every route and every export can share."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache, partial
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.literals.clocks import DAY
from flashctl.literals.times import Shifts, to_clocks, to_instants
from flashctl.table import NO_ZONE

_FIRST, _LAST = -2_208_988_800, 4_102_444_800  # 1900 and 2100, beyond which the offset stays put
_STEP = 5 * DAY  # no zone has changed its offset and changed it back any sooner
_FIXED = re.compile(r"([-+])([01][0-9]|2[0-3]):?([0-5][0-9])?")
# Many zones agree over the span of a table. These have the rules that most people live by.
_LIKELY = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Australia/Sydney", "Pacific/Auckland"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("America/Halifax", "America/Anchorage", "America/Santiago", "Australia/Adelaide"),
)


@lru_cache(1024)
def shifts_of(zone: str) -> Shifts | None:
    """For the `zone` of a `Reading`."""
    if zone == NO_ZONE:
        return None
    if zone in ("", "UTC"):
        return np.empty(0), np.zeros(1)
    if fixed := _FIXED.fullmatch(zone):
        minutes = 60 * int(fixed[2]) + int(fixed[3] or 0)
        return np.empty(0), np.array([minutes * float(f"{fixed[1]}60")])
    try:
        rules = ZoneInfo(zone)
    except KeyError, ValueError, OSError, TypeError, ImportError:
        raise InvalidInput(f"unknown time zone {zone[:60]!r}") from None
    changes = list(_changes(rules))
    return np.array(changes, float), np.array([_offset(rules, at) for at in (_FIRST, *changes)])


def moved(seconds: np.ndarray, zone: str, wanted: str) -> np.ndarray:
    """The values of a time column in one zone, as a column in another would hold them."""
    if (zone == NO_ZONE) == (wanted == NO_ZONE):
        return seconds
    shifts = shifts_of(wanted if zone == NO_ZONE else zone)
    assert shifts
    return to_instants(seconds, shifts) if zone == NO_ZONE else to_clocks(seconds, shifts)


class Offsets:
    """The offsets from UTC that a column's cells were written with, and the zone behind them."""

    def __init__(self) -> None:
        self._seen: set[tuple[float, float]] = set()  # (instant, offset)

    def add(self, clocks: np.ndarray, offsets: np.ndarray) -> None:
        """Keeps the first and the last instant of each offset in each step."""
        instants = clocks - offsets
        for offset in np.unique(offsets[np.isfinite(instants)]).tolist():
            ours = np.sort(instants[(offsets == offset) & np.isfinite(instants)])
            starts = np.unique(ours // _STEP, return_index=True)[1]
            self._seen.update((at, offset) for at in ours[np.r_[starts, starts - 1]].tolist())

    def __bool__(self) -> bool:
        return bool(self._seen)

    @property
    def zone(self) -> str:
        """Rows from several places share no zone, so each goes by its own clock."""
        offsets = {offset for _, offset in self._seen}
        if offsets == {0}:
            return "UTC"
        if len(offsets) == 1:
            hours, minutes = divmod(abs(int(offset := offsets.pop())) // 60, 60)
            name = f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"
            return name if _FIXED.fullmatch(name) else NO_ZONE
        return next(filter(self._fits, _named_zones()), NO_ZONE) if offsets else NO_ZONE

    def _fits(self, zone: str) -> bool:
        rules = ZoneInfo(zone)
        return all(_offset(rules, at) == offset for at, offset in self._seen)


def _named_zones() -> Iterator[str]:
    known = available_timezones()
    yield from (zone for zone in _LIKELY if zone in known)
    yield from sorted(zone for zone in known if "/" in zone)


def _offset(rules: ZoneInfo, instant: float) -> float:
    offset = datetime.fromtimestamp(min(max(instant, _FIRST), _LAST), rules).utcoffset()
    return offset.total_seconds() if offset else 0.0


def _changes(rules: ZoneInfo) -> Iterator[int]:
    """zoneinfo does not list them, so each is found by bisection."""
    offset = partial(_offset, rules)
    before = offset(_FIRST)
    for start in range(_FIRST, _LAST, _STEP):
        if (after := offset(start + _STEP)) != before:
            seconds = range(start, start + _STEP)
            yield start + bisect_left(seconds, True, key=lambda at: offset(at) == after)
        before = after
