"""A model's held-out predictions, in the plots that suit its kind."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from flashctl.report.axes import Axis, axis_of
from flashctl.report.charts import COLOURS, GREY, Plot, figure_of
from flashctl.results import Cells, Job, JobDetails
from flashctl.words import counted

_GROUPS, _MOST_TIMES, _CURVE_POINTS = 10, 400, 200


class _Points(NamedTuple):
    name: str
    actual: np.ndarray
    predicted: np.ndarray


def quality_figures(job: Job, details: JobDetails) -> Iterator[Element]:
    name = details.classes[-1] if details.classes else job.target
    outputs = [(o.name, o.actual, o.predicted) for o in details.outputs if o.actual] or [
        (name, details.actual, details.predicted)
    ]
    points = [_Points(name, np.array(a), np.array(p)) for name, a, p in outputs[: len(COLOURS)]]
    if details.order:
        yield from _over_time(details.order, points[0])
    if details.classes or (job.loss == "log loss" and np.isin(details.actual, (0, 1)).all()):
        yield from (_calibration(points), _roc(points), _lift(points))
    elif job.loss.endswith("deviance") or job.loss == "log loss":
        yield from map(_against_expected, points)
    elif not details.order:
        for each in points:
            yield from _scatters(each)


def _scatters(points: _Points) -> Iterator[Element]:
    name, actual, predicted = points
    both = np.append(actual, predicted)
    plot = Plot(f"Predicted against actual {name}", Axis("actual", both), Axis("predicted", both))
    plot.dots(zip(actual, predicted, strict=True))
    plot.guide([(both.min(), both.min()), (both.max(), both.max())])
    yield figure_of(
        plot.svg, f"{counted(len(actual), 'held-out row')}. A perfect model lies on the line."
    )
    plot = Plot(
        f"Residuals of {name}",
        Axis("predicted", predicted),
        Axis("actual less predicted", [0, *(actual - predicted)]),
    )
    plot.dots(zip(predicted, actual - predicted, strict=True))
    plot.guide([(predicted.min(), 0), (predicted.max(), 0)])
    yield figure_of(plot.svg, "A pattern here is something that the model has missed.")


def _grouped(points: _Points) -> np.ndarray:
    """[(predicted, actual, its standard error), group], of equal groups in order of prediction."""
    order = points.predicted.argsort(kind="stable")
    groups = np.array_split(order, max(min(_GROUPS, len(order) // 10), 1))
    return np.array(
        [
            (
                points.predicted[g].mean(),
                points.actual[g].mean(),
                points.actual[g].std() / len(g) ** 0.5,
            )
            for g in groups
        ]
    ).T


def _means_plot(title: str, labels: tuple[str, str], series: Sequence[_Points]) -> Plot:
    grouped = list(map(_grouped, series))
    ends = [
        0,
        *(value for x, y, error in grouped for value in (*x, *(y + error * (len(series) == 1)))),
    ]
    plot = Plot(title, *(Axis(label, ends) for label in labels))
    plot.guide([(0, 0), (max(ends), max(ends))])
    for each, (x, y, error), colour in zip(series, grouped, COLOURS, strict=False):
        plot.error_bars(zip(x, y, strict=True), error, colour)
        plot.line(zip(x, y, strict=True), colour, each.name * (len(series) > 1))
        plot.dots(zip(x, y, strict=True), colour)
    return plot


def _calibration(series: Sequence[_Points]) -> Element:
    plot = _means_plot("Calibration", ("predicted probability", "share of the rows"), series)
    return figure_of(
        plot.svg,
        f"{counted(len(series[0].actual), 'held-out row')}, in groups. "
        "Honest probabilities lie on the line.",
    )


def _against_expected(points: _Points) -> Element:
    plot = _means_plot(
        f"Actual against expected {points.name}", ("expected, a row", "actual, a row"), [points]
    )
    totals = f"{points.actual.sum():,.6g} against {points.predicted.sum():,.6g} expected"
    return figure_of(
        plot.svg,
        f"{counted(len(points.actual), 'held-out row')} in groups, with standard errors. "
        f"In all, {totals}.",
    )


def _caught(points: _Points) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the class, and the others, at or above each probability, highest first."""
    ranks = np.unique(-points.predicted, return_inverse=True)[1]
    hits, misses = (
        np.append(0, np.bincount(ranks, each).cumsum())
        for each in (points.actual, 1 - points.actual)
    )
    kept = np.unique(np.linspace(0, len(hits) - 1, _CURVE_POINTS).astype(int))
    return hits[kept], misses[kept]


def _roc(series: Sequence[_Points]) -> Element:
    plot = Plot(
        "ROC",
        Axis("share of the others flagged", [0, 1]),
        Axis("share of the class caught", [0, 1]),
    )
    plot.guide([(0, 0), (1, 1)])
    for each, colour in zip(series, COLOURS, strict=False):
        hits, misses = _caught(each)
        plot.line(
            zip(misses / (misses[-1] or 1), hits / (hits[-1] or 1), strict=True), colour, each.name
        )
    return figure_of(
        plot.svg, "For every threshold on the probability. Guessing gives the diagonal."
    )


def _lift(series: Sequence[_Points]) -> Element:
    curves = []
    for hits, misses in map(_caught, series):
        shares = (hits + misses) / (hits[-1] + misses[-1])
        is_enough = shares >= 0.02
        curves.append((shares[is_enough], (hits / (hits[-1] or 1))[is_enough] / shares[is_enough]))
    plot = Plot(
        "Lift",
        Axis("share of the rows, likeliest first", [0, 1]),
        Axis("times the usual rate", [0, *(c.max() for _, c in curves)]),
    )
    plot.guide([(0, 1), (1, 1)])
    for each, curve, colour in zip(series, curves, COLOURS, strict=False):
        plot.line(zip(*curve, strict=True), colour, each.name)
    return figure_of(
        plot.svg, "How much more common the class is among the rows that the model ranks highest."
    )


def _over_time(order: Cells, points: _Points) -> Iterator[Element]:
    times = np.array(order.numbers)
    known = np.flatnonzero(np.isfinite(times))
    distinct, places = np.unique(times[known], return_inverse=True)
    places = places * min(len(distinct), _MOST_TIMES) // max(len(distinct), 1)
    along, actual, predicted = (
        np.bincount(places, each[known]) / np.bincount(places) for each in (times, *points[1:])
    )
    across = axis_of(order.name, order.kind, along)
    note = " Rows at about one time are averaged." * (len(along) < len(known))
    plot = Plot("Predictions over time", across, Axis(points.name, [*actual, *predicted]))
    plot.line(zip(along, actual, strict=True), GREY, "actual")
    plot.line(zip(along, predicted, strict=True), COLOURS[0], "predicted")
    yield figure_of(plot.svg, f"Each is from a model that had seen only earlier rows.{note}")
    plot = Plot(
        "Errors over time", across, Axis("actual less predicted", [0, *(actual - predicted)])
    )
    plot.guide([(value, 0) for value in (*along[:1], *along[-1:])])
    plot.dots(zip(along, actual - predicted, strict=True))
    yield figure_of(
        plot.svg, "Errors that grow or lean to one side show a change that the model missed."
    )
