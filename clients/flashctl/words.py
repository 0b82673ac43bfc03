"""Figures and states in words, as the command line and the report both give them."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from flashctl.results import Constant, Effect, Formula, Fusion, Job, JobDetails, Statement, Version

STOP_REASONS = {
    "halted": "halted, since more instances no longer helped",
    "time_budget": "the time budget ran out",
    "max_instances": "the instance limit was reached",
}

DATED_SECONDS = 6e10  # either side of 1970: beyond that a time has no date


def figure(value: float | None, digits: int = 5) -> str:
    return "-" if value is None else f"{float(f'{value:.{digits}g}'):.7g}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def errors_of(measured: Job | Formula | Fusion | Version) -> tuple[float | None, float | None]:
    """On the validation and the test rows: its losses or, if those are squared, its RMSEs."""
    if measured.validation_loss is None:
        return measured.validation_rmse, measured.test_rmse
    return measured.validation_loss, measured.test_loss


def error_name(job: Job | Version) -> str:
    return job.loss or ("RMSE" if job.validation_loss is None else "loss")


def standing_rows(job: Job) -> list[tuple[str, str, str, str]]:
    """Each measure's name, and its value for the model, a linear model and guessing."""
    details, rows = job.details, []
    assert details
    for each in details.standings:
        of = f" of {each.target}" * (len(details.standings) > 1)
        if each.r_squared is not None:
            guessing = (
                1 - (1 - each.r_squared) * (each.baseline / each.error) ** 2
                if each.error > 1e-9 * each.baseline
                else 0
            )
            rows.append(
                (f"R²{of}", *map(_r_squared, (each.r_squared, each.linear_r_squared, guessing)))
            )
        test = errors_of(job)[1]
        errors = (each.error if of or test is None else test, each.linear, each.baseline)
        rows.append((each.measure + of, *(figure(value, 4) for value in errors)))
    others = (
        m for m in details.measures if m.name not in {each.measure for each in details.standings}
    )
    return [*rows, *((m.name, figure(m.value, 3), "-", figure(m.baseline, 3)) for m in others)]  # type: ignore[list-item]


def _r_squared(value: float | None) -> str:
    """With enough digits to tell it from 1."""
    if value is None:
        return "-"
    digits = min(max(3, 1 - math.floor(math.log10(max(1 - value, 1e-7)))), 6)
    return f"{round(value, digits) + 0.0:.{digits}f}" if value > -1000 else "below -1000"


def held_out(job: Job) -> str:
    """Which rows its standings are from."""
    details = job.details
    assert details
    if not details.validation_rows:
        return f"on all {details.standings[0].rows:,} rows, leaving out each in turn"
    return (
        f"on {counted(details.test_rows, 'test row')}"
        if details.test_rows
        else f"on {counted(details.standings[0].rows, 'held-out row')}"
    )


def subject_of(job: Job, formula: Formula) -> str:
    """What it gives."""
    is_class = job.details and job.details.classes
    return (
        on_scale("log-odds", formula.output).removeprefix("the ")
        if is_class
        else formula.output or job.target
    )


def on_scale(scale: str, output: str) -> str:
    return output if scale == "prediction" else f"the {scale} of {output}"


def served_words(job: Job) -> str:
    details = job.details
    assert details
    if details.serves_best:
        return "these formulas" if details.outputs else "this formula"
    validation, test = errors_of(details.best) if details.best else (None, None)
    error = validation if test is None else test
    own = f" (the formula's {error_name(job)} is {figure(error, 4)})" * (error is not None)
    return f"a larger model, which did better in validation{own}"


def value_words(value: float, kind: str) -> str:
    if not math.isfinite(value):
        return "missing"
    return (
        f"{datetime.fromtimestamp(value, UTC):%Y-%m-%d}"
        if kind == "time" and abs(value) < DATED_SECONDS
        else figure(value, 6)
    )


def effect_points(effect: Effect, most: int) -> list[tuple[str, float]]:
    """Values from all along a curve; or the levels that matter most, the highest first."""
    places = range(len(effect.effects))
    if effect.levels:
        chosen = sorted(
            places, key=lambda at: -abs(effect.effects[at]) * effect.shares[at] ** 0.25
        )[:most]
        return sorted(
            ((effect.levels[at], effect.effects[at]) for at in chosen), key=lambda point: -point[1]
        )
    chosen = sorted({round(at * (len(places) - 1) / (most - 1)) for at in range(most)})
    return [(value_words(effect.values[at], effect.kind), effect.effects[at]) for at in chosen]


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


def facts_of(statement: Statement) -> dict[str, Sequence[str]]:
    """The lines under each heading."""
    ranges = [
        f"{each.name} from {figure(each.low)} to {figure(each.high)}" for each in statement.ranges
    ]
    proof = "it may have a pole there" if statement.has_pole else "proved free of poles there"
    chi_squared = statement.chi_squared
    facts: dict[str, Sequence[str]] = {
        "Shape": [statement.template] * bool(statement.constants),
        "Constants": [f"{each.name} = {with_error(each)}" for each in statement.constants],
        "Range": [f"{', '.join(ranges)}; {proof}"] * bool(ranges),
        "Noise": [statement.noise],
        "Chi-squared": [] if chi_squared is None else [f"{chi_squared:.3g} a degree of freedom"],
        "Fits as well": statement.rivals,
    }
    return {heading: lines for heading, lines in facts.items() if lines}


def headed(facts: Mapping[str, Sequence[str]]) -> list[tuple[str, str]]:
    """Each line with its heading, which is empty where it goes on from the one above."""
    return [
        (heading * (not at), line)
        for heading, lines in facts.items()
        for at, line in enumerate(lines)
    ]
