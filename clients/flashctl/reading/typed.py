"""Columns that are already in memory, read by the same rules as the columns of a file."""

from typing import Any

import numpy as np
import pyarrow as pa

from flashctl.errors import InvalidInput
from flashctl.reading.blocks import TypedBlock
from flashctl.reading.cells import Unreadable, convert
from flashctl.reading.options import ReadOptions
from flashctl.reading.survey import survey
from flashctl.table import Column, Kind

REMEDY = "convert the column to numbers or dates, or make it categorical"


def column_of(name: str, values: Any, kind: Kind | None, lenient: bool) -> Column:
    try:
        block = TypedBlock([array := _as_arrow(values)])
        if lenient and kind is Kind.TEXT and _are_exact_numbers(array):
            kind = Kind.NUMBER  # only the model knows that 7 stands for "007"
        meanings, _ = survey([block], {0: (name, kind)}, ReadOptions())
        return convert(block.columns[0], meanings[0], (), block)
    except Unreadable as error:
        if lenient and kind is None:
            return column_of(name, values, Kind.TEXT, lenient)
        raise InvalidInput(f"{error.problem}; {REMEDY}") from None
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise InvalidInput(f"column {name!r} cannot be used: {error}") from None


def _are_exact_numbers(array: pa.Array) -> bool:
    if pa.types.is_integer(array.type):
        return not (np.abs(array.drop_null().to_numpy()) > 2**53).any()
    return array.type == pa.float64()


def _as_arrow(values: Any) -> pa.Array:
    if isinstance(values, Column):
        if values.kind is Kind.TEXT:
            codes = pa.array(values.values, mask=values.values < 0)
            return pa.array(list(values.categories), pa.string()).take(codes)
        numbers = pa.array(values.values, from_pandas=True)
        if values.kind is Kind.NUMBER:
            return numbers
        return numbers.cast(pa.int64(), safe=False).cast(pa.timestamp("s"))
    if isinstance(values, str | bytes):
        raise TypeError("it is one text, not a sequence of values")
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            if not all(cell is None or not np.ndim(cell) for cell in values):
                raise
            # Objects of several types are read as they would be written.
            values = pa.array([None if cell is None else str(cell) for cell in values])
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    if values.type in (pa.binary(), pa.large_binary()):
        return values.cast(pa.string())
    return values
