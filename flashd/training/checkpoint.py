"""A job's whole progress, stored as MessagePack."""

from dataclasses import dataclass, replace
from typing import Any, Generic

import msgspec
import numpy as np

from flashctl.errors import WrongState
from flashd.fusion.members import Member
from flashd.learners.learner import State
from flashd.training.summary import Fusion

_FORMAT = 1


@dataclass(frozen=True)
class Checkpoint(Generic[State]):
    learner: State
    block_bytes: int  # the rows of a block must not change with the machine's memory
    front: tuple[Member, ...]
    history: tuple[Fusion, ...] = ()
    block_errors: tuple[np.ndarray, ...] = ()  # after each fusion since halting began afresh
    budget_start: float = 0.0  # the seconds spent before the present time budget began

    @property
    def instances(self) -> int:
        return len(self.history)

    @property
    def seconds(self) -> float:
        return self.history[-1].seconds if self.history else 0.0

    def renewed(self) -> "Checkpoint[State]":
        return replace(self, block_errors=(), budget_start=self.seconds)

    def to_bytes(self) -> bytes:
        return bytes([_FORMAT]) + msgspec.msgpack.encode(self, enc_hook=_pack)

    @staticmethod
    def from_bytes(stored: bytes, state_type: type) -> "Checkpoint[Any]":
        if stored[0] != _FORMAT:
            raise WrongState("this job was saved by a newer version of Flash")
        kind = Checkpoint[state_type]  # type: ignore[valid-type]
        return msgspec.msgpack.decode(stored[1:], type=kind, dec_hook=_unpack)


def _pack(value: np.ndarray | np.generic) -> Any:
    return value.item() if isinstance(value, np.generic) else (value.dtype.str, value.tobytes())


def _unpack(_: type, packed: tuple[str, bytes]) -> np.ndarray:
    return np.frombuffer(packed[1], packed[0]).copy()
