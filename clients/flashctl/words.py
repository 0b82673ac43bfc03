"""Figures and states in words, as the command line and the report both give them."""

import re
from collections.abc import Iterable

from flashctl.results import Formula, Job, JobDetails

STOP_REASONS = {
    "halted": "halted, since more instances no longer helped",
    "time_budget": "the time budget ran out",
    "max_instances": "the instance limit was reached",
}


def figure(value: float | None) -> str:
    return "-" if value is None else f"{float(f'{value:.5g}'):.7g}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe_state(job: Job) -> str:
    reason = job.error or job.activity or STOP_REASONS.get(job.stop_reason or "")
    return f"{job.state} ({reason})" if reason else job.state


def describe_split(details: JobDetails) -> str:
    text = (
        f"{details.train_rows:,} training, {details.validation_rows:,} validation and "
        f"{details.test_rows:,} test rows ({details.split})"
    )
    if details.rows_without_target:
        text += f"; {counted(details.rows_without_target, 'row')} left out for having no target"
    return text


def statements(formula: Formula) -> list[str]:
    """A formula's text without its comments. An indented line continues the one above."""
    return [line for line in re.sub(r"\n +", " ", formula.text).split("\n") if line[:1] not in "#"]


def legend(formulas: Iterable[Formula]) -> list[str]:
    """The comments, which say what derived columns such as `color_is_red` mean, once each."""
    lines = (line for formula in formulas for line in formula.text.split("\n"))
    return sorted({line.removeprefix("# ") for line in lines if line.startswith("#")})
