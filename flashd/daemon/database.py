"""Everything but the tables' columns, in SQLite. One thread owns the one connection.

All SQL must run on SQLite 3.34, which RHEL 9 has.
"""

import asyncio
import sqlite3
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from flashctl.errors import Damaged

type Statement = tuple[str, Sequence[Any]]

# A journal that persists keeps its room on the disk, so a full disk can still be cleared.
_SETTINGS = """
PRAGMA journal_mode = PERSIST;
PRAGMA journal_size_limit = 4194304;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = OFF;
PRAGMA foreign_keys = ON;
"""
_FORMAT_1 = """
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
CREATE TABLE datasets (name TEXT PRIMARY KEY, digest TEXT NOT NULL, record BLOB NOT NULL);
CREATE TABLE jobs (
    name TEXT PRIMARY KEY, record BLOB NOT NULL, details BLOB, checkpoint BLOB
);
CREATE TABLE versions (
    job TEXT REFERENCES jobs ON DELETE CASCADE, version INTEGER, created REAL, instances INTEGER,
    final INTEGER, validation_rmse REAL, test_rmse REAL, model BLOB NOT NULL,
    PRIMARY KEY (job, version)
);
PRAGMA user_version = 1;
COMMIT;
"""
_FORMAT_2 = """
BEGIN;
CREATE TABLE origins (
    job TEXT, version INTEGER, record BLOB NOT NULL, PRIMARY KEY (job, version),
    FOREIGN KEY (job, version) REFERENCES versions ON DELETE CASCADE
);
CREATE TABLE spent_versions (name TEXT PRIMARY KEY, version INTEGER NOT NULL);
PRAGMA user_version = 2;
COMMIT;
"""


class Database:
    def __init__(self, path: Path) -> None:
        self._thread = ThreadPoolExecutor(1, "flash-database")
        self._connection = sqlite3.connect(path, check_same_thread=False)
        self._connection.executescript(_SETTINGS)
        (found,) = self._connection.execute("PRAGMA user_version").fetchone()
        if not found:
            self._connection.executescript(_FORMAT_1)
        if not self._connection.execute("PRAGMA table_info(origins)").fetchall():
            self._connection.executescript(_FORMAT_2)

    async def read(self, query: str, *parameters: Any) -> list[Any]:
        return await self._run(lambda: self._connection.execute(query, parameters).fetchall())

    async def write(self, *statements: Statement) -> list[list[Any]]:
        """All or nothing, and on disk by the time it returns. Gives each statement's rows."""

        def transact() -> list[list[Any]]:
            with self._connection:
                return [self._connection.execute(*each).fetchall() for each in statements]

        return await self._run(transact)

    async def shrink(self) -> None:
        """Give free pages back to the disk, a few at a time, since moving them takes room."""

        def release() -> None:
            (free,) = self._connection.execute("PRAGMA freelist_count").fetchone()
            with suppress(sqlite3.OperationalError):  # no room; free pages are reused anyway
                for _ in range(0, free, 256):
                    self._connection.executescript("PRAGMA incremental_vacuum(256)")

        await self._run(release)

    async def close(self) -> None:
        await self._run(self._connection.close)
        self._thread.shutdown()

    def _run[T](self, work: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._thread.submit(work))


def sealed(content: bytes) -> bytes:
    """With a checksum in front, as SQLite does not notice a changed byte in a value."""
    return zlib.crc32(content).to_bytes(4) + content


def unsealed(blob: bytes, what: str) -> bytes:
    if sealed(content := blob[4:]) != blob:
        raise Damaged(f"{what} is damaged")
    return content


def packed(value: Any) -> bytes:
    return sealed(msgspec.msgpack.encode(value))


def unpacked[T](kind: type[T], blob: bytes, what: str) -> T:
    try:
        return msgspec.msgpack.decode(unsealed(blob, what), type=kind)
    except msgspec.DecodeError as error:
        raise Damaged(f"{what} cannot be read: {error}") from None
