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
from flashctl.cli.terminal import moment, show, table, tell, wrapped, wrapped_table
from flashctl.client import Client
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.results import Formula
from flashctl.words import counted, error_name, errors_of, facts_of, figure, headed, statements

_FILES = {"excel": "xlsx", "onnx": "onnx"}
_COMMENT_WIDTH = 96


def formula(args: Namespace) -> None:
    format = args.format or "text"
    if args.max_size is None and args.format is None and not (args.best or args.output):
        return _front(args)
    if format in _FILES and not (is_file(args.output) or args.json) and sys.stdout.isatty():
        raise InvalidInput(f"the format {format} is a file: add -o {args.name}.{_FILES[format]}")
    with connect(args) as client:
        choices = {"max_size": args.max_size, "best": bool(args.best), "version": args.version}
        chosen = client.formula(args.name, format=format, keep=args.keep or (), **choices)
        tell_if_constant(client, args, chosen)
    if is_file(args.output) or (chosen.content and not args.json):
        return _save(args, chosen.content or chosen.text.rstrip("\n").encode() + b"\n")
    lines = chosen.text.rstrip("\n").split("\n")
    if format == "sql" and not args.json:  # a name in it may hold any character
        return _save(args, chosen.text.encode() + b"\n")
    if format == "text":
        lines = [each for line in lines for each in _comment_wrapped(line)]
    show(args, msgspec.to_builtins(chosen) | {"constants": chosen.constants_}, lines)
    if chosen.statement and format == "text" and not args.json:
        for line in wrapped_table(headed(facts_of(chosen.statement))):
            tell(line)


def tell_if_constant(client: Client, args: Namespace, chosen: Formula) -> None:
    if args.max_size is None or chosen.columns:
        return
    sizes = [
        each.size or 0
        for each in client.formulas(args.name, version=chosen.model_version)
        if each.columns
    ]
    rest = (
        f"The smallest that reads a column has {min(sizes)}."
        if sizes
        else "No larger one is better."
    )
    tell(f"The best formula of at most {counted(args.max_size, 'node')} is only a constant. {rest}")


def _comment_wrapped(line: str) -> list[str]:
    first, *rest = wrapped(line, _COMMENT_WIDTH, ", ") if line.startswith("#") else [line]
    return [first, *(f"#   {each}" for each in rest)]


def _front(args: Namespace) -> None:
    with connect(args) as client:
        front = client.formulas(args.name, version=args.version)
    several = len({each.output for each in front}) > 1
    error = " or ".join(sorted({"RMSE" if f.validation_loss is None else "loss" for f in front}))
    rows = [
        (
            f"{f.size}{'*' * f.best}",
            *(figure(each, 4) for each in errors_of(f)),
            f"{f.output}: " * several + "; ".join(statements(f)),
        )
        for f in front
    ]
    lines = wrapped_table([("size", "validation", "test", "formula"), *rows])
    legend = sorted({line for each in front for line in each.legend})
    show(
        args, front, [*lines, *(each for line in legend for each in _comment_wrapped(f"# {line}"))]
    )
    if not args.json:
        tell(
            f"The errors are each one's {error}. "
            "Take the one marked * with --best, or another with --max-size."
        )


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
    from flashctl.report import findings_of, render

    with connect(args) as client:
        _save(args, render(findings_of(client, args.name)).encode())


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
