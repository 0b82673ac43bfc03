"""How a finished model stands on held-out rows, and the points that its report plots."""

from collections.abc import Sequence

import numpy as np

from flashctl.table import Column, Kind, Table
from flashd.data.columns import find
from flashd.model.contents import Standing
from flashd.model.model import Model, chances_of
from flashd.model.scoring import class_losses, guess, number_losses, truth_of
from flashd.training.summary import Cells
from flashd.training.verdict import Answers

_PLOTTED, _LEAST_PLOTTED, _PLOTTED_OUTPUTS = 4000, 1000, 8  # points in all, and of one output


def standing_of(model: Model, at: int, answers: Answers, table: Table) -> Standing:
    """Of one target."""
    target, output = model.targets[at], model.outputs[at]
    truth = truth_of(model, target, target, table, answers.places)
    is_squared = output.loss.name == "squared"

    def error(values: np.ndarray | None) -> float | None:
        if values is None:
            return None
        losses = (
            class_losses(truth.places(model), values)
            if model.classes
            else number_losses(output, truth, values)
        )
        return float(np.average(losses, weights=truth.weights) ** (0.5 if is_squared else 1))

    def r_squared(values: np.ndarray | None) -> float | None:
        if values is None or not is_squared or not np.ptp(truth.values):
            return None
        mean = np.full(len(values), np.average(truth.values, weights=truth.weights))
        return 1 - min((error(values) or 0) / (error(mean) or 1), 1e9) ** 2

    guesses = (guess(output) or 0.0) * truth.exposures
    if model.classes:
        centres = [[each.scale.centre if each.scale else 0.0] for each in model.outputs]
        guesses = np.tile(chances_of(np.array(centres))[:, 0], (len(guesses), 1))
    return Standing(
        target,
        "RMSE" if is_squared else output.loss.measure,
        len(answers.places),
        error(answers.values) or 0.0,
        error(guesses) or 0.0,
        error(answers.linear),
        r_squared(answers.values),
        r_squared(answers.linear),
    )


def plotted_rows(answers: Answers, outputs: int) -> np.ndarray:
    count = max(_PLOTTED // outputs, _LEAST_PLOTTED)
    return np.unique(np.linspace(0, len(answers.places) - 1, count).astype(np.intp))


def points_of(
    model: Model, answers: Sequence[Answers], table: Table
) -> list[tuple[tuple[float, ...], ...]]:
    """Targets and predictions, for the first outputs. Those of a class are against the rest."""
    points: list[tuple[tuple[float, ...], ...]] = []
    for at in range(min(len(model.outputs), _PLOTTED_OUTPUTS)):
        own, target = (
            (answers[0], model.targets[0]) if model.classes else (answers[at], model.targets[at])
        )
        rows = plotted_rows(own, len(model.outputs))
        truth, values = truth_of(model, target, target, table, own.places[rows]), own.values[rows]
        actual = truth.values
        if model.classes:
            place = at + len(model.classes) - len(model.outputs)
            actual, values = (truth.places(model) == place) * 1.0, values[:, place]
        points.append(((*actual.tolist(),), (*values.tolist(),)))
    return points


def cells_at(table: Table, name: str, rows: np.ndarray) -> Cells:
    column: Column = find(table, name)
    if column.kind != Kind.TEXT:
        return Cells(column.name, column.kind.value, numbers=(*column.values[rows].tolist(),))
    texts = (column.categories[code] if code >= 0 else "" for code in column.values[rows].tolist())
    return Cells(column.name, column.kind.value, texts=(*texts,))
