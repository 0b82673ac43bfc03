"""How the model was found: the front of formulas, the halting point, and ARM's weights."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from xml.etree.ElementTree import Element

from flashctl.report.axes import Axis
from flashctl.report.charts import COLOURS, Plot, figure_of, shares
from flashctl.report.markup import grid_of, tag
from flashctl.report.mathml import typeset
from flashctl.results import Formula, Job
from flashctl.words import error_name, errors_of, figure, statements, subject_of

ENDINGS = {"halted": "halted", "time_budget": "out of time", "max_instances": "instance limit"}
_OUTPUTS = 8


def search_figures(job: Job, front: Sequence[Formula]) -> Iterator[Element]:
    if len({each.output for each in front}) == 1:
        errors = [(each.size or 0, *errors_of(each)) for each in front]
        plot = _error_plot("Size and error", "nodes", error_name(job), errors)
        yield figure_of(plot.svg, "The best single formula of each size.")
    if not (details := job.details):
        return
    if details.history:
        errors = [(each.instances, *errors_of(each)) for each in details.history]
        plot = _error_plot("Error against instances", "instances", error_name(job), errors)
        if job.stop_reason:
            last = details.history[-1].instances
            plot.mark(last, f"{ENDINGS.get(job.stop_reason, 'stopped')} at {last:,}")
        yield figure_of(plot.svg, f"The fused model, as it grew over {job.seconds:,.1f} s.")
    if details.weights:
        svg = shares("ARM weights", [(each.name, each.share) for each in details.weights])
        yield figure_of(svg, "What adaptive regression by mixing gives each candidate.")


def fronts(job: Job, front: Sequence[Formula]) -> Iterator[Element]:
    yield tag("h3", "The best formula of each size")
    yield tag("p", "Constants are rounded here. The recommended formula has a star.", class_="note")
    for _, (_, grouped) in zip(
        range(_OUTPUTS), groupby(front, key=lambda each: each.output), strict=False
    ):
        own = list(grouped)
        rows: list[Sequence[Element | str]] = [
            (
                f"{f.size}{'*' * f.best}",
                *map(figure, errors_of(f)),
                tag("div", *map(typeset, statements(f)), class_="formula"),
            )
            for f in own
        ]
        yield grid_of(
            ("Nodes", "Validation", "Test", f"{subject_of(job, own[0])} ="), rows, class_="front"
        )
    yield tag(
        "ul",
        *(tag("li", line) for line in sorted({line for f in front for line in f.legend})),
        class_="note",
    )


def _error_plot(
    title: str, label: str, error: str, rows: list[tuple[int, float | None, float | None]]
) -> Plot:
    validation = [(x, y) for x, y, _ in rows if y is not None]
    test = [(x, y) for x, _, y in rows if y is not None]
    across = Axis(label, [0, *(x for x, _, _ in rows)], whole=True)
    plot = Plot(title, across, Axis(error, (y for _, y in validation + test), may_log=True))
    for name, points, colour in zip(
        ("validation", "test"), (validation, test), COLOURS, strict=False
    ):
        if points:
            plot.line(points, colour, name)
            plot.dots(points if len(points) <= 60 else points[-1:], colour)
    return plot
