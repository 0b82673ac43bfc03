"""A sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from flashctl import limits
from flashctl.errors import InvalidInput
from flashctl.frames import match_columns
from flashctl.literals.texts import exact_text, shown_text
from flashctl.reading.blocks import Cells, TypedBlock
from flashctl.reading.layout import Layout, Row, lay_out, sample_rows
from flashctl.reading.options import ReadOptions
from flashctl.reading.sources import Source

EMPTY = Layout(",", [], 0, 0, 0, has_values=False, is_regular=False)


class Sheet:
    """One block, since it is all in memory already."""

    usual_decimal, fraction_read = "", 1.0

    def __init__(self, workbook: CalamineWorkbook, name: str, options: ReadOptions) -> None:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        # Rows keep their numbers, so that errors name the right one.
        self._rows: list[list[Any]] = [[]] * (sheet.start[0] if sheet.start else 0)
        self._rows += sheet.to_python(preserve_errors=True)
        shown = (
            Row(at, at + 1, [shown_text(_value(cell)) for cell in self._rows[at]])
            for at in range(options.skip_rows or 0, len(self._rows))
        )
        sample = sample_rows(shown, 0)
        self._layout = lay_out(sample, ",", options) if sample else EMPTY
        self.names, self.units = self._layout.names, self._layout.units
        self.notes = [f"sheet {name!r} of {len(workbook.sheet_names)}", *self._layout.notes[1:]]

    def blocks(self) -> Iterator[TypedBlock]:
        if len(self._rows) > self._layout.data_line:
            yield TypedBlock(self._cells, self._layout.data_line)

    @cached_property
    def _cells(self) -> Cells:
        rows = self._rows[self._layout.data_line :]
        columns = [list(map(_value, cells)) for cells in zip(*rows, strict=True)]
        shown = [pa.array(map(shown_text, cells), pa.string()) for cells in columns]
        blank = np.array([all(_value(cell) is None for cell in row) for row in rows])
        return Cells(list(map(_typed, columns)), blank, shown)

    def merits(self, needed: Sequence[str], least_rows: int) -> tuple[bool, ...]:
        """What a cover, a legend or a summary lacks, from the most telling on."""
        try:
            has_columns = len(match_columns(needed, self.names)) == len(needed)
        except InvalidInput:
            has_columns = False
        rows = len(self._rows) - self._layout.data_line
        is_headed = sum(map(bool, self.names)) > 1
        is_table = self._layout.has_values and (is_headed or rows >= limits.MIN_SPLIT_ROWS)
        return bool(self.names), has_columns, rows > 0 and rows >= least_rows, is_table


def open_sheet(
    source: Source, options: ReadOptions, needed: Sequence[str], least_rows: int
) -> Sheet:
    """The sheet that the options name, or else the first of those that best fit the need."""
    source.file.seek(0)
    best: Sheet | None = None
    try:
        workbook = CalamineWorkbook.from_filelike(source.file)
        for name in _candidates(workbook, options.sheet):
            sheets = filter(None, (best, Sheet(workbook, name, options)))
            best = max(sheets, key=lambda sheet: sheet.merits(needed, least_rows))
            if all(best.merits(needed, least_rows)):
                break
    except CalamineError as error:
        raise InvalidInput(f"the workbook cannot be read: {error}") from None
    if best is None:
        raise InvalidInput("the workbook has no visible sheet; name one with --sheet")
    if not best.names:
        raise InvalidInput("it is empty")
    return best


def _candidates(workbook: CalamineWorkbook, wanted: str | None) -> list[str]:
    names = workbook.sheet_names
    if wanted is None:
        return [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    for name in names:
        if name.strip().casefold() == wanted.strip().casefold():
            return [name]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return [names[int(wanted) - 1]]
    raise InvalidInput(f"no sheet named {wanted!r}; there are {', '.join(map(repr, names))}")


def _value(cell: Any) -> Any:
    if isinstance(cell, str):
        return " ".join(cell.splitlines()).strip() or None
    return getattr(cell, "value", cell)  # an error, such as #DIV/0!, is its text


def _typed(cells: list[Any]) -> pa.Array:
    if set(map(type, cells)) <= {float, int, type(None)}:
        return pa.array([cell if cell is None else float(cell) for cell in cells], pa.float64())
    return pa.array(map(exact_text, cells), pa.string())
