"""Jobs stored in format 1, which go on from their newest model.

Their checkpoints number inputs that they do not define, so only the history is read. Their rows
keep their splits, or the model would be measured on rows that it was trained on.
"""

from dataclasses import dataclass, replace

import numpy as np

from flashctl.table import Table
from flashd.data.columns import chunks, find
from flashd.data.keys import Rank
from flashd.data.splits import SplitRule, cuts_for, groups_of, held_out_rows, rank_of, usable_rows
from flashd.model.model import Model
from flashd.staging.goal import Goal
from flashd.staging.options import TrainingOptions
from flashd.staging.packing import unpacked
from flashd.training.checkpoint import Checkpoint, Part
from flashd.training.summary import Fusion

FORMAT = 1


@dataclass(frozen=True)
class _Progress:
    history: tuple[Fusion, ...] = ()
    budget_start: float = 0.0


def upgraded(stored: bytes, model: Model, table: Table, options: TrainingOptions) -> Checkpoint:
    """With its history, its splits and its newest model as the foundation, and no search yet."""
    progress = unpacked(stored[1:], _Progress)
    rows, _ = usable_rows(table, options.target, options.weight)
    rule = SplitRule(options.seed, options.group, options.split_by, version=FORMAT)
    held = held_out_rows(len(rows), options.validation_fraction, options.test_share)
    if options.group is None and options.split_by is None:
        cuts: tuple[float, ...] | None = (0.5 - sum(held), 0.5 - held[1])
    else:
        cuts = cuts_for(rank(rule, table, rows, options), rows, *held, not options.test_share)
    assert cuts
    part = Part(Goal(options.target), replace(rule, cuts=cuts))
    return Checkpoint(
        (part,),
        history=progress.history,
        budget_start=progress.budget_start,
        foundation=model.to_json(),
        foundation_rmse=progress.history[-1].validation_rmse,
    )


def rank(rule: SplitRule, table: Table, rows: np.ndarray, options: TrainingOptions) -> Rank:
    rng = np.random.default_rng(rule.seed)
    if rule.split_by is not None:
        return rank_of(rule, table, rows)
    if rule.group is None:
        places = np.empty(table.rows, rows.dtype)
        places[rng.permutation(rows)] = np.arange(len(rows), dtype=rows.dtype)
        return lambda part: -places[part].astype(np.float64)
    count, number = groups_of(find(table, rule.group), rows)
    sizes, first, ranks = np.zeros(count, np.int64), np.full(count, rows[-1]), np.empty(count)
    for chunk in chunks(len(rows)):
        np.add.at(sizes, groups := number(rows[chunk]), 1)
        np.minimum.at(first, groups, rows[chunk])
    ranks[np.argsort(first)] = rng.random(count)
    held = held_out_rows(len(rows), options.validation_fraction, options.test_share)
    ranks = np.where(sizes > 2 * max(held), -sizes - ranks, ranks)
    return lambda part: ranks[number(part)]
