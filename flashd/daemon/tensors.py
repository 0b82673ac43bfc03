"""The Open Inference Protocol's tensors: inputs as a matrix or a table, and outputs."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.table import Column, Kind, Table
from flashctl.wire import check_columns, checked_table, text_column

WHOLE_TABLE = "input"

_RAW_FORMS = {
    "BOOL": "?",
    **{f"INT{bits}": f"<i{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": f"<u{bits // 8}" for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    "BYTES": "O",
}


class Tensor(NamedTuple):
    name: str
    datatype: str
    shape: list[int]
    content: bytes | memoryview | Sequence[Any] | np.ndarray  # raw, or else its flat elements


def read_inputs(tensors: Sequence[Tensor], columns: Sequence[str]) -> Table | np.ndarray:
    """`columns` are the model's, in the order that the one tensor named `input` has them."""
    if len(tensors) == 1 and tensors[0].name == WHOLE_TABLE:
        return _whole_table(tensors[0], columns)
    check_columns([tensor.name for tensor in tensors])
    table = []
    for tensor in tensors:
        if not (shape := tensor.shape) or shape[1:] not in ([], [1]):
            raise InvalidInput(
                f"input {tensor.name!r} has shape {shape[:8]}, not [rows] or [rows, 1]"
            )
        table.append(_column(tensor.name, _values(tensor, shape[0])))
    return checked_table(table)


def datatype_of(values: np.ndarray) -> str:
    return {"O": "BYTES", "b": "BOOL"}.get(values.dtype.kind, "FP64")


def raw_content(values: np.ndarray) -> bytes:
    if values.dtype != object:
        return values.astype(_RAW_FORMS[datatype_of(values)]).tobytes()
    cells = (text.encode() for text in values)
    return b"".join(struct.pack("<I", len(cell)) + cell for cell in cells)


def _whole_table(tensor: Tensor, columns: Sequence[str]) -> Table | np.ndarray:
    shape, width = tensor.shape, len(columns)
    if len(shape) == 1:  # one row, or the one column
        shape = [*shape, 1] if width == 1 else [1, *shape]
    if len(shape) != 2 or shape[1] != width or not width:
        raise InvalidInput(
            f"input has shape {tensor.shape[:8]}, and the model takes [rows, {width}]"
        )
    matrix = _values(tensor, shape[0] * width).reshape(-1, width)
    if matrix.dtype != object:
        return matrix
    return Table(tuple(map(_column, columns, matrix.T, strict=True)))


def _column(name: str, values: np.ndarray) -> Column:
    if values.dtype == object:
        return text_column(name, values.tolist())
    return Column(name, Kind.NUMBER, values)


def _values(tensor: Tensor, count: int) -> np.ndarray:
    """Flat: float32, float64, or objects that are texts."""
    if tensor.datatype not in _RAW_FORMS:
        raise InvalidInput(f"input {tensor.name!r} has the unknown datatype {tensor.datatype!r}")
    dtype, content = _RAW_FORMS[tensor.datatype], tensor.content
    try:
        if dtype == "O":
            cells: Iterable[Any] = (
                _split(content) if isinstance(content, bytes | memoryview) else content
            )
            values = np.array([c if isinstance(c, str) else str(c, "utf-8") for c in cells], object)
        elif isinstance(content, bytes | memoryview):
            values = np.frombuffer(content, dtype)
        else:
            with np.errstate(over="ignore"):
                values = np.asarray(content, "f4" if dtype == "<f4" else "f8")
    except ValueError, struct.error:
        raise InvalidInput(f"input {tensor.name!r} is not valid {tensor.datatype}") from None
    if len(values) != count:
        raise InvalidInput(
            f"input {tensor.name!r} has {len(values):,} values, and its shape needs {count:,}"
        )
    return values if values.dtype.char in "fdO" else values.astype(np.float64)


def _split(raw: bytes | memoryview) -> Iterator[bytes | memoryview]:
    """Each element is its length, in four little-endian bytes, and then its bytes."""
    end = 0
    while end < len(raw):
        start = end + 4
        end = start + struct.unpack_from("<I", raw, end)[0]
        if end > len(raw):
            raise ValueError
        yield raw[start:end]
