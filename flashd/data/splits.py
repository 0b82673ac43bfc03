"""Which rows train, which steer training, and which only judge the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from flashctl import limits
from flashctl.errors import InvalidInput
from flashctl.table import Column, Kind, Table
from flashd.data.columns import RowIndex, chunks, find, sample
from flashd.data.keys import Rank, choose_key, ranks_at_random
from flashd.data.shuffling import shuffle
from flashd.data.strata import CUTS, strata_of, stratified

_MOST_CALIBRATION_ROWS = 2_000
_SAMPLE_ROWS = 2**20  # that place the cuts
_SURVEYED_ROWS, _SURVEYED_CELLS = 2**13, 2**22  # that show whether repeated rows are copies
# A row that makes up this much of a table is a common case of it, and no accident of copying.
_COMMON_SHARE, _COMMON_ROWS = 0.05, 20


@dataclass(frozen=True)
class SplitRule:
    """Gives a row its split whatever other rows there are, so adding rows moves none.

    Rows are ranked, and held out from the highest rank down.
    """

    seed: int
    group: str | None = None
    split_by: str | None = None
    key: tuple[str, ...] = ()  # with neither, the columns in which copies agree
    oversized: tuple[float, ...] = ()  # the ranks of groups or keys too large to hold out
    cuts: tuple[float, ...] = ()  # the lowest ranks of the validation and of the judging rows
    version: int = 2  # of the ranking
    # Whether formulas learn from the held-out rows too. With no cuts, none are held out at all.
    learns_from_all: bool = False
    # The column that numbers the classes, if the splits keep their shares, and each class's cuts.
    stratified_by: str | None = None
    strata: tuple[tuple[float, float], ...] = ()

    @property
    def together(self) -> tuple[str, ...]:
        """The columns in which rows agree that stay together."""
        return next(((name,) for name in (self.group, self.split_by) if name is not None), self.key)


@dataclass(frozen=True)
class Splits:
    """Row numbers, each split in random order, so that any slice of it is a random sample."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    calibration: np.ndarray  # the test rows, or a small split of its own if there are none
    rank: Rank
    has_copies: bool = False  # whether rows of equal rank are one observation
    learns_from_all: bool = False

    @property
    def is_whole(self) -> bool:
        """Whether no row is held out, so that the training rows must stand in for the others."""
        return self.validation is self.train


def numbers(table: Table, name: str, rows: RowIndex) -> np.ndarray:
    """The target or the weights at those rows."""
    return np.asarray(find(table, name).values[rows], np.float64)


def usable_rows(
    table: Table, target: str, weight: str | None, is_sigma: bool = False
) -> tuple[np.ndarray, int]:
    """Those with a target and some weight, and how many have no target."""
    targets = numeric(table, target, "target").values
    role, faults = ("error bar", "zero, negative") if is_sigma else ("weight", "negative")
    weights = numeric(table, weight, role).values if weight is not None else None
    rows = np.empty(table.rows, np.int32 if table.rows < 2**31 else np.int64)
    count = without_target = 0
    for chunk in chunks(table.rows):
        refuse(np.isinf(targets[chunk]), chunk, f"the target {target!r} is infinite")
        usable = ~np.isnan(targets[chunk])
        without_target += len(usable) - int(np.count_nonzero(usable))
        if weights is not None:
            bad = usable & ~(np.isfinite(weights[chunk]) & (weights[chunk] >= 0))
            bad |= usable & (weights[chunk] == 0) & is_sigma
            refuse(bad, chunk, f"the {role} {weight!r} is missing, {faults} or infinite")
            usable &= weights[chunk] > 0
        found = np.flatnonzero(usable)
        rows[count : count + len(found)] = found + chunk.start
        count += len(found)
    if count < limits.MIN_ROWS:
        having = "a target" if weight is None or is_sigma else "a target and a weight above zero"
        raise InvalidInput(
            f"too few rows: training needs {limits.MIN_ROWS} with {having}, and there are {count}"
        )
    return rows[:count], without_target


def learn_rule(
    table: Table,
    rows: np.ndarray,
    *,
    target: str,
    seed: int,
    validation_fraction: float,
    test_fraction: float,
    group: str | None = None,
    split_by: str | None = None,
    ignored: Sequence[str] = (),
    holds_out: bool = True,
    classes: int = 0,
    needs_intervals: bool = True,
) -> SplitRule:
    """The rule that holds out those shares of the rows, if any. `ignored` columns are no inputs.

    The target numbers so many `classes`, if it is not 0.
    """
    validating, judging = (
        held_out_rows(len(rows), validation_fraction, test_fraction) if holds_out else (0, 0)
    )
    if not (test_fraction or needs_intervals):
        validating, judging = validating + judging, 0
    key: tuple[str, ...] = ()
    oversized: tuple[float, ...] = ()
    many = sample(rows, _SAMPLE_ROWS)
    if group is not None and split_by is None:
        limit = 2 * max(validating, judging) / len(rows) * len(many)
        oversized = _ranks_beyond(limit, ranks_at_random([find(table, group)], seed)(many))
    elif split_by is None:
        others = {find(table, name).name for name in (target, *ignored)}
        inputs = [column for column in table.columns if column.name not in others]
        surveyed = sample(rows, min(_SURVEYED_ROWS, _SURVEYED_CELLS // len(table.columns)))
        key = choose_key(inputs, find(table, target), surveyed)
        ranks = ranks_at_random([find(table, name) for name in key], seed)(surveyed)
        oversized = _ranks_beyond(max(_COMMON_ROWS, _COMMON_SHARE * len(surveyed)), ranks)
    if not holds_out:
        return SplitRule(seed, group, split_by, key, oversized, learns_from_all=True)
    rule = SplitRule(seed, group, split_by, key, oversized)
    rank = rank_of(rule, table, rows)
    if classes and group is None and split_by is None:
        own, shares = numbers(table, target, many), np.array([validating, judging]) / len(rows)
        strata = strata_of(rank(many), own.astype(np.intp), classes, *shares)
        by_class = replace(rule, cuts=CUTS, stratified_by=target, strata=strata)
        held_out = np.bincount(rank_of(by_class, table, rows)(many).astype(np.intp), minlength=3)
        if held_out[1] >= 2 and held_out[2] >= bool(judging):  # or the classes are all too small
            return by_class
    cuts = cuts_for(rank, rows, validating, judging, optional=not test_fraction)
    if cuts is None:
        raise InvalidInput(
            f"column {group or split_by!r} has too few distinct values to split the rows by"
        )
    return replace(rule, cuts=cuts)


def held_out_rows(rows: int, validation_fraction: float, test_fraction: float) -> tuple[int, int]:
    """How many rows validate, and how many test or calibrate."""
    if rows < limits.MIN_SPLIT_ROWS:
        raise InvalidInput(
            f"too few rows: holding some out needs {limits.MIN_SPLIT_ROWS}, and there are {rows}. "
            "The preset auto needs no more than 4, without group, split_by or a test_fraction"
        )
    validating = max(2, round(validation_fraction * rows))
    judging = max(1, round(test_fraction * rows)) if test_fraction else _calibrating(rows)
    if rows - validating - judging < 2:
        raise InvalidInput(f"these fractions leave too few of the {rows} rows to train on")
    return validating, judging


def rank_of(rule: SplitRule, table: Table, rows: np.ndarray) -> Rank:
    if rule.split_by is not None:
        order = _order_rank(table, rule.split_by)
        return order if rule.group is None else _latest_in(find(table, rule.group), order, rows)
    by_key = ranks_at_random([find(table, name) for name in rule.together], rule.seed)
    by_row = ranks_at_random((), rule.seed)

    def rank(part: np.ndarray) -> np.ndarray:
        ranks = by_key(part)
        for place, each in enumerate(rule.oversized):
            # A large group trains, the largest most surely. A common row goes in every split.
            found = ranks == each
            ranks[found] = by_row(part[found]) if rule.group is None else -1 - place
        return ranks

    if rule.stratified_by is None:
        return rank
    return stratified(rank, partial(numbers, table, rule.stratified_by), rule.strata)


def cuts_for(
    rank: Rank, rows: np.ndarray, validating: int, judging: int, optional: bool
) -> tuple[float, ...] | None:
    """The lowest ranks of the validation rows and, if there are any, of the judging rows."""
    ranks, counts = np.unique(rank(sample(rows, _SAMPLE_ROWS)), return_counts=True)
    held = np.cumsum(counts[::-1])[::-1] * (len(rows) / counts.sum())  # by a cut at each rank

    def nearest(wanted: int, start: int, stop: int) -> int:
        return start + int(np.abs(held[start:stop] - wanted).argmin())

    if judging and len(ranks) >= 3:
        upper = nearest(judging, 2, len(ranks))
        return float(ranks[nearest(held[upper] + validating, 1, upper)]), float(ranks[upper])
    if optional and len(ranks) >= 2:
        return (float(ranks[nearest(validating, 1, len(ranks))]),)
    return None


def partition(rank: Rank, rows: np.ndarray, cuts: Sequence[float], seed: int) -> list[np.ndarray]:
    """The rows below the first cut, and from each cut on, each part in random order."""
    labels = np.empty(len(rows), np.uint8)
    for chunk in chunks(len(rows)):
        labels[chunk] = np.searchsorted(cuts, rank(rows[chunk]), side="right")
    parts = [rows[labels == label] for label in range(len(cuts) + 1)]
    for part in parts:
        shuffle(part, seed)
    return parts


def split_rows(rank: Rank, rows: np.ndarray, rule: SplitRule, has_test: bool) -> Splits:
    train, *held_out = partition(rank, rows, rule.cuts, rule.seed)
    validation, judge, *_ = [*held_out, rows[:0]] if held_out else [train, train]
    has_test &= not rule.learns_from_all
    test = judge if has_test else judge[:0]
    calibration = judge if has_test else judge[:_MOST_CALIBRATION_ROWS]
    return Splits(train, validation, test, calibration, rank, bool(rule.key), rule.learns_from_all)


def describe(rule: SplitRule) -> str:
    if rule.learns_from_all:
        return "formulas learn from every row, and their errors are those of leaving each out"
    order = "at random, keeping the classes' shares" if rule.strata else "at random"
    if rule.split_by is not None:
        order = f"by {rule.split_by}, with the latest held out"
    return order if rule.group is None else f"{order}, keeping each {rule.group} in one split"


def _calibrating(rows: int) -> int:
    """A 0.9 interval needs 9 rows and a 0.95 interval 19; a tiny table cannot spare them."""
    least = 19 if rows >= 190 else 9 if rows >= 45 else 0
    return min(max(least, rows // 20), _MOST_CALIBRATION_ROWS) if least else 0


def numeric(table: Table, name: str, role: str) -> Column:
    column = find(table, name)
    if column.kind != Kind.NUMBER:
        raise InvalidInput(f"the {role} column {name!r} must hold numbers, not {column.kind}s")
    return column


def refuse(bad: np.ndarray, chunk: slice, problem: str) -> None:
    if bad.any():
        raise InvalidInput(f"{problem} in data row {chunk.start + int(bad.argmax()) + 1:,}")


def _ranks_beyond(limit: float, ranks: np.ndarray) -> tuple[float, ...]:
    """Those that occur more often than the limit, the most frequent last."""
    distinct, counts = np.unique(ranks, return_counts=True)
    frequent = np.flatnonzero(counts > limit)
    return tuple(distinct[frequent[np.argsort(counts[frequent], kind="stable")]].tolist())


def _order_rank(table: Table, name: str) -> Rank:
    """A row with no place in the order counts as the earliest."""
    order = find(table, name)
    if order.kind == Kind.TEXT:
        raise InvalidInput(f"column {name!r} holds text: splitting by it needs numbers or times")
    return lambda rows: np.fmax(order.values[rows], -np.inf, dtype=np.float64)


def groups_of(group: Column, rows: np.ndarray) -> tuple[int, Callable[[np.ndarray], np.ndarray]]:
    """How many groups the rows have, and a row's group by number. Rows with no group form one."""
    parts = (np.unique(group.values[rows[chunk]]) for chunk in chunks(len(rows)))
    keys = np.unique(np.concatenate(list(parts)))
    return len(keys), lambda part: np.searchsorted(keys, group.values[part])


def _latest_in(group: Column, order: Rank, rows: np.ndarray) -> Rank:
    count, number = groups_of(group, rows)
    latest = np.full(count, -np.inf)
    for chunk in chunks(len(rows)):
        np.maximum.at(latest, number(rows[chunk]), order(rows[chunk]))
    return lambda part: latest[number(part)]
