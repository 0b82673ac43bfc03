"""`flashctl predict`."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Any

from flashctl.cli.answers import Piece, answer_file
from flashctl.cli.terminal import tell
from flashctl.client import Client
from flashctl.results import Model, Prediction
from flashctl.words import counted

_NAMED = 5  # of the columns in which rows are unfamiliar


def predict(args: Namespace) -> None:
    causes = Counter[tuple[str, ...]]()

    def pieces(client: Client, model: Model, rows: Any, **choices: Any) -> Iterator[Piece]:
        names = _names(model, args.interval is not None)
        for each in client.predict_batches(args.name, rows, interval=args.interval, **choices):
            causes.update(each.unfamiliar.values())
            columns = dict(zip(names, _results(each), strict=True))
            yield Piece(
                len(each), columns | {"unfamiliar": _marks(each)} if args.unfamiliar else columns
            )

    rows = answer_file(args, "prediction", pieces)
    if causes:
        columns = Counter[str]()
        for names, count in causes.items():
            columns.update(dict.fromkeys(names, count))
        named = ", ".join(f"{name} {count:,}" for name, count in columns.most_common(_NAMED))
        tell(
            f"{causes.total():,} of {counted(rows, 'row')} lay outside the training range or held "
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
    by_target = zip(*(each.T if each.ndim > 1 else [each] for each in kinds), strict=True)
    return [column for columns in by_target for column in columns]


def _marks(piece: Prediction) -> list[str]:
    marks = [""] * len(piece)
    for row, columns in piece.unfamiliar.items():
        marks[row] = ", ".join(columns)
    return marks
