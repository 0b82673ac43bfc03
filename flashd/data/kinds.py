"""Reading a column just as training did. Every route to a prediction comes through here."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.literals.categories import Categories
from flashctl.literals.conventions import Misfit
from flashctl.literals.numbers import blanked, missing_numbers, read_numbers
from flashctl.literals.times import read_times
from flashctl.table import Column, Kind, Reading
from flashctl.zones import moved, shifts_of
from flashd.data.columns import RowIndex, recoded, taken
from flashd.data.features import DAY, Calendar, Feature, Value

# A date written as 20230715 is about an 80th of its seconds, and a spreadsheet's is far less.
_TIMES_TOO_SMALL = 50
_YEAR_10000 = 253_402_300_800  # which any recent time in milliseconds is past


@dataclass(frozen=True)
class Input:
    """One column of a model, with all that decides what its cells stand for."""

    name: str
    kind: Kind
    reading: Reading
    missing: Sequence[str]
    markers: tuple[float, ...]  # the numbers among `missing`
    categories: Categories | None  # of a text column

    @staticmethod
    def of(
        name: str,
        kind: Kind,
        reading: Reading,
        missing: tuple[str, ...],
        known: Iterable[str] = (),
        contested: Collection[str] | None = None,
    ) -> Input:
        """The last two are as `Categories` takes them."""
        categories = Categories(known, contested, missing) if kind == Kind.TEXT else None
        return Input(name, kind, reading, missing, _markers(missing, reading.decimal), categories)

    def read(self, column: Column, rows: RowIndex) -> Column:
        """Those rows of a column of any kind, as the kind that training had.

        A number is accepted as a time, in seconds since 1970: that is how a matrix holds one.
        """
        if column.kind == Kind.TEXT:
            column = taken(column, rows)
            if self.categories:
                return recoded(column, list(map(self.categories.of_text, column.categories)))
            values = self._parsed(column)
        elif column.kind == self.kind == Kind.TIME:
            values = moved(column.values[rows], column.reading.zone, self.reading.zone)
        else:
            values = column.values[rows]
            if column.kind == Kind.TIME and not np.isnan(values).all():
                raise InvalidInput(
                    f"column {column.name!r} holds times, but held {self.kind}s in training"
                )
        values = blanked(values, self.markers)
        if not self.categories:
            return Column(self.name, self.kind, values)
        numbers, codes = np.unique(values, return_inverse=True)
        texts = list(map(self.categories.of_number, numbers))
        return recoded(Column(self.name, Kind.TEXT, codes), texts)

    def _parsed(self, column: Column) -> np.ndarray:
        used = np.zeros(len(column.categories) + 1, bool)
        used[column.values] = True
        texts = [
            text if is_used else ""
            for text, is_used in zip(column.categories, used.tolist(), strict=False)
        ]
        how = self.reading
        try:
            if self.kind == Kind.NUMBER:
                values = read_numbers([*texts, ""], how.decimal, how.grouped, self.missing)
            else:
                values = read_times([*texts, ""], how.date_order, shifts_of(how.zone), self.missing)
        except Misfit as cell:
            raise InvalidInput(
                f"column {column.name!r} held {self.kind}s in training, but holds {cell}"
            ) from None
        return values[column.values]


@lru_cache(3)  # one for each decimal mark, as a table may have thousands of columns
def _markers(missing: tuple[str, ...], decimal: str) -> tuple[float, ...]:
    return tuple(missing_numbers(missing, decimal))


@dataclass(frozen=True)
class TimeScale:
    """Tells a time column's seconds since 1970 from numbers that count something else."""

    column: Input
    median: float  # in training

    def check(self, numbers: np.ndarray) -> None:
        sizes, usual = np.abs(numbers, dtype=np.float64), abs(self.median)
        is_odd = (sizes < usual / _TIMES_TOO_SMALL) | (
            sizes >= max(_YEAR_10000, usual * _TIMES_TOO_SMALL)
        )
        if not is_odd.any():
            return
        odd = blanked(numbers[is_odd], self.column.markers).astype(np.float64)
        odd = odd[np.isfinite(odd)]
        # A midnight near 1970 may well be a date, such as one of birth.
        if len(odd := odd[(odd % DAY != 0) | (np.abs(odd) >= _YEAR_10000)]):
            raise InvalidInput(
                f"column {self.column.name!r} held times in training, but holds the number "
                f"{odd[0]:.15g}: send times, or seconds since 1970 such as {self.median:.0f}"
            )


def time_scales(inputs: Mapping[str, Input], features: Iterable[Feature]) -> dict[int, TimeScale]:
    """Of the time columns whose values the features read, by their place among the inputs."""
    medians = {each.column: each.fill for each in features if isinstance(each, Value | Calendar)}
    return {
        place: TimeScale(column, medians[name])
        for place, (name, column) in enumerate(inputs.items())
        if column.kind == Kind.TIME and name in medians
    }
