"""Arrow arrays as columns."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flashctl.errors import InvalidInput
from flashctl.table import Column, Kind

TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def column_of(name: str, values: Any) -> Column:
    try:
        array = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        if pa.types.is_date(array.type):
            array = array.cast(pa.timestamp("ms"))
        if pa.types.is_time(array.type):
            array = array.cast(pa.time64("ns"))
        if pa.types.is_temporal(array.type):
            seconds = _floats(array.cast(pa.int64())) / TICKS_PER_SECOND[array.type.unit]
            kind = Kind.TIME if pa.types.is_timestamp(array.type) else Kind.NUMBER
            return Column(name, kind, seconds)
        if pa.types.is_dictionary(array.type):
            array = array.dictionary.cast(pa.large_string()).take(array.indices)
        if "string" not in str(array.type):
            return Column(name, Kind.NUMBER, _floats(array))
        encoded = pc.dictionary_encode(array.cast(pa.large_string()))
        codes = encoded.indices.fill_null(-1).to_numpy()
        return Column(name, Kind.TEXT, codes, encoded.dictionary.to_pylist())
    except (pa.ArrowException, TypeError) as error:
        raise InvalidInput(f"column {name!r} cannot be used: {error}") from None


def _floats(array: pa.Array) -> np.ndarray:
    return array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
