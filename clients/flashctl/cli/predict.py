"""`flashctl predict`: one row out for each row in, streamed."""

import os
from argparse import Namespace
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from flashctl.cli.daemon import connect
from flashctl.cli.files import open_as
from flashctl.cli.output import is_file, writing
from flashctl.cli.terminal import Progress, tell
from flashctl.client import Client
from flashctl.errors import InvalidInput
from flashctl.results import Model, Prediction
from flashctl.words import counted

if TYPE_CHECKING:
    from flashctl.reading import Reader
    from flashctl.table import Table

_NAMED = 5  # of the columns in which rows are unfamiliar


@dataclass
class _Tally:
    version: int  # that answered
    causes: Counter[tuple[str, ...]] = field(default_factory=Counter)  # of the unfamiliar rows


def predict(args: Namespace) -> None:
    paths = (args.file, args.output)
    if is_file(args.output) and all(map(os.path.isfile, paths)) and os.path.samefile(*paths):
        raise InvalidInput(f"the output would replace the input, {args.file}")
    with connect(args) as client:
        model = client.model(args.name, version=args.version)
        with open_as(args, args.file, model.inputs, model.missing, copy=args.keep or ()) as reader:
            from flashctl.cli.rows import write_csv, write_json

            results = [
                *_names(model, args.interval is not None),
                *["unfamiliar"] * bool(args.unfamiliar),
            ]
            copied = [f"{name}_input" if name in results else name for name in reader.copied_names]
            write, tally = write_json if args.json else write_csv, _Tally(model.version)
            with writing(args.output) as file:
                write(file, copied + results, _columns(client, reader, args, model, tally))
    if is_file(args.output):
        count = counted(reader.rows, "prediction")
        tell(f"Wrote {count} from version {tally.version} of {args.name} to {args.output}")
    if rows := tally.causes.total():
        columns = Counter[str]()
        for names, count_of_rows in tally.causes.items():
            columns.update(dict.fromkeys(names, count_of_rows))
        named = ", ".join(f"{name} {number:,}" for name, number in columns.most_common(_NAMED))
        tell(
            f"{rows:,} of {counted(reader.rows, 'row')} lay outside the training range or held "
            f"an unseen category ({named})."
            + " To mark them, add --unfamiliar."
            * (not args.unfamiliar)
        )


def _names(model: Model, has_interval: bool) -> list[str]:
    if model.classes:
        return ["prediction", *(f"probability_{each}" for each in model.classes)]
    kinds = ["prediction", *("lower", "upper") * has_interval]
    return (
        [f"{kind}_{each}" for each in model.targets for kind in kinds]
        if model.targets[1:]
        else kinds
    )


def _results(piece: Prediction) -> list[Any]:
    if piece.probabilities is not None:
        import pyarrow as pa

        likeliest = pa.DictionaryArray.from_arrays(
            piece.probabilities.argmax(axis=1), piece.classes
        )
        return [likeliest, *piece.probabilities.T]
    kinds = [each for each in (piece.values, piece.lower, piece.upper) if each is not None]
    by_target = zip(*(each.reshape(len(piece), -1).T for each in kinds), strict=True)
    return [column for columns in by_target for column in columns]


def _marks(piece: Prediction) -> list[str]:
    marks = [""] * len(piece)
    for row, columns in piece.unfamiliar.items():
        marks[row] = ", ".join(columns)
    return marks


def _columns(
    client: Client, reader: "Reader", args: Namespace, model: Model, tally: _Tally
) -> Iterator[Sequence[Any]]:
    """The output's columns, a piece at a time."""
    sent: deque[tuple[int, Sequence[Any]]] = deque()

    def tables() -> Iterator["Table"]:
        for batch in reader.batches():
            sent.append((batch.rows, batch.copied))
            yield batch.table

    requests = tables()
    if (first := next(requests, None)) is None:
        return
    # The first rows may have been long in coming, and a replacement may have other columns.
    now = client.model(args.name, version=args.version)
    tally.version = now.version if replace(now, version=model.version) == model else model.version
    choices = {
        "version": tally.version,
        "max_size": args.max_size,
        "best": bool(args.best),
        "interval": args.interval,
    }
    done = 0  # rows of the oldest batch; its answer may come in several pieces
    with Progress() as progress:
        for piece in client.predict_batches(args.name, chain([first], requests), **choices):
            rows, copied = sent[0]
            marks = [_marks(piece)] if args.unfamiliar else []
            yield [*(text[done : done + len(piece)] for text in copied), *_results(piece), *marks]
            if (done := done + len(piece)) == rows:
                sent.popleft()
                done = 0
            tally.causes.update(piece.unfamiliar.values())
            if is_file(args.output) or not os.isatty(1):
                progress.update(f"Predicting: {reader.fraction_read:.0%}, {reader.rows:,} rows")
