"""A model as a workbook: a row for each case, with live formulas from its inputs to its results."""

import io
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name as letters

from flashctl.errors import LimitExceeded
from flashctl.literals.texts import MISSING_VALUE
from flashctl.literals.times import to_clocks
from flashctl.table import Column, Kind
from flashctl.zones import shifts_of
from flashd.data.features import DAY
from flashd.data.kinds import Input
from flashd.model.explain.background import likely_rows, typical_row
from flashd.model.export.lowering import results_of
from flashd.model.export.subject import Subject
from flashd.model.export.written import Cell, Written

_MOST_COLUMNS = 16_384
_EXAMPLES = 4  # after the typical row
_SERIAL_OF_1970 = 25_569
_ROW = "#"  # stands for a formula's own row
_FUNCTIONS = {"log": "LN", "pow": "POWER", "floor": "INT"}
_NOTES = (
    "Each row of the sheet 'model' is one case. Type over the inputs to see its result.",
    "For more cases, copy a whole row down: its working lies in the grey columns to the right.",
    "An empty cell is a missing one. The rows that are there now are made-up examples.",
    "The sheet 'tables' holds the categories and their effects.",
)


def to_excel(subject: Subject) -> bytes:
    model = subject.model
    results = len(model.classes) + 1 if model.classes else len(model.targets)
    sheet = _Sheet([name for name, _ in model.encoding.schema], results)
    values = results_of(subject, sheet)
    if (needed := max(sheet.first_part + len(sheet.parts), len(sheet.tables))) > _MOST_COLUMNS:
        raise LimitExceeded(
            f"this model needs {needed:,} columns, and a worksheet has {_MOST_COLUMNS:,}"
        )

    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # so that a model has one file
        page, tables, notes = map(book.add_worksheet, ("model", "tables", "notes"))
        bold, grey, date = map(
            book.add_format,
            ({"bold": True}, {"font_color": "#808080"}, {"num_format": "yyyy-mm-dd hh:mm"}),
        )
        for at, name in enumerate([*sheet.columns, *values]):
            page.write_string(0, at, name, bold)
        for at in range(len(sheet.parts)):
            page.write_string(0, sheet.first_part + at, f"step {at + 1}", grey)
        page.set_column(0, sheet.first_part - 1, 16)
        page.freeze_panes(1, 0)
        formulas = [*map(sheet.checked, values.values()), *(each.text for each in sheet.parts)]
        examples = zip(
            typical_row(model).columns, likely_rows(model, _EXAMPLES).columns, strict=True
        )
        for at, pair in enumerate(examples):
            _write_cells(
                page,
                1,
                at,
                [cell for each in pair for cell in _cells(each)],
                date if pair[0].kind == Kind.TIME else None,
            )
        for row in range(1, 2 + _EXAMPLES):
            for at, formula in enumerate(formulas, len(sheet.columns)):
                # With no stored value, every program works it out when the file is opened.
                page.write_formula(
                    row,
                    at,
                    formula.replace(_ROW, str(row + 1)),
                    grey if at >= sheet.first_part else None,
                    "",
                )
        for at, cells in enumerate(sheet.tables):
            _write_cells(tables, 0, at, cells)
        _write_cells(notes, 0, 0, _NOTES)
    return content.getvalue()


def _write_cells(
    page: Any, first_row: int, column: int, cells: Sequence[Any], style: Any = None
) -> None:
    """A text stays one, whatever it starts with."""
    for row, cell in enumerate(cells, first_row):
        if isinstance(cell, str):
            page.write_string(row, column, cell)
        elif np.isfinite(cell):
            page.write_number(row, column, cell, style)


def _cells(column: Column) -> list[Any]:
    values = column.values
    if column.kind == Kind.TEXT:
        return [column.categories[code] if code >= 0 else np.nan for code in values]
    if column.kind == Kind.TIME:
        shifts = shifts_of(column.reading.zone)
        values = (to_clocks(values, shifts) if shifts else values) / DAY + _SERIAL_OF_1970
    return values.tolist()


class _Sheet(Written):
    """No text of the user's is ever part of a formula: texts lie in the cells of `tables`."""

    def __init__(self, columns: list[str], results: int) -> None:
        super().__init__()
        self.columns, self.first_part = columns, len(columns) + results
        self.tables: dict[tuple[Any, ...], int] = {}
        self._places = {name: at for at, name in enumerate(columns)}
        self._numbers: list[Cell] = []

    def checked(self, result: Cell) -> str:
        """An input that is no number must show as an error, and not pass for an undefined row."""
        if not self._numbers:
            return result.text
        last = self.name_of(max(max(each.reads) for each in self._numbers))
        return f"IF(ISERROR({last}),{last},{result.text})"

    def name_of(self, part: int) -> str:
        return f"{letters(self.first_part + part)}{_ROW}"

    def literal(self, size: float) -> str:
        return super().literal(size if size > 1e-307 else 0).upper()

    def is_missing(self, column: Input) -> Cell:
        own = self._input(column)
        absent = self._table([each for each in (*MISSING_VALUE, *column.missing) if each])
        tests = [f'TRIM({own})=""', f"SUMPRODUCT(--EXACT({absent},TRIM({own})))>0"]
        if column.markers:
            tests.append(f"ISNUMBER(MATCH({own},{self._table(column.markers)},0))")
        return self.named(Cell(f"IF(ISNA({own}),1,IF(OR({','.join(tests)}),1,0))"))

    def cell(self, column: Input, to_instants: Callable[[Cell], Cell]) -> Cell:
        number = self.named(
            self.filled(f"IF({{}}=1,0,{self._input(column)}+0)", self.is_missing(column))
        )
        self._numbers.append(
            self.named(self.sum([(0.0, number), *((1, each) for each in self._numbers[-1:])]))
        )
        if column.kind == Kind.NUMBER:
            return number
        return self.shared(
            to_instants(self.filled(f"ROUND(({{}}-{_SERIAL_OF_1970})*{DAY:.0f},3)", number))
        )

    def level(self, column: Input, exact: dict[str, int], loose: dict[str, int]) -> Cell:
        def found(text: str, numbers: dict[str, int]) -> str:
            """MATCH would ignore the case of letters, and take * and ? for any."""
            numbers = {key: at for key, at in numbers.items() if key}
            keys, places = self._table(list(numbers)), self._table(list(numbers.values()))
            return f"SUMPRODUCT(EXACT({keys},{text})*{places})" if numbers else "0"

        own = self._input(column)
        first = self.named(Cell(f'IF(ISNA({own}),1,IF(TRIM({own})="",1,{found(own, exact)}))'))
        trimmed = self.named(
            self.filled(f"IF({{0}}>0,{{0}},{found(f'TRIM({own})', exact)})", first)
        )
        without_spaces = f'LOWER(SUBSTITUTE({own}," ",""))'
        return self.filled(f"IF({{0}}>0,{{0}},{found(without_spaces, loose)})", trimmed)

    def call(self, name: str, *operands: Cell) -> Cell:
        return self.filled(
            f"{_FUNCTIONS.get(name, name.upper())}({','.join(['{}'] * len(operands))})", *operands
        )

    def if_below(self, value: Cell, bound: Cell, then: Cell | None, otherwise: Cell | None) -> Cell:
        return self.filled(
            "IF({}<{},{},{})", value, bound, *(each or Cell("NA()") for each in (then, otherwise))
        )

    def or_else(self, value: Cell, default: Cell) -> Cell:
        return self.filled("IFERROR({},{})", value, default)

    def rank(self, value: Cell, knots: Sequence[float]) -> Cell:
        return self.filled(f"IFERROR(MATCH({{}},{self._table(knots)},1),0)", value)

    def look_up(self, place: Cell, table: Sequence[float] | Sequence[str]) -> Cell:
        return self.filled(f"INDEX({self._table(table)},{{}}+1)", place)

    def _input(self, column: Input) -> str:
        return f"{letters(self._places[column.name])}{_ROW}"

    def _table(self, cells: Sequence[Any]) -> str:
        name = letters(self.tables.setdefault(tuple(cells), len(self.tables)))
        return f"tables!${name}$1:${name}${max(len(cells), 1)}"
