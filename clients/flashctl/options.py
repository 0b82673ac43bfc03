"""The training options. The command line, the clients, the estimator and the daemon follow this.

A new option is one entry in `Options`, and one field of TrainingOptions in job.proto.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, NamedTuple

from flashctl import limits
from flashctl.errors import InvalidInput
from flashctl.option_kinds import (
    COLUMN,
    COLUMNS,
    Between,
    Choice,
    Count,
    Names,
    OptionKind,
    Pairs,
    Positive,
    Span,
    Switch,
    Text,
    Texts,
)

PRESETS = (
    *("auto", "mse", "mse-f", "corr", "corr-f", "mse-corr", "mse-corr-f", "mixed", "standard"),
)
LOSSES = (
    *("squared", "absolute", "huber", "relative", "quantile", "poisson", "gamma", "tweedie"),
    "logistic",
)
SAMPLING_METHODS = (
    *("none", "sems", "interleaved", "random-interleaved", "rss", "dss", "hss", "hierarchical"),
    *("balanced-block", "bagging", "boosting"),
)


class Group(StrEnum):
    """A heading in the command line's help."""

    DATA = "columns and splits"
    GOAL = "what is predicted"
    SEARCH = "search"
    FORMULAS = "what is known of the formula"
    SAMPLING = "sampling"


class Option(NamedTuple):
    default: Any
    kind: OptionKind
    group: Group
    help: str  # the choices and a plain default are added to it


def option(default: Any, kind: OptionKind, group: Group, help: str) -> Any:
    return field(default=default, metadata={"option": Option(default, kind, group, help)})


@dataclass(frozen=True)
class Options:
    """Checked when it is made. None leaves a choice to the preset, or to the hardware."""

    target: str
    more_targets: tuple[str, ...] = field(default=(), kw_only=True)
    preset: str = option("auto", Choice(PRESETS), Group.SEARCH, "how to learn")
    time_budget: float | None = option(
        None, Positive("SECONDS"), Group.SEARCH, "of training; upload and compilation are left out"
    )
    max_instances: int | None = option(
        None, Count(1, 2**31 - 1), Group.SEARCH, "end after this many instances in all"
    )
    width: int | None = option(
        None,
        Count(1, limits.WIDTH),
        Group.SEARCH,
        "how wide the search is: how many instances run side by side, and how large their batches "
        "are (default: 1 on a CPU, 16 with GPUs, and more on a large cluster)",
    )
    population: int | None = option(
        None,
        Count(2, limits.POPULATION),
        Group.SEARCH,
        "programs in an instance (default: the preset's)",
    )
    generations: int | None = option(
        None, Count(1, limits.GENERATIONS), Group.SEARCH, "of an instance (default: the preset's)"
    )
    functions: tuple[str, ...] | None = option(
        None, Names("function"), Group.SEARCH, "the primitives, such as add,sub,mul,div,sin"
    )
    start_from: tuple[str, ...] = option(
        (), Texts("FORMULA"), Group.SEARCH, "seed the search with a formula in the columns' names"
    )
    seed: int = option(0, Count(0, 2**63 - 1), Group.SEARCH, "of all random choices")
    racing: bool = option(True, Switch(), Group.SEARCH, "score every program on all rows")

    classify: bool = option(
        False,
        Switch(),
        Group.GOAL,
        "take the target's numbers for classes, as its texts always are",
    )
    loss: str | None = option(
        None,
        Text("LOSS"),
        Group.GOAL,
        f"what to minimise: {', '.join(LOSSES)}, or a formula of the target y and the prediction p "
        "(default: squared; logistic for classes, or 0 and 1; poisson with an exposure)",
    )
    quantile: float | None = option(
        None, Between(0.001, 0.999, "Q"), Group.GOAL, "of the quantile loss (default: 0.5)"
    )
    tweedie_power: float | None = option(
        None, Between(1.01, 1.99, "P"), Group.GOAL, "of the tweedie loss (default: 1.5)"
    )
    exposure: str | None = option(
        None,
        COLUMN,
        Group.GOAL,
        "the column that a count is in proportion to, such as years insured",
    )
    increasing: tuple[str, ...] = option(
        (), COLUMNS, Group.GOAL, "the prediction never falls as this column rises"
    )
    decreasing: tuple[str, ...] = option(
        (), COLUMNS, Group.GOAL, "the prediction never rises as this column rises"
    )

    exclude: tuple[str, ...] = option((), COLUMNS, Group.DATA, "leave the column out")
    group: str | None = option(
        None, COLUMN, Group.DATA, "keep rows that agree in this column in one split"
    )
    weight: str | None = option(None, COLUMN, Group.DATA, "the column of row weights")
    split_by: str | None = option(
        None, COLUMN, Group.DATA, "forecast along this column; its latest rows give the errors"
    )
    window: str | None = option(
        None,
        Span("SPAN"),
        Group.DATA,
        "forget the rows that are this far behind the latest in the --split-by column: "
        "a number, or for times one such as '18 months' or 90d",
    )
    validation_fraction: float = option(0.1, Between(1e-6, 0.9), Group.DATA, "of the rows")
    test_fraction: float | None = option(
        None,
        Between(0, 0.9),
        Group.DATA,
        "of the rows (default: 0.2; a small table learns from all)",
    )
    sigma: str | None = option(None, COLUMN, Group.DATA, "the column of the target's error bars")

    form: str | None = option(
        None,
        Text("FORMULA"),
        Group.FORMULAS,
        "fit just this, as in 'A*exp(-t/tau) + c; tau > 0'. Names that are no columns are "
        "constants, A[column] has a value for each level, and f(column) is searched for",
    )
    units: Mapping[str, str] | None = option(
        None, Pairs("NAME=UNIT"), Group.FORMULAS, "a column's unit, as in speed=m/s"
    )
    define: tuple[str, ...] = option(
        (), Texts("DEFINITION"), Group.FORMULAS, "add an operator, as in 'gauss(x) = exp(-x**2)'"
    )
    max_formula_size: int | None = option(
        None, Count(1, limits.FORMULA_NODES), Group.FORMULAS, "in nodes (default: 50)"
    )
    unnested: tuple[str, ...] | None = option(
        None,
        Names("function"),
        Group.FORMULAS,
        "functions of which none may lie inside another (default: sin,cos,tan)",
    )

    sampling: str = option(
        "none", Choice(SAMPLING_METHODS, "METHOD"), Group.SAMPLING, "which rows a generation sees"
    )
    sems_subsets: int = option(
        5, Count(1, limits.POPULATION, "K"), Group.SAMPLING, "sems: disjoint subsets"
    )
    sems_percent: float = option(
        20.0, Between(0, 100, "T"), Group.SAMPLING, "sems: percent of the generations on subsets"
    )
    interleave_probability: float = option(
        0.5,
        Between(0, 1, "P"),
        Group.SAMPLING,
        "random-interleaved: chance of a generation on one row",
    )
    subset_fraction: float = option(
        0.1, Between(1e-6, 1), Group.SAMPLING, "of the rows in a subset or block"
    )
    subset_renewal: int = option(
        1, Count(1, limits.GENERATIONS), Group.SAMPLING, "rss: generations that a subset lasts"
    )

    def __post_init__(self) -> None:
        for name, declared in OPTIONS.items():
            value = getattr(self, name)
            value = declared.default if value is None else declared.kind.checked(name, value)
            object.__setattr__(self, name, value)

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.target, *self.more_targets)


OPTIONS: dict[str, Option] = {
    each.name: each.metadata["option"] for each in fields(Options) if each.metadata
}


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are not None, each in its stored form."""
    for name in given:
        if name not in OPTIONS:
            raise InvalidInput(f"unknown option {name!r}")
    return {
        name: OPTIONS[name].kind.checked(name, value)
        for name, value in given.items()
        if value is not None
    }


def takes_options[F: Callable[..., Any]](*left_out: str) -> Callable[[F], F]:
    """Spells out a function's `**options` in its signature, for `help` and for scikit-learn."""

    def spell_out(function: F) -> F:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        keywords = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name, parameter in inspect.signature(Options).parameters.items()
            if name in OPTIONS and name not in (*signature.parameters, *left_out)
        ]
        function.__signature__ = signature.replace(parameters=[*own, *keywords])  # type: ignore[attr-defined]
        return function

    return spell_out
