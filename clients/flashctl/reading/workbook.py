"""A sheet of an Excel or OpenDocument workbook. It is read as the CSV that it would be saved as."""

import csv
import io
from dataclasses import replace
from datetime import timedelta

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from flashctl.errors import InvalidInput
from flashctl.reading.delimited import Delimited
from flashctl.reading.options import ReadOptions
from flashctl.reading.sources import Source


def open_sheet(source: Source, options: ReadOptions) -> Delimited:
    source.file.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(source.file)
        name = _choose_sheet(workbook, options.sheet)
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet.to_python(preserve_errors=True)
    except CalamineError as error:
        raise InvalidInput(f"the workbook cannot be read: {error}") from None
    # Lines stay in step with the sheet's rows, so that errors name the right one.
    text = io.StringIO()
    text.write("\n" * (sheet.start[0] if sheet.start else 0))
    csv.writer(text, lineterminator="\n").writerows(map(_spell, row) for row in rows)
    options = replace(options, delimiter=",", encoding="utf-8")
    grid = Delimited(Source(io.BytesIO(text.getvalue().encode())), options, line="row")
    grid.notes = [f"sheet {name!r} of {len(workbook.sheet_names)}", *grid.notes[1:]]
    return grid


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> str:
    names = workbook.sheet_names
    if wanted is None:
        for sheet in workbook.sheets_metadata:
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
                return sheet.name
        raise InvalidInput("the workbook has no visible sheet; name one with --sheet")
    for name in names:
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InvalidInput(f"no sheet named {wanted!r}; there are {', '.join(map(repr, names))}")


def _spell(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, str | int | timedelta):
        return " ".join(str(cell).splitlines())
    return str(getattr(cell, "value", cell))  # an error such as #DIV/0!, a date or a time
