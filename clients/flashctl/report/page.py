"""What the report says, and in what order."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import groupby
from xml.etree.ElementTree import Element, tostring

from flashctl.client import Client
from flashctl.report.charts import Axis, Plot, bars
from flashctl.report.markup import tag
from flashctl.report.mathml import typeset
from flashctl.results import Formula, Job, JobDetails
from flashctl.words import (
    counted,
    describe_split,
    describe_state,
    error_name,
    errors_of,
    figure,
    legend,
    measured_facts,
    statements,
)

POLICY = "default-src 'none'; style-src 'unsafe-inline'"
ENDINGS = {"halted": "halted", "time_budget": "out of time", "max_instances": "instance limit"}


def report_of(client: Client, name: str) -> str:
    job = client.status(name)
    return render(job, client.formulas(name, version=job.model_version if job.ended else 0))


def render(job: Job, front: Sequence[Formula]) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{job.name}: Flash report"),
        tag("style", files("flashctl.report").joinpath("style.css").read_text("utf-8")),
    )
    body = tag(
        "body",
        *_heading(job),
        tag("div", *_figures(job, front), class_="figures"),
        *_formulas(job, front),
        *(_columns(job.details) if job.details else ()),
    )
    return f"<!doctype html>\n{tostring(tag('html', head, body, lang='en'), 'unicode', 'html')}\n"


def _heading(job: Job) -> Iterator[Element]:
    yield tag("h1", job.name)
    yield tag("p", "Predicts ", tag("b", job.target), f". The job is {describe_state(job)}.")
    if not job.details:
        yield tag("p", "The model was imported, so nothing is known of its training.")
        return
    facts = {
        **dict(reversed(measured_facts(job))),
        "Instances": f"{job.instances:,}",
        "Training time": f"{job.seconds:,.1f} s",
        "Preset": job.preset,
        "Version": str(job.model_version),
    }
    yield tag("dl", *(tag("div", tag("dt", key), tag("dd", fact)) for key, fact in facts.items()))
    yield tag("p", f"{describe_split(job.details)}.", class_="note")
    yield from (tag("p", f"Note: {note}.") for note in job.details.notes)


def _figures(job: Job, front: Sequence[Formula]) -> Iterator[Element]:
    if len({each.output for each in front}) == 1:
        errors = [(each.size or 0, *errors_of(each)) for each in front]
        plot = _error_plot("Size and error", "nodes", error_name(job), errors)
        yield _figure("Size and error", "The best single formula of each size.", plot.svg)
    if not (details := job.details):
        return
    if details.history:
        errors = [(each.instances, *errors_of(each)) for each in details.history]
        plot = _error_plot("Error against instances", "instances", error_name(job), errors)
        if job.stop_reason:
            last = details.history[-1].instances
            plot.mark(last, f"{ENDINGS.get(job.stop_reason, 'stopped')} at {last:,}")
        yield _figure("Error against instances", "The fused model, as it grew.", plot.svg)
    if details.actual and not details.classes:
        yield from _held_out_figures(details.options["target"], details)
    for title, note, shares in (
        ("Column importances", "Each column's share in the fused model.", details.importances),
        (
            "ARM weights",
            "What adaptive regression by mixing gives each candidate.",
            details.weights,
        ),
    ):
        if shares:
            yield _figure(title, note, bars([(each.name, each.share) for each in shares]))


def _error_plot(
    title: str, label: str, error: str, rows: list[tuple[int, float | None, float | None]]
) -> Plot:
    validation = [(x, y) for x, y, _ in rows if y is not None]
    test = [(x, y) for x, _, y in rows if y is not None]
    across = Axis(label, [0, *(x for x, _, _ in rows)], whole=True)
    plot = Plot(title, across, Axis(error, (y for _, y in validation + test), may_log=True))
    plot.series("validation", validation)
    plot.series("test", test)
    return plot


def _held_out_figures(target: str, details: JobDetails) -> Iterator[Element]:
    pairs = list(zip(details.actual, details.predicted, strict=True))
    both = [*details.actual, *details.predicted]
    note = f"{counted(len(pairs), 'held-out row')}."
    title = "Predicted against actual"
    plot = Plot(title, Axis(f"actual {target}", both), Axis("predicted", both))
    plot.line([(min(both), min(both)), (max(both), max(both))], "guide")
    plot.dots(pairs, "cloud")
    yield _figure(title, f"{note} A perfect model lies on the line.", plot.svg)

    residuals = [(predicted, actual - predicted) for actual, predicted in pairs]
    up = Axis("actual minus predicted", [0, *(residual for _, residual in residuals)])
    plot = Plot("Residuals", Axis(f"predicted {target}", details.predicted), up)
    plot.line([(min(details.predicted), 0), (max(details.predicted), 0)], "guide")
    plot.dots(residuals, "cloud")
    yield _figure("Residuals", "A pattern here is something that the model has missed.", plot.svg)


def _figure(title: str, note: str, content: Element) -> Element:
    return tag("section", tag("h2", title), tag("p", note, class_="note"), content)


def _formulas(job: Job, front: Sequence[Formula]) -> Iterator[Element]:
    yield tag("h2", "Formulas")
    yield tag(
        "p",
        "Constants are rounded here. For one in full, run ",
        tag("code", f"flashctl formula {job.name} --max-size N"),
        "; for the fused model, ",
        tag("code", f"flashctl formula {job.name} --format text"),
        ".",
        class_="note",
    )
    kind = "log-odds of " if job.details and job.details.classes else ""
    for output, own in groupby(front, key=lambda each: each.output):
        yield _front(kind + (output or job.target), own)
    yield tag("ul", *(tag("li", line) for line in legend(front)), class_="note")


def _front(name: str, front: Iterable[Formula]) -> Element:
    rows = (
        tag(
            "tr",
            tag("td", str(each.size), class_="number"),
            *(tag("td", figure(error), class_="number") for error in errors_of(each)),
            tag("td", tag("div", *map(typeset, statements(each)), class_="formula")),
        )
        for each in front
    )
    header = (tag("th", text, class_="number") for text in ("Nodes", "Validation", "Test"))
    return tag("table", tag("tr", *header, tag("th", f"{name} =")), *rows, class_="front")


def _columns(details: JobDetails) -> Iterator[Element]:
    rows = (tag("tr", tag("th", each.name), tag("td", each.use)) for each in details.columns)
    yield tag("h2", "Columns")
    yield tag("table", *rows, class_="columns")
