"""Models measured on rows whose targets are known, a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.table import Table
from flashd.data.columns import find, taken
from flashd.losses.link import Link
from flashd.losses.measures import Measure, mean_auc
from flashd.model.breakdown import Breakdown
from flashd.model.contents import Output
from flashd.model.model import Model, chances_of, check_level
from flashd.model.scoring import Truth, class_losses, guess, number_losses, truth_of
from flashd.model.significance import Differences

if TYPE_CHECKING:
    from flashd.backends.devices import Devices

_BEYOND_CHANCE = 0.05  # shared among the comparisons
_RANKED_CELLS = 2**22  # of probabilities that are kept for the AUC; beyond it, a sample


@dataclass(frozen=True)
class Score:
    model: int  # its place among those given
    target: str
    rows: int
    rmse: float
    bias: float | None  # the mean of predictions less targets
    coverage: float | None
    measures: tuple[Measure, ...]  # that of the first model's loss comes first


@dataclass(frozen=True)
class Comparison:
    """Of a later model with the first."""

    model: int
    target: str
    is_better: bool
    p_value: float
    is_beyond_chance: bool


class _Sums(NamedTuple):
    """Over rows, each but the first weighted. One that does not apply is NaN."""

    rows: np.ndarray
    weight: np.ndarray
    loss: np.ndarray
    guess_loss: np.ndarray
    square: np.ndarray
    guess_square: np.ndarray
    error: np.ndarray
    hit: np.ndarray
    guess_hit: np.ndarray
    covered: np.ndarray


class Evaluation:
    """All are measured by the first one's loss, weights and baseline.

    `columns` hold the targets, if their names are not the first model's.
    """

    def __init__(
        self, models: Sequence[Model], level: float, by: str | None, columns: Sequence[str]
    ) -> None:
        self._models, self._level, self._by, first = models, level, by, models[0]
        self._columns = columns or first.targets
        if len(self._columns) != len(first.targets):
            raise InvalidInput(f"give one column for each of the targets: {first.target}")
        for model in models:
            is_same = (
                len(model.targets) == len(first.targets)
                if columns
                else model.targets == first.targets
            )
            if not is_same or bool(model.classes) != bool(first.classes):
                raise InvalidInput(
                    f"a model of {model.target!r} cannot be compared with one of {first.target!r}: "
                    "they must have the same targets, as classes in both or in neither"
                )
        check_level(level)
        self._targets = [_Target(first, at, len(models)) for at in range(len(first.targets))]
        self.rows = self.rows_without_target = self.rows_of_new_classes = 0

    def add(self, table: Table, devices: Devices | None = None) -> None:
        first = self._models[0]
        truths = [
            truth_of(first, *pair, table) for pair in zip(first.targets, self._columns, strict=True)
        ]
        known = np.flatnonzero(np.any([each.is_known for each in truths], axis=0))
        by = self._by and find(table, self._by)
        self.rows += len(known)
        self.rows_without_target += table.rows - len(known)
        if not len(known):
            return
        rows = table if len(known) == table.rows else table.take(known)
        answers = [self._answer(model, rows, devices) for model in self._models]
        for at, (target, truth) in enumerate(zip(self._targets, truths, strict=True)):
            own = np.flatnonzero(truth.is_known[known])
            lines = [each[own] if first.classes else each[:, own, at] for each in answers]
            quantities = target.add(truth := truth.take(known[own]), self._models, lines)
            if by:
                target.breakdown.add(taken(by, known[own]), quantities)
        if first.classes:
            self.rows_of_new_classes += int(np.count_nonzero(truth.places(first) < 0))

    def scores(self) -> list[Score]:
        for column, target in zip(self._columns, self._targets, strict=True):
            if not np.any(target.sums):
                raise InvalidInput(f"no row has the target {column!r}")
        return [score for each in self._targets for score in each.scores(each.sums, each.areas())]

    def parts(self) -> list[tuple[str, list[Score]]]:
        return [
            (label, each.scores(sums))
            for each in self._targets
            for label, sums in each.breakdown.parts()
        ]

    def comparisons(self) -> list[Comparison]:
        bar = _BEYOND_CHANCE / max(len(self._targets) * (len(self._models) - 1), 1)
        return [
            Comparison(at, each.name, gap.mean < 0, gap.p_value, gap.p_value < bar)
            for each in self._targets
            for at, gap in enumerate(each.gaps, 1)
        ]

    def _answer(self, model: Model, rows: Table, devices: Devices | None) -> np.ndarray:
        """Probabilities [row, class], or else [(prediction, lower, upper), row, target]."""
        values = model.predict(rows, devices=devices)
        if model.classes:
            return values
        widths = np.full(values.shape, np.nan)
        if model.has_interval(self._level):
            widths = model.half_widths(self._level, rows, values)
        answer = model.with_bounds(values, widths)
        return np.reshape([values, answer.lower, answer.upper], (3, rows.rows, -1))  # type: ignore[arg-type]


class _Target:
    def __init__(self, first: Model, at: int, models: int) -> None:
        self.name, self._first = first.targets[at], first
        self._output: Output = first.outputs[at]
        self.sums: np.ndarray | float = 0.0  # each model's, one after another
        self.gaps, self.breakdown = [Differences() for _ in range(models - 1)], Breakdown()
        self._guess = guess(self._output)
        self._ranked: list[list[np.ndarray]] = [[] for _ in range(models)]
        self._kept_share, self._rng = 1.0, np.random.default_rng(0)

    def add(
        self, truth: Truth, models: Sequence[Model], answers: Sequence[np.ndarray]
    ) -> np.ndarray:
        """Returns the rows' quantities."""
        lots = self._rng.random(len(truth.values))
        each = []
        for model, answer, ranked in zip(models, answers, self._ranked, strict=True):
            own, chances, places = (self._of_classes if model.classes else self._of_numbers)(
                model, truth, answer
            )
            each.append(own)
            if chances is not None:
                ranked.append(
                    np.vstack([lots, places, truth.weights, chances.T])[:, lots < self._kept_share]
                )
        while sum(part.size for part in self._ranked[0]) > _RANKED_CELLS:
            self._kept_share /= 2
            self._ranked = [
                [p[:, p[0] < self._kept_share] for p in parts] for parts in self._ranked
            ]
        for gap, own in zip(self.gaps, each[1:], strict=True):
            gap.add(own.loss - each[0].loss, truth.weights)
        quantities = np.array([np.broadcast_arrays(*own) for own in each], float)
        quantities[:, 1:] *= truth.weights
        quantities = quantities.reshape(len(each) * len(_Sums._fields), -1)
        self.sums = self.sums + quantities.sum(axis=1)
        return quantities

    def areas(self) -> list[float | None]:
        tables = (np.hstack(parts) if parts else np.empty((4, 0)) for parts in self._ranked)
        return [mean_auc(each[3:], each[1].astype(int), each[2]) for each in tables]

    def scores(self, sums: np.ndarray | float, areas: Sequence[float | None] = ()) -> list[Score]:
        scores, loss = [], self._output.loss
        for at, line in enumerate(np.reshape(sums, (-1, len(_Sums._fields)))):
            mean, area = _Sums(*(line / line[1]).tolist()), areas[at] if areas else None
            rmse = Measure("RMSE", float(np.sqrt(mean.square)), float(np.sqrt(mean.guess_square)))
            measures = [
                *[Measure(loss.measure, float(mean.loss), float(mean.guess_loss))]
                * (loss.name != "squared"),
                *([] if area is None or np.isnan(mean.hit) else [Measure("AUC", area, 0.5)]),
                *[Measure("accuracy", float(mean.hit), float(mean.guess_hit))]
                * bool(np.isfinite(mean.hit)),
                *[rmse] * (not self._first.classes),
            ]
            bias, coverage = (None if np.isnan(x) else float(x) for x in (mean.error, mean.covered))
            scores.append(
                Score(at, self.name, round(line[0]), rmse.value, bias, coverage, (*measures,))
            )
        return scores

    def _of_numbers(
        self, model: Model, truth: Truth, answer: np.ndarray
    ) -> tuple[_Sums, np.ndarray | None, np.ndarray]:
        (values, lower, upper), actual = answer, truth.values
        if self._guess is None:  # which a file of version 1 lacks
            self._guess = float(np.average(actual, weights=truth.weights))
        guesses, ones = self._guess * truth.exposures, np.ones(len(actual))
        errors = np.clip([values - actual, guesses - actual], -1e150, 1e150)
        is_yes_or_no = self._output.link is Link.LOGIT and bool(np.isin(actual, (0, 1)).all())
        sums = _Sums._make(
            [
                ones,
                ones,
                *(number_losses(self._output, truth, each) for each in (values, guesses)),
                *errors**2,
                errors[0],
                *np.where(is_yes_or_no, (np.array([values, guesses]) > 0.5) == actual, np.nan),
                np.where(np.isnan(lower), np.nan, (lower <= actual) & (actual <= upper)),
            ]
        )
        return sums, np.column_stack([1 - values, values]) if is_yes_or_no else None, actual

    def _of_classes(
        self, model: Model, truth: Truth, chances: np.ndarray
    ) -> tuple[_Sums, np.ndarray | None, np.ndarray]:
        first, places, ones = self._first, truth.places(model), np.ones(len(chances))
        centres = [[each.scale.centre if each.scale else 0.0] for each in first.outputs]
        guesses = np.tile(chances_of(np.array(centres))[:, 0], (len(chances), 1))
        both = ((places, chances), (truth.places(first), guesses))
        errors = [own - (at[:, None] == np.arange(own.shape[1])) for at, own in both]
        sums = _Sums._make(
            [
                ones,
                ones,
                *(class_losses(*each) for each in both),
                *(np.mean(each**2, axis=1) for each in errors),
                errors[0][:, 1] if len(model.classes) == 2 else np.nan * ones,
                *(own.argmax(axis=1) == at for at, own in both),
                np.nan * ones,
            ]
        )
        return sums, chances, places
