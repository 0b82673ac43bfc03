"""The top of the report: the recommended formula, and how good the model is."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from flashctl.report.markup import grid_of, tag
from flashctl.report.mathml import typeset
from flashctl.results import Formula, Job
from flashctl.words import (
    error_name,
    errors_of,
    facts_of,
    figure,
    held_out,
    served_words,
    standing_rows,
    statements,
    subject_of,
)

_FORMULAS = ("Shape", "Fits as well")  # among the facts


def formulas(job: Job, best: Sequence[Formula], is_short: bool = False) -> Iterator[Element]:
    for each in best:
        *parts, last = statements(each)
        subject = tag("span", f"{subject_of(job, each)} = ", class_="subject")
        yield tag("div", *map(typeset, parts), typeset(last, subject), class_="formula answer")
        facts = facts_of(each.statement) if each.statement and len(best) == 1 else {}
        rows = [_fact(*fact) for fact in facts.items() if not (is_short and fact[0] in _FORMULAS)]
        if rows:
            yield tag("table", *rows, class_="facts")
    if legend := sorted({line for each in best for line in each.legend}):
        yield tag("ul", *(tag("li", line) for line in legend), class_="note")
    if job.details and job.details.standings:
        yield tag("p", f"Flash serves {served_words(job)}.")


def standing(job: Job) -> Iterator[Element]:
    if not (job.details and job.details.standings):
        validation, test = errors_of(job)
        if validation is not None:
            yield tag(
                "p",
                f"Validation {error_name(job)} {figure(validation)}; "
                f"test {error_name(job)} {figure(test)}.",
            )
        return
    yield grid_of(
        ("", "This model", "A linear model", "Guessing"), standing_rows(job), class_="standing"
    )
    yield tag(
        "p", f"Measured {held_out(job)}. Guessing always predicts the best constant.", class_="note"
    )
    yield from (tag("p", f"Note: {note}.") for note in job.details.notes)


def _fact(heading: str, lines: Sequence[str]) -> Element:
    shown = (
        tag("div", typeset(line), class_="formula")
        if heading in _FORMULAS
        else tag("div", line.replace("+/-", "±"))
        for line in lines
    )
    return tag("tr", tag("th", heading), tag("td", *shown))
