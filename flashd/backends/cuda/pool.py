"""Keeps buffers for reuse. The driver is slow to make one, and freeing one stalls the GPU."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

_LEAST, _LARGE = 4096, 16 << 20


class Buffer(NamedTuple):
    size: int
    memory: Any  # what `allocate` made


def _rounded(size: int) -> int:
    """Up to a power of two or, for a large buffer, to a sixteenth of one."""
    power = max(_LEAST, 1 << (size - 1).bit_length())
    step = power if power <= _LARGE else power // 16
    return -(-max(size, 1) // step) * step


class Pool:
    """Safe on any thread."""

    def __init__(
        self, allocate: Callable[[int], Any], free: Callable[[Any], None], idle_limit: int
    ) -> None:
        self._allocate, self._free, self._idle_limit = allocate, free, idle_limit
        self._lock = threading.Lock()
        self._idle: list[Buffer] = []  # oldest first
        self.size = 0  # of all its buffers, idle or not

    def take(self, size: int) -> Buffer:
        size = _rounded(size)
        with self._lock:
            for index in reversed(range(len(self._idle))):
                if self._idle[index].size == size:
                    return self._idle.pop(index)
        self.trim(self._idle_limit)
        buffer = Buffer(size, self._allocate(size))
        with self._lock:
            self.size += size
        return buffer

    def give(self, buffer: Buffer) -> None:
        """Takes no lock, because the garbage collector may call it at any point."""
        self._idle.append(buffer)

    @contextmanager
    def borrow(self, size: int) -> Iterator[Any]:
        buffer = self.take(size)
        try:
            yield buffer.memory
        finally:
            self.give(buffer)

    def trim(self, keep: int = 0) -> None:
        """Free the oldest idle buffers, until at most `keep` bytes are idle."""
        unwanted = []
        with self._lock:
            while sum(buffer.size for buffer in self._idle) > keep:
                unwanted.append(self._idle.pop(0))
                self.size -= unwanted[-1].size
        for buffer in unwanted:
            self._free(buffer.memory)
