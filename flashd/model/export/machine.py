"""The few operations that SQL, a spreadsheet and ONNX all have, as each must supply them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from flashd.data.kinds import Input


class Machine[V](ABC):
    """V is a column of numbers, of which any may be undefined."""

    @abstractmethod
    def number(self, value: float) -> V: ...

    @abstractmethod
    def is_missing(self, column: Input) -> V:
        """1 or 0, for numbers and times."""

    @abstractmethod
    def cell(self, column: Input, to_instants: Callable[[V], V]) -> V:
        """Anything where it is missing. A time is in seconds; one by the clock is converted."""

    @abstractmethod
    def level(self, column: Input, exact: dict[str, int], loose: dict[str, int]) -> V:
        """A text's number, or else 0. `loose` is by the text in small letters, without spaces."""

    @abstractmethod
    def sum(self, terms: Sequence[tuple[float, V]], constant: float = 0.0) -> V: ...

    @abstractmethod
    def product(self, above: Sequence[V], below: Sequence[V] = ()) -> V: ...

    @abstractmethod
    def call(self, name: str, *operands: V) -> V:
        """floor, or a primitive that has a spelling, other than erf. It is within its domain."""

    @abstractmethod
    def if_below(self, value: V, bound: V, then: V | None, otherwise: V | None) -> V:
        """None is undefined. So may the result be, if the value is."""

    @abstractmethod
    def or_else(self, value: V, default: V) -> V:
        """Where the value is undefined."""

    @abstractmethod
    def rank(self, value: V, knots: Sequence[float]) -> V:
        """How many of the ascending knots are at or below the value."""

    @abstractmethod
    def look_up(self, place: V, table: Sequence[float] | Sequence[str]) -> V: ...

    def shared(self, value: V) -> V:
        """For a value that is to be read several times."""
        return value
