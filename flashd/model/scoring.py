"""Predictions beside the truth, row by row, under a model's own loss."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.literals.rows import candidates
from flashctl.table import Table
from flashd.data.columns import RowIndex, find
from flashd.losses.measures import LEAST_CHANCE
from flashd.losses.named import NAMED
from flashd.model.contents import Contents, Output

_ALL = slice(None)


class Truth(NamedTuple):
    """Of one target. It is NaN where it is missing, and for classes an index into `texts`."""

    values: np.ndarray
    exposures: np.ndarray
    weights: np.ndarray
    texts: tuple[str, ...] = ()

    @property
    def is_known(self) -> np.ndarray:
        return ~np.isnan(self.values) & (self.weights > 0) & (self.exposures > 0)

    def take(self, rows: np.ndarray) -> Truth:
        return Truth(self.values[rows], self.exposures[rows], self.weights[rows], self.texts)

    def places(self, model: Contents) -> np.ndarray:
        """Of each row's class among the model's; -1 if it has no such class."""
        own = {name: at for at, name in enumerate(model.class_names)}
        return np.array([own.get(each, -1) for each in self.texts], int)[self.values.astype(int)]


def truth_of(
    model: Contents, target: str, column: str, table: Table, rows: RowIndex = _ALL
) -> Truth:
    """`column` holds the target. Weights count if the table has them."""
    inputs = model.training_inputs
    cells = inputs[target].read(find(table, column), rows)

    def numbers(name: str | None) -> np.ndarray:
        if name is None:
            return np.ones(len(cells.values))
        return inputs[name].read(find(table, name), rows).values.astype(np.float64)

    weight, sigma = (
        name if name and candidates([name], table.names)[0] else None for name in model.weighing
    )
    with np.errstate(divide="ignore"):
        weights = numbers(weight) / numbers(sigma) ** 2
    values = np.where(cells.values < 0, np.nan, cells.values) if model.classes else cells.values
    if np.isinf(values).any():
        raise InvalidInput(f"the target {column!r} is infinite in some row")
    if not (np.isfinite(weights) & (weights >= 0))[~np.isnan(values)].all():
        raise InvalidInput(f"{weight or sigma!r} is missing or gives no weight in some row")
    return Truth(values.astype(np.float64), numbers(model.exposure), weights, (*cells.categories,))


def class_losses(places: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """From `chances[row, class]`."""
    own = np.take_along_axis(chances, places[:, None], 1)[:, 0]
    return -np.log(np.maximum(own * (places >= 0), LEAST_CHANCE))


def number_losses(output: Output, truth: Truth, predictions: np.ndarray) -> np.ndarray:
    """Their weighted mean is the output's measure."""
    chosen, scale = output.loss, output.scale
    if chosen.name == "squared" or scale is None:
        return np.square(np.clip(predictions - truth.values, -1e150, 1e150))
    if chosen.name in NAMED and not NAMED[chosen.name].domain.holds(truth.values).all():
        words = NAMED[chosen.name].domain.words
        raise InvalidInput(f"the {chosen.name} loss needs a target that is {words} in every row")
    plain = replace(chosen._replace(softened=None).at(scale), reach=np.inf)
    scores = (output.link.scores(predictions / truth.exposures) - scale.centre) / scale.spread
    values = plain.values(scale.targets(output.link, truth.values / truth.exposures), scores)
    return values * truth.exposures * chosen.shown(scale)


def guess(output: Output) -> float | None:
    """The best constant of the training rows, as a rate or a chance under a link."""
    return None if output.scale is None else output.link.mean_of(output.scale.centre)
