"""pandas' periods and intervals, as Arrow, Polars and Parquet hold them."""

import json
from collections.abc import Mapping

import pyarrow as pa

from flashctl.errors import InvalidInput

BRACKETS = {"right": "(]", "left": "[)", "both": "[]", "neither": "()"}


def plain(array: pa.Array, metadata: Mapping[bytes, bytes] | None = None) -> pa.Array:
    """A period as its start, and an interval as a category such as "(20, 40]".

    Until pandas has registered these types, only the `metadata` of a column's field names them.
    """
    kind = array.type
    if pa.types.is_dictionary(kind) and isinstance(kind.value_type, pa.ExtensionType):
        return plain(array.dictionary).take(array.indices)
    if isinstance(kind, pa.ExtensionType):
        name, details = kind.extension_name.encode(), kind.__arrow_ext_serialize__()
        array = array.storage
    else:
        name = (metadata or {}).get(b"ARROW:extension:name", b"")
        details = (metadata or {}).get(b"ARROW:extension:metadata", b"")
    try:
        if name == b"pandas.period":
            return _starts(array, json.loads(details)["freq"])
        if name == b"pandas.interval":
            return _labels(array, BRACKETS[json.loads(details)["closed"]])
    except (ImportError, LookupError, TypeError, ValueError) as error:
        raise InvalidInput(f"a column of {name.decode()} cannot be read: {error}") from None
    return array


def _starts(ordinals: pa.Array, frequency: str) -> pa.Array:
    import pandas as pd

    periods = pd.PeriodIndex.from_ordinals(ordinals.fill_null(0).to_numpy(), freq=frequency)
    is_missing = ordinals.is_null().to_numpy(zero_copy_only=False)
    return pa.array(periods.start_time.to_numpy(), mask=is_missing)


def _labels(intervals: pa.Array, brackets: str) -> pa.Array:
    label = f"{brackets[0]}{{left}}, {{right}}{brackets[1]}"
    labels = [
        label.format(**ends) if ends and ends["left"] is not None else None
        for ends in intervals.to_pylist()
    ]
    return pa.array(labels, pa.string()).dictionary_encode()
