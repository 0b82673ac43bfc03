"""CSV and its kin, cut into blocks of whole rows that Arrow parses side by side."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.reading.blocks import Cells, Shortcut
from flashctl.reading.layout import SPACES, Layout, Row, find_layout, split_rows
from flashctl.reading.options import ReadOptions
from flashctl.reading.sources import Source

BLOCK_BYTES = 2 << 20
HEAD_BYTES = 1 << 20  # room for a few rows of the widest table
BYTES_PER_COLUMN = 4096  # wide tables get larger blocks, to spread the cost of each column
QUOTE = ord('"')
# Spreadsheets turn to semicolons where the comma is taken.
USUAL_DECIMALS = {",": ".", SPACES: ".", ";": ","}


class Delimited:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self._encoding = source, options.encoding
        head = b"".join(islice(source.utf8(options.encoding, HEAD_BYTES // 2), 2))
        head = head[: _line_start(head, len(head))] or head
        text = head.decode(errors="ignore")
        self._layout = find_layout(text, options)
        above = islice(io.StringIO(text, newline=""), self._layout.data_line)
        self._data_offset = len("".join(above).encode())
        self.names, self.notes = self._layout.names, self._layout.notes
        self.units = self._layout.units
        self.usual_decimal = USUAL_DECIMALS.get(self._layout.delimiter, "")

    @property
    def fraction_read(self) -> float:
        return self._source.fraction_read

    def blocks(self) -> Iterator[TextBlock]:
        chunk_bytes = max(BLOCK_BYTES, BYTES_PER_COLUMN * len(self.names))
        field_starts = b"\r\n" + self._layout.delimiter.encode()
        lines, skip, rest = self._layout.data_line, self._data_offset, b""
        for chunk in self._source.utf8(self._encoding, chunk_bytes):
            data, skip = rest + chunk[skip:], max(skip - len(chunk), 0)
            end = _line_start(data, len(data))
            while (quote := _open_quote(data, end, field_starts)) >= 0:
                end = _line_start(data, quote)
            block, rest = memoryview(data)[:end], data[end:]
            if block:
                yield TextBlock(block, b'"' in data, self._layout, lines)
                lines += _count_lines(block)
            if len(rest) > limits.ROW_BYTES:
                limit = f"{limits.ROW_BYTES:,} bytes"
                raise LimitExceeded(f"line {lines + 1:,} is over {limit}: is a quote left open?")
        if _open_quote(rest, len(rest), field_starts) >= 0:
            raise InvalidInput(f"line {lines + 1:,} opens a quote that is never closed")
        if rest:
            yield TextBlock(memoryview(rest), b'"' in rest, self._layout, lines)


@dataclass(frozen=True)
class TextBlock:
    data: memoryview
    has_quotes: bool
    layout: Layout
    lines_before: int

    def cells(self, shortcut: Shortcut) -> Cells:
        """Tries the fastest way first. Each way gives up on what it might misread."""
        columns = self._parse(shortcut) if shortcut.positions else None
        if columns is not None and _blank_rows(columns) is None:
            return Cells(columns)
        columns = self._parse(Shortcut()) or self._parse_irregular()
        return Cells(columns, _blank_rows(columns))

    def place(self, row: int) -> str:
        return self._place(next(islice(self._rows(), row, None)).start)

    def _place(self, lines: int) -> str:
        return f"line {self.lines_before + lines + 1:,}"

    def _parse(self, shortcut: Shortcut) -> list[pa.Array] | None:
        delimiter, width = self.layout.delimiter, len(self.layout.names)
        if delimiter == SPACES:
            return None
        types = {str(position): pa.string() for position in range(width)}
        types.update((str(position), pa.float64()) for position in shortcut.positions)
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(self.data),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(self.data) + 1, column_names=list(types)
                ),
                arrow_csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=self.has_quotes,
                    ignore_empty_lines=width > 1,
                ),
                arrow_csv.ConvertOptions(
                    column_types=types, null_values=shortcut.missing, decimal_point=shortcut.decimal
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        # Arrow keeps the quotes of a cell that has a space before them.
        texts = [column for column in columns if self.has_quotes and column.type == pa.string()]
        return None if any(pc.starts_with(text, ' "').true_count for text in texts) else columns

    def _parse_irregular(self) -> list[pa.Array]:
        width = len(self.layout.names)
        rows = []
        for start, _, cells in self._rows():
            if any(cells[width:]) or (len(cells) < self.layout.needed and any(cells)):
                raise InvalidInput(
                    f"{self._place(start)} has {len(cells)} cells, where {self.layout.needed} are "
                    f"expected: {self.layout.delimiter.join(cells)[:60]!r}; correct it, or give "
                    "--delimiter or --skip-rows"
                )
            rows.append(cells[:width] + [""] * (width - len(cells)))
        return [pa.array([row[at] for row in rows], pa.string()) for at in range(width)]

    def _rows(self) -> Iterator[Row]:
        """Empty lines are no rows, except in a single column, where they are empty cells."""
        end = 0
        try:
            for row in split_rows(str(self.data, "utf-8"), self.layout.delimiter):
                end = row.end
                if len(row.cells) > 1 or any(row.cells) or len(self.layout.names) == 1:
                    yield row
        except csv.Error as error:
            raise InvalidInput(f"{self._place(end)}: {error}; is a quote left open?") from None


def _blank_rows(columns: list[pa.Array]) -> np.ndarray | None:
    if any(column.type != pa.string() and not column.null_count for column in columns):
        return None
    blank = np.ones(len(columns[0]), bool)
    for column in columns:
        is_text = column.type == pa.string()
        empty = pc.equal(pc.utf8_trim_whitespace(column), "") if is_text else column.is_null()
        blank &= empty.to_numpy(zero_copy_only=False)
        if not blank.any():
            return None
    return blank


def _line_start(data: bytes, position: int) -> int:
    """A carriage return at the very end does not count: its line feed may be yet to come."""
    after_feed = data.rfind(b"\n", 0, position) + 1
    return max(after_feed, data.rfind(b"\r", after_feed, min(position, len(data) - 1)) + 1)


def _count_lines(block: memoryview) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == block[-1]))


def _open_quote(data: bytes, end: int, field_starts: bytes) -> int:
    """The position of the quote that is still open at `end`, or -1.

    An even run of quotes changes nothing. An odd run at the start of a field opens or closes a
    quote, and one anywhere else leaves none open, so the search backwards can stop there.
    """
    toggles = []
    while (last := data.rfind(b'"', 0, end)) >= 0:
        end = last
        while end and data[end - 1] == QUOTE:
            end -= 1
        if (last - end) % 2 == 0:
            if end and data[end - 1] not in field_starts:
                break
            toggles.append(end)
    return toggles[0] if len(toggles) % 2 else -1
