"""A path or standard input as bytes that can be read more than once, and those bytes as UTF-8."""

import bz2
import codecs
import gzip
import lzma
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import ExitStack
from typing import IO, Any

from flashctl.errors import InvalidInput

ZIP = b"PK\x03\x04"
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[IO[bytes]], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d1AY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\x00",): lzma.open,
    (b"\x28\xb5\x2f\xfd",): zstd.open,
}


class Source:
    """A file's format is told by its first bytes, never by its name."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.size = file.seek(0, os.SEEK_END)
        file.seek(0)
        self._magic = file.read(8)

    @classmethod
    def open(cls, path: str | os.PathLike[str], closing: ExitStack) -> Source:
        file = sys.stdin.buffer if path == "-" else closing.enter_context(open(path, "rb"))  # noqa: SIM115
        if not file.seekable() or file.tell():
            pipe, file = file, closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(pipe, file)
        return cls(file)

    @property
    def is_parquet(self) -> bool:
        return self._magic.startswith(b"PAR1\x15")

    @property
    def is_workbook(self) -> bool:
        if self._magic.startswith(ZIP):
            return not WORKBOOK_PARTS.isdisjoint(zipfile.ZipFile(self.file).namelist())
        return self._magic.startswith(OLD_EXCEL)

    @property
    def fraction_read(self) -> float:
        return self.file.tell() / max(self.size, 1)

    def utf8(self, encoding: str | None, chunk_bytes: int) -> Iterator[bytes]:
        """The text from its start, in chunks that may end anywhere."""
        stream = self._decompressed()
        decoder = None
        while chunk := stream.read(chunk_bytes):
            is_last = len(chunk) < chunk_bytes
            # ASCII says nothing of the encoding, so the first chunk with anything else decides.
            if decoder is None and (encoding or not chunk.isascii()):
                encoding = encoding or _encoding_of(chunk, is_last)
                decoder = codecs.getincrementaldecoder(encoding)()
            if decoder:
                chunk = _decode(decoder, chunk, is_last).removeprefix(codecs.BOM_UTF8)
            yield chunk + b"\n" if is_last and not chunk.endswith(b"\n") else chunk

    def _decompressed(self) -> IO[bytes]:
        self.file.seek(0)
        if self._magic.startswith(ZIP):
            archive = zipfile.ZipFile(self.file)
            names = [name for name in archive.namelist() if not name.endswith("/")]
            names = [name for name in names if not name.startswith("__MACOSX/")]
            if len(names) != 1:
                raise InvalidInput(f"the archive holds {len(names)} files: unpack the one you want")
            return archive.open(names[0])
        for magic, decompress in DECOMPRESSORS.items():
            if self._magic.startswith(magic):
                return decompress(self.file)
        return self.file


def _encoding_of(chunk: bytes, is_last: bool) -> str:
    from bs4 import UnicodeDammit

    # Whole lines of an even length cut no character in two, in UTF-8 or UTF-16.
    sample = chunk if is_last else chunk[: (chunk.rfind(b"\n") + 1) & ~1]
    return UnicodeDammit(sample, user_encodings=["utf-8", "cp1252"]).original_encoding or "utf-8"


def _decode(decoder: codecs.IncrementalDecoder, chunk: bytes, is_last: bool) -> bytes:
    try:
        return decoder.decode(chunk, is_last).encode()
    except UnicodeError as error:
        raise InvalidInput(f"{error}; name the file's encoding with --encoding") from None
