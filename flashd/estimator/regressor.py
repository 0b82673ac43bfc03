"""`FlashRegressor`."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from flashctl.errors import InvalidInput
from flashctl.table import Table
from flashd.estimator.base import FlashEstimator
from flashd.estimator.inputs import target_columns, with_column
from flashd.model.model import Choice


class FlashRegressor(RegressorMixin, FlashEstimator):
    """Genetic programming on all cores or GPUs, fused into one model made of formulas.

    The keywords are the training options of `flashctl train`, with `random_state` for the seed.
    `device` is "auto", "cpu" or "gpu"; `n_jobs` counts threads, and is all cores by default;
    `cluster` is the address of a Ray cluster to train on, or "auto"; `verbose` prints progress.
    No test rows are held out unless `test_fraction` asks for them. `y` may have several columns.

    After `fit` there are `model_`, `summary_`, `front_`, `constants_`, `statement_` and
    `feature_importances_`.
    """

    _SETTLED: ClassVar[dict[str, Any]] = {"classify": False}

    def predict(self, X: Any, max_size: int | None = None, *, best: bool = False) -> np.ndarray:
        """From the served model, the best formula of at most `max_size` nodes, or the `best`."""
        return self._answers(X, Choice(max_size, best))

    def predict_interval(
        self, X: Any, level: float = 0.9, max_size: int | None = None, *, best: bool = False
    ) -> np.ndarray:
        """Bounds that hold that share of new targets, as a last axis of (lower, upper)."""
        model, choice, bounds = self._fitted(), Choice(max_size, best), []
        for rows in self._pieces(X):
            values = self._predict(rows, choice)
            widths = model.half_widths(level, rows, values, choice)
            answer = model.with_bounds(values, widths)
            bounds.append(np.moveaxis(np.array([answer.lower, answer.upper]), 0, -1))
        return np.concatenate(bounds)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _with_targets(
        self, inputs: Table, y: Any, names: Sequence[str] = ()
    ) -> tuple[Table, list[str]]:
        columns, given = target_columns(y), []
        if names and len(names) != len(columns):
            raise InvalidInput(f"y has {len(columns)} columns, and the model predicts {len(names)}")
        if {*names} == {own for own, _ in columns}:
            columns.sort(key=lambda each: names.index(each[0]))
        for at, (own, values) in enumerate(columns):
            inputs, name = with_column(inputs, names[at] if names else own, values, "y")
            given.append(name)
        return inputs, given
