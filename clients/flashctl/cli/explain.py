"""The commands that show what a model has learnt."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from flashctl.cli.answers import Piece, answer_file
from flashctl.cli.daemon import connect
from flashctl.cli.terminal import show, table, wrapped_table
from flashctl.client import Client
from flashctl.errors import InvalidInput
from flashctl.results import Effects, Explanation, Model
from flashctl.words import effect_points, figure, on_scale

_SHOWN_COLUMNS, _SHOWN_OUTPUTS, _POINTS = 20, 8, 7


def explain(args: Namespace) -> None:
    def pieces(client: Client, model: Model, rows: Any, **choices: Any) -> Iterator[Piece]:
        for each in client.explain_batches(args.name, rows, reasons=args.reasons, **choices):
            count = args.reasons * len(model.targets)
            yield Piece(len(each), each.table() | _reasons(each, count))

    answer_file(args, "explanation", pieces)


def features(args: Namespace) -> None:
    def pieces(client: Client, model: Model, rows: Any, **choices: Any) -> Iterator[Piece]:
        for each in client.feature_batches(args.name, rows, **choices):
            if not each:
                raise InvalidInput("this formula is a constant, so it has no features")
            yield Piece(len(next(iter(each.values()))), each)

    answer_file(args, "row", pieces)


def effects(args: Namespace) -> None:
    with connect(args) as client:
        found = client.effects(
            args.name, version=args.version, max_size=args.max_size, best=bool(args.best)
        )
    show(args, found, _effects(found))


def _reasons(explanation: Explanation, count: int) -> dict[str, Any]:
    prefix = "reason_"
    while any(name.startswith(prefix) for name in explanation.columns):
        prefix += "_"
    return {
        f"{prefix}{at + 1}": [own[at] if own[at:] else "" for own in explanation.reasons]
        for at in range(count)
    }


def _effects(found: Effects) -> Iterator[str]:
    if not found.effects:
        yield "This is a constant, on which no column has an effect."
    outputs = [
        (output, list(own)) for output, own in groupby(found.effects, lambda each: each.output)
    ]
    for output, own in outputs[:_SHOWN_OUTPUTS]:
        yield (
            f"Effects on {on_scale(found.scale, output)}, from its mean. "
            "Strength is an effect's standard deviation."
        )
        rows = [
            (
                each.name,
                figure(each.strength, 3),
                each.direction,
                ", ".join(
                    f"{at}: {'+' * (v > 0)}{figure(v, 3)}" for at, v in effect_points(each, _POINTS)
                )
                + f", and {len(each.levels) - _POINTS:,} more" * (len(each.levels) > _POINTS),
            )
            for each in own[:_SHOWN_COLUMNS]
        ]
        yield from wrapped_table(
            [("column", "strength", "direction", "value: effect"), *rows], "  ", ", "
        )
        if pairs := [
            (f"{p.first} and {p.second}", figure(p.strength, 3))
            for p in found.pairs
            if p.output == output
        ]:
            yield "Columns that act together:"
            yield from table(pairs, "  ")
    if outputs[_SHOWN_OUTPUTS:] or any(own[_SHOWN_COLUMNS:] for _, own in outputs):
        yield "There are more. --json has them all."
