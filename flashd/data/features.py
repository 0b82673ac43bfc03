"""The numbers that a formula reads, each made from one column by a stored rule."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from msgspec import Struct

from flashctl.literals.times import Shifts, to_clocks
from flashctl.table import NO_ZONE, Column, Kind
from flashctl.zones import shifts_of

DAY = 86_400.0
TIME_LIMIT = 1e13  # seconds either side of 1970 within which the calendar is worked out
CALENDAR_PARTS = {
    "hour": "hour of the day (0 up to 24)",
    "weekday": "day of the week (Monday is 0)",
    "day": "day of the month (from 1)",
    "month": "month (from 1)",
    "yearday": "day of the year (from 1)",
}
_WHOLE = re.compile(r"(-?[0-9]+)(?:\.0)?")
_INTERVAL = re.compile(rf"([(\[]){_WHOLE.pattern}, {_WHOLE.pattern}([)\]])")


def spellings(text: str) -> tuple[str, ...]:
    """A text, and its like from other libraries, which write 1 as 1.0 and true as True."""
    if (lower := text.lower()) in ("true", "false"):
        return lower, lower.title(), lower.upper()
    if interval := _INTERVAL.fullmatch(text):
        return interval.expand(r"\1\2, \3\4"), interval.expand(r"\1\2.0, \3.0\4")
    return (whole[1], f"{whole[1]}.0") if (whole := _WHOLE.fullmatch(text)) else (text,)


class _Feature(Struct, frozen=True, tag_field="rule", forbid_unknown_fields=True):
    name: str
    column: str


class Value(_Feature, frozen=True, tag="value"):
    """A number or a time as it stands. An infinite cell counts as missing."""

    fill: float

    def encode(self, column: Column) -> np.ndarray:
        return _filled(column, self.fill)


class Missing(_Feature, frozen=True, tag="missing"):
    def encode(self, column: Column) -> np.ndarray:
        return column.values < 0 if column.kind == Kind.TEXT else ~np.isfinite(column.values)


class Level(_Feature, frozen=True, tag="level"):
    """Whether a text column holds one text."""

    text: str

    def lookup(self) -> dict[str, float]:
        return dict.fromkeys(spellings(self.text), 1)

    def encode(self, column: Column) -> np.ndarray:
        found = np.zeros(len(column.values), bool)
        for text in spellings(self.text):
            if text in column.categories:
                found |= column.values == column.categories.index(text)
        return found


class ByText(_Feature, frozen=True):
    """A number for each of some texts, and a default for any other cell."""

    @property
    def table(self) -> tuple[dict[str, float], float]:
        raise NotImplementedError

    def lookup(self) -> dict[str, float]:
        return {each: self._value(each) for text in self.table[0] for each in spellings(text)}

    def encode(self, column: Column) -> np.ndarray:
        return np.array([*map(self._value, column.categories), self.table[1]])[column.values]

    def _value(self, text: str) -> float:
        values, default = self.table
        if text in values:
            return values[text]
        return next((values[each] for each in spellings(text) if each in values), default)


class Mean(ByText, frozen=True, tag="mean"):
    """The shrunk mean of the target."""

    means: dict[str, float]
    default: float

    @property
    def table(self) -> tuple[dict[str, float], float]:
        return self.means, self.default


class TextEffect(ByText, frozen=True, tag="text_effect"):
    """What a model learnt for each text."""

    effects: dict[str, float]
    default: float

    @property
    def table(self) -> tuple[dict[str, float], float]:
        return self.effects, self.default


class CodeEffect(_Feature, frozen=True, dict=True, tag="code_effect"):
    """What a model learnt for each of some numbers. Any other lies between its neighbours."""

    codes: tuple[float, ...]  # ascending
    effects: tuple[float, ...]
    fill: float

    def encode(self, column: Column) -> np.ndarray:
        return np.interp(_filled(column, self.fill), *self._arrays)

    @cached_property
    def _arrays(self) -> np.ndarray:
        return np.array([self.codes, self.effects])


class Calendar(_Feature, frozen=True, tag="calendar"):
    """One of `CALENDAR_PARTS` of a time, by the clocks of a zone."""

    part: str
    fill: float  # a time
    zone: str = ""  # as in a `Reading`

    def encode(self, column: Column) -> np.ndarray:
        seconds = _filled(column, self.fill)
        if shifts := self.shifts():
            seconds = to_clocks(seconds, shifts)
        seconds = np.clip(seconds, -TIME_LIMIT, TIME_LIMIT)
        days = np.floor(seconds / DAY)
        if self.part == "hour":
            return (seconds - days * DAY) / 3600
        if self.part == "weekday":
            return (days + 3) % 7
        dates = days.astype(np.int64).astype("M8[D]")
        if self.part == "month":
            return dates.astype("M8[M]").astype(np.int64) % 12 + 1
        start = dates.astype("M8[M]" if self.part == "day" else "M8[Y]")
        return (dates - start).astype(np.int64) + 1

    def shifts(self) -> Shifts | None:
        """None if the seconds are clock times as they stand."""
        return None if self.zone in ("", "UTC") else shifts_of(self.zone)


Feature = Value | Missing | Level | Mean | TextEffect | CodeEffect | Calendar


def _filled(column: Column, fill: float) -> np.ndarray:
    return np.where(np.isfinite(column.values), column.values, np.float64(fill))


def known_texts(features: Iterable[Feature]) -> list[str]:
    """Those that the features tell from the rest, in every spelling."""
    lookups = (each.lookup() for each in features if isinstance(each, Level | ByText))
    return list(dict.fromkeys(text for lookup in lookups for text in lookup))


def meaning(feature: Feature, is_brief: bool = False) -> str:
    """The feature in words, for a formula's legend."""
    column = repr(feature.column)
    match feature:
        case Mean() if is_brief:
            return f"the mean target of the row's {column}, shrunk for a rare one"
        case TextEffect() | CodeEffect() if is_brief:
            return f"an effect of the row's {column}"
        case Value():
            return f"{column}, or {feature.fill!r} where it is missing"
        case Missing():
            return f"1 where {column} is missing, else 0"
        case Level():
            return f"1 where {column} is {feature.text!r}, else 0"
        case ByText():
            values, default = feature.table
            listed = [
                *(f"{each!r} for {text!r}" for text, each in values.items()),
                f"else {default!r}",
            ]
            what = "the shrunk mean target" if isinstance(feature, Mean) else "an effect"
            return f"{what} by {column}: {', '.join(listed)}"
        case CodeEffect():
            points = (
                f"{each!r} at {code!r}"
                for code, each in zip(feature.codes, feature.effects, strict=True)
            )
            return (
                f"an effect by {column} ({feature.fill!r} where it is missing), "
                f"straight between and level beyond: {', '.join(points)}"
            )
        case Calendar():
            place = "" if feature.zone == NO_ZONE else f", in {feature.zone or 'UTC'}"
            return f"the {CALENDAR_PARTS[feature.part]} of {column}{place}"


def suits(feature: Feature, kind: Kind) -> bool:
    """Whether the rule can be applied to a column of that kind."""
    match feature:
        case Value():
            return kind != Kind.TEXT
        case Level() | ByText():
            return kind == Kind.TEXT
        case CodeEffect():
            codes = feature.codes
            is_sound = 0 < len(codes) == len(feature.effects) and (np.diff(codes) > 0).all()
            return kind == Kind.NUMBER and bool(is_sound)
        case Calendar():
            return kind == Kind.TIME and feature.part in CALENDAR_PARTS
    return True
