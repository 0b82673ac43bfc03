"""Runs one training job to its end, from blocking code."""

import asyncio
import warnings
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from flashctl.streams import say
from flashctl.table import Table
from flashd.training.hardware import Hardware
from flashd.training.runner import Snapshot, Training
from flashd.training.setup import Start
from flashd.training.summary import Summary
from flashd.training.warmup import warm_up

_REPORT_SECONDS = 1.0
_FORMULA_CHARACTERS = 80


def train(
    table: Table,
    targets: Sequence[str],
    options: dict[str, Any],
    hardware: Hardware,
    verbose: bool,
    start: Start,
) -> tuple[Snapshot, Training]:
    """Ctrl-C ends the job early, with the best model so far."""
    devices = hardware.devices
    devices.prepare(say)  # first, so that the job is sized for the devices that work
    training = Training(table, hardware.options(targets, options), devices, start=start)
    warm_up(devices, say)
    if verbose:
        say(f"Training on {training.summary.train_rows:,} rows with {hardware.description}")
    latest: list[Snapshot] = []

    async def keep(snapshot: Snapshot) -> None:
        latest[:] = [snapshot]

    # The job has a thread and a loop of its own, since the caller's may be running, as in Jupyter.
    with ThreadPoolExecutor(1, "flash-fit") as thread:
        job = thread.submit(lambda: asyncio.run(training.run(keep, hardware.executor)))
        try:
            _follow(job, training, latest if verbose else None)
        except KeyboardInterrupt:
            warnings.warn("interrupted: keeping the best model so far", stacklevel=3)
        finally:
            training.stop()
        job.result()
    if verbose:
        summary = latest[0].summary
        say(f"{_state(summary, summary.seconds)}; {summary.stop_reason}")
    return latest[0], training


def _follow(job: Future[None], training: Training, latest: list[Snapshot] | None) -> None:
    """With a list that holds the latest snapshot, it prints progress."""
    while not wait([job], _REPORT_SECONDS).done:
        if latest is not None:
            formula = f": {latest[0].model.headline()[:_FORMULA_CHARACTERS]}" if latest else ""
            say(_state(training.summary, training.progress.seconds) + formula)


def _state(summary: Summary, seconds: float) -> str:
    value = summary.validation_loss if summary.loss else summary.validation_rmse
    error = f"{summary.loss or 'RMSE'} {'none yet' if value is None else f'{value:.6g}'}"
    return f"{seconds:6.1f} s, {summary.instances:,} instances, validation {error}"
