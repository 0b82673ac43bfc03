"""Reading the columns of a table that may be far larger than memory."""

import mmap
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import as_strided

from flashctl.frames import match_columns
from flashctl.table import Column, Kind, Table

type RowIndex = slice | np.ndarray

CHUNK_ROWS = 2**18
_CACHED_CELLS = 2**15  # a block that is transposed without leaving the cache


def find(table: Table, name: str) -> Column:
    return table.by_name.get(name) or table.columns[match_columns([name], table.names)[0]]


def taken(column: Column, rows: RowIndex) -> Column:
    """Those rows, with no more categories than rows, so that work on each stays in proportion."""
    name, values = column.name, column.values[rows]
    if len(column.categories) <= len(values):
        return Column(name, column.kind, values, list(column.categories), column.reading)
    present, positions = np.unique(np.append(values, -1), return_inverse=True)
    texts = [column.categories[code] for code in present[1:].tolist()]
    return Column(name, Kind.TEXT, positions[:-1] - 1, texts)


def recoded(column: Column, texts: Sequence[str | None]) -> Column:
    """With a new text for each category. Equal ones merge, and None is missing."""
    if texts == column.categories and len(set(texts)) == len(texts):
        return column
    codes: dict[str, int] = {}
    numbering = [-1 if text is None else codes.setdefault(text, len(codes)) for text in texts]
    values = np.array([*numbering, -1], np.int32)[column.values]
    return Column(column.name, Kind.TEXT, values, list(codes))


def stacked(tables: Sequence[Table]) -> Table:
    """A copy of their rows, one table after another. All have the same columns."""
    columns = []
    for parts in zip(*(table.columns for table in tables), strict=True):
        column = replace(parts[0], values=np.concatenate([each.values for each in parts]))
        if column.kind == Kind.TEXT:
            starts = np.cumsum([0, *(len(each.categories) for each in parts[:-1])])
            shifts = np.repeat(starts, [len(each.values) for each in parts]) * (column.values >= 0)
            texts = [text for each in parts for text in each.categories]
            column = recoded(Column(column.name, Kind.TEXT, column.values + shifts), texts)
        columns.append(column)
    return replace(tables[0], columns=tuple(columns))


def release_pages(table: Table) -> None:
    """Hand back the pages of columns mapped read-only. They are read again if they are needed."""
    for column in table.columns:
        owner: object = column.values
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap) and memoryview(owner).readonly:
            owner.madvise(mmap.MADV_DONTNEED)


def chunks(rows: int, size: int = CHUNK_ROWS) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def sample(rows: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` of the rows, sorted so that a mapped file is read forwards."""
    return np.sort(rows[:: max(1, -(-len(rows) // most))]).astype(np.intp)


def gather(arrays: Sequence[np.ndarray], rows: RowIndex, out: np.ndarray) -> None:
    """Set `out[i]` to `arrays[i][rows]`, in the order that suits their layout."""
    if out.size > _CACHED_CELLS and (records := _as_records(arrays)):
        matrix, columns = records
        if isinstance(rows, slice):
            transpose(matrix[rows], columns, out)
        else:
            for block in chunks(len(rows), 1 + _CACHED_CELLS // matrix.shape[1]):
                out[:, block] = matrix[rows[block]].T[columns]
    else:
        for values, line in zip(arrays, out, strict=True):
            line[:] = values[rows]


def transpose(matrix: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Set `out[i]` to `matrix[:, columns[i]]`."""
    if matrix.flags.f_contiguous or abs(matrix.strides[0]) < abs(matrix.strides[1]):
        gather([matrix[:, column] for column in columns], slice(None), out)
    else:
        for block in chunks(len(matrix), 1 + _CACHED_CELLS // len(columns)):
            out[:, block] = matrix[block].T[columns]


def _as_records(arrays: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray] | None:
    """The row-major matrix that the arrays are columns of, and their places in it."""
    first = arrays[0]
    stride, layout = first.strides[0], (first.strides, first.dtype)
    if stride <= first.itemsize or any((each.strides, each.dtype) != layout for each in arrays):
        return None
    addresses = np.array([each.ctypes.data for each in arrays])
    offsets = addresses - addresses.min()
    if offsets.max() >= stride or (offsets % first.itemsize).any():
        return None
    columns = offsets // first.itemsize
    shape, strides = (len(first), columns.max() + 1), (stride, first.itemsize)
    return as_strided(arrays[int(addresses.argmin())], shape, strides, writeable=False), columns
