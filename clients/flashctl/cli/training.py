"""`flashctl train`, `start` and `update`."""

import os
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from flashctl.cli import jobs
from flashctl.cli.daemon import connect
from flashctl.cli.datasets import find_dataset, tables_of, upload
from flashctl.cli.files import column_table, describe, open_as, open_file
from flashctl.cli.options import READING_OPTIONS
from flashctl.cli.terminal import show, tell
from flashctl.client import Client
from flashctl.errors import AlreadyExists, InvalidInput, NotFound
from flashctl.option_kinds import as_names
from flashctl.options import OPTIONS, checked
from flashctl.results import Field, Job
from flashctl.words import counted, describe_split


def start(args: Namespace) -> None:
    job = _launch(args)
    lines = [f"Started {job.name}. Follow it with: flashctl watch {job.name}"]
    show(args, jobs.as_json(job), lines)


def train(args: Namespace) -> None:
    _see_through(args, _launch(args).name)


def update(args: Namespace) -> None:
    changes = checked(
        {name: getattr(args, name) for name in ("time_budget", "max_instances", "window")}
    )
    with connect(args) as client, ExitStack() as closing:
        rows = None
        if args.file is not None:
            columns, missing = _columns_to_learn_from(client, args.name)
            rows = tables_of(closing.enter_context(open_as(args, args.file, columns, missing)))
        job = client.start_update(args.name, rows, **changes)
    if job.update and job.details:
        added = f"Added {counted(job.update.added_rows, 'row')}, which makes {job.rows:,}"
        _announce(args, [added, f"Split: {describe_split(job.details)}"])
    _see_through(args, args.name)


def _columns_to_learn_from(client: Client, name: str) -> tuple[Sequence[Field], Sequence[str]]:
    """With the cells that mean missing. A dataset may have more columns than its model reads."""
    model, job = client.model(name), client.status(name)
    dataset = find_dataset(client, job.dataset)
    if dataset and {*model.inputs} <= {*dataset.columns}:
        return dataset.columns, dataset.missing
    return model.training_columns, model.missing


def _see_through(args: Namespace, name: str) -> None:
    with connect(args) as client:
        try:
            job = jobs.follow(client, name)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(_stop_early(client, name)) from None
    jobs.conclude(args, job, has_split=False)


def _launch(args: Namespace) -> Job:
    options = checked({name: getattr(args, name) for name in OPTIONS})  # before any upload
    exists = os.path.exists(args.source) and not os.path.isdir(args.source)
    is_file = exists or args.source == "-" or os.sep in args.source
    job, lines = (_from_file if is_file else _from_dataset)(args, options)
    if details := job.details:
        lines.append(f"Split: {describe_split(details)}")
    _announce(args, lines)
    return job


def _announce(args: Namespace, lines: list[str]) -> None:
    if args.json:
        for line in lines:
            tell(line)
    else:
        show(args, None, lines)


def _from_file(args: Namespace, options: dict[str, Any]) -> tuple[Job, list[str]]:
    # An excluded column is not even read, so that nothing in it can be an error.
    roles = [*args.target, *_columns_with_roles(options)]
    needed = {_loosely(name) for name in roles}
    unread = [name for name in args.exclude or () if _loosely(name) not in needed]
    options["exclude"] = [name for name in args.exclude or () if name not in unread]
    with open_file(args, args.source, unread, needed=roles[:1]) as reader, connect(args) as client:
        args.target = [reader.find(name) for name in roles][: len(args.target)]
        _refuse_taken(client, None if args.replace else args.name)
        try:
            dataset = upload(client, reader, None, temporary=True)
        except KeyboardInterrupt:
            raise KeyboardInterrupt("No job was started.") from None
        job = _start(client, args, dataset.name, options)
    lines = list(describe(reader, _uses(job, args, reader.columns)))
    if unread:
        lines.append(f"Excluded: {', '.join(unread)}")
    if args.missing:
        lines.append(f"Read as missing: {', '.join(args.missing)}")
    return job, lines


def _columns_with_roles(options: dict[str, Any]) -> list[str]:
    return [
        column
        for name, value in options.items()
        if OPTIONS[name].kind.names_columns and name != "exclude"
        for column in as_names(value)
    ]


def _from_dataset(args: Namespace, options: dict[str, Any]) -> tuple[Job, list[str]]:
    with connect(args) as client:
        dataset = find_dataset(client, args.source)
        if dataset is None:
            raise NotFound(f"no file or dataset named {args.source!r}")
        for flag in READING_OPTIONS:
            if getattr(args, flag[2:].replace("-", "_")) is not None:
                raise InvalidInput(f"{flag} applies to a file, and {dataset.name} is a dataset")
        job = _start(client, args, dataset.name, options)
    columns = [(column.name, column.kind) for column in dataset.columns]
    heading = f"Dataset {dataset.name} has {counted(dataset.rows, 'row')}"
    return job, [heading, *column_table(columns, _uses(job, args, columns))]


def _start(client: Client, args: Namespace, dataset: str, options: dict[str, Any]) -> Job:
    try:
        return client.start(dataset, args.target, args.name, replace=bool(args.replace), **options)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("The job may have started; see: flashctl status") from None


def _refuse_taken(client: Client, name: str | None) -> None:
    """The daemon would refuse it too, but only after the upload."""
    with suppress(NotFound):
        if name and client.status(name):
            raise AlreadyExists(
                f"a job named {name!r} already exists; choose another --name, "
                f"give --replace, or run: flashctl delete {name}"
            )


def _stop_early(client: Client, name: str) -> str:
    try:
        job = client.stop(name)
    except KeyboardInterrupt:
        return f"Job {name} may still be running; see: flashctl status {name}"
    kept = "and its best model so far is kept" if job.model_version else "before it had a model"
    kept = f"and version {job.held_version} is still served" if job.held_version else kept
    return f"Job {name} was stopped, {kept}. Continue with: flashctl resume {name}"


def _uses(job: Job, args: Namespace, columns: list[tuple[str, str]]) -> dict[str, str]:
    roles = {_loosely(getattr(args, role) or ""): role for role in ("group", "weight", "sigma")}
    others = {name: roles.get(_loosely(name), "excluded") for name, _ in columns}
    inputs = {each.name: each.use for each in (job.details.columns if job.details else ())}
    named = {_loosely(name) for name in args.target}
    classes = (
        f": {counted(len(job.details.classes), 'class', 'classes')}"
        if job.details and job.details.classes
        else ""
    )
    targets = {name: f"target{classes}" for name in others if _loosely(name) in named}
    return {**others, **targets, **inputs}


def _loosely(name: str) -> str:
    return "".join(name.split()).casefold()
