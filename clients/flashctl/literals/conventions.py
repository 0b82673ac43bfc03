"""Choosing among the ways to read a column, such as day first and month first."""

from collections.abc import Callable, Iterable, Sequence

from flashctl.literals.texts import MISSING_VALUE

_ABSENT = frozenset(MISSING_VALUE)


class Misfit(ValueError):
    """A cell that no convention reads, or that two read differently."""


def read_alike[T](
    texts: Sequence[str],
    usual: Callable[[str], T | None],
    others: Iterable[Callable[[str], T | None]],
    missing: Sequence[str],
) -> list[T | None]:
    """The usual way if it reads every cell, or else the one other way that does.

    A way gives None for a cell that it cannot read. In the result, None is a missing cell.
    """
    cells = [text.strip() for text in texts]
    present = [cell for cell in cells if cell not in _ABSENT and cell not in missing]
    values = list(map(usual, present))
    if None in values:
        tried = [values, *(list(map(way, present)) for way in others)]
        values = min(tried, key=lambda each: each.count(None))
        if None in values:
            raise Misfit(repr(present[values.index(None)][:40]))
        for rival in (each for each in tried if None not in each):
            for cell, ours, theirs in zip(present, values, rival, strict=True):
                if ours != theirs:
                    raise Misfit(f"{cell[:40]!r}, which is ambiguous")
    return list(map(dict(zip(present, values, strict=True)).get, cells))
