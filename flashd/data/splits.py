"""Which rows train, which steer training, and which only judge the result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from flashctl import limits
from flashctl.errors import InvalidInput
from flashctl.table import Column, Kind, Table
from flashd.data.columns import Rows, chunks, find, sample

_MOST_CALIBRATION_ROWS = 2_000
_SAMPLE_ROWS = 2**20  # that place the cuts between ordered rows

# Rows are held out from the highest rank down, and rows of equal rank stay together.
Rank = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Splits:
    """Row numbers, each split in random order, so that any slice of it is a random sample."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    calibration: np.ndarray  # the test rows, or a small split of its own if there are none
    description: str
    without_target: int


def numbers(table: Table, name: str, rows: Rows) -> np.ndarray:
    """The target or the weights at those rows."""
    return np.asarray(find(table, name).values[rows], np.float64)


def split_rows(
    table: Table,
    *,
    target: str,
    seed: int,
    validation_fraction: float,
    test_fraction: float,
    group: str | None = None,
    split_by: str | None = None,
    weight: str | None = None,
) -> Splits:
    rows, without_target = _usable_rows(table, target, weight)
    validating = max(2, round(validation_fraction * len(rows)))
    judging = max(1, round(test_fraction * len(rows))) if test_fraction else _calibrating(len(rows))
    if len(rows) - validating - judging < 2:
        raise InvalidInput(f"these fractions leave too few of the {len(rows)} rows to train on")

    rng = np.random.default_rng(seed)
    order = _ordering_column(table, split_by) if split_by is not None else None
    if group is None and order is None:
        rng.shuffle(rows)
        judge, validation, train = np.split(rows, [judging, judging + validating])
        description = "at random"
    else:
        if group is not None:
            rank = _group_rank(find(table, group), rows, order, max(validating, judging), rng)
        elif order is not None:
            rank = _order_rank(order)
        cuts = _cuts(rank, rows, validating, judging, optional=not test_fraction)
        if cuts is None:
            raise InvalidInput(
                f"column {group or split_by!r} has too few distinct values to split the rows by"
            )
        train, validation, judge = _partition(rank, rows, cuts, rng)
        description = _describe(group, split_by)
    test = judge if test_fraction else judge[:0]
    calibration = judge if test_fraction else judge[:_MOST_CALIBRATION_ROWS]
    return Splits(train, validation, test, calibration, description, without_target)


def _calibrating(rows: int) -> int:
    """A 0.9 interval needs 9 rows and a 0.95 interval 19; a tiny table cannot spare them."""
    least = 19 if rows >= 190 else 9 if rows >= 45 else 0
    return min(max(least, rows // 20), _MOST_CALIBRATION_ROWS) if least else 0


def _describe(group: str | None, split_by: str | None) -> str:
    order = "at random" if split_by is None else f"by {split_by}, with the latest held out"
    return order if group is None else f"{order}, keeping each {group} in one split"


def _numeric(table: Table, name: str, role: str) -> Column:
    column = find(table, name)
    if column.kind != Kind.NUMBER:
        raise InvalidInput(f"the {role} column {name!r} must hold numbers, not {column.kind}s")
    return column


def _usable_rows(table: Table, target: str, weight: str | None) -> tuple[np.ndarray, int]:
    targets = _numeric(table, target, "target").values
    weights = _numeric(table, weight, "weight").values if weight is not None else None
    rows = np.empty(table.rows, np.int32 if table.rows < 2**31 else np.int64)
    count = without_target = 0
    for chunk in chunks(table.rows):
        _refuse(np.isinf(targets[chunk]), chunk, f"the target {target!r} is infinite")
        usable = ~np.isnan(targets[chunk])
        without_target += len(usable) - int(np.count_nonzero(usable))
        if weights is not None:
            bad = usable & ~(np.isfinite(weights[chunk]) & (weights[chunk] >= 0))
            _refuse(bad, chunk, f"the weight {weight!r} is missing, negative or infinite")
            usable &= weights[chunk] > 0
        found = np.flatnonzero(usable)
        rows[count : count + len(found)] = found + chunk.start
        count += len(found)
    if count < limits.MIN_ROWS:
        having = "a target" if weight is None else "a target and a weight above zero"
        raise InvalidInput(
            f"too few rows: training needs {limits.MIN_ROWS} with {having}, and there are {count}"
        )
    return rows[:count], without_target


def _refuse(bad: np.ndarray, chunk: slice, problem: str) -> None:
    if bad.any():
        raise InvalidInput(f"{problem} in data row {chunk.start + int(bad.argmax()) + 1:,}")


def _ordering_column(table: Table, name: str) -> Column:
    column = find(table, name)
    if column.kind == Kind.TEXT:
        raise InvalidInput(f"column {name!r} holds text: splitting by it needs numbers or times")
    return column


def _order_rank(order: Column) -> Rank:
    """A row with no place in the order counts as the earliest."""
    return lambda rows: np.fmax(order.values[rows], -np.inf, dtype=np.float64)


def _group_rank(
    group: Column, rows: np.ndarray, order: Column | None, most_held: int, rng: np.random.Generator
) -> Rank:
    """Groups rank by their latest row, or else at random. Rows with no group form one."""
    parts = [rows[chunk] for chunk in chunks(len(rows))]
    keys = np.unique(np.concatenate([np.unique(group.values[part]) for part in parts]))

    def groups_of(part: np.ndarray) -> np.ndarray:
        return np.searchsorted(keys, group.values[part])

    sizes = np.zeros(len(keys), np.int64)
    first = np.full(len(keys), rows[-1])
    ranks = np.full(len(keys), -np.inf)
    for part in parts:
        groups = groups_of(part)
        np.add.at(sizes, groups, 1)
        np.minimum.at(first, groups, part)
        if order is not None:
            np.maximum.at(ranks, groups, _order_rank(order)(part))
    if order is None:
        # Drawn in order of appearance, which no numbering of the groups can change.
        ranks[np.argsort(first)] = rng.random(len(keys))
        oversized = sizes > 2 * most_held
        ranks[oversized] = -sizes[oversized] - ranks[oversized]
    return lambda part: ranks[groups_of(part)]


def _cuts(
    rank: Rank, rows: np.ndarray, validating: int, judging: int, optional: bool
) -> list[float] | None:
    """The lowest ranks of the validation rows and, if there are any, of the judging rows."""
    ranks, counts = np.unique(rank(sample(rows, _SAMPLE_ROWS)), return_counts=True)
    held = np.cumsum(counts[::-1])[::-1] * (len(rows) / counts.sum())  # by a cut at each rank

    def nearest(wanted: int, start: int, stop: int) -> int:
        return start + int(np.abs(held[start:stop] - wanted).argmin())

    if judging and len(ranks) >= 3:
        upper = nearest(judging, 2, len(ranks))
        return [ranks[nearest(held[upper] + validating, 1, upper)], ranks[upper]]
    if optional and len(ranks) >= 2:
        return [ranks[nearest(validating, 1, len(ranks))]]
    return None


def _partition(
    rank: Rank, rows: np.ndarray, cuts: list[float], rng: np.random.Generator
) -> list[np.ndarray]:
    labels = np.empty(len(rows), np.uint8)
    for chunk in chunks(len(rows)):
        labels[chunk] = np.searchsorted(cuts, rank(rows[chunk]), side="right")
    splits = [rows[labels == label] for label in range(3)]
    for split in splits:
        rng.shuffle(split)
    return splits
