"""Finds the table in the first lines of a text: its delimiter, its header and its first row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import NamedTuple

from flashctl.errors import InvalidInput
from flashctl.literals.texts import MISSING_VALUE
from flashctl.reading.options import ReadOptions
from flashctl.reading.spellings import looks_like_number, looks_like_value
from flashctl.units import parsed_unit, unwrapped

SPACES = " "
ONE_COLUMN = "\x1f"  # a delimiter that no text holds
# In order of preference, since the later ones also turn up inside cells.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", ONE_COLUMN: "one column"}
DELIMITERS[SPACES] = "spaces"
SAMPLE_ROWS = 300
SAMPLE_CELLS = 30_000
QUOTED_CELL = re.compile(r'(?<![^\s,;|])"(?:[^"]++|"")*+"(?![^\s,;|])')
COMMENT_MARK = re.compile(r"^#(\s+(?!of )|$)")  # as NumPy writes a header, but not "# of rooms"


class Row(NamedTuple):
    start: int  # lines before this row
    end: int  # lines up to its end; a quoted cell can hold line breaks
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]  # one a column, empty where there is none
    needed: int  # the fewest cells that a row may have
    title_lines: int
    data_line: int  # lines before the data
    has_values: bool  # numbers or dates were found
    is_regular: bool  # most rows are as wide as the table
    units: Sequence[str] = ()  # from a row under the header

    @property
    def notes(self) -> list[str]:
        notes = [DELIMITERS.get(self.delimiter, f"separated by {self.delimiter!r}")]
        if self.title_lines:
            notes.append(f"starts on line {self.title_lines + 1}")
        notes += ["a row of units"] * bool(self.units)
        return notes if any(self.names) else [*notes, "no header"]


def split_rows(text: str, delimiter: str) -> Iterator[Row]:
    if delimiter == SPACES:
        text = text.replace("\t", " ")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    start = 0
    for cells in reader:
        if delimiter == SPACES and cells[-1:] == [""]:
            cells.pop()
        yield Row(start, reader.line_num, [cell.strip() for cell in cells])
        start = reader.line_num


def find_layout(head: str, options: ReadOptions) -> Layout:
    if head.count("\0") > len(head) / 20:
        raise InvalidInput("this is not text, Parquet or Excel; if it is text, give --encoding")
    if (hint := re.match(r"sep=([ -~\t])[\r\n]", head)) and options.delimiter is None:
        options = replace(options, delimiter=hint[1])
    lines = io.StringIO(head, newline="")
    skipped = sum(1 for _ in islice(lines, options.skip_rows or bool(hint)))
    text = lines.read()
    if options.delimiter:
        delimiters = [options.delimiter]
    else:
        unquoted = QUOTED_CELL.sub("", text)
        delimiters = [each for each in DELIMITERS if each in unquoted or each == ONE_COLUMN]
    layouts = [
        lay_out(rows, delimiter, options)
        for delimiter in delimiters
        if (rows := sample_rows(split_rows(text, delimiter), skipped))
    ]
    layouts = [
        layout
        for layout in layouts
        if len(layout.names) > 1 or layout.delimiter in (ONE_COLUMN, options.delimiter)
    ]
    if not layouts:
        raise InvalidInput("no table was found in it" if text.strip() else "it is empty")
    return max(layouts, key=lambda each: (each.has_values, each.is_regular))


def sample_rows(every_row: Iterable[Row], skipped: int) -> list[Row]:
    rows: list[Row] = []
    cells = 0
    try:
        for row in every_row:
            if any(row.cells):
                rows.append(Row(row.start + skipped, row.end + skipped, row.cells))
                cells += len(row.cells)
            if len(rows) == SAMPLE_ROWS or (cells > SAMPLE_CELLS and len(rows) > 4):
                break
    except csv.Error:  # a cell of absurd length, which another delimiter may well avoid
        pass
    return rows


def lay_out(rows: list[Row], delimiter: str, options: ReadOptions) -> Layout:
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda each: (widths[each] * min(each, 3), each))
    body = [row for row in rows if len(row.cells) == width]
    scores = _Scores(body, options)
    first = next((row for row in body if scores.is_data(row)), None)
    start, header = _table_start(rows, first, scores, delimiter, options)
    names = [] if header is None else _names(header, delimiter)
    needed = _extent(names) or scores.extent
    if 0 < len(names) < scores.extent:
        width = len(names)  # so that rows wider than their header are refused
    below = [row for row in rows if row.start >= start.start]
    regular = sum(len(row.cells) == width or _extent(row.cells) == needed for row in below)
    units = _row_of_units(header, first, rows, scores)
    return Layout(
        delimiter,
        names=(names + [""] * width)[: max(width, needed)],
        needed=needed,
        title_lines=start.start,
        data_line=start.start if header is None else (units or header).end,
        has_values=first is not None,
        is_regular=regular > 0.6 * len(below),
        units=list(map(unwrapped, _names(units, delimiter))) if units else (),
    )


class _Scores:
    """Tells data from titles and headers by the columns that mostly hold numbers or dates."""

    def __init__(self, body: list[Row], options: ReadOptions) -> None:
        self._missing = {*MISSING_VALUE, *options.missing}
        self.extent = max(_extent(row.cells) for row in body)
        columns = list(zip_longest(*(row.cells for row in body)))
        # The later rows, which are surely data.
        later = [[cell for cell in cells[len(body) // 2 :] if cell] for cells in columns]
        self.used = max(sum(map(bool, later)), 1)
        known = [[cell for cell in cells[-30:] if cell not in self._missing] for cells in later]
        # Above numbers, a date such as 2013-07 is a name.
        self._tests = {
            position: looks_like_number if all(map(looks_like_number, cells)) else looks_like_value
            for position, cells in enumerate(known)
            if cells and 2 * sum(map(looks_like_value, cells)) >= len(cells)
        }

    def count(self, row: Row) -> tuple[int, int]:
        """The values and the words that the row has in those columns."""
        verdicts = [
            fits(row.cells[position])
            for position, fits in self._tests.items()
            if position < len(row.cells) and row.cells[position] not in self._missing
        ]
        return verdicts.count(True), verdicts.count(False)

    def is_data(self, row: Row) -> bool:
        values, words = self.count(row)
        return values >= max(words, 1) and 2 * _filled(row) > self.used

    def is_sparse_data(self, row: Row) -> bool:
        values, words = self.count(row)
        return not words and (values > 0 or not self._missing.isdisjoint(filter(None, row.cells)))


def _table_start(
    rows: list[Row], first: Row | None, scores: _Scores, delimiter: str, options: ReadOptions
) -> tuple[Row, Row | None]:
    """The table's first row, and the same row again if it is a header."""
    if options.skip_rows is not None:
        rows = rows[:1] if first is None or first is rows[0] else [rows[0], first]
    above = [row for row in rows if first is None or row.start < first.start]
    headers = [
        row
        for row in above
        if 2 * _filled(row) >= scores.used and (first is None or scores.count(row)[1])
        if delimiter != SPACES or len(_names(row, delimiter)) <= scores.extent
        if row.cells[0][:1] != "#" or len(_names(row, delimiter)) >= scores.extent
    ]
    if headers:
        # Titles fill few cells. Failing that, they are comments, or have an empty line below.
        starts = {row.start for row in rows}
        start = max(
            headers,
            key=lambda row: (_filled(row, delimiter), row.cells[0][:1] != "#", row.end in starts),
        )
        is_header = True
    elif first is None or (above and options.skip_rows is not None):
        start, is_header = rows[0], first is None
    else:
        sparse = (row for row in above if len(row.cells) == len(first.cells))
        start = next(filter(scores.is_sparse_data, sparse), first)
        counts_up = start.cells == [str(position) for position in range(len(start.cells))]
        is_header = scores.count(start)[1] > 0 or (counts_up and len(start.cells) > 2)
    if options.header is not None:
        is_header = options.header
    return start, start if is_header else None


def _row_of_units(
    header: Row | None, first: Row | None, rows: list[Row], scores: _Scores
) -> Row | None:
    """The one row between the header and the data, if it holds units and nothing else."""
    if header is None or first is None:
        return None
    between = [row for row in rows if header.start < row.start < first.start]
    if len(between) != 1 or not scores.count(between[0])[1]:
        return None
    cells = filter(None, map(unwrapped, [COMMENT_MARK.sub("", each) for each in between[0].cells]))
    return between[0] if all(parsed_unit(cell) is not None for cell in cells) else None


def _names(header: Row, delimiter: str) -> list[str]:
    first, *rest = header.cells
    if delimiter == SPACES and first == "#":
        return rest
    return [COMMENT_MARK.sub("", first) or first, *rest]


def _filled(row: Row, delimiter: str = "") -> int:
    return sum(map(bool, _names(row, delimiter)))


def _extent(cells: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell), default=0)
