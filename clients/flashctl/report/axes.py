"""Axes of numbers, of their logarithms, and of times."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime

from flashctl.words import DATED_SECONDS

TICKS = 5
LOG_RATIO = 100  # values that span more than this may get a logarithmic axis
_DAY, _MONTH = 86_400, 365.25 / 12 * 86_400


class Axis:
    def __init__(
        self, label: str, values: Iterable[float], whole: bool = False, may_log: bool = False
    ) -> None:
        finite = [min(max(v, -1e300), 1e300) for v in values if math.isfinite(v)] or [0.0]
        low, high = min(finite), max(finite)
        self.label = label
        self.is_log = may_log and low > 0 and high / low > LOG_RATIO
        if self.is_log:
            low, high, whole = math.log10(low), math.log10(high), True
        if high - low <= 1e-12 * abs(high) + 1e-290:
            margin = 1.0 if whole else abs(high) / 10 if abs(high) > 1e-280 else 1.0
            low, high = low - margin, high + margin
        self._step = round_up(max((high - low) / TICKS, whole))
        self._first, self._last = math.floor(low / self._step), math.ceil(high / self._step)

    def share(self, value: float) -> float:
        """How far along the axis a value is, from 0 to 1."""
        value = math.log10(max(value, 1e-300)) if self.is_log else value
        return (value / self._step - self._first) / (self._last - self._first)

    def ticks(self) -> list[tuple[float, str]]:
        values = [count * self._step for count in range(self._first, self._last + 1)]
        if self.is_log:
            return [(10**value, f"{10**value:g}") for value in values]
        # Enough digits to tell neighbours apart, however large the offset.
        digits = max(len(str(max(-self._first, self._last))) + 1, 7)
        return [(value, f"{value:.{digits}g}") for value in values]


class TimeAxis(Axis):
    """Of seconds since 1970."""

    def __init__(self, label: str, values: Iterable[float]) -> None:
        finite = [
            min(max(v, -DATED_SECONDS), DATED_SECONDS) for v in values if math.isfinite(v)
        ] or [0.0]
        self.label, self.is_log = label, False
        self._low, self._high = min(finite), max(*finite, min(finite) + 60)

    def share(self, value: float) -> float:
        return (value - self._low) / (self._high - self._low)

    def ticks(self) -> list[tuple[float, str]]:
        wanted = (self._high - self._low) / (TICKS - 1)
        if wanted < _MONTH * 0.7:
            steps = (
                15,
                60,
                300,
                900,
                3600,
                3 * 3600,
                6 * 3600,
                _DAY,
                2 * _DAY,
                7 * _DAY,
                14 * _DAY,
                21 * _DAY,
                28 * _DAY,
            )
            step = next(each for each in steps if each >= wanted)
            times: Iterable[float] = range(
                math.ceil(self._low / step) * step, math.floor(self._high) + 1, step
            )
            form = "%Y-%m-%d" if step >= _DAY else "%d %b %H:%M" if step >= 60 else "%H:%M:%S"
        else:
            years = round(round_up(max(wanted / _MONTH / 12, 1)))
            months = next((each for each in (1, 2, 3, 6) if each * _MONTH >= wanted), 12 * years)
            first, last = (_date(each).year * 12 for each in (self._low, self._high))
            starts = (divmod(at, 12) for at in range(first, last + 12) if not at % months)
            times = [datetime(year, month + 1, 1, tzinfo=UTC).timestamp() for year, month in starts]
            form = "%Y" if months >= 12 else "%Y-%m"
        return [(at, format(_date(at), form)) for at in times if self._low <= at <= self._high]


def axis_of(label: str, kind: str, values: Iterable[float], may_log: bool = False) -> Axis:
    return TimeAxis(label, values) if kind == "time" else Axis(label, values, may_log=may_log)


def round_up(step: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(step))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= step)


def _date(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
