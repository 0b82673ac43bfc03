"""Writes pieces of columns as CSV or JSON."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

FORMULA = r"^\s*[-+=@]|^[\t\r]"  # what a spreadsheet would run
SIGNED_NUMBER = r"^[-+][0-9.,]+([eE][-+]?[0-9]+)?$"


def write_csv(file: BinaryIO, names: Sequence[str], pieces: Iterator[Sequence[Any]]) -> None:
    for columns in chain([[[name] for name in names]], pieces):
        cells = [_cells(pa.array(column)) for column in columns]
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
        file.write(text.as_buffer())
        file.write(b"\n")


def write_json(file: BinaryIO, names: Sequence[str], pieces: Iterator[Sequence[Any]]) -> None:
    """One array with an object for each row."""
    separator = b"["
    for columns in pieces:
        rows = pa.table([pa.array(column) for column in columns], names).to_pylist()
        file.write(separator + msgspec.json.encode(rows)[1:-1])
        separator = b","
    file.write(b"]\n" if separator == b"," else b"[]\n")


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _cells(column.dictionary).take(column.indices)
    if column.type != pa.string():
        return column.cast(pa.string())
    runs = pc.and_not(*(pc.match_substring_regex(column, p) for p in (FORMULA, SIGNED_NUMBER)))
    column = pc.if_else(runs, pc.binary_join_element_wise("'", column, ""), column)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(column, '"', '""'), '"', "")
    # Semicolons and tabs too, since a spreadsheet in another locale splits at those.
    return pc.if_else(pc.match_substring_regex(column, '[",;\t\r\n]'), quoted, column)
