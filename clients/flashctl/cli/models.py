"""The commands that show a model, or move it."""

import os
import sys
from argparse import Namespace

import msgspec

from flashctl import limits
from flashctl.address import read_file
from flashctl.cli.daemon import connect
from flashctl.cli.jobs import as_json
from flashctl.cli.output import is_file, writing
from flashctl.cli.terminal import moment, show, table, tell
from flashctl.errors import LimitExceeded
from flashctl.words import error_name, errors_of, facts_of, figure, legend, statements


def formula(args: Namespace) -> None:
    if args.max_size is None and args.format is None and not args.best:
        return _front(args)
    with connect(args) as client:
        chosen = client.formula(
            args.name,
            max_size=args.max_size,
            best=bool(args.best),
            format=args.format or "text",
            version=args.version,
        )
    shown = msgspec.to_builtins(chosen) | {"constants": chosen.constants_}
    show(args, shown, chosen.text.rstrip("\n").split("\n"))
    if chosen.statement and args.format in (None, "text") and not args.json:
        for line in table(facts_of(chosen.statement)):
            tell(line)


def _front(args: Namespace) -> None:
    with connect(args) as client:
        front = client.formulas(args.name, version=args.version)
    several = len({each.output for each in front}) > 1
    error = " or ".join(sorted({"RMSE" if f.validation_loss is None else "loss" for f in front}))
    rows = [
        (
            f"{f.size}{'*' * f.best}",
            *map(figure, errors_of(f)),
            f"{f.output}: " * several + "; ".join(statements(f)),
        )
        for f in front
    ]
    lines = table([("size", f"validation {error}", f"test {error}", "formula"), *rows])
    show(args, front, [*lines, *(f"# {line}" for line in legend(front))])
    if not args.json:
        tell("Take the one marked * with --best, or another with --max-size.")


def versions(args: Namespace) -> None:
    with connect(args) as client:
        kept = client.versions(args.name)
    header = (
        "version",
        "published",
        "origin",
        "data",
        "rows",
        "instances",
        "error",
        "validation",
        "test",
        "",
    )
    rows = [
        (
            *(each.version, moment(each.created), each.origin, each.dataset or "-"),
            *(f"{each.rows:,}" if each.rows else "-", each.instances or "-", error_name(each)),
            *map(figure, errors_of(each)),
            ", ".join(["final"] * each.final + ["served"] * each.served),
        )
        for each in kept
    ]
    show(args, kept, table([header, *rows]) if rows else [f"{args.name} has no model yet."])


def report(args: Namespace) -> None:
    from flashctl.report import report_of

    with connect(args) as client:
        _save(args, report_of(client, args.name).encode())


def export(args: Namespace) -> None:
    with connect(args) as client:
        _save(args, client.export_model(args.name, version=args.version))


def import_model(args: Namespace) -> None:
    if os.path.isfile(args.file) and os.path.getsize(args.file) > limits.MESSAGE_BYTES:
        raise LimitExceeded(f"{args.file} is over the limit of {limits.MESSAGE_BYTES:,} bytes")
    content = sys.stdin.buffer.read() if args.file == "-" else read_file(args.file, "model file")
    with connect(args) as client:
        job = client.import_model(content, args.name, replace=bool(args.replace))
    show(
        args,
        as_json(job),
        [f"Imported {job.name}, which predicts {job.target}, as version {job.model_version}."],
    )


def _save(args: Namespace, content: bytes) -> None:
    with writing(args.output) as file:
        file.write(content)
    if is_file(args.output):
        show(args, {"output": args.output}, [f"Wrote {args.output}"])
