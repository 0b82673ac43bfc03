"""Plain data with one-dimensional arrays in it, as MessagePack."""

from typing import Any

import msgspec
import numpy as np


def packed(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_pack)


def unpacked(content: bytes | msgspec.Raw, kind: Any) -> Any:
    return msgspec.msgpack.decode(content, type=kind, dec_hook=_unpack)


def _pack(value: np.ndarray | np.generic) -> Any:
    return value.item() if isinstance(value, np.generic) else (value.dtype.str, value.tobytes())


def _unpack(_: type, array: tuple[str, bytes]) -> np.ndarray:
    return np.frombuffer(array[1], array[0]).copy()
