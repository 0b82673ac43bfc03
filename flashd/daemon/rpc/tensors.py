"""The Open Inference Protocol's tensors: inputs as a matrix or a table, and outputs."""

import struct
from collections.abc import Iterator, Sequence

import numpy as np
from open_inference.grpc.protocol import ModelInferRequest, ModelInferResponse

from flashctl.errors import InvalidInput
from flashctl.table import Column, Kind, Table
from flashctl.wire import check_columns, checked_table, extend, text_column

WHOLE_TABLE = "input"

# Each datatype's raw form, and the field of its typed contents.
_DATATYPES = {
    "BOOL": ("?", "bool_contents"),
    **{f"INT{bits}": (f"<i{bits // 8}", "int_contents") for bits in (8, 16, 32)},
    **{f"UINT{bits}": (f"<u{bits // 8}", "uint_contents") for bits in (8, 16, 32)},
    "INT64": ("<i8", "int64_contents"),
    "UINT64": ("<u8", "uint64_contents"),
    "FP16": ("<f2", "fp32_contents"),
    "FP32": ("<f4", "fp32_contents"),
    "FP64": ("<f8", "fp64_contents"),
    "BYTES": ("O", "bytes_contents"),
}
Tensor = ModelInferRequest.InferInputTensor


def read_inputs(request: ModelInferRequest, columns: Sequence[str]) -> Table | np.ndarray:
    """`columns` are the model's, in the order that the one tensor named `input` has them."""
    tensors, raws = request.inputs, request.raw_input_contents
    if raws and len(raws) != len(tensors):
        raise InvalidInput(f"there are {len(tensors)} inputs, but {len(raws)} raw contents")
    if len(tensors) == 1 and tensors[0].name == WHOLE_TABLE:
        return _whole_table(tensors[0], raws[0] if raws else None, columns)
    check_columns([tensor.name for tensor in tensors])
    table = []
    for position, tensor in enumerate(tensors):
        shape = tensor.shape[:]
        if not shape or shape[1:] not in ([], [1]):
            raise InvalidInput(
                f"input {tensor.name!r} has shape {shape[:8]}, not [rows] or [rows, 1]"
            )
        values = _values(tensor, raws[position] if raws else None, shape[0])
        table.append(_column(tensor.name, values))
    return checked_table(table)


def write_output(response: ModelInferResponse, name: str, raw: bool, values: np.ndarray) -> None:
    is_text = values.dtype == object
    tensor = response.outputs.add(
        name=name, datatype="BYTES" if is_text else "FP64", shape=values.shape
    )
    if is_text and raw:
        cells = (text.encode() for text in values)
        response.raw_output_contents.append(b"".join(struct.pack("<I", len(c)) + c for c in cells))
    elif is_text:
        tensor.contents.bytes_contents.extend(text.encode() for text in values)
    elif raw:
        response.raw_output_contents.append(values.astype("<f8").tobytes())
    else:
        extend(tensor.contents.fp64_contents, values.ravel())


def _whole_table(tensor: Tensor, raw: bytes | None, columns: Sequence[str]) -> Table | np.ndarray:
    shape, width = tensor.shape[:], len(columns)
    if len(shape) == 1:  # one row, or the one column
        shape = [*shape, 1] if width == 1 else [1, *shape]
    if len(shape) != 2 or shape[1] != width or not width:
        raise InvalidInput(
            f"input has shape {tensor.shape[:8]}, and the model takes [rows, {width}]"
        )
    matrix = _values(tensor, raw, shape[0] * width).reshape(-1, width)
    if matrix.dtype != object:
        return matrix
    return Table(tuple(map(_column, columns, matrix.T)))


def _column(name: str, values: np.ndarray) -> Column:
    if values.dtype == object:
        return text_column(name, values.tolist())
    return Column(name, Kind.NUMBER, values)


def _values(tensor: Tensor, raw: bytes | None, count: int) -> np.ndarray:
    """Flat: float32, float64, or objects that are texts."""
    if tensor.datatype not in _DATATYPES:
        raise InvalidInput(f"input {tensor.name!r} has the unknown datatype {tensor.datatype!r}")
    dtype, field = _DATATYPES[tensor.datatype]
    try:
        if dtype == "O":
            cells = tensor.contents.bytes_contents if raw is None else _split(raw)
            values = np.array([cell.decode() for cell in cells], object)
        elif raw is None:
            values = np.array(getattr(tensor.contents, field), "f4" if dtype == "<f4" else "f8")
        else:
            values = np.frombuffer(raw, dtype)
    except (ValueError, struct.error):
        raise InvalidInput(f"input {tensor.name!r} is not valid {tensor.datatype}") from None
    if len(values) != count:
        raise InvalidInput(
            f"input {tensor.name!r} has {len(values):,} values, and its shape needs {count:,}"
        )
    return values if values.dtype.char in "fdO" else values.astype(np.float64)


def _split(raw: bytes) -> Iterator[bytes]:
    """Each element is its length, in four little-endian bytes, and then its bytes."""
    end = 0
    while end < len(raw):
        start = end + 4
        end = start + struct.unpack_from("<I", raw, end)[0]
        if end > len(raw):
            raise ValueError
        yield raw[start:end]
