"""For the commands that write one row out for each row in, streamed."""

import os
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from flashctl.cli.daemon import connect
from flashctl.cli.files import open_as
from flashctl.cli.models import tell_if_constant
from flashctl.cli.output import is_file, writing
from flashctl.cli.terminal import Progress, tell
from flashctl.errors import InvalidInput, PermissionDenied
from flashctl.results import Model
from flashctl.table import Column, Kind, Table
from flashctl.words import counted


class Piece(NamedTuple):
    rows: int
    columns: dict[str, Any]


def answer_file(args: Namespace, noun: str, pieces: Callable[..., Iterator[Piece]]) -> int:
    """`pieces` takes the client, the model, the rows and the choice of model. Returns the rows."""
    paths = (args.file, args.output)
    if is_file(args.output) and all(map(os.path.isfile, paths)) and os.path.samefile(*paths):
        raise InvalidInput(f"the output would replace the input, {args.file}")
    with connect(args) as client:
        model = client.model(args.name, version=args.version)
        with open_as(args, args.file, model.inputs, model.missing, copy=args.keep or ()) as reader:
            from flashctl.cli.rows import write_csv, write_json

            sent: deque[tuple[int, Sequence[Any]]] = deque()

            def tables() -> Iterator[Table]:
                for batch in reader.batches():
                    sent.append((batch.rows, batch.copied))
                    yield batch.table

            first = next(requests := tables(), None) or _no_rows(model)
            # The first rows may have been long in coming, and a replacement may have other columns.
            now = client.model(args.name, version=args.version)
            model = now if replace(now, version=model.version) == model else model
            choices = {"version": model.version, "max_size": args.max_size, "best": bool(args.best)}
            answers = pieces(client, model, chain([first], requests), **choices)
            answers = chain([head := next(answers)], answers)  # an error here precedes any output
            copied = [
                f"{name}_input" if name in head.columns else name for name in reader.copied_names
            ]
            with writing(args.output) as file, Progress() as progress:

                def lines() -> Iterator[Sequence[Any]]:
                    done = 0  # rows of the oldest batch; its answer may come in several pieces
                    for piece in (each for each in answers if each.rows):
                        rows, texts = sent[0]
                        yield [
                            *(text[done : done + piece.rows] for text in texts),
                            *piece.columns.values(),
                        ]
                        if (done := done + piece.rows) == rows:
                            sent.popleft()
                            done = 0
                        if is_file(args.output) or not os.isatty(1):
                            progress.update(f"{reader.fraction_read:.0%}, {reader.rows:,} rows")

                (write_json if args.json else write_csv)(file, [*copied, *head.columns], lines())
        if args.max_size is not None:
            with suppress(PermissionDenied):
                tell_if_constant(client, args, client.formula(args.name, **choices))
    if is_file(args.output):
        tell(
            f"Wrote {counted(reader.rows, noun)} from version {model.version} of {args.name} "
            f"to {args.output}"
        )
    return reader.rows


def _no_rows(model: Model) -> Table:
    """The answer to these still names its columns."""
    import numpy as np

    return Table(tuple(Column(each.name, Kind.NUMBER, np.empty(0)) for each in model.inputs))
