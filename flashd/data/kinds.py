"""Reading a column as the kind that it had in training."""

import math
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.table import Column, Kind
from flashd.data.columns import Rows


def read_as(column: Column, rows: Rows, kind: Kind, texts: Iterable[str] = ()) -> Column:
    """Those rows of the column. `texts` are the ones that numbers may stand for.

    A number is accepted as a time, in seconds since 1970: that is how a matrix holds one.
    """
    values = column.values[rows]
    if column.kind == Kind.TEXT:
        column = _compact(column, values)
        return column if kind == Kind.TEXT else _parsed(column, kind)
    if column.kind == Kind.TIME and kind != Kind.TIME and not np.isnan(values).all():
        raise InvalidInput(f"column {column.name!r} holds times, but held {kind}s in training")
    if kind == Kind.TEXT:
        return _spelled(column.name, values, texts)
    return Column(column.name, kind, values)


def _compact(column: Column, codes: np.ndarray) -> Column:
    """With no more categories than rows, so that work on each stays in proportion."""
    if len(column.categories) <= len(codes):
        return Column(column.name, Kind.TEXT, codes, list(column.categories))
    present, positions = np.unique(np.append(codes, -1), return_inverse=True)
    texts = [column.categories[code] for code in present[1:].tolist()]
    return Column(column.name, Kind.TEXT, positions[:-1] - 1, texts)


def _parsed(column: Column, kind: Kind) -> Column:
    parse = _number if kind == Kind.NUMBER else _seconds
    values = np.full(len(column.categories) + 1, np.nan)
    for code in np.unique(column.values[column.values >= 0]).tolist():
        text = column.categories[code]
        try:
            values[code] = parse(text) if text.strip() else math.nan
        except ValueError:
            raise InvalidInput(
                f"column {column.name!r} held {kind}s in training, but holds {text[:40]!r}"
            ) from None
    return Column(column.name, kind, values[column.values])


def _number(text: str) -> float:
    return float({"true": "1", "false": "0"}.get(text.lower(), text))


def _seconds(text: str) -> float:
    moment = datetime.fromisoformat(text.strip())
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _spelled(name: str, values: np.ndarray, texts: Iterable[str]) -> Column:
    """A batch in which a text column happens to hold only texts such as "7", or nothing."""
    spellings: dict[float, str] = {}
    for text in texts:
        with suppress(ValueError):
            spellings.setdefault(_number(text), text)
    present, codes = np.unique(values, return_inverse=True)
    categories = [spellings.get(value, repr(value)) for value in present.tolist()]
    return Column(name, Kind.TEXT, np.where(np.isnan(values), -1, codes), categories)
