"""The commands that follow and control a job."""

from argparse import Namespace
from typing import Any

import msgspec

from flashctl.cli import summary
from flashctl.cli.daemon import connect
from flashctl.cli.summary import describe
from flashctl.cli.terminal import Progress, show, table
from flashctl.client import Client
from flashctl.errors import WrongState
from flashctl.results import Job, JobState
from flashctl.words import error_name, errors_of, figure

_FOR_PLOTS = ("actual", "predicted", "order", "data", "examples")  # which would drown the rest


def status(args: Namespace) -> None:
    with connect(args) as client:
        if args.name is not None:
            job = client.status(args.name)
            return show(args, as_json(job), describe(job))
        jobs = client.jobs()
    header = ("name", "state", "target", "rows", "instances", "error", "validation", "test", "")
    rows = [
        (
            *(job.name, job.state, job.target, f"{job.rows:,}", job.instances),
            *(error_name(job) if job.instances else "-", *map(figure, errors_of(job))),
            f"(of version {job.model_version}; {job.served_version} is served)"
            * (job.served_version != job.model_version),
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
                progress.update(summary.progress(job))
    return job


def conclude(args: Namespace, job: Job, has_split: bool = True) -> None:
    if job.state is not JobState.FAILED or args.json:
        show(args, as_json(job), describe(job, has_split))
    if job.state is JobState.FAILED:
        raise WrongState(f"job {job.name} failed: {job.error}")


def as_json(job: Job) -> dict[str, Any]:
    fields = msgspec.to_builtins(job)
    for part in (fields["details"], *fields["details"]["outputs"]) if job.details else ():
        for name in _FOR_PLOTS:
            part.pop(name, None)
    return fields | {"constants": job.constants_, "served_version": job.served_version}
