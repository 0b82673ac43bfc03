"""Write-once columns, stored by content and read through memory maps.

A table is a folder named after the SHA-256 of its manifest, which holds that of every part of every
column. The same rows give the same name however they were cut into batches, and whichever files
hold the parts.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from functools import cache
from itertools import cycle
from pathlib import Path

import msgspec
import numpy as np

from flashctl import limits
from flashctl.errors import Damaged, InvalidInput, LimitExceeded
from flashctl.table import Column, Kind, Table
from flashd.data.columns import chunks, taken
from flashd.data.packs import Pack, Place, mapped, read_spans
from flashd.data.stored_texts import StoredTexts, TextNumbering

_MANIFEST = "manifest.json"
_PLACES = "places.json"
# Each file costs an fsync and a mapping, but a part that has one to itself is written only once.
_MOST_PACKS = 128
_JOINED_CELLS = 2**23  # at once


class StoredColumn(msgspec.Struct, frozen=True):
    name: str
    kind: Kind
    # The values; for text, then the texts and where each ends.
    parts: tuple[str, ...] = msgspec.field(name="files")


class Manifest(msgspec.Struct, frozen=True):
    """Stored jobs know their data by the digest of this, so its JSON must not change."""

    rows: int
    size_bytes: int
    columns: tuple[StoredColumn, ...]
    checksums: dict[str, str]  # by the part's name, whose suffix is its NumPy type
    version: int = 1


class _Part:
    """One array of a column."""

    def __init__(self, column: int, dtype: str, pack: Pack) -> None:
        self._column, self.dtype = column, np.dtype(f"<{dtype}")
        self.pack, self.member = pack, pack.join()
        self.checksum, self.size = hashlib.sha256(), 0

    @property
    def name(self) -> str:
        return f"{self._column}.{self.dtype.str[1:]}"

    def append(self, values: np.ndarray) -> None:
        content = np.ascontiguousarray(values, self.dtype).data.cast("B")
        self.checksum.update(content)
        self.pack.append(self.member, content)
        self.size += len(content)

    def widen(self) -> None:
        narrow, self.dtype = self.dtype, np.dtype("<f8")
        self.checksum, self.size = hashlib.sha256(), 0
        for chunk in self.pack.take_back(self.member):
            self.append(np.frombuffer(chunk, narrow))


class _ColumnWriter:
    def __init__(self, number: int, first: Column, packs: Iterator[Pack]) -> None:
        self.name, self.kind = first.name, first.kind
        self.parts = [_Part(number, first.values.dtype.str[1:], next(packs))]
        if self.kind is Kind.TEXT:
            self.parts += [_Part(number, dtype, next(packs)) for dtype in ("u1", "i8")]
            self._numbering = TextNumbering()

    def append(self, column: Column) -> None:
        if column.kind is not self.kind:
            raise InvalidInput(f"column {self.name!r} changes from {self.kind} to {column.kind}")
        if self.kind is Kind.TEXT:
            return self._append_texts(column)
        if column.values.itemsize > self.parts[0].dtype.itemsize:
            self.parts[0].widen()
        self.parts[0].append(column.values)

    def _append_texts(self, column: Column) -> None:
        codes, new = self._numbering.number(column.values, column.categories)
        if self._numbering.count > limits.CATEGORIES:
            raise LimitExceeded(
                f"column {self.name!r} is past the limit of {limits.CATEGORIES:,} distinct texts"
            )
        values, content, ends = self.parts
        encoded = [text.encode() for text in new]
        values.append(codes)
        ends.append(content.size + np.cumsum([len(text) for text in encoded]))
        content.append(np.frombuffer(b"".join(encoded), np.uint8))


class TableWriter:
    """Takes batches, then `seal`, then `commit`. Always `close`, which drops the draft."""

    def __init__(self, root: Path, is_compact: bool = False) -> None:
        """A compact table is one file, which suits the small ones that are appended."""
        self._draft = draft = Path(tempfile.mkdtemp(prefix="draft-", dir=root))
        # Packs are made as they are needed, and then take further parts in turn.
        names = ["all"] if is_compact else range(_MOST_PACKS)
        self._packs = cycle(Pack(draft / f"{name}.pack") for name in names)
        self._columns: list[_ColumnWriter] = []
        self.rows = 0

    def append(self, batch: Table) -> None:
        if not batch.rows:
            return
        self._columns = self._columns or [
            _ColumnWriter(number, column, self._packs)
            for number, column in enumerate(batch.columns)
        ]
        if batch.names != [column.name for column in self._columns]:
            raise InvalidInput(f"the columns change after row {self.rows:,}")
        for writer, column in zip(self._columns, batch.columns, strict=True):
            writer.append(column)
        self.rows += batch.rows

    def seal(self) -> tuple[str, Manifest]:
        """Put everything on disk. Returns the table's digest, which names it in the store."""
        places, manifest = self._finished()
        (self._draft / _PLACES).write_bytes(msgspec.json.encode(places))
        (self._draft / _MANIFEST).write_bytes(content := msgspec.json.encode(manifest))
        for path in self._draft.iterdir():
            _sync(path)
        return hashlib.sha256(content).hexdigest(), manifest

    def passing_table(self) -> Table:
        """In place of `seal`: the rows, mapped from files that last as long as the table does."""
        return _table_of(self._draft, *self._finished())

    def _finished(self) -> tuple[dict[str, Place], Manifest]:
        if not self.rows:
            raise InvalidInput("the table has no rows")
        parts = [part for column in self._columns for part in column.parts]
        finished = {pack: pack.finish() for pack in {part.pack for part in parts}}
        places = {part.name: finished[part.pack][part.member] for part in parts}
        return places, Manifest(
            self.rows,
            sum(part.size for part in parts),
            tuple(
                StoredColumn(column.name, column.kind, tuple(part.name for part in column.parts))
                for column in self._columns
            ),
            {part.name: part.checksum.hexdigest() for part in parts},
        )

    def commit(self, digest: str) -> None:
        """File by file, so that a stored copy is whole throughout, and a damaged one is mended."""
        folder = self._draft.with_name(digest)
        folder.mkdir(exist_ok=True)
        names = {path.name for path in self._draft.iterdir()}
        for step in (names - {_PLACES}, {_PLACES}):  # no place may name a file that is yet to come
            for name in step:
                (self._draft / name).replace(folder / name)
            _sync(folder)
        _sync(folder.parent)
        for name in set(os.listdir(folder)) - names:  # a copy in another layout
            (folder / name).unlink()

    def close(self) -> None:
        shutil.rmtree(self._draft, ignore_errors=True)


class ColumnStore:
    """Blocks on the disk. The caller keeps `commit` and `remove` of one table apart."""

    def __init__(self, root: Path) -> None:
        self._root = root
        root.mkdir(exist_ok=True)

    def writer(self, is_compact: bool = False) -> TableWriter:
        return TableWriter(self._root, is_compact)

    def open(self, *digests: str) -> Table:
        """Those tables, one after another. Checks every byte first, and raises Damaged."""
        if len(digests) == 1:
            return self._checked(digests[0])
        with closing(self.writer()) as writer:
            for table in map(self._checked, digests):
                for chunk in chunks(table.rows, 1 + _JOINED_CELLS // len(table.columns)):
                    writer.append(Table(tuple(taken(each, chunk) for each in table.columns)))
            return writer.passing_table()

    def manifest(self, digest: str) -> Manifest:
        try:
            _verify([content := (self._root / digest / _MANIFEST).read_bytes()], digest)
        except FileNotFoundError:
            raise Damaged("a file is missing") from None
        return msgspec.json.decode(content, type=Manifest)

    def _checked(self, digest: str) -> Table:
        folder, manifest = self._root / digest, self.manifest(digest)
        try:
            places = _places(folder, manifest)
            for name, checksum in manifest.checksums.items():
                file, start, stop = places[name]
                _verify(read_spans(folder / file, [(start, stop)]), checksum)
            return _table_of(folder, places, manifest)
        except FileNotFoundError:
            raise Damaged("a file is missing") from None

    def remove(self, digest: str) -> None:
        shutil.rmtree(self._root / digest, ignore_errors=True)

    def keep_only(self, digests: Collection[str]) -> None:
        """Clear away what a crash left. No writer may be open."""
        for folder in [*self._root.glob("draft-*"), *self._root.glob("[0-9a-f]" * 64)]:
            if folder.name not in digests:
                self.remove(folder.name)


def _table_of(folder: Path, places: dict[str, Place], manifest: Manifest) -> Table:
    content_of = cache(lambda file: np.frombuffer(mapped(folder / file), np.uint8))

    def part(name: str) -> np.ndarray:
        file, start, stop = places[name]
        return content_of(file)[start:stop].view(f"<{name.partition('.')[2]}")

    columns = []
    for column in manifest.columns:
        values, *texts = map(part, column.parts)
        columns.append(
            Column(column.name, column.kind, values, StoredTexts(*texts) if texts else ())
        )
    return Table(tuple(columns))


def _places(folder: Path, manifest: Manifest) -> dict[str, Place]:
    """They need no checksum, as a part at the wrong place fails its own."""
    if not (folder / _PLACES).exists():  # format 1, in which each part is a file
        return {name: Place(name, 0, (folder / name).stat().st_size) for name in manifest.checksums}
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        places = msgspec.json.decode((folder / _PLACES).read_bytes(), type=dict[str, Place])
        if places.keys() == manifest.checksums.keys():
            return places
    raise Damaged("a file has changed")


def _verify(chunks: Iterable[bytes], checksum: str) -> None:
    found = hashlib.sha256()
    for chunk in chunks:
        found.update(chunk)
    if found.hexdigest() != checksum:
        raise Damaged("a file has changed")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
