"""Arrays and data frames as tables, and finding columns by name."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.literals.rows import by_column, candidates, is_sparse
from flashctl.table import Column, Kind, Table

_DENSE_CELLS = 2**21


def as_table(
    data: Any,
    names: Sequence[str] | None = None,
    schema: Sequence[tuple[str, Kind]] | None = None,
    *,
    lenient: bool = False,
    missing: Sequence[str] = (),
) -> Table:
    """A matrix, a pandas, Polars or Arrow table, a dict of columns, or rows as dicts, as a Table.

    Float columns are not copied. `names` replaces the columns' own names, which for a matrix are
    x0, x1, and so on. Columns of strings are read as they would be in a file, unless they are
    categorical. With a model's `schema`, the table has just those columns, of those kinds.
    To predict, be `lenient`: text stays text and numbers stay numbers, for the model to read.
    `missing` names the texts that are no strays among numbers or dates.
    """
    if isinstance(data, Table) and names is None and schema is None:
        return data
    own_names, sequences = _split(data)
    if names is not None and len(names) != len(sequences):
        raise InvalidInput(f"the data has {len(sequences)} columns, and {len(names)} are expected")
    names = own_names if names is None else names
    if schema is None:
        check_names(names)
        wanted: Sequence[tuple[str, Kind | None]] = [(name, None) for name in names]
    else:
        wanted = schema
        sequences = [sequences[at] for at in match_columns([name for name, _ in schema], names)]
    missing = (*missing, *(data.missing if isinstance(data, Table) else ()))
    columns = tuple(
        _column(name, values, kind, lenient, missing)
        for (name, kind), values in zip(wanted, sequences, strict=True)
    )
    if len({len(column.values) for column in columns}) > 1:
        raise InvalidInput("the columns differ in length")
    return Table(columns, missing)


def dense_pieces(sparse: Any) -> Iterator[np.ndarray]:
    """A sparse matrix, so many rows at a time that it is never dense as a whole."""
    rows, step = sparse.tocsr(), 1 + _DENSE_CELLS // max(1, sparse.shape[-1])
    return (rows[at : at + step].toarray() for at in range(0, max(1, rows.shape[0]), step))


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise LimitExceeded(f"there are {columns:,} columns; the limit is {limits.COLUMNS:,}")


def check_names(names: Sequence[str]) -> None:
    check_width(len(names))
    if len(set(names)) < len(names):
        raise InvalidInput(f"the column name {Counter(names).most_common(1)[0][0]!r} is repeated")


def match_columns(wanted: Sequence[str], present: Sequence[str]) -> list[int]:
    """Where each wanted name is. An exact match wins; otherwise case and spaces are ignored."""
    exact = {name: position for position, name in enumerate(present)}
    if len(exact) == len(present) and all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    positions = candidates(wanted, present)
    claims: dict[int, str] = {}
    for name, found in zip(wanted, positions, strict=True):
        if len(found) > 1:
            rivals = _listed([present[position] for position in found])
            raise InvalidInput(f"the column {name!r} could be any of {rivals}: name it exactly")
        if found and claims.setdefault(found[0], name) != name:
            rivals = _listed([claims[found[0]], name])
            raise InvalidInput(f"{present[found[0]]!r} could be any of {rivals}: name it exactly")
    if missing := [name for name, found in zip(wanted, positions, strict=True) if not found]:
        raise InvalidInput(f"no column named {_listed(missing)}; there are {_listed(present)}")
    return [found[0] for found in positions]


def _listed(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def _split(data: Any) -> tuple[Sequence[str], Sequence[Any]]:
    """The names and the columns of any table, without importing the library that it is from."""
    if isinstance(data, Table):
        return data.names, data.columns
    if isinstance(data, np.ndarray) and data.dtype.names:
        return data.dtype.names, [data[name] for name in data.dtype.names]
    if is_sparse(data):
        check_width(data.shape[-1])
        return _split(data.toarray())
    data = by_column(data)
    if isinstance(data, Mapping) or (hasattr(data, "iloc") and data.ndim == 2):
        items = list(data.items())
        return [str(name) for name, _ in items], [values for _, values in items]
    if hasattr(data, "get_columns"):
        return data.columns, [series.to_arrow() for series in data.get_columns()]
    if hasattr(data, "column_names"):
        return data.column_names, data.columns
    matrix = data if type(data) is np.ndarray or np.ma.isMA(data) else np.array(data, dtype=object)
    if matrix.ndim != 2:
        raise InvalidInput(
            f"expected rows and columns, not a {matrix.ndim}-D {type(data).__name__}"
        )
    return [f"x{position}" for position in range(matrix.shape[1])], list(matrix.T)


def _column(
    name: str, values: Any, kind: Kind | None, lenient: bool, missing: tuple[str, ...]
) -> Column:
    if isinstance(values, Column) and (lenient or kind in (None, values.kind)):
        return replace(values, name=name)
    if hasattr(values, "iloc") and (
        isinstance(values.dtype, np.dtype) or hasattr(values, "sparse")
    ):
        values = values.to_numpy()
    is_numeric = type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "fiub"
    if is_numeric and (lenient or kind in (None, Kind.NUMBER)):
        if values.dtype.char in "fd" and values.dtype.isnative:
            return Column(name, Kind.NUMBER, values)
        numbers = values.astype(np.float64)
        if not (lenient and np.abs(numbers).max(initial=0) >= 2**53):  # may be identifiers
            return Column(name, Kind.NUMBER, numbers)
    # Arrow is slow to import, and plain numbers do not need it.
    from flashctl.reading.typed import column_of

    return column_of(name, values, kind, lenient, missing)
