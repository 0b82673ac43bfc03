"""Scores as the user sees them: predictions in the target's own units, and their measures."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flashd.data.splits import numbers
from flashd.losses.link import Link
from flashd.losses.measures import Measure, class_measures
from flashd.programs.program import variable
from flashd.programs.reference import evaluate
from flashd.staging.job_data import JobData
from flashd.staging.rows import Rows
from flashd.staging.views import centre_and_spread


class Scored(NamedTuple):
    """Rows, and a model's residuals on them, as a `Judge` has those."""

    rows: Rows
    residuals: np.ndarray


class Gauge:
    def __init__(self, data: JobData) -> None:
        self._data, self._link, self._chosen = data, data.loss.link, data.plan.loss
        self._plain = replace(
            self._chosen._replace(softened=None).at(data.target.scale), reach=np.inf
        )
        self.unit = data.target.spread  # of the errors, so that no square of them overflows
        if self._link is not Link.IDENTITY:
            self.unit = centre_and_spread(self.actual(data.sample))[1]

    def actual(self, rows: Rows) -> np.ndarray:
        return rows.target * self._exposures(rows)

    def scores(self, scored: Scored) -> np.ndarray:
        return scored.residuals * self._data.target.spread + self._link.scores(scored.rows.target)

    def errors(self, scored: Scored) -> np.ndarray:
        """Predictions less targets."""
        return self._in_units(scored) * self.unit

    def weights(self, rows: Rows) -> np.ndarray:
        """As the user gave them, and not by exposure."""
        return rows.weights / self._exposures(rows)

    def rmse(self, parts: Iterable[Scored]) -> float:
        squares = weight = 0.0
        for each in parts:
            weights = self.weights(each.rows)
            squares, weight = squares + weights @ self._in_units(each) ** 2, weight + weights.sum()
        return float(self.unit * np.sqrt(squares / weight))

    def loss(self, scored: Scored) -> float | None:
        """Its mean. None for squared error, which the RMSE gives."""
        if self._data.loss.is_squared:
            return None
        centre, spread = self._data.target.scale
        return self._loss(scored.rows, (self.scores(scored) - centre) / spread)

    def measures(self, scored: Scored) -> tuple[Measure, ...]:
        rows, centre = scored.rows, self._data.target.centre
        if self._link is Link.LOGIT and np.isin(rows.target, (0, 1)).all():
            chances, share = self._means(self.scores(scored)), self._means(np.array([centre]))[0]
            return class_measures(
                np.array([1 - chances, chances]),
                rows.target.astype(np.intp),
                rows.weights,
                np.array([1 - share, share]),
            )
        if (loss := self.loss(scored)) is None:
            return ()
        return (Measure(self._chosen.measure, loss, self._loss(rows, np.zeros(len(rows.target)))),)

    def _loss(self, rows: Rows, standardised: np.ndarray) -> float:
        total = self._data.aim(rows)._replace(loss=self._plain).total(standardised)
        return float(total / self.weights(rows).sum() * self._chosen.shown(self._data.target.scale))

    def _in_units(self, scored: Scored) -> np.ndarray:
        if self._link is Link.IDENTITY:
            return scored.residuals
        errors = self._means(self.scores(scored)) - scored.rows.target
        with np.errstate(over="ignore"):
            return np.fmin(errors * self._exposures(scored.rows) / self.unit, 1e50)

    def _means(self, scores: np.ndarray) -> np.ndarray:
        return evaluate(self._link.mean(variable(0)), scores[None])

    def _exposures(self, rows: Rows) -> np.ndarray | float:
        name = self._data.options.exposure
        return 1.0 if name is None else numbers(self._data.source.table, name, rows.places)
