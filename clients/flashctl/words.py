"""Figures and states in words, as the command line and the report both give them."""

import math
import re
from collections.abc import Iterable

from flashctl.results import Constant, Formula, Fusion, Job, JobDetails, Statement, Version

STOP_REASONS = {
    "halted": "halted, since more instances no longer helped",
    "time_budget": "the time budget ran out",
    "max_instances": "the instance limit was reached",
}


def figure(value: float | None) -> str:
    return "-" if value is None else f"{float(f'{value:.5g}'):.7g}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def errors_of(measured: Job | Formula | Fusion | Version) -> tuple[float | None, float | None]:
    """On the validation and the test rows: its losses or, if those are squared, its RMSEs."""
    if measured.validation_loss is None:
        return measured.validation_rmse, measured.test_rmse
    return measured.validation_loss, measured.test_loss


def error_name(job: Job | Version) -> str:
    return job.loss or ("RMSE" if job.validation_loss is None else "loss")


def measured_facts(job: Job) -> list[tuple[str, str]]:
    """Its errors, each with its heading."""
    details, (validation, test) = job.details, errors_of(job)
    measures, rows = details.measures if details else (), "Validation" if test is None else "Test"
    facts = {f"Validation {error_name(job)}": validation, f"Test {error_name(job)}": test}
    if not (details and details.classes):
        facts |= {"Validation RMSE": job.validation_rmse, "Test RMSE": job.test_rmse}
    shown = {heading: figure(value) for heading, value in facts.items() if value is not None}
    shown |= {
        f"{rows} {each.name}": f"{figure(each.value)} (guessing: {figure(each.baseline)})"
        for each in measures
    }
    return sorted(shown.items(), key=lambda fact: fact[0].startswith("Test"))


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


def with_error(constant: Constant) -> str:
    """Such as 11.72 +/- 0.31 m/s: the error to two digits, and the value to the same place."""
    value, error = constant.value, constant.error
    if error <= 1e-14 * abs(value):
        return f"{value:.15g} {constant.unit}".strip()
    digits = math.floor(math.log10(abs(value) or error)) - math.floor(math.log10(error)) + 2
    return f"{_to_digits(value, max(digits, 1))} +/- {_to_digits(error, 2)} {constant.unit}".strip()


def _to_digits(value: float, digits: int) -> str:
    """With its trailing zeros, and as 1200 in place of 1.2e+03."""
    text = f"{value:#.{digits}g}"
    return (
        f"{float(text):.0f}"
        if "e+" in text and abs(value) < 1e6
        else text.replace(".e", "e").rstrip(".")
    )


def facts_of(statement: Statement) -> list[tuple[str, str]]:
    """Each with its heading, which is empty where it goes on from the one above."""
    ranges = [
        f"{each.name} from {figure(each.low)} to {figure(each.high)}" for each in statement.ranges
    ]
    proof = "it may have a pole there" if statement.has_pole else "proved free of poles there"
    chi_squared = statement.chi_squared
    facts = {
        "Shape": [statement.template] * bool(statement.constants),
        "Constants": [f"{each.name} = {with_error(each)}" for each in statement.constants],
        "Range": [f"{', '.join(ranges)}; {proof}"] * bool(ranges),
        "Noise": [statement.noise],
        "Chi-squared": [] if chi_squared is None else [f"{chi_squared:.3g} a degree of freedom"],
        "Fits as well": statement.rivals,
    }
    return [
        (heading * (not at), line)
        for heading, lines in facts.items()
        for at, line in enumerate(lines)
    ]
