"""A job in the terminal: its progress, and the summary that leads with what it has found."""

import shlex
from collections.abc import Iterator, Sequence

from flashctl.cli.terminal import table, wrapped_table
from flashctl.results import Formula, Job, JobDetails, JobState
from flashctl.words import (
    counted,
    describe_split,
    describe_state,
    error_name,
    errors_of,
    facts_of,
    figure,
    headed,
    held_out,
    served_words,
    standing_rows,
    statements,
    subject_of,
)

_SHOWN = 8  # importances, outputs and classes
type _Facts = Iterator[tuple[str, str]]


def progress(job: Job) -> str:
    if job.state is JobState.QUEUED:
        return f"{job.name}: queued"
    line = f"{job.name}: {job.seconds:.0f} s" + (
        f" of {job.time_budget:g}" if job.time_budget else ""
    )
    if job.validation_rmse is None:
        return f"{line}, {counted(job.generations, 'generation')}"
    error = figure(errors_of(job)[0], 4)
    return f"{line}, validation {error_name(job)} {error}; best formula: {job.formula}"


def describe(job: Job, has_split: bool = True) -> Iterator[str]:
    yield f"{job.name}: {describe_state(job)}"
    if job.ended and job.served_version != job.model_version:
        yield f"This describes version {job.model_version}. Version {job.served_version} is served."
    facts = (
        [*_findings(job, job.details), *_work(job, job.details, has_split)]
        if job.details
        else [("Target", job.target)]
    )
    yield from wrapped_table([*(fact for fact in facts if fact[1]), *_succession(job)], "  ")
    if job.ended and job.model_version:
        yield "Next:"
        yield from table(_next_commands(job), "  ")


def _findings(job: Job, details: JobDetails) -> _Facts:
    best: Sequence[Formula] = [each.best for each in details.outputs] or [
        *filter(None, [details.best])
    ]
    for at, each in enumerate(best[:_SHOWN]):
        yield "Best formula" * (not at), f"{subject_of(job, each)} = {'; '.join(statements(each))}"
    if best[_SHOWN:]:
        yield "", f"and those of {len(best) - _SHOWN} more"
    if job.formula and not best:
        yield "Best so far", job.formula
    yield from _errors(job, details)
    if best:
        yield "Served" if job.served_version == job.model_version else "Model", served_words(job)
    if len(best) == 1 and (statement := best[0].statement) and details.serves_best:
        yield from headed(facts_of(statement))
    ranked = sorted(details.importances, key=lambda each: -each.share)[:_SHOWN]
    if ranked[1:]:
        yield (
            "Importance",
            ", ".join(f"{each.name} {each.share:.0%}" for each in ranked if each.share >= 0.005),
        )
    yield from (("Note", note) for note in details.notes)


def _errors(job: Job, details: JobDetails) -> _Facts:
    validation, test = errors_of(job)
    rows = "Validation" if test is None else "Test"
    if not details.standings:
        yield (
            f"{rows} {error_name(job)}",
            "" if validation is None else figure(validation if test is None else test),
        )
        return
    for name, own, linear, guessing in standing_rows(job)[: 2 * _SHOWN]:
        others = (
            f"{who}: {value}"
            for who, value in (("a linear model", linear), ("guessing", guessing))
            if value != "-"
        )
        yield name if name.startswith("R²") else f"{rows} {name}", f"{own} ({'; '.join(others)})"
    if not details.test_rows:
        yield "", f"measured {held_out(job)}"


def _work(job: Job, details: JobDetails, has_split: bool) -> _Facts:
    rest = len(details.classes) - _SHOWN
    yield "Classes", ", ".join([*details.classes[:_SHOWN], *[f"and {rest} more"] * (rest > 0)])
    yield "Rows", describe_split(details) * has_split
    if job.instances:
        yield (
            "Trained",
            f"for {job.seconds:,.1f} s on {', '.join(job.devices) or 'the CPU'}, "
            f"to version {job.model_version}",
        )


def _next_commands(job: Job) -> list[tuple[str, str]]:
    name = shlex.quote(job.name)
    commands = [
        (f"report {name} -o report.html", "see what it has learnt"),
        (f"predict {name} FILE", "predict new rows; explain says why"),
        (f"formula {name}", "list simpler and closer formulas"),
        *[(f"resume {name} --watch", "train on")] * (job.stop_reason in ("time_budget", "stopped")),
    ]
    return [(f"flashctl {command}", f"# {purpose}") for command, purpose in commands]


def _succession(job: Job) -> Iterator[tuple[str, str]]:
    """How an update fared, and which version answers if that is not plain."""
    update, held, name = job.update, job.held_version, job.name
    if update and update.compared_rows:
        errors = f"{figure(update.updated_error)}, against {figure(update.served_error)}"
        rows = f"{counted(update.compared_rows, 'row')} that neither has learnt from"
        yield (
            f"Updated {update.measure}",
            f"{errors} of version {update.against_version}, on {rows}",
        )
    if job.promoted:
        yield (
            "Serving",
            f"version {held}, which is promoted. For the newest: flashctl promote {name} latest",
        )
    elif held and not job.ended:
        yield "Serving", f"version {held}, until this has ended"
    elif held:
        why = "this did not finish"
        if update and update.against_version:
            why = (
                "the update is worse"
                if update.compared_rows
                else "no new row was held out to compare on"
            )
        yield (
            "Decision",
            f"version {held} stays, as {why}. To overrule: flashctl promote {name} latest",
        )
    elif update and update.is_as_good:
        yield (
            "Decision",
            f"version {job.model_version} is served, as the update is at least as good",
        )
