"""A target's classes: what they are, and which one each row has."""

from collections.abc import Callable, Sequence

import numpy as np

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.table import Column, Kind
from flashd.data.columns import RowIndex, chunks

Class = str | int | float | bool


def class_name(value: Class) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def classes_of(column: Column, is_asked: bool, known: Sequence[Class] = ()) -> tuple[Class, ...]:
    """In order, with the `known` ones even if no row has them.

    Unless it `is_asked` for, text that is mostly numbers is taken for a mistake.
    """
    if column.kind == Kind.TIME:
        raise InvalidInput(f"the target {column.name!r} holds times, which are no classes")
    found = np.empty(0, column.values[:0].dtype)
    for chunk in chunks(len(column.values)):
        cells = column.values[chunk]
        found = np.union1d(
            found, cells[cells >= 0 if column.kind == Kind.TEXT else np.isfinite(cells)]
        )
        if len(found) > limits.CLASSES:
            break
    classes: list[Class]
    if column.kind == Kind.TEXT:
        texts = sorted({column.categories[code] for code in found.tolist()})
        if not is_asked:
            _refuse_strays(column.name, texts)
        classes = [*texts]
    else:  # A float32 has the digits that were written only as its shortest text.
        classes = [
            int(each) if each % 1 == 0 and abs(each) < 2**53 else float(str(each)) for each in found
        ]
    if known:
        classes = sorted(
            {*classes, *(map(class_name, known) if column.kind == Kind.TEXT else known)}
        )
    if len(classes) > limits.CLASSES:
        raise LimitExceeded(
            f"the target {column.name!r} has over {limits.CLASSES} classes, which is the limit"
        )
    if len(classes) < 2:
        held = f"only one class, {classes[0]!r:.60}" if classes else "no class"
        raise InvalidInput(f"the target {column.name!r} has {held}: there is nothing to tell apart")
    return tuple(classes)


def numbered(column: Column, classes: Sequence[Class]) -> Callable[[RowIndex], np.ndarray]:
    """Reads rows as their classes' places. A missing cell stays NaN, and an infinite one so."""
    if column.kind == Kind.TEXT:
        places = {name: at for at, name in enumerate(classes)}
        by_code = np.array([*(places.get(each, np.nan) for each in column.categories), np.nan])
        return lambda rows: by_code[column.values[rows]]
    numbers = np.array(classes, column.values[:0].dtype)

    def of_numbers(rows: RowIndex) -> np.ndarray:
        cells = column.values[rows]
        return np.where(np.isfinite(cells), np.searchsorted(numbers, cells), cells)

    return of_numbers


def is_yes_or_no(column: Column) -> bool:
    """Whether it holds both 0 and 1, and no other number."""
    seen = np.zeros(2, bool)
    for cells in (column.values[chunk] for chunk in chunks(len(column.values), 2**14)):
        matches = cells == np.arange(2)[:, None]
        if not (matches.any(axis=0) | np.isnan(cells)).all():
            return False
        seen |= matches.any(axis=1)
    return bool(seen.all())


def _refuse_strays(name: str, texts: Sequence[str]) -> None:
    words = [each for each in texts if not _is_number(each)]
    if 0 < len(words) < len(texts) / 2:
        raise InvalidInput(
            f"the target {name!r} holds numbers, but also {words[0][:60]!r}: mend that cell, name "
            "it as missing, or give classify if these are classes"
        )


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
