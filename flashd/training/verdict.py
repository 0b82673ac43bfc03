"""Whether an updated model is as good as the served one, on rows that neither has learnt from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flashctl.table import Table
from flashd.data.columns import chunks
from flashd.model.model import Model
from flashd.model.scoring import class_losses, number_losses, truth_of

_CELLS_AT_ONCE = 2**22
_ROUNDING = 1e-9  # of the targets' size, within which two errors are equal


class Answers(NamedTuple):
    """Predictions of one target, each from a model that had not learnt from that row."""

    places: np.ndarray  # in the table
    values: np.ndarray  # for classes, the probabilities [row, class]
    are_test_rows: bool = False  # which nothing is ever trained on while the rule of splits stays
    linear: np.ndarray | None = None  # the same from a linear model
    first_fair: int = 0  # those before it are only for plots: their model stands in for no update

    def from_row(self, first: int) -> Answers:
        kept = self.first_fair + np.flatnonzero(self.places[self.first_fair :] >= first)
        return Answers(self.places[kept], self.values[kept])


@dataclass(frozen=True)
class Verdict:
    measure: str
    compared_rows: int
    served_error: float | None  # None if there are no rows to compare on
    updated_error: float | None
    is_as_good: bool


def verdict_of(updated: Model, answers: Sequence[Answers], served: Model, table: Table) -> Verdict:
    """`answers` are by target. Several targets are pooled, as in a job's errors."""
    measures = {each.loss.measure for each in updated.outputs}
    is_squared = all(each.loss.name == "squared" for each in updated.outputs)
    measure = "RMSE" if is_squared else measures.pop() if len(measures) == 1 else "loss"
    losses, sizes = [], []
    for at, (places, values, *_) in enumerate(answers):
        if not len(places):
            continue
        truth = truth_of(updated, updated.targets[at], updated.targets[at], table, places)
        parts = chunks(len(places), 1 + _CELLS_AT_ONCE // len(table.columns))
        before = np.concatenate([served.predict(table.take(places[each])) for each in parts])
        if updated.classes:
            pair = (
                class_losses(truth.places(served), before),
                class_losses(truth.places(updated), values),
            )
        else:
            output, before = updated.outputs[at], before.reshape(len(places), -1)[:, at]
            pair = number_losses(output, truth, before), number_losses(output, truth, values)
            sizes.append(np.abs(truth.values).max())
        losses.append(np.average(pair, axis=1, weights=truth.weights))
    if not losses:
        return Verdict(measure, 0, None, None, False)
    before, after = (np.mean(losses, axis=0) ** (0.5 if is_squared else 1)).tolist()
    slack = _ROUNDING * (max(sizes) if is_squared else before)
    count = max(len(each.places) for each in answers)
    return Verdict(measure, count, before, after, bool(after <= before + slack))
