"""Write-once column files, stored by content and read through memory maps.

A table is a folder named after the SHA-256 of its manifest, which holds that of every other file.
The same rows give the same name however they were cut into batches.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from flashctl import limits
from flashctl.errors import Damaged, InvalidInput, LimitExceeded
from flashctl.table import Column, Kind, Table
from flashd.data.stored_texts import StoredTexts, TextNumbering

_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class StoredColumn:
    name: str
    kind: Kind
    files: tuple[str, ...]  # the values; for text, then the texts and where each ends


@dataclass(frozen=True)
class Manifest:
    rows: int
    size_bytes: int
    columns: tuple[StoredColumn, ...]
    checksums: dict[str, str]  # by file name, whose suffix is the NumPy type of the content
    version: int = 1


class _File:
    def __init__(self, stem: Path, dtype: str, files: ExitStack) -> None:
        self.path, self.dtype = stem.with_suffix(f".{dtype}"), np.dtype(f"<{dtype}")
        self.checksum = hashlib.sha256()
        self.stream = files.enter_context(self.path.open("xb", buffering=0))

    def append(self, values: np.ndarray) -> None:
        remaining = np.ascontiguousarray(values, self.dtype).data.cast("B")
        self.checksum.update(remaining)
        while remaining:
            remaining = remaining[self.stream.write(remaining) :]


class _ColumnWriter:
    def __init__(self, stem: Path, first: Column, files: ExitStack) -> None:
        self.name, self.kind = first.name, first.kind
        self._stem, self._open_files = stem, files
        self.files = [_File(stem, first.values.dtype.str[1:], files)]
        if self.kind is Kind.TEXT:
            self.files += [_File(stem, "u1", files), _File(stem, "i8", files)]
            self._numbering = TextNumbering()

    def append(self, column: Column) -> None:
        if column.kind is not self.kind:
            raise InvalidInput(f"column {self.name!r} changes from {self.kind} to {column.kind}")
        if self.kind is Kind.TEXT:
            return self._append_texts(column)
        if column.values.itemsize > self.files[0].dtype.itemsize:
            self._widen()
        self.files[0].append(column.values)

    def _append_texts(self, column: Column) -> None:
        codes, new = self._numbering.number(column.values, column.categories)
        if self._numbering.count > limits.CATEGORIES:
            raise LimitExceeded(
                f"column {self.name!r} is past the limit of {limits.CATEGORIES:,} distinct texts"
            )
        values, content, ends = self.files
        encoded = [text.encode() for text in new]
        values.append(codes)
        ends.append(content.stream.tell() + np.cumsum([len(text) for text in encoded]))
        content.append(np.frombuffer(b"".join(encoded), np.uint8))

    def _widen(self) -> None:
        narrow, self.files[0] = self.files[0], _File(self._stem, "f8", self._open_files)
        narrow.stream.close()
        values = _mapped(narrow.path)
        for start in range(0, len(values), 2**20):
            self.files[0].append(values[start : start + 2**20])
        narrow.path.unlink()


class TableWriter:
    """Takes batches, then `seal`, then `commit`. Always `close`, which drops the draft."""

    def __init__(self, root: Path) -> None:
        self._draft = Path(tempfile.mkdtemp(prefix="draft-", dir=root))
        self._files = ExitStack()
        self._columns: list[_ColumnWriter] = []
        self._rows = 0

    def append(self, batch: Table) -> None:
        if not batch.rows:
            return
        self._columns = self._columns or [
            _ColumnWriter(self._draft / str(number), column, self._files)
            for number, column in enumerate(batch.columns)
        ]
        if batch.names != [column.name for column in self._columns]:
            raise InvalidInput(f"the columns change after row {self._rows:,}")
        for writer, column in zip(self._columns, batch.columns, strict=True):
            writer.append(column)
        self._rows += batch.rows

    def seal(self) -> tuple[str, Manifest]:
        """Put everything on disk. Returns the table's digest, which names it in the store."""
        if not self._rows:
            raise InvalidInput("the table has no rows")
        files = [file for column in self._columns for file in column.files]
        manifest = Manifest(
            self._rows,
            sum(file.stream.tell() for file in files),
            tuple(
                StoredColumn(column.name, column.kind, tuple(f.path.name for f in column.files))
                for column in self._columns
            ),
            {file.path.name: file.checksum.hexdigest() for file in files},
        )
        (self._draft / _MANIFEST).write_bytes(content := msgspec.json.encode(manifest))
        for path in self._draft.iterdir():
            _sync(path)
        return hashlib.sha256(content).hexdigest(), manifest

    def commit(self, digest: str) -> None:
        """File by file, so that a stored copy is whole throughout, and a damaged one is mended."""
        folder = self._draft.with_name(digest)
        folder.mkdir(exist_ok=True)
        for path in list(self._draft.iterdir()):
            path.replace(folder / path.name)
        _sync(folder)
        _sync(folder.parent)

    def close(self) -> None:
        self._files.close()
        shutil.rmtree(self._draft, ignore_errors=True)


class ColumnStore:
    """Blocks on the disk. The caller keeps `commit` and `remove` of one table apart."""

    def __init__(self, root: Path) -> None:
        self._root = root
        root.mkdir(exist_ok=True)

    def writer(self) -> TableWriter:
        return TableWriter(self._root)

    def open(self, digest: str) -> Table:
        """Checks every byte first, and raises Damaged."""
        folder = self._root / digest
        _verify(folder / _MANIFEST, digest)
        manifest = msgspec.json.decode((folder / _MANIFEST).read_bytes(), type=Manifest)
        for name, checksum in manifest.checksums.items():
            _verify(folder / name, checksum)
        columns = []
        for column in manifest.columns:
            values, *texts = (_mapped(folder / name) for name in column.files)
            categories = StoredTexts(*texts) if texts else ()
            columns.append(Column(column.name, column.kind, values, categories))
        return Table(tuple(columns))

    def remove(self, digest: str) -> None:
        shutil.rmtree(self._root / digest, ignore_errors=True)

    def keep_only(self, digests: Collection[str]) -> None:
        """Clear away what a crash left. No writer may be open."""
        for folder in [*self._root.glob("draft-*"), *self._root.glob("[0-9a-f]" * 64)]:
            if folder.name not in digests:
                self.remove(folder.name)


def _mapped(path: Path) -> np.ndarray:
    dtype = f"<{path.suffix[1:]}"
    return np.asarray(np.memmap(path, dtype, "r")) if path.stat().st_size else np.empty(0, dtype)


def _verify(path: Path, checksum: str) -> None:
    if not path.is_file():
        raise Damaged("a file is missing")
    with path.open("rb") as stream:
        if hashlib.file_digest(stream, "sha256").hexdigest() != checksum:
            raise Damaged("a file has changed")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
