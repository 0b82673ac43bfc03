"""Tables and matrices to protobuf messages and back. What arrives is checked in full."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.frames import check_names
from flashctl.table import UNKNOWN, Column, Kind, Reading, Table
from flashctl.v1 import table_pb2

# Large enough to make the cost of a message small, and small enough to copy in a blink.
BATCH_BYTES = 2 * 2**20
# Each column of a batch has a fixed cost at both ends, so a wide table gets larger batches.
_COLUMN_BYTES = 8192
_MOST_ROWS = 60_000  # so that the answer fits a message, for any number of classes or targets

_KINDS = {
    table_pb2.KIND_NUMBER: Kind.NUMBER,
    table_pb2.KIND_TIME: Kind.TIME,
    table_pb2.KIND_TEXT: Kind.TEXT,
}
_WIRE_KINDS = {kind: number for number, kind in _KINDS.items()}
_RAW_TYPES = {"raw_float32": "<f4", "raw_float64": "<f8", "raw_codes": "<i4"}
_VALUE_FIELDS = {"numbers", "texts", *_RAW_TYPES}


def slices(rows: int, row_bytes: int, batch_bytes: int = BATCH_BYTES) -> list[slice]:
    """Cut rows into batches. No rows make one empty batch, which still names the columns."""
    step = min(max(1, batch_bytes // max(1, row_bytes)), _MOST_ROWS)
    return [slice(start, start + step) for start in range(0, max(1, rows), step)]


def batches(table: Table) -> Iterator[Table]:
    batch_bytes = max(BATCH_BYTES, _COLUMN_BYTES * len(table.columns))
    return map(table.take, slices(table.rows, sum(map(_cell_bytes, table.columns)), batch_bytes))


def _cell_bytes(column: Column) -> int:
    sample = column.categories[:: max(1, len(column.categories) // 100)]
    return column.values.itemsize + sum(map(len, sample)) // max(1, len(sample))


def write_table(table: Table, message: table_pb2.Table) -> None:
    """Fill `message` in place, which saves protobuf a copy."""
    message.SetInParent()
    if table.missing:
        message.missing.extend(table.missing)
    for column in table.columns:
        added = message.columns.add(name=column.name, kind=_WIRE_KINDS[column.kind])
        if column.reading is not UNKNOWN:
            added.reading.CopyFrom(table_pb2.Reading(**vars(column.reading)))
        if column.kind is Kind.TEXT:
            _write_texts(column, added)
        else:
            _write_numbers(column.values, added)


def write_matrix(matrix: np.ndarray, message: table_pb2.Matrix) -> None:
    message.columns = matrix.shape[1]
    _write_numbers(matrix, message)


def _write_numbers(values: np.ndarray, message: table_pb2.Column | table_pb2.Matrix) -> None:
    if values.dtype == np.float32:
        message.raw_float32 = values.astype("<f4", copy=False).tobytes()
    else:
        message.raw_float64 = values.astype("<f8", copy=False).tobytes()


def extend(repeated: Any, values: np.ndarray) -> None:
    """Fill a repeated field in pieces, since other threads cannot run during one."""
    for start in range(0, len(values), 4096):
        repeated.extend(values[start : start + 4096].tolist())


def _write_texts(column: Column, message: table_pb2.Column) -> None:
    codes, categories = column.values, column.categories
    if len(categories) > len(codes):  # a slice of a larger table: send only the texts in use
        used = np.unique(codes[codes >= 0])
        codes = np.where(codes >= 0, np.searchsorted(used, codes), -1)
        categories = [categories[code] for code in used.tolist()]
    message.raw_codes = codes.astype("<i4", copy=False).tobytes()
    message.categories.extend(categories)


def read_table(message: table_pb2.Table) -> Table:
    check_columns([column.name for column in message.columns])
    return checked_table([_read_column(column) for column in message.columns], message.missing)


def read_matrix(message: table_pb2.Matrix) -> np.ndarray:
    width = message.columns
    values = _read_values(message, "the matrix")[1]
    if not width or len(values) % width:
        raise InvalidInput(f"the matrix has {len(values):,} values, not rows of {width:,}")
    return values.reshape(-1, width)


def check_columns(names: Sequence[str]) -> None:
    if not names:
        raise InvalidInput("the table has no columns")
    check_names(names)


def checked_table(columns: Sequence[Column], missing: Sequence[str] = ()) -> Table:
    rows = len(columns[0].values)
    for column in columns:
        if len(column.values) != rows:
            raise InvalidInput(
                f"column {column.name!r} has {len(column.values):,} rows, "
                f"but {columns[0].name!r} has {rows:,}"
            )
    return Table(tuple(columns), tuple(missing))


def text_column(name: str, texts: Sequence[str]) -> Column:
    """An empty text is a missing cell."""
    codes = {"": -1}
    values = np.array([codes.setdefault(text, len(codes) - 1) for text in texts], np.int32)
    return Column(name, Kind.TEXT, values, list(codes)[1:])


def _read_column(message: table_pb2.Column) -> Column:
    name = message.name
    field, values = _read_values(message, f"column {name!r}")
    is_text = field in ("texts", "raw_codes")
    kind = _KINDS.get(message.kind) if message.kind else Kind.TEXT if is_text else Kind.NUMBER
    if kind is None or (field and is_text != (kind is Kind.TEXT)):
        raise InvalidInput(f"the kind of column {name!r} does not fit its values")
    if kind is not Kind.TEXT:
        values = values.astype(float, copy=False) if kind is Kind.TIME else values
        reading = _read_reading(message.reading) if message.HasField("reading") else UNKNOWN
        return Column(name, kind, values, (), reading)
    if field != "raw_codes":
        return text_column(name, message.texts)
    if values.min() < -1 or values.max() >= len(message.categories):
        raise InvalidInput(f"column {name!r} has a code that is not one of its categories")
    return Column(name, kind, values, list(message.categories))


def _read_reading(message: table_pb2.Reading) -> Reading:
    return Reading(message.decimal, message.grouped, message.date_order, message.zone, message.unit)


def _read_values(message: table_pb2.Column | table_pb2.Matrix, what: str) -> tuple[str, np.ndarray]:
    """The name of the field that is filled, and its values unless they are texts."""
    filled = [(f.name, value) for f, value in message.ListFields() if f.name in _VALUE_FIELDS]
    if len(filled) > 1:
        raise InvalidInput(f"{what} fills both {filled[0][0]} and {filled[1][0]}")
    field, values = filled[0] if filled else ("", b"")
    if field not in _RAW_TYPES:
        return field, np.array(values if field == "numbers" else (), np.float64)
    try:
        return field, np.frombuffer(values, _RAW_TYPES[field])
    except ValueError:
        raise InvalidInput(f"{what} has {len(values):,} bytes, which do not fit {field}") from None
