"""One reader for training and for prediction."""

import lzma
import os
import re
import unicodedata
import zipfile
import zlib
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from compression import zstd
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Self

import numpy as np
import pyarrow as pa

from flashctl import limits
from flashctl.errors import FlashError, InvalidInput
from flashctl.frames import check_width, match_columns
from flashctl.literals.rows import candidates
from flashctl.literals.texts import MISSING_VALUE
from flashctl.reading.blocks import Block, Grid, Shortcut
from flashctl.reading.cells import Meaning, as_text, convert
from flashctl.reading.delimited import Delimited
from flashctl.reading.options import ReadOptions
from flashctl.reading.sources import Source
from flashctl.reading.survey import Wanted, survey
from flashctl.results import Field
from flashctl.table import Kind, Reading, Table
from flashctl.units import parsed_unit

THREADS = min(os.cpu_count() or 1, 4)
DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
    pa.ArrowException,
)
TOTALS = re.compile(r"(grand )?totals?:?|sum|average", re.IGNORECASE)

type Schema = Sequence[Field | tuple[str, Kind | str]]


@dataclass(frozen=True)
class Batch:
    table: Table
    copied: Sequence[pa.Array]  # the text of the columns asked for, just as it was written
    rows: int

    def take(self, rows: np.ndarray) -> Batch:
        return Batch(self.table.take(rows), [text.take(rows) for text in self.copied], len(rows))


class Reader:
    """A file, or "-" for standard input, as batches of rows in bounded memory.

    With a schema, the batches have those columns and kinds, in that order, and other columns are
    ignored. If it is a model's `inputs`, what the file leaves open is read as in training.
    `copy` names columns whose cells are wanted as written. A workbook is opened on a sheet that
    has the columns of the schema, or those that are `needed` to train. `optional` columns are
    read besides a schema's, if they are there.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        options: ReadOptions | None = None,
        schema: Schema | None = None,
        copy: Sequence[str] = (),
        needed: Sequence[str] = (),
        optional: Sequence[str] = (),
    ) -> None:
        self._options = options = options or ReadOptions()
        self.label = "standard input" if source == "-" else os.fspath(source)
        self._keeps_empty_rows = schema is not None
        inputs = None if schema is None else list(map(_wanted, schema))
        least_rows = limits.MIN_ROWS if needed else 0
        needed = [*needed, *(each.name for each in inputs or ())]
        with ExitStack() as closing, self._named_errors():
            self._grid = _open_grid(Source.open(source, closing), options, needed, least_rows)
            names = _names(self._grid.names, options)
            wanted = _choose(names, options, inputs)
            for at in chain.from_iterable(candidates(optional, names)):
                wanted.setdefault(at, Wanted(names[at], None))
            self._copied = [match_columns([name], names)[0] for name in copy]
            meanings, decimal = survey(
                self._grid.blocks(), wanted, options, self._grid.usual_decimal
            )
            for at, unit in enumerate(self._grid.units):
                if unit and at in meanings:
                    meanings[at] = _with_unit(meanings[at], unit, wanted[at].trained)
            self._meanings = {
                position: meaning
                for position, meaning in meanings.items()
                if schema is not None or self._grid.names[position] or not meaning.is_empty
            }
            plain = {at for at, each in meanings.items() if each.is_plain} - {*self._copied}
            self._shortcut = Shortcut(plain, decimal, [*MISSING_VALUE, *options.missing])
            self.notes = self._grid.notes
            if schema is None and names[0] not in needed and self._starts_with_row_numbers():
                del self._meanings[0]
                self.notes = [*self.notes, "row numbers skipped"]
            self._closing = closing.pop_all()
        self.copied_names = [names[position] for position in self._copied]
        self.columns = [(each.name, each.description) for each in self._meanings.values()]
        self.rows = 0  # so far

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    @property
    def fraction_read(self) -> float:
        return self._grid.fraction_read

    def find(self, name: str) -> str:
        """A column's name as the file spells it. If it is absent, the layout may be the cause."""
        names = [column for column, _ in self.columns]
        try:
            return names[match_columns([name], names)[0]]
        except InvalidInput as error:
            layout = f"read as: {', '.join(self.notes)}; see --sheet, --header and --delimiter"
            raise InvalidInput(f"{self.label}: {error} ({layout})") from None

    def tables(self) -> Iterator[Table]:
        """The rows to train on. There is at least one."""
        table = None
        for batch in self._batches(keeps_empty_rows=False):
            yield (table := batch.table)
        with self._named_errors():
            if table is None:
                raise InvalidInput("it has no rows of data")
            self._refuse_totals(table)

    def batches(self) -> Iterator[Batch]:
        """Rows of bare separators are dropped. For prediction, those between other rows stay,
        so that the output lines up with the input."""
        return self._batches(self._keeps_empty_rows)

    def _batches(self, keeps_empty_rows: bool) -> Iterator[Batch]:
        held: list[Batch] = []
        with self._named_errors():
            for batch, blank in self._converted():
                ready = []
                filled = np.arange(batch.rows) if blank is None else np.flatnonzero(~blank)
                end = int(filled[-1]) + 1 if filled.size else 0
                if end:
                    kept = np.arange(end) if keeps_empty_rows else filled
                    ready, held = [*held, batch if blank is None else batch.take(kept)], []
                if keeps_empty_rows and end < batch.rows:
                    held.append(batch.take(np.arange(end, batch.rows)))
                for each in ready:
                    self.rows += each.rows
                    yield each

    def _converted(self) -> Iterator[tuple[Batch, np.ndarray | None]]:
        with ThreadPoolExecutor(THREADS) as pool:
            ahead: deque[Future[tuple[Batch, np.ndarray | None]]] = deque()
            for block in self._grid.blocks():
                ahead.append(pool.submit(self._convert, block))
                if len(ahead) > THREADS:
                    yield ahead.popleft().result()
            for future in ahead:
                yield future.result()

    def _convert(self, block: Block) -> tuple[Batch, np.ndarray | None]:
        cells, missing = block.cells(self._shortcut), self._options.missing
        columns = tuple(
            convert(cells, position, meaning, missing, block)
            for position, meaning in self._meanings.items()
        )
        copied = [as_text(cells.text(position)) for position in self._copied]
        return Batch(Table(columns, missing), copied, len(cells.columns[0])), cells.blank

    def _starts_with_row_numbers(self) -> bool:
        """Nameless, as R and pandas write them. In a sorted table they give the target away.

        After a shuffle or a filter they only differ. Even steps from further on may be years.
        """
        first, *others = self._grid.names
        if first not in ("", "Unnamed: 0") or 0 not in self._meanings or sum(map(bool, others)) < 2:
            return False
        for block in islice(self._grid.blocks(), 1):
            column = self._convert(block)[0].table.columns[0]
            cells = column.values[np.isfinite(column.values)]
            if column.kind != Kind.NUMBER or cells.size < 2 or (cells % 1).any() or cells.min() < 0:
                return False
            steps = np.unique(np.diff(cells))
            if len(steps) == 1:
                return bool(steps[0] == 1 and cells[0] <= 1)
            return len(np.unique(cells)) == len(cells)
        return False

    def _refuse_totals(self, table: Table) -> None:
        for column, meaning in zip(table.columns, self._meanings.values(), strict=True):
            if meaning.is_guess and (code := column.values[-1]) >= 0:
                label = column.categories[code]
                if TOTALS.fullmatch(label) and np.count_nonzero(column.values == code) == 1:
                    raise InvalidInput(
                        f"the last row looks like totals, with {label!r} in column "
                        f"{column.name!r}; remove it, or keep it with --text {column.name!r}"
                    )

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except FlashError as error:
            error.args = (f"{self.label}: {error}",)
            raise
        except MemoryError:
            raise
        except DAMAGE as error:
            reason = getattr(error, "strerror", None) or f"it is damaged: {error}"
            raise InvalidInput(f"cannot read {self.label}: {reason}") from None


def read_batches(
    source: str | os.PathLike[str], options: ReadOptions | None = None, schema: Schema | None = None
) -> Iterator[Table]:
    """Streams a file. Each table has its own `categories`."""
    with Reader(source, options, schema) as reader:
        yield from reader.tables() if schema is None else (each.table for each in reader.batches())


def _with_unit(meaning: Meaning, unit: str, trained: Reading | None) -> Meaning:
    if trained and trained.unit and parsed_unit(trained.unit) != parsed_unit(unit):
        raise InvalidInput(
            f"column {meaning.name!r} is in {unit}, but the model takes {trained.unit}"
        )
    return replace(meaning, reading=replace(meaning.reading, unit=unit))


def _wanted(column: Field | tuple[str, Kind | str]) -> Wanted:
    if isinstance(column, Field):
        return Wanted(column.name, Kind(column.kind), column.reading)
    return Wanted(column[0], Kind(column[1]))


def _open_grid(
    source: Source, options: ReadOptions, needed: Sequence[str], least_rows: int
) -> Grid:
    if source.is_workbook:
        from flashctl.reading.workbook import open_sheet

        return open_sheet(source, options, needed, least_rows)
    if options.sheet is not None:
        raise InvalidInput("--sheet was given, but this is not a workbook")
    if source.is_parquet:
        from flashctl.reading.parquet import Parquet

        return Parquet(source)
    return Delimited(source, options)


def _names(written: Sequence[str], options: ReadOptions) -> list[str]:
    check_width(len(written))
    names = [unicodedata.normalize("NFC", name).strip() for name in written]
    taken, seen = set(names), set()
    for position, name in enumerate(names):
        if not name or (name in seen and options.rename_repeats):
            stem = name or f"x{position}"
            fresh, number = stem, 1
            while fresh in taken:
                number += 1
                fresh = f"{stem}_{number}"
            names[position] = fresh
            taken.add(fresh)
        seen.add(name)
    return names


def _choose(
    names: list[str], options: ReadOptions, inputs: list[Wanted] | None
) -> dict[int, Wanted]:
    """The columns to read, by their positions in the file."""
    used = names if inputs is None else [each.name for each in inputs]
    repeats = [name for name, count in Counter(names).items() if count > 1 and name in used]
    if repeats:
        raise InvalidInput(
            f"the column name {repeats[0]!r} is repeated; rename one, or give --rename-repeats"
        )
    if inputs is not None:
        return dict(zip(match_columns(used, names), inputs, strict=True))
    text = {match_columns([name], names)[0] for name in options.text}
    excluded = {match_columns([name], names)[0] for name in options.exclude}
    return {
        position: Wanted(name, Kind.TEXT if position in text else None)
        for position, name in enumerate(names)
        if position not in excluded
    }
