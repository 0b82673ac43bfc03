"""What a user may choose about training, checked once for every interface."""

import math
from dataclasses import dataclass
from numbers import Real

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashd.evolution.sampling.methods import METHODS
from flashd.programs.primitives import BY_NAME

PRESETS = (
    *("auto", "mse", "mse-f", "corr", "corr-f", "mse-corr", "mse-corr-f", "mixed", "standard"),
)


@dataclass(frozen=True)
class TrainingOptions:
    """None leaves a choice to the preset."""

    target: str
    preset: str = "auto"
    time_budget: float | None = None
    max_instances: int | None = None
    population: int | None = None
    generations: int | None = None
    functions: tuple[str, ...] | None = None
    seed: int = 0
    exclude: tuple[str, ...] = ()
    group: str | None = None
    weight: str | None = None
    split_by: str | None = None
    validation_fraction: float = 0.1
    test_fraction: float = 0.2
    racing: bool = True
    start_from: tuple[str, ...] = ()
    sampling: str = "none"
    sems_subsets: int = 5
    sems_percent: float = 20.0  # of the generations
    interleave_probability: float = 0.5  # of a generation on a single row
    subset_fraction: float = 0.1  # of the rows, for rss, dss, hss and their kin
    subset_renewal: int = 1  # generations that an rss subset lasts

    def __post_init__(self) -> None:
        _check_choice("preset", self.preset, PRESETS)
        _check_choice("sampling method", self.sampling, tuple(METHODS))
        for name in self.functions or ():
            _check_choice("function", name, tuple(BY_NAME))
        if self.functions is not None and not self.functions:
            raise InvalidInput("functions must name at least one function")
        if self.time_budget is not None and not (
            isinstance(self.time_budget, Real) and 0 < self.time_budget < math.inf
        ):
            raise InvalidInput(f"time_budget must be a positive number, not {self.time_budget!r}")
        _check_count("max_instances", self.max_instances, 1, 2**31 - 1)
        _check_count("population", self.population, 2, limits.POPULATION)
        _check_count("generations", self.generations, 1, limits.GENERATIONS)
        _check_count("seed", self.seed, 0, 2**63 - 1)
        _check_count("sems_subsets", self.sems_subsets, 1, limits.POPULATION)
        _check_count("subset_renewal", self.subset_renewal, 1, limits.GENERATIONS)
        _check_range("sems_percent", self.sems_percent, 0, 100)
        _check_range("interleave_probability", self.interleave_probability, 0, 1)
        _check_range("subset_fraction", self.subset_fraction, 1e-6, 1)
        _check_range("validation_fraction", self.validation_fraction, 1e-6, 0.9)
        _check_range("test_fraction", self.test_fraction, 0, 0.9)
        if self.validation_fraction + self.test_fraction > 0.95:
            raise InvalidInput("validation_fraction and test_fraction leave no rows to train on")

    def allows(self, *functions: str) -> bool:
        return {*functions} <= {*(self.functions or functions)}


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InvalidInput(f"unknown {name} {value!r}: choose from {', '.join(choices)}")


def _check_count(name: str, value: int | None, least: int, most: int) -> None:
    if value is None:
        return
    if not hasattr(value, "__index__") or value < least:
        raise InvalidInput(f"{name} must be a whole number of at least {least}, not {value!r}")
    if value > most:
        raise LimitExceeded(f"{name} is {value:,}, and the limit is {most:,}")


def _check_range(name: str, value: float, least: float, most: float) -> None:
    if not (isinstance(value, Real) and least <= value <= most):
        raise InvalidInput(f"{name} must lie between {least:g} and {most:g}, not {value!r}")
