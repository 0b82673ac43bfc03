"""The kinds of value that a training option takes: how each is checked, and how it is typed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any

from flashctl.errors import InvalidInput, LimitExceeded


def as_names(value: Any, separator: str | None = None) -> tuple[str, ...]:
    """A lone value is one name, or several if there is a separator."""
    if isinstance(value, str) and separator:
        return tuple(filter(None, map(str.strip, value.split(separator))))
    if isinstance(value, str | int | float):
        return (str(value),)
    return () if value is None else tuple(map(str, value))


class OptionKind(ABC):
    metavar = ""  # stands for the value in the command line's help
    parse: type = str  # reads one word of the command line
    repeats = False  # whether the command line takes it more than once
    names_columns = False

    @abstractmethod
    def checked(self, name: str, value: Any) -> Any:
        """The value in its one stored form. Raises InvalidInput or LimitExceeded."""


@dataclass(frozen=True)
class Count(OptionKind):
    least: int
    most: int
    metavar: str = "N"
    parse = int

    def checked(self, name: str, value: Any) -> int:
        if not hasattr(value, "__index__") or value < self.least:
            raise _refusal(name, f"be a whole number of at least {self.least}", value)
        if value > self.most:
            raise LimitExceeded(f"{name} is {value:,}, and the limit is {self.most:,}")
        return int(value)


@dataclass(frozen=True)
class Between(OptionKind):
    least: float
    most: float
    metavar: str = "SHARE"
    parse = float

    def checked(self, name: str, value: Any) -> float:
        if not (isinstance(value, Real) and self.least <= float(value) <= self.most):
            raise _refusal(name, f"lie between {self.least:g} and {self.most:g}", value)
        return float(value)


@dataclass(frozen=True)
class Positive(OptionKind):
    metavar: str
    parse = float

    def checked(self, name: str, value: Any) -> float:
        if not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise _refusal(name, "be a positive number", value)
        return float(value)


class Switch(OptionKind):
    """On the command line, a flag that gives the opposite of the default."""

    def checked(self, name: str, value: Any) -> bool:
        if value not in (True, False):
            raise _refusal(name, "be True or False", value)
        return bool(value)


@dataclass(frozen=True)
class Choice(OptionKind):
    choices: tuple[str, ...]
    metavar: str = "NAME"

    def checked(self, name: str, value: Any) -> str:
        if value not in self.choices:
            raise InvalidInput(
                f"unknown {name} {value!r:.100}: choose from {', '.join(self.choices)}"
            )
        return str(value)


@dataclass(frozen=True)
class Text(OptionKind):
    metavar: str
    names_columns: bool = False

    def checked(self, name: str, value: Any) -> str:
        if not isinstance(value, str):
            raise _refusal(name, "be a text", value)
        return str(value)


class Span(Text):
    """A number, with a unit if it is a time."""

    def checked(self, name: str, value: Any) -> str:
        if isinstance(value, timedelta):
            return f"{value.total_seconds():f} seconds"
        return super().checked(name, f"{value:f}" if isinstance(value, Real) else value)


@dataclass(frozen=True)
class Texts(OptionKind):
    """Any number of texts. A lone one need not be in a list."""

    metavar: str
    names_columns: bool = False
    repeats = True

    def checked(self, name: str, value: Any) -> tuple[str, ...]:
        return _listed(name, value)


@dataclass(frozen=True)
class Names(OptionKind):
    """At least one name: in a list, or in one text with commas."""

    noun: str
    metavar = "LIST"

    def checked(self, name: str, value: Any) -> tuple[str, ...]:
        if not (names := _listed(name, value, ",")):
            raise InvalidInput(f"{name} must name at least one {self.noun}")
        return names


@dataclass(frozen=True)
class Pairs(OptionKind):
    """A text for each of some names: a dict, or texts such as `speed=m/s`."""

    metavar: str
    repeats = True

    def checked(self, name: str, value: Any) -> dict[str, str]:
        if isinstance(value, Mapping):
            return {str(key): str(text) for key, text in value.items()}
        pairs = [text.rpartition("=") for text in _listed(name, value)]
        if not all(key for key, _, _ in pairs):
            raise _refusal(name, f"be given as {self.metavar}", value)
        return {key: text for key, _, text in pairs}


COLUMN, COLUMNS = Text("COLUMN", names_columns=True), Texts("COLUMN", names_columns=True)


def _listed(name: str, value: Any, separator: str | None = None) -> tuple[str, ...]:
    try:
        return as_names(value, separator)
    except TypeError:
        raise _refusal(name, "be a list of texts", value) from None


def _refusal(name: str, rule: str, value: Any) -> InvalidInput:
    return InvalidInput(f"{name} must {rule}, not {value!r:.100}")
