"""Every job's record, in memory. A record changes on disk first, so what is shown is stored."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from flashctl.errors import AlreadyExists, Damaged, NotFound
from flashd.daemon.database import Database, Statement, packed, sealed, unpacked, unsealed
from flashd.daemon.names import check_name, free_name
from flashd.daemon.records import Record, StoredDetails, StoredJob, StoredState


@dataclass(eq=False)
class Entry:
    """One job. A later job of the same name has another entry."""

    record: Record
    deleted: bool = False
    control: asyncio.Lock = field(default_factory=asyncio.Lock)  # held to stop, resume or delete
    saving: asyncio.Lock = field(
        default_factory=asyncio.Lock
    )  # held from reading a record to its save
    settled: asyncio.Event = field(default_factory=asyncio.Event)  # set when it leaves the queue

    @property
    def name(self) -> str:
        return self.record.job.name


class Roster:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries: dict[str, Entry] = {}
        self._taken: set[str] = set()  # with the names of jobs that are being started

    async def load(self) -> None:
        for name, blob in await self._database.read("SELECT name, record FROM jobs ORDER BY rowid"):
            try:
                record = unpacked(Record, blob, f"the record of job {name!r}")
            except Damaged as error:
                record = Record(StoredJob(name, StoredState.FAILED, "", 0.0, error=str(error)))
            self._entries[name] = Entry(record)
        self._taken.update(self._entries)

    def all(self) -> list[Entry]:
        return list(self._entries.values())

    def active(self) -> list[Entry]:
        return [entry for entry in self._entries.values() if not entry.record.job.ended]

    def digests(self) -> set[str]:
        return {entry.record.digest for entry in self._entries.values()}

    def has(self, name: str) -> bool:
        return name in self._entries

    def get(self, name: str) -> Entry:
        if name not in self._entries:
            raise NotFound(f"there is no job or model named {name!r}")
        return self._entries[name]

    @contextmanager
    def reserve(self, name: str, hint: str) -> Iterator[str]:
        """Hold `name`, or a free one made from `hint`, until it is added or given up."""
        name = name or free_name(hint, self._taken)
        check_name("job", name)
        if name in self._taken:
            raise AlreadyExists(f"a job named {name!r} already exists")
        self._taken.add(name)
        try:
            yield name
        finally:
            if name not in self._entries:
                self._taken.discard(name)

    async def blank(self, name: str) -> Record:
        """For a new job, whose versions follow those of any deleted one of its name."""
        rows = await self._database.read("SELECT version FROM spent_versions WHERE name = ?", name)
        return Record(
            StoredJob(name, StoredState.QUEUED, "", 0.0), spent_versions=rows[0][0] if rows else 0
        )

    async def add(self, record: Record, details: StoredDetails | None, *more: Statement) -> Entry:
        row = (record.job.name, packed(record), details and packed(details))
        await self._database.write(("INSERT INTO jobs VALUES (?, ?, ?, NULL)", row), *more)
        self._entries[record.job.name] = entry = Entry(record)
        return entry

    async def save(self, entry: Entry, record: Record, *more: Statement) -> None:
        update = ("UPDATE jobs SET record = ? WHERE name = ?", (packed(record), entry.name))
        await self._database.write(update, *more)
        entry.record = record

    async def remove(self, entry: Entry) -> None:
        spent = (
            "REPLACE INTO spent_versions VALUES (?, ?)",
            [entry.name, entry.record.last_version],
        )
        await self._database.write(("DELETE FROM jobs WHERE name = ?", [entry.name]), spent)
        del self._entries[entry.name]
        self._taken.discard(entry.name)
        entry.deleted = True

    @staticmethod
    def progress(name: str, details: StoredDetails | None, checkpoint: bytes | None) -> Statement:
        """Sealing them takes time, so this is for a thread."""
        query = "UPDATE jobs SET details = ?, checkpoint = ? WHERE name = ?"
        return query, (details and packed(details), checkpoint and sealed(checkpoint), name)

    async def details(self, entry: Entry) -> StoredDetails | None:
        blob = await self._blob("SELECT details FROM jobs WHERE name = ?", entry)
        what = f"the summary of job {entry.name!r}"
        return await asyncio.to_thread(unpacked, StoredDetails, blob, what) if blob else None

    async def checkpoint(self, entry: Entry) -> bytes | None:
        blob = await self._blob("SELECT checkpoint FROM jobs WHERE name = ?", entry)
        what = f"the checkpoint of job {entry.name!r}"
        return await asyncio.to_thread(unsealed, blob, what) if blob else None

    async def _blob(self, query: str, entry: Entry) -> bytes | None:
        rows = await self._database.read(query, entry.name)
        return rows[0][0] if rows else None
