"""Arrays and data frames as tables, and finding columns by name."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.table import Column, Kind, Table


def as_table(
    data: Any,
    names: Sequence[str] | None = None,
    schema: Sequence[tuple[str, Kind]] | None = None,
    *,
    lenient: bool = False,
) -> Table:
    """A NumPy matrix, a pandas, Polars or Arrow table, or a dict of sequences, as a Table.

    Float columns are not copied. `names` replaces the columns' own names, which for a matrix are
    x0, x1, and so on. Columns of strings are read as they would be in a file, unless they are
    categorical. With a model's `schema`, the table has just those columns, of those kinds.
    To predict, be `lenient`: doubtful text, and numbers in place of text, are left to the model.
    """
    if isinstance(data, Table) and names is None and schema is None:
        return data
    own_names, sequences = _split(data)
    if names is not None and len(names) != len(sequences):
        raise InvalidInput(f"the data has {len(sequences)} columns, and {len(names)} are expected")
    names = own_names if names is None else names
    if schema is None:
        check_names(names)
        columns = tuple(map(_column, names, sequences, repeat(None), repeat(lenient)))
    else:
        positions = match_columns([name for name, _ in schema], names)
        columns = tuple(
            _column(name, sequences[position], kind, lenient)
            for position, (name, kind) in zip(positions, schema, strict=True)
        )
    if len({len(column.values) for column in columns}) > 1:
        raise InvalidInput("the columns differ in length")
    return Table(columns)


def check_names(names: Sequence[str]) -> None:
    if len(names) > limits.COLUMNS:
        raise LimitExceeded(f"there are {len(names):,} columns; the limit is {limits.COLUMNS:,}")
    if len(set(names)) < len(names):
        raise InvalidInput(f"the column name {Counter(names).most_common(1)[0][0]!r} is repeated")


def match_columns(wanted: Sequence[str], present: Sequence[str]) -> list[int]:
    """Where each wanted name is. An exact match wins; otherwise case and spaces are ignored."""
    exact = {name: position for position, name in enumerate(present)}
    if len(exact) == len(present) and all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    positions: list[list[int]] = [[] for _ in wanted]
    # Spaces are forgiven before case is, so that " T" and "t " stay apart.
    for key in (str, _without_spaces, lambda name: _without_spaces(name).casefold()):
        taken = {position for found in positions for position in found}
        free = defaultdict(list)
        for position, name in enumerate(present):
            if position not in taken:
                free[key(name)].append(position)
        positions = [
            found or free[key(name)] for name, found in zip(wanted, positions, strict=True)
        ]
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


def _without_spaces(name: str) -> str:
    return "".join(name.split())


def _listed(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def _split(data: Any) -> tuple[Sequence[str], Sequence[Any]]:
    """The names and the columns of any table, without importing the library that it is from."""
    if isinstance(data, Table):
        return data.names, data.columns
    if isinstance(data, np.ndarray) and data.dtype.names:
        return data.dtype.names, [data[name] for name in data.dtype.names]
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


def _column(name: str, values: Any, kind: Kind | None, lenient: bool = False) -> Column:
    if isinstance(values, Column) and kind in (None, values.kind):
        return Column(name, values.kind, values.values, values.categories)
    if hasattr(values, "iloc") and isinstance(values.dtype, np.dtype):
        values = values.to_numpy()
    is_numeric = type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "fiub"
    if is_numeric and kind in (None, Kind.NUMBER):
        is_ready = values.dtype.char in "fd" and values.dtype.isnative
        return Column(name, Kind.NUMBER, values if is_ready else values.astype(np.float64))
    # Arrow is slow to import, and plain numbers do not need it.
    from flashctl.reading.typed import column_of

    return column_of(name, values, kind, lenient)
