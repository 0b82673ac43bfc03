"""Opens the user's file with the reading options of the command line."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from flashctl.cli.footprint import load_arrow
from flashctl.cli.terminal import table
from flashctl.results import Field
from flashctl.words import counted

if TYPE_CHECKING:
    from flashctl.reading import Reader

LISTED_COLUMNS = 40


def open_file(args: Namespace, path: str, exclude: Sequence[str] = (), **choices: Any) -> Reader:
    load_arrow()
    from flashctl.reading import Reader, ReadOptions

    given = {field.name: getattr(args, field.name, None) for field in fields(ReadOptions)}
    given["exclude"] = exclude
    options = {name: tuple(v) if isinstance(v, list) else v for name, v in given.items()}
    chosen: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    return Reader(path, ReadOptions(**chosen), **choices)


def open_as(
    args: Namespace, path: str, columns: Sequence[Field], missing: Sequence[str], **choices: Any
) -> Reader:
    """Reads just those columns, as an earlier file's were read."""
    args.missing = [*missing, *(args.missing or ())]
    return open_file(args, path, schema=columns, **choices)


def describe(reader: Reader, uses: dict[str, str] | None = None) -> Iterator[str]:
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
