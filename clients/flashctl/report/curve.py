"""A model of one or two inputs, drawn over its data."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from flashctl.errors import InvalidInput
from flashctl.report.axes import Axis, axis_of
from flashctl.report.charts import COLOURS, GREY, Plot, figure_of
from flashctl.report.findings import Findings
from flashctl.results import Cells, JobDetails, Prediction
from flashctl.words import counted, figure

_POINTS, _LEVEL, _MOST_CURVES = 240, 0.9, 5


def has_curve(findings: Findings) -> bool:
    return bool(
        findings.job.details
        and any(each.numbers for each in _inputs(findings, findings.job.details))
    )


def curve_figures(findings: Findings, details: JobDetails) -> Iterator[Element]:
    inputs = _inputs(findings, details)
    target, *sigma = details.data[len(inputs) :]
    strengths = (
        {each.name: each.strength for each in findings.effects.effects} if findings.effects else {}
    )
    along, *others = sorted(
        inputs,
        key=lambda c: (
            len(set(c.numbers)) <= _MOST_CURVES,
            not c.numbers,
            -strengths.get(c.name, 0),
        ),
    )
    x, y = np.array(along.numbers), np.array(target.numbers)
    across = axis_of(along.name, along.kind, x, may_log=True)
    ends = np.nanmin(x[np.isfinite(x)]), np.nanmax(x[np.isfinite(x)])
    grid = (np.geomspace if across.is_log else np.linspace)(*ends, _POINTS)
    groups = _groups(others[0]) if others else [("", np.ones(len(x), bool), None)]
    curves = [_curve(findings, replace(along, numbers=(*grid,)), fixed) for _, _, fixed in groups]
    reach = np.ptp(y) / 4
    bounds = [each for curve in curves for each in (curve.lower, curve.upper) if each is not None]
    shown = np.concatenate([y, *(each.clip(y.min() - reach, y.max() + reach) for each in bounds)])
    up = Axis(target.name, y, may_log=across.is_log or y.max() > 1e3 * y.min())
    plot = Plot(
        f"{target.name} against {along.name}", across, up if up.is_log else Axis(target.name, shown)
    )

    predicted = findings.predict(findings.table(inputs), None, False).values
    scale, misses = (
        (100 / predicted, "% from the model")
        if up.is_log and predicted.min() > 0
        else (np.ones(len(y)), "actual less predicted")
    )
    errors = (y - predicted) * scale
    sizes = np.array(sigma[0].numbers) if sigma else np.zeros(len(y))
    residuals = Plot(
        "Residuals", across, Axis(misses, [0, *(errors - sizes * scale), *(errors + sizes * scale)])
    )
    residuals.guide([(ends[0], 0), (ends[1], 0)])
    rest = ~np.any([rows for _, rows, _ in groups], axis=0)
    for (name, rows, _), colour in zip(
        [*groups, ("", rest, None)], [*COLOURS[: len(groups)], GREY], strict=True
    ):
        for each, values, bars in ((plot, y, sizes), (residuals, errors, sizes * scale)):
            if sigma:
                each.error_bars(zip(x[rows], values[rows], strict=True), bars[rows], colour)
            each.dots(zip(x[rows], values[rows], strict=True), colour)
        plot.name(name, colour)
    for curve, colour in zip(curves, COLOURS if others else COLOURS[1:], strict=False):
        if curve.lower is not None and curve.upper is not None:
            plot.band(grid.tolist(), curve.lower, curve.upper, colour)
        plot.line(zip(grid, curve.values, strict=True), colour)
    note = counted(len(y), "row") + (
        f" of the {findings.job.rows:,}"
        if len(y) < findings.job.rows - details.rows_without_target
        else ""
    )
    note += f", and the model{f' at some values of {others[0].name}' if others else ''}."
    note += " Its band should hold nine new rows in ten." * bool(bounds)
    if not (details.serves_best or others):
        plot.name("the served model", COLOURS[1])
        plot.line(
            zip(
                grid,
                findings.predict(
                    findings.table([replace(along, numbers=(*grid,))]), None, True
                ).values,
                strict=True,
            ),
            COLOURS[2],
            "the formula",
            is_dashed=True,
        )
    yield figure_of(plot.svg, note)
    yield figure_of(residuals.svg, "A pattern here is something that the model has missed.")


def _inputs(findings: Findings, details: JobDetails) -> list[Cells]:
    return [each for each in details.data if each.name in {field.name for field in findings.inputs}]


def _groups(cells: Cells) -> list[tuple[str, np.ndarray, Cells | None]]:
    """Each curve's name, the rows that lie nearest to it, and the value that it is drawn at."""
    column = np.array(cells.texts or cells.numbers)
    values, counts = np.unique(
        column if cells.texts else column[np.isfinite(column)], return_counts=True
    )
    if cells.texts:
        common = values[np.sort(np.argsort(-counts, kind="stable")[:_MOST_CURVES])].tolist()
        return [
            (each or "(missing)", column == each, replace(cells, texts=(each,) * _POINTS))
            for each in common
        ]
    if len(values) > _MOST_CURVES:
        middles = (np.arange(_MOST_CURVES) + 0.5) / _MOST_CURVES * counts.sum()
        values = np.unique(values[counts.cumsum().searchsorted(middles)])
    nearest = np.where(np.isfinite(column), np.abs(column[:, None] - values).argmin(axis=1), -1)
    names = [
        str(np.datetime64(int(v), "s"))[:10] if cells.kind == "time" else figure(v, 3)
        for v in values
    ]
    return [
        (name, nearest == at, replace(cells, numbers=(value,) * _POINTS))
        for at, (name, value) in enumerate(zip(names, values.tolist(), strict=True))
    ]


def _curve(findings: Findings, grid: Cells, fixed: Cells | None) -> Prediction:
    rows = findings.table([grid, *filter(None, [fixed])])
    with suppress(InvalidInput):  # too few rows were held out for a band
        return findings.predict(rows, _LEVEL, False)
    return findings.predict(rows, None, False)
