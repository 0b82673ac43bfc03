"""The commands that follow and control a job."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from flashctl.cli.daemon import connect
from flashctl.cli.terminal import Progress, show, table
from flashctl.client import Client
from flashctl.errors import WrongState
from flashctl.results import Job, JobDetails, JobState
from flashctl.words import (
    counted,
    describe_split,
    describe_state,
    error_name,
    errors_of,
    facts_of,
    figure,
    measured_facts,
    statements,
)

SHOWN_IMPORTANCES = SHOWN_OUTPUTS = 8


def status(args: Namespace) -> None:
    with connect(args) as client:
        if args.name is not None:
            job = client.status(args.name)
            return show(args, as_json(job), describe(job))
        jobs = client.jobs()
    header = ("name", "state", "target", "rows", "instances", "error", "validation", "test")
    rows = [
        (
            *(job.name, job.state, job.target, f"{job.rows:,}", job.instances),
            *(error_name(job) if job.instances else "-", *map(figure, errors_of(job))),
        )
        for job in jobs
    ]
    show(args, jobs, table([header, *rows]) if rows else ["There are no jobs."])


def watch(args: Namespace) -> None:
    with connect(args) as client:
        try:
            job = follow(client, args.name)
        except KeyboardInterrupt:
            fate = f"Job {args.name} keeps running. End it with: flashctl stop {args.name}"
            raise KeyboardInterrupt(fate) from None
    conclude(args, job)


def stop(args: Namespace) -> None:
    with connect(args) as client:
        job = client.stop(args.name)
    show(args, as_json(job), describe(job))


def resume(args: Namespace) -> None:
    with connect(args) as client:
        job = client.resume(
            args.name, time_budget=args.time_budget, max_instances=args.max_instances
        )
    if args.watch:
        return watch(args)
    show(args, as_json(job), [f"Resumed {job.name}. Follow it with: flashctl watch {job.name}"])


def delete(args: Namespace) -> None:
    with connect(args) as client:
        client.delete(args.name)
    show(args, {"deleted": args.name}, [f"Deleted {args.name}."])


def follow(client: Client, name: str) -> Job:
    """Shows a job's progress until it ends."""
    activity = ""
    with Progress() as progress:
        for job in client.watch(name):
            if job.activity and job.activity != activity:
                progress.announce(f"{name}: {job.activity}")
            activity = job.activity
            if not job.ended and not activity:
                progress.update(_progress(job))
    return job


def conclude(args: Namespace, job: Job) -> None:
    if job.state is not JobState.FAILED or args.json:
        show(args, as_json(job), describe(job))
    if job.state is JobState.FAILED:
        raise WrongState(f"job {job.name} failed: {job.error}")


def as_json(job: Job) -> dict[str, Any]:
    fields = msgspec.to_builtins(job)
    if job.details:  # the points of the report's plots would drown the rest
        del fields["details"]["actual"], fields["details"]["predicted"]
    return fields | {"constants": job.constants_, "served_version": job.served_version}


def describe(job: Job) -> Iterator[str]:
    yield f"{job.name}: {describe_state(job)}"
    details = job.details
    ranked = sorted(details.importances if details else (), key=lambda each: -each.share)
    leaders = [each for each in ranked[:SHOWN_IMPORTANCES] if each.share >= 0.005]
    facts = {
        "Target": job.target,
        "Preset": job.preset,
        "Rows": describe_split(details) if details else "",
        "Work": f"{counted(job.instances, 'instance')} in {job.seconds:,.1f} s"
        if job.instances
        else "",
        "Devices": ", ".join(job.devices),
        "Model version": job.model_version,
        "Classes": ", ".join(_shortened(details.classes)) if details else "",
        **dict(measured_facts(job)),
        "Importance": ", ".join(f"{each.name} {each.share:.0%}" for each in leaders),
    }
    rows = [fact for fact in facts.items() if fact[1]]
    if details:
        rows += [*_formulas(job.name, details), *(("Note", note) for note in details.notes)]
    yield from table([*rows, *_succession(job)], "  ")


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


def _formulas(name: str, details: JobDetails) -> Iterator[tuple[str, str]]:
    if not (best := details.best):
        return
    heading = "Best log-odds" if details.classes else "Best formula"
    if details.outputs:
        for each in details.outputs[:SHOWN_OUTPUTS]:
            yield f"{heading}: {each.name}", "; ".join(statements(each.best))
            if not details.classes:
                rmse = each.validation_rmse if each.test_rmse is None else each.test_rmse
                measures = (f"{m.name} {figure(m.value)}" for m in each.measures)
                yield "", ", ".join([*measures, f"RMSE {figure(rmse)}"])
        if details.outputs[SHOWN_OUTPUTS:]:
            yield "", f"For all, run: flashctl formula {name} --best"
    else:
        yield (
            f"{heading}{f' of {best.output}' * bool(details.classes)}",
            "; ".join(statements(best)),
        )
        yield from facts_of(best.statement) if best.statement else ()
    alone = "these formulas" if details.outputs else "this formula"
    yield "Served", alone if details.serves_best else "a larger model, which is clearly better"


def _shortened(names: Sequence[str]) -> list[str]:
    rest = len(names) - SHOWN_OUTPUTS
    return [*names[:SHOWN_OUTPUTS], *[f"and {rest} more"] * (rest > 0)]


def _progress(job: Job) -> str:
    if job.state is JobState.QUEUED:
        return f"{job.name}: queued"
    budget = f" (budget {job.time_budget:g} s)" if job.time_budget else ""
    line = f"{job.name}: {job.seconds:.0f} s{budget}, {counted(job.instances, 'instance')}"
    line += f", {counted(job.generations, 'generation')}"
    if job.validation_rmse is None:
        return line
    return f"{line}, validation {error_name(job)} {figure(errors_of(job)[0])}"
