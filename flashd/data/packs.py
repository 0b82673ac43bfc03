"""Many arrays in a few files, each array in one piece, and no file left open."""

import ctypes
import mmap
import os
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

_ALIGNMENT = 8  # of the widest value
_CHUNK_BYTES = 1 << 18  # a whole number of values, small enough to stay in the cache
_MAP_FIXED = 0x10  # on Linux and macOS alike

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64)


class Place(NamedTuple):
    file: str
    start: int
    stop: int


class Pack:
    """A file that takes pieces of its members as they come, and is put in order at the end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._size = 0
        self._bounds: dict[int, array[int]] = {}  # of each member's pieces: start, stop, start...
        path.touch(exist_ok=False)

    def join(self) -> int:
        """A new, empty member."""
        self._bounds[member := len(self._bounds)] = array("q")
        return member

    def append(self, member: int, content: memoryview) -> None:
        if not content:
            return
        with self.path.open("ab") as stream:
            stream.write(content)
        bounds, start = self._bounds[member], self._size
        self._size += len(content)
        if bounds and bounds[-1] == start:
            bounds[-1] = self._size
        else:
            bounds.extend((start, self._size))

    def take_back(self, member: int) -> Iterator[bytes]:
        """Empty a member, and give what it held."""
        bounds, self._bounds[member] = self._bounds[member], array("q")
        return self._read(bounds)

    def finish(self) -> list[Place]:
        """Each member's place, which depends on the members' sizes alone."""
        places, size = [], 0
        for bounds in self._bounds.values():
            start = size + -size % _ALIGNMENT
            size = start + sum(bounds[1::2]) - sum(bounds[::2])
            places.append(Place(self.path.name, start, size))
        wanted = [array("q", (start, stop)) for _, start, stop in places]
        if wanted != list(self._bounds.values()):
            with (ordered := self.path.with_suffix(".ordered")).open("xb") as stream:
                for place, bounds in zip(places, self._bounds.values(), strict=True):
                    stream.seek(place.start)
                    stream.writelines(self._read(bounds))
            ordered.replace(self.path)
        return places

    def _read(self, bounds: array[int]) -> Iterator[bytes]:
        return read_spans(self.path, zip(bounds[::2], bounds[1::2], strict=True))


def read_spans(path: Path, spans: Iterable[tuple[int, int]]) -> Iterator[bytes]:
    """The bytes from each start to its stop, a chunk at a time."""
    with path.open("rb", buffering=0) as stream:
        for start, stop in spans:
            for at in range(start, stop, _CHUNK_BYTES):
                yield os.pread(stream.fileno(), min(_CHUNK_BYTES, stop - at), at)


def mapped(path: Path) -> mmap.mmap | bytes:
    """A file's content, read-only and paged in on demand."""
    with path.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        return _map_without_descriptor(stream, size) if size else b""


def _map_without_descriptor(stream: BinaryIO, size: int) -> mmap.mmap:
    """Before Python 3.13, `mmap` keeps its file open. So the file is laid over an empty map."""
    region = mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ)
    address = np.frombuffer(region, np.uint8).ctypes.data
    flags = mmap.MAP_SHARED | _MAP_FIXED
    if _libc.mmap(address, size, mmap.PROT_READ, flags, stream.fileno(), 0) == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return region
