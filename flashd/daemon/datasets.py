"""Named datasets over the column store. Files come before their record, and go after it."""

import asyncio
import logging
import time
from bisect import bisect_right
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from flashctl import limits
from flashctl.errors import (
    AlreadyExists,
    Damaged,
    InvalidInput,
    LimitExceeded,
    NotFound,
    WrongState,
)
from flashctl.table import UNKNOWN, Kind, Table
from flashd.daemon.database import Database, Statement, packed, unpacked
from flashd.daemon.engine import Engine
from flashd.daemon.names import check_name, free_name
from flashd.daemon.records import Record, StoredDataset, StoredField, digests_of
from flashd.daemon.roster import Roster
from flashd.daemon.tasks import uninterrupted, whole
from flashd.data.intake import Intake, conformed
from flashd.data.kinds import Input
from flashd.data.store import ColumnStore, TableWriter

log = logging.getLogger("flashd")

_UNUSED_SECONDS = 24 * 3600  # that a temporary dataset waits for its job
# A segment takes 16 kB of the disk besides its rows, so an update's small one joins the one before.
_SMALL_BYTES, _MOST_MERGED = 2**19, 200


class Growth(NamedTuple):
    """A dataset as it will be once it is stored. Its files are there already."""

    dataset: StoredDataset
    source: StoredDataset | None = None  # which it replaces
    is_repeat: bool = False  # whether the rows that came were not added, as it had them
    dropped_rows: int = 0


class _Pin(NamedTuple):
    job: str
    dataset: str
    segments: tuple[str, ...]


class Datasets:
    """A dataset is a list of segments: stored tables, which any number of datasets may share."""

    def __init__(
        self, database: Database, store: ColumnStore, roster: Roster, engine: Engine
    ) -> None:
        self._database, self._store, self._roster, self._engine = database, store, roster, engine
        self._named: dict[str, StoredDataset] = {}
        self._changing = asyncio.Lock()
        self._uploads = 0
        self._pins: list[_Pin] = []  # of the jobs that are being started, resumed or updated
        self._awaited: list[str] = []  # segments that no dataset lists yet

    async def load(self) -> None:
        for name, listed, record in await self._database.read("SELECT * FROM datasets"):
            try:
                self._named[name] = unpacked(
                    StoredDataset, record, f"the record of dataset {name!r}"
                )
            except Damaged as error:  # it holds only what is listed, so the dataset stays usable
                log.warning("%s", error)
                blank = StoredDataset(name, "", 0, (), 0, 0.0, False)
                self._named[name] = _made_of(blank, listed.split())
        self._store.keep_only(self._held())

    def list(self) -> list[StoredDataset]:
        return list(self._named.values())

    def get(self, name: str) -> StoredDataset:
        if name not in self._named:
            raise NotFound(f"there is no dataset named {name!r}")
        return self._named[name]

    def holds(self, segments: Iterable[str]) -> bool:
        return self._held().issuperset(segments)

    def source_of(self, record: Record) -> StoredDataset | None:
        """What new rows for a job are added to: its dataset if the user named that, or else a
        temporary one, since other jobs may share theirs. None if its rows are gone."""
        named, own = self._named.get(record.job.dataset), record.segments
        if named and not named.temporary and named.segments[: len(own)] == own:
            return named
        holders = (each for each in self.list() if own[-1] in each.segments)
        holder = max(holders, key=lambda each: each.segments == own, default=None)
        if holder is None or not self.holds(own):
            return None
        columns = (replace(c, reading=record.readings.get(c.name, UNKNOWN)) for c in holder.columns)
        return replace(
            _made_of(holder, own),
            name="",
            temporary=True,
            columns=(*columns,),
            missing=record.missing,
            merged=holder.merged if holder.segments == own else (),
        )

    @asynccontextmanager
    async def pinned(
        self, dataset: str, segments: tuple[str, ...], job: str
    ) -> AsyncIterator[None]:
        """Keeps a job's data from being removed until the roster shows that it is in use."""
        async with self._changing:  # a removal that has begun ends first
            if not self.holds(segments):
                raise NotFound(f"dataset {dataset!r} was removed: add it again first")
            self._pins.append(pin := _Pin(job, dataset, segments))
        try:
            yield
        finally:
            self._pins.remove(pin)

    async def add(
        self, name: str, temporary: bool, missing: tuple[str, ...], batches: AsyncIterator[Table]
    ) -> StoredDataset:
        if name:
            check_name("dataset", name)
        intake = Intake(missing)
        async with self._received(batches, intake.clean) as segment:
            manifest = await asyncio.to_thread(self._store.manifest, digest := _some(segment))
            columns = tuple(
                StoredField(each.name, each.kind.value, intake.readings.get(each.name, UNKNOWN))
                for each in manifest.columns
            )
            content = (digest, manifest.rows, columns, manifest.size_bytes)
            dataset = StoredDataset(name, *content, time.time(), temporary, intake.missing)
            return await self.store(Growth(self._with_name(dataset)))

    async def append(self, name: str, batches: AsyncIterator[Table]) -> StoredDataset:
        source = self.get(name)
        async with self.growing(source, batches) as growth:
            if growth.is_repeat:
                raise AlreadyExists(f"dataset {name!r} has had these very rows: nothing was added")
            if growth.dataset.digest == source.digest:
                raise InvalidInput("the table has no rows")
            return await self.store(
                growth._replace(dataset=replace(growth.dataset, temporary=False))
            )

    @asynccontextmanager
    async def growing(
        self,
        source: StoredDataset,
        batches: AsyncIterator[Table],
        known: Mapping[str, Input] | None = None,
        forgotten_rows: int | None = None,
    ) -> AsyncIterator[Growth]:
        """The source with those rows, of which there may be none. A model's `known` inputs read
        their columns. Under a window, a nameless source loses the segments within its first
        `forgotten_rows`. Without one, it merges small segments.
        """
        inputs = [
            Input.of(each.name, Kind(each.kind), each.reading, source.missing)
            for each in source.columns
        ]
        inputs = [_best_reader(each, known or {}) for each in inputs]
        async with AsyncExitStack() as held:
            await held.enter_async_context(self.pinned(source.name, source.segments, "an upload"))
            new = await held.enter_async_context(
                self._received(batches, partial(conformed, inputs), source.segments)
            )
            is_repeat, merged = new in (*source.segments, *source.merged), source.merged
            segments = [*source.segments, *([new] if new and not is_repeat else ())]
            manifests = await asyncio.to_thread(lambda: [*map(self._store.manifest, segments)])
            ends = [0, *accumulate(each.rows for each in manifests)]
            first = 0 if source.name else bisect_right(ends, forgotten_rows or 0) - 1
            segments, sizes = segments[first:], [each.size_bytes for each in manifests[first:]]
            may_merge = not (source.name or is_repeat) and forgotten_rows is None
            if may_merge and new in segments[1:] and sum(sizes[-2:]) < _SMALL_BYTES:
                both = self._received(
                    self._rows_of(last := segments[-2:]), lambda rows: rows, source.segments
                )
                segments[-2:], merged = (
                    [_some(await held.enter_async_context(both))],
                    (*merged, *last),
                )
            dataset = replace(
                _made_of(source, segments),
                created=time.time(),
                rows=ends[-1] - ends[first],
                size_bytes=sum(sizes),
                merged=merged[-_MOST_MERGED:],
            )
            yield Growth(
                self._with_name(dataset), source if source.name else None, is_repeat, ends[first]
            )

    @asynccontextmanager
    async def founding(
        self, inputs: Sequence[Input], missing: tuple[str, ...], batches: AsyncIterator[Table]
    ) -> AsyncIterator[Growth]:
        """A temporary dataset of those rows, for a model that has none."""
        async with self._received(batches, partial(conformed, inputs)) as segment:
            manifest = await asyncio.to_thread(self._store.manifest, digest := _some(segment))
            columns = tuple(
                StoredField(each.name, each.kind.value, each.reading) for each in inputs
            )
            content = (digest, manifest.rows, columns, manifest.size_bytes)
            yield Growth(self._with_name(StoredDataset("", *content, time.time(), True, missing)))

    @whole
    async def store(
        self, growth: Growth, write: Callable[[Statement], Awaitable[Any]] | None = None
    ) -> StoredDataset:
        """`write` may store more in the same transaction."""
        dataset = growth.dataset
        async with self._changing:
            known = self._named.get(name := dataset.name)
            if growth.source and known != growth.source:
                raise WrongState(f"dataset {name!r} changed during the upload: try again")
            if known and not growth.source:
                if known.digest != dataset.digest:
                    raise AlreadyExists(f"a dataset named {name!r} already holds other data")
                dataset = replace(dataset, temporary=dataset.temporary and known.temporary)
            row = (name, " ".join(dataset.segments), packed(dataset))
            await (write or self._database.write)(("REPLACE INTO datasets VALUES (?, ?, ?)", row))
            self._named[name] = dataset
        log.info("stored dataset %s: %d rows, %d columns", name, dataset.rows, len(dataset.columns))
        return dataset

    @whole
    async def remove(self, name: str) -> None:
        async with self._changing:
            dataset, records = self.get(name), (entry.record for entry in self._roster.active())
            users = (_Pin(each.job.name, each.job.dataset, each.segments) for each in records)
            for user in (*self._pins, *users):
                if user.dataset == name or not self._held(without=dataset).issuperset(
                    user.segments
                ):
                    raise WrongState(f"job {user.job!r} is using dataset {name!r}: stop it first")
            await self._remove(dataset)

    async def release(self, past: Record) -> None:
        """Free what only that record needed. A dataset uploaded since awaits another job."""
        await self._remove_unused(
            lambda each: each.digest == past.digest and each.created <= past.job.created
        )
        await self.free_blocks()

    async def free_blocks(self) -> None:
        """All but those of a job whose rows are stored, and those that an update takes from."""
        held, records = self._held(), (entry.record for entry in self._roster.all())
        needed = {each.digest for each in records if held.issuperset(each.segments)}
        await self._engine.keep_only(needed | {e.record.grown_from for e in self._roster.active()})

    async def expire(self) -> None:
        await self._remove_unused(lambda each: each.created < time.time() - _UNUSED_SECONDS)

    @asynccontextmanager
    async def _received(
        self,
        batches: AsyncIterator[Table],
        clean: Callable[[Table], Table],
        earlier: Sequence[str] = (),
    ) -> AsyncIterator[str | None]:
        """The segment that holds the rows, if there are any. It goes unless a dataset takes it.

        `earlier` are those that it is to follow.
        """
        if self._uploads >= limits.UPLOADS:
            raise LimitExceeded(f"the limit of {limits.UPLOADS} uploads at once is reached")
        writer, segment = self._store.writer(is_compact=bool(earlier)), None
        self._uploads += 1
        try:
            async for batch in batches:
                await uninterrupted(asyncio.to_thread(lambda b=batch: writer.append(clean(b))))  # type: ignore[misc]
            if writer.rows:
                segment, _ = await uninterrupted(asyncio.to_thread(writer.seal))
                self._awaited.append(segment)
            if segment and segment not in earlier:
                async with self._changing:
                    await uninterrupted(asyncio.to_thread(writer.commit, segment))
            yield segment
        finally:
            self._uploads -= 1
            await self._after_upload(writer, segment)

    @whole
    async def _after_upload(self, writer: TableWriter, segment: str | None) -> None:
        await asyncio.to_thread(writer.close)
        if segment:
            async with self._changing:
                self._awaited.remove(segment)
                await self._remove_files([segment])

    async def _rows_of(self, segments: Sequence[str]) -> AsyncIterator[Table]:
        yield await asyncio.to_thread(self._store.open, *segments)

    def _with_name(self, dataset: StoredDataset) -> StoredDataset:
        """Made from its content, unless it has one. Rows may have been appended to its namesake."""
        others = {each.name for each in self.list() if each.digest != dataset.digest}
        return replace(dataset, name=dataset.name or free_name(dataset.digest[:12], others))

    @whole
    async def _remove_unused(self, is_due: Callable[[StoredDataset], bool]) -> None:
        async with self._changing:
            for dataset in self.list():
                is_pinned = any(each.segments == dataset.segments for each in self._pins)
                is_used = is_pinned or dataset.digest in self._roster.digests()
                if dataset.temporary and is_due(dataset) and not is_used:
                    await self._remove(dataset)

    async def _remove(self, dataset: StoredDataset) -> None:
        await self._database.write(("DELETE FROM datasets WHERE name = ?", [dataset.name]))
        del self._named[dataset.name]
        await self.free_blocks()
        await self._remove_files(dataset.segments)
        log.info("removed dataset %s", dataset.name)

    async def _remove_files(self, segments: Iterable[str]) -> None:
        for segment in set(segments) - self._held() - set(self._awaited):
            await asyncio.to_thread(self._store.remove, segment)

    def _held(self, without: StoredDataset | None = None) -> set[str]:
        return {part for each in self.list() if each is not without for part in each.segments}


def _made_of(dataset: StoredDataset, segments: Sequence[str]) -> StoredDataset:
    appended = tuple(segments) if segments[1:] else ()
    return replace(dataset, digest=digests_of(segments)[-1], appended=appended)


def _some(segment: str | None) -> str:
    if segment is None:
        raise InvalidInput("the table has no rows")
    return segment


def _best_reader(plain: Input, known: Mapping[str, Input]) -> Input:
    """A model's own knows the spellings of its categories."""
    own = known.get(plain.name, plain)
    return own if own.kind == plain.kind else plain
