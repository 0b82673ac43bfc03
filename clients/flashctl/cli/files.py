"""Opens the user's file with the reading options of the command line."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from flashctl.cli.terminal import table
from flashctl.words import counted

if TYPE_CHECKING:
    from flashctl.reading import Reader

# By default Arrow reserves a gigabyte, and OpenBLAS a share for each core. Neither is used here,
# but both count against a cap such as RLIMIT_DATA.
LEAN_SETTINGS = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
LISTED_COLUMNS = 40


def open_file(args: Namespace, path: str, exclude: Sequence[str] = (), **choices: Any) -> "Reader":
    with _lean_libraries():
        import pyarrow

        pyarrow.array([0])  # Arrow picks its memory pool, and looks for pandas, on first use
    from flashctl.reading import Reader, ReadOptions

    given = {field.name: getattr(args, field.name, None) for field in fields(ReadOptions)}
    given["exclude"] = exclude
    options = {name: tuple(v) if isinstance(v, list) else v for name, v in given.items()}
    chosen: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    return Reader(path, ReadOptions(**chosen), **choices)


def describe(reader: "Reader", uses: dict[str, str] | None = None) -> Iterator[str]:
    """How the file and each of its columns were read."""
    size = f"{counted(reader.rows, 'row')} and {counted(len(reader.columns), 'column')}"
    yield f"Read {size} from {reader.label} ({', '.join(reader.notes)})"
    yield from column_table(reader.columns, uses or {})


def column_table(columns: Sequence[tuple[str, str]], uses: dict[str, str]) -> list[str]:
    """In a wide table, neighbours that are treated alike share a line."""
    runs: list[tuple[list[str], str, str]] = []
    for name, reading in columns:
        use = uses.get(name, "")
        if len(columns) > LISTED_COLUMNS and runs and runs[-1][1:] == (reading, use):
            runs[-1][0].append(name)
        else:
            runs.append(([name], reading, use))
    rows = [
        (f"{names[0]} to {names[-1]} ({len(names)})" if names[1:] else names[0], *rest)
        for names, *rest in runs
    ]
    return table([("column", "read as", "use" if uses else ""), *rows], "  ")


@contextmanager
def _lean_libraries() -> Iterator[None]:
    """Undone afterwards, so that a daemon started from here inherits none of it."""
    added = {name: value for name, value in LEAN_SETTINGS.items() if name not in os.environ}
    os.environ.update(added)
    sys.meta_path.insert(0, hider := _WithoutPandas())
    try:
        yield
    finally:
        sys.meta_path.remove(hider)
        for name in added:
            del os.environ[name]


class _WithoutPandas:
    """Arrow imports pandas wherever it is installed, which takes longer than most commands."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
