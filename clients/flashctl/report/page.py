"""What the report says, and in what order."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from flashctl.report import answer
from flashctl.report.charts import figure_of, shares
from flashctl.report.curve import curve_figures, has_curve
from flashctl.report.findings import Findings
from flashctl.report.learnt import effect_figures, example_figures, pair_figures
from flashctl.report.markup import tag
from flashctl.report.quality import quality_figures
from flashctl.report.search import fronts, search_figures
from flashctl.results import Formula, Job
from flashctl.words import describe_split, describe_state

POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_SHOWN_OUTPUTS, _LISTED_COLUMNS = 8, 200


def render(findings: Findings) -> str:
    job = findings.job
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{job.name}: Flash report"),
        tag("style", _style("page.css") + _style("answer.css")),
    )
    body = tag("body", tag("h1", job.name), *_sections(findings), class_="flash")
    return f"<!doctype html>\n{tostring(tag('html', head, body, lang='en'), 'unicode', 'html')}\n"


def short_form(job: Job, best: Sequence[Formula]) -> str:
    """The formula and its standing, to lie within another page."""
    parts = *answer.formulas(job, best, is_short=True), *answer.standing(job)
    return tostring(
        tag("div", tag("style", _style("answer.css")), *parts, class_="flash"), "unicode", "html"
    )


def _sections(findings: Findings) -> Iterator[Element]:
    job, details, effects = findings.job, findings.job.details, findings.effects
    best = [each for each in findings.front if each.best][:_SHOWN_OUTPUTS]
    if not job.ended or job.error:
        yield tag("p", f"The job is {describe_state(job)}.")
    if job.served_version != job.model_version:
        yield tag(
            "p",
            f"This is version {job.model_version}. "
            f"Version {job.served_version} is the one that answers.",
        )
    yield from _section("The formula", answer.formulas(job, best))
    yield from _section("How good it is", answer.standing(job))
    if details and has_curve(findings):
        yield from _section("The model over its data", _figures(curve_figures(findings, details)))
    if details and details.actual and (details.order or not has_curve(findings)):
        yield from _section("On held-out rows", _figures(quality_figures(job, details)))
    if effects and not has_curve(findings):
        yield from _section(
            "What each column does", _figures([*_importances(job), *effect_figures(effects)])
        )
        yield from _section("Columns that act together", _figures(pair_figures(effects)))
    if details and details.examples:
        yield from _section("Some rows explained", _figures(example_figures(findings, details)))
    if details:
        uses = (
            tag("tr", tag("th", c.name), tag("td", c.use))
            for c in details.columns[:_LISTED_COLUMNS]
        )
        rest = len(details.columns) - _LISTED_COLUMNS
        more = [tag("p", f"And {rest:,} more columns.", class_="note")] * (rest > 0)
        yield from _section(
            "The data",
            [tag("p", f"{describe_split(details)}."), tag("table", *uses, class_="facts"), *more],
        )
    yield from _section(
        "The search", [*_figures(search_figures(job, findings.front)), *fronts(job, findings.front)]
    )


def _importances(job: Job) -> Iterator[Element]:
    if job.details and job.details.importances:
        svg = shares("Importance", [(each.name, each.share) for each in job.details.importances])
        yield figure_of(
            svg, "Each column's share of how far the predictions move when it is shuffled."
        )


def _figures(figures: Iterable[Element]) -> list[Element]:
    return [tag("div", *listed, class_="figures")] if (listed := list(figures)) else []


def _section(title: str, content: Iterable[Element]) -> list[Element]:
    return [tag("section", tag("h2", title), *listed)] if (listed := list(content)) else []


def _style(name: str) -> str:
    return files("flashctl.report").joinpath(name).read_text("utf-8")
