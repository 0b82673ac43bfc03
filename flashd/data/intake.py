"""Makes uploaded rows mean what they would in a file, whichever client sent them."""

from collections.abc import Sequence
from dataclasses import astuple, replace

from flashctl import limits
from flashctl.errors import LimitExceeded
from flashctl.frames import match_columns
from flashctl.literals.numbers import blanked, missing_numbers
from flashctl.literals.texts import MISSING_TEXT, tidy
from flashctl.table import UNKNOWN, Column, Kind, Reading, Table
from flashctl.zones import moved, shifts_of
from flashd.data.columns import recoded
from flashd.data.kinds import Input


def conformed(inputs: Sequence[Input], batch: Table) -> Table:
    """Just those columns, read as they were before. A file's own missing cells count too."""
    places = match_columns([each.name for each in inputs], batch.names)
    batch = Intake(batch.missing).clean(Table(tuple(batch.columns[at] for at in places)))
    columns = []
    for how, given in zip(inputs, batch.columns, strict=True):
        column = how.read(given, slice(None))
        if how.categories and given.kind != Kind.TEXT:  # a new code is 7, as a file has it
            known = how.categories.exact
            column = recoded(
                column, [t if t in known else t.removesuffix(".0") for t in column.categories]
            )
        columns.append(replace(column, reading=how.reading))
    return Table(tuple(columns))


class Intake:
    """Takes one table's batches in order, and gathers how they were written."""

    def __init__(self, missing: tuple[str, ...]) -> None:
        self.missing: tuple[str, ...] = ()
        self.readings: dict[str, Reading] = {}
        self._markers: dict[str, list[float]] = {}  # by decimal mark
        self._add_missing(missing)

    def clean(self, batch: Table) -> Table:
        if not set(batch.missing) <= set(self.missing):
            self._add_missing(batch.missing)
        return Table(tuple(map(self._clean, batch.columns))) if batch.rows else batch

    def _add_missing(self, missing: tuple[str, ...]) -> None:
        self.missing = tuple(dict.fromkeys((*self.missing, *missing)))
        if len(",".join(self.missing)) > limits.MISSING_CHARACTERS:
            most = f"{limits.MISSING_CHARACTERS:,} characters"
            raise LimitExceeded(f"the cells named as missing are past the limit of {most}")
        self._markers = {mark: missing_numbers(self.missing, mark) for mark in ("", ".", ",")}

    def _clean(self, column: Column) -> Column:
        if column.kind is Kind.TEXT:
            absent = {*MISSING_TEXT, *self.missing}
            texts = map(tidy, column.categories)
            return recoded(column, [None if text in absent else text for text in texts])
        reading, values = self._gather(column), column.values
        if column.kind is Kind.TIME:
            values = moved(values, column.reading.zone, reading.zone)
        return replace(column, values=blanked(values, self._markers[reading.decimal]))

    def _gather(self, column: Column) -> Reading:
        """The first batch settles the zone. A later one may show what the first left unknown."""
        shifts_of(column.reading.zone)  # refuses an unknown one
        known = self.readings.setdefault(column.name, column.reading)
        if column.reading not in (known, UNKNOWN):
            pairs = zip(astuple(known), astuple(column.reading), strict=True)
            known = replace(Reading(*(old or new for old, new in pairs)), zone=known.zone)
            self.readings[column.name] = known
        return known
