"""`flashctl datasets`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from flashctl.cli.daemon import connect
from flashctl.cli.files import describe, open_as, open_file
from flashctl.cli.terminal import Progress, megabytes, moment, show, table
from flashctl.client import Client
from flashctl.errors import NotFound
from flashctl.results import Dataset
from flashctl.words import counted

if TYPE_CHECKING:
    from flashctl.reading import Reader
    from flashctl.table import Table


def add(args: Namespace) -> None:
    with open_file(args, args.file, args.exclude or ()) as reader, connect(args) as client:
        dataset = upload(client, reader, args.name)
    show(args, dataset, [*describe(reader), f"Stored as {dataset.name}"])


def append(args: Namespace) -> None:
    with connect(args) as client:
        before = find_dataset(client, args.name)
        if before is None:
            raise NotFound(f"there is no dataset named {args.name!r}")
        with open_as(args, args.file, before.columns, before.missing) as reader:
            dataset = client.append_dataset(args.name, tables_of(reader))
    added = counted(reader.rows, "row")
    show(args, dataset, [f"Added {added} to {dataset.name}, which now has {dataset.rows:,}."])


def find_dataset(client: Client, name: str) -> Dataset | None:
    return next((each for each in client.datasets() if each.name == name), None)


def list_all(args: Namespace) -> None:
    with connect(args) as client:
        datasets = client.datasets()
    rows = [
        (d.name, f"{d.rows:,}", len(d.columns), megabytes(d.size_bytes), moment(d.created))
        for d in datasets
    ]
    lines = table([("name", "rows", "columns", "size", "added"), *rows])
    show(args, datasets, lines if rows else ["There are no datasets."])


def remove(args: Namespace) -> None:
    with connect(args) as client:
        client.remove_dataset(args.name)
    show(args, {"removed": args.name}, [f"Removed {args.name}."])


def upload(client: Client, reader: Reader, name: str | None, temporary: bool = False) -> Dataset:
    return client.add_dataset(tables_of(reader), name, temporary=temporary)


def tables_of(reader: Reader, verb: str = "Uploading") -> Iterator[Table]:
    with Progress() as progress:
        for each in reader.tables():
            progress.update(f"{verb}: {reader.fraction_read:.0%}, {reader.rows:,} rows")
            yield each
