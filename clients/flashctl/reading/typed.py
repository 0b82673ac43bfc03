"""Columns that are already in memory, read by the same rules as the columns of a file."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from flashctl.errors import InvalidInput
from flashctl.literals.texts import exact_text, shown_text
from flashctl.reading.blocks import Cells, TypedBlock
from flashctl.reading.cells import Unreadable, are_exact_numbers, convert, is_text
from flashctl.reading.extensions import plain
from flashctl.reading.options import ReadOptions
from flashctl.reading.survey import Wanted, survey
from flashctl.table import UNKNOWN, Column, Kind

REMEDY = "convert the column to numbers or dates, or make it categorical"


def column_of(
    name: str, values: Any, kind: Kind | None, lenient: bool, missing: tuple[str, ...]
) -> Column:
    try:
        cells, wanted = _cells(values), Wanted(name, kind)
        if lenient:
            cells, wanted = _for_a_model(cells.columns[0], wanted)
        block = TypedBlock(cells)
        meanings, _ = survey([block], {0: wanted}, ReadOptions(missing=missing))
        return convert(cells, 0, meanings[0], missing, block)
    except Unreadable as error:
        raise InvalidInput(f"{error.problem}; {REMEDY}") from None
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError) as error:
        raise InvalidInput(f"column {name!r} cannot be used: {error}") from None


def _for_a_model(array: pa.Array, wanted: Wanted) -> tuple[Cells, Wanted]:
    """Text stays text and numbers stay numbers: only the model knows what 1.360 or 7 stands for."""
    if pa.types.is_dictionary(array.type) and are_exact_numbers(array.dictionary):
        array = array.dictionary_decode()
    may_be_text = wanted.kind is Kind.TEXT or is_text(array) or pa.types.is_integer(array.type)
    return Cells([array]), Wanted(wanted.name, Kind.TEXT if may_be_text else None, UNKNOWN)


def _cells(values: Any) -> Cells:
    if isinstance(values, Column):
        return Cells([_as_arrow(values)])
    if isinstance(values, str | bytes):
        raise TypeError("it is one text, not a sequence of values")
    array = values if isinstance(values, pa.Array | pa.ChunkedArray) else _of_one_type(values)
    if array is None:
        if not all(cell is None or not np.ndim(cell) for cell in values):
            raise TypeError("its cells are not single values")
        exact, shown = (
            pa.array(map(each, values), pa.string()) for each in (exact_text, shown_text)
        )
        return Cells([exact], shown=[shown])
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if array.type in (pa.binary(), pa.large_binary()):
        array = array.cast(pa.string())
    return Cells([plain(array)])


def _of_one_type(values: Sequence[Any]) -> pa.Array | pa.ChunkedArray | None:
    with suppress(pa.ArrowInvalid, TypeError, OverflowError):
        array = pa.array(values, from_pandas=True)
        if (
            not pa.types.is_temporal(array.type)
            or str(getattr(values, "dtype", "object")) != "object"
        ):
            return array
        # Arrow would give every date and time the type and the zone of the first.
        sorts = {
            (type(cell), str(getattr(cell, "tzinfo", ""))) for cell in values if shown_text(cell)
        }
        return array if len(sorts) == 1 else None
    return None


def _as_arrow(column: Column) -> pa.Array:
    if column.kind is Kind.TEXT:
        codes = pa.array(column.values, mask=column.values < 0)
        return pa.array(list(column.categories), pa.string()).take(codes)
    numbers = pa.array(column.values, from_pandas=True)
    if column.kind is Kind.NUMBER:
        return numbers
    return numbers.cast(pa.int64(), safe=False).cast(pa.timestamp("s"))
