"""`flashctl predict`: one row out for each row in, streamed."""

import os
from argparse import Namespace
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from flashctl.cli.daemon import connect
from flashctl.cli.files import open_file
from flashctl.cli.output import is_file, writing
from flashctl.cli.terminal import Progress, tell
from flashctl.client import Client
from flashctl.errors import InvalidInput
from flashctl.results import Model, Prediction
from flashctl.words import counted

if TYPE_CHECKING:
    from flashctl.reading import Reader
    from flashctl.table import Table


def predict(args: Namespace) -> None:
    paths = (args.file, args.output)
    if is_file(args.output) and all(map(os.path.isfile, paths)) and os.path.samefile(*paths):
        raise InvalidInput(f"the output would replace the input, {args.file}")
    with connect(args) as client:
        model = client.model(args.name, version=args.version)
        args.missing = [*model.missing, *(args.missing or ())]
        with open_file(args, args.file, schema=model.inputs, copy=args.keep or ()) as reader:
            from flashctl.cli.rows import write_csv, write_json

            results = _names(model, args.interval is not None)
            copied = [f"{name}_input" if name in results else name for name in reader.copied_names]
            write = write_json if args.json else write_csv
            versions = [model.version]
            with writing(args.output) as file:
                write(file, copied + results, _columns(client, reader, args, versions))
    if is_file(args.output):
        count = counted(reader.rows, "prediction")
        tell(f"Wrote {count} from version {versions[-1]} of {args.name} to {args.output}")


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


def _columns(
    client: Client, reader: "Reader", args: Namespace, versions: list[int]
) -> Iterator[Sequence[Any]]:
    """The output's columns, a piece at a time. Sets `versions` to the one that answered."""
    sent: deque[tuple[int, Sequence[Any]]] = deque()

    def tables() -> Iterator["Table"]:
        for batch in reader.batches():
            sent.append((batch.rows, batch.copied))
            yield batch.table

    requests = tables()
    if (first := next(requests, None)) is None:
        return
    choices = {
        "version": args.version,
        "max_size": args.max_size,
        "best": bool(args.best),
        "interval": args.interval,
    }
    done = 0  # rows of the oldest batch; its answer may come in several pieces
    with Progress() as progress:
        for piece in client.predict_batches(args.name, chain([first], requests), **choices):
            rows, copied = sent[0]
            yield [*(text[done : done + len(piece)] for text in copied), *_results(piece)]
            if (done := done + len(piece)) == rows:
                sent.popleft()
                done = 0
            versions[:] = [piece.model_version]
            if is_file(args.output) or not os.isatty(1):
                progress.update(f"Predicting: {reader.fraction_read:.0%}, {reader.rows:,} rows")
