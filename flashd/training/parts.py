"""How each target's rows are split: by a new rule, or by one that an earlier job left."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flashctl import limits
from flashctl.errors import InvalidInput
from flashctl.table import Table
from flashd.data import splits as splitting
from flashd.data.classes import is_yes_or_no
from flashd.data.columns import find
from flashd.staging.forecast.origins import choose_windows, with_origin_among
from flashd.staging.forms import complete_rows
from flashd.staging.goal import Goal
from flashd.staging.options import TrainingOptions
from flashd.staging.window import in_window
from flashd.training import format_1
from flashd.training.checkpoint import Part

# Up to so many rows, a split would cost a formula more than it could tell of it. Below the second
# number, too few could be held out to show that chains do better.
_FEW_ROWS, _ROWS_FOR_CHAINS = 256, 50


class Posed(NamedTuple):
    """One target's view of the job."""

    table: Table
    options: TrainingOptions
    rows: np.ndarray  # that can be learnt from
    left_out: int

    @staticmethod
    def of(goal: Goal, table: Table, options: TrainingOptions) -> Posed:
        table, options = goal.posed(table, options)
        rows, left_out = splitting.usable_rows(
            table, options.target, options.weighing, is_sigma=options.sigma is not None
        )
        if options.window and options.split_by:
            rows = in_window(options.window, find(table, options.split_by), rows)
        complete = rows if options.form is None else complete_rows(table, options, rows)
        return Posed(table, options, complete, left_out + len(rows) - len(complete))


def first_part(goal: Goal, posed: Posed, is_founded: bool = False) -> Part:
    """A foundation is only left for a model that does better on held-out rows."""
    table, options, rows, _ = posed
    if is_founded and len(rows) < limits.MIN_SPLIT_ROWS:
        raise InvalidInput(
            f"too few rows: going on from a model without its own rows needs "
            f"{limits.MIN_SPLIT_ROWS}, and there are {len(rows)}"
        )
    is_free = (
        not (options.test_fraction or options.group or options.split_by or is_founded)
        and options.preset == "auto"
    )
    is_whole = is_free and (bool(options.form) or len(rows) < _ROWS_FOR_CHAINS)
    has_two_values = goal.loss == "logistic" and is_yes_or_no(find(table, goal.target))
    rule = splitting.learn_rule(
        table,
        rows,
        target=options.target,
        seed=options.seed,
        validation_fraction=options.validation_fraction,
        test_fraction=options.test_share,
        group=options.group,
        split_by=options.split_by,
        ignored=(*options.exclude, *filter(None, [options.weighing])),
        holds_out=not is_whole,
        needs_intervals=not goal.classes,
        classes=len(goal.classes) or 2 * has_two_values,
    )
    is_plain = goal.loss == "squared"
    rule = replace(
        rule, learns_from_all=is_whole or (is_free and is_plain and len(rows) <= _FEW_ROWS)
    )
    # A forecast's trend and seasons are fitted by least squares, and heed no constraint.
    is_by_least_squares = is_plain and options.preset == "auto" and not options.is_constrained
    if options.split_by is None or options.form or not is_by_least_squares:
        return Part(goal, rule, ruled_rows=table.rows)
    rank, has_test = splitting.rank_of(rule, table, rows), bool(options.test_share)
    windows = choose_windows(rank, rows, rule.cuts, options.validation_fraction, has_test)
    return Part(goal, rule, windows, table.rows)


def next_part(
    goal: Goal, posed: Posed, earlier: Part | None, unseen_rows: int, is_founded: bool
) -> Part:
    """For an update. The served model has not seen so many of the last rows."""
    if earlier and earlier.goal == goal:
        rule = earlier.rule
        if not (rule.learns_from_all or rule.split_by or rule.version == format_1.FORMAT):
            return earlier
    part, (table, _, rows, _) = first_part(goal, posed, is_founded), posed
    unseen = rows[rows.searchsorted(table.rows - unseen_rows) :]
    if not (part.windows and len(unseen)):
        return part
    rank = splitting.rank_of(part.rule, table, rows)
    return replace(part, windows=with_origin_among(part.windows, rank, unseen))
