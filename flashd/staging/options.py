"""A job's options: those that `flashctl.options` declares, with what only the engine knows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.option_kinds import Choice
from flashctl.options import LOSSES, OPTIONS, PRESETS, Options
from flashd.programs.parse import Defined
from flashd.programs.primitives import BY_NAME
from flashd.staging.window import span_of

__all__ = ["PRESETS", "TrainingOptions"]

_USUAL_TEST_FRACTION = 0.2
_ONLY_FOR_AUTO = ("form", "unnested", "classify", "exposure", "increasing", "decreasing")
_OF_ONE_RUN = (
    "time_budget",
    "max_instances",
    "width",
    "seed",
    "start_from",
    "exclude",
    "validation_fraction",
    "test_fraction",
)
_PARAMETERS = {"quantile": ("quantile", 0.5), "tweedie": ("tweedie_power", 1.5)}  # by loss
_WITH_EXPOSURE = ("poisson", "gamma", "tweedie")


@dataclass(frozen=True)
class TrainingOptions(Options):
    width: int = 1  # settled when a job starts; a job that was stored without one had this

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in (*(self.functions or ()), *(self.unnested or ())):
            Choice(tuple(self._operations)).checked("function", name)
        self.defined(bare=True)
        if self.validation_fraction + self.test_share > 0.95:
            raise InvalidInput("validation_fraction and test_fraction leave no rows to train on")
        if self.weight and self.sigma:
            raise InvalidInput("give either weight or sigma, not both: error bars are weights")
        for name in _ONLY_FOR_AUTO:
            if getattr(self, name) not in (None, False, ()) and self.preset != "auto":
                raise InvalidInput(f"{name} needs the preset auto, not {self.preset}")
        if len(self.targets) > limits.TARGETS:
            raise LimitExceeded(
                f"there are {len(self.targets):,} targets; the limit is {limits.TARGETS}"
            )
        if self.form and self.is_constrained:
            raise InvalidInput(
                "a form takes no increasing or decreasing: bound its constants, as in 'a*x; a > 0'"
            )
        if self.window is not None:
            span_of(self.window)
            if self.split_by is None:
                raise InvalidInput("a window needs split_by, the column that it is a span of")
        self._check_loss()

    def _check_loss(self) -> None:
        loss = self.named_loss or "squared"
        if loss not in LOSSES:
            from flashd.losses.own import parsed

            parsed(loss)
        for owner, (name, _) in _PARAMETERS.items():
            if getattr(self, name) is not None and loss != owner:
                raise InvalidInput(f"{name} is for the {owner} loss, not for {loss[:60]}")
        if self.exposure and loss not in _WITH_EXPOSURE:
            raise InvalidInput(f"an exposure needs one of the losses {', '.join(_WITH_EXPOSURE)}")
        if loss != "squared" and self.preset != "auto":
            raise InvalidInput(f"the loss {loss[:60]} needs the preset auto, not {self.preset}")
        if self.sigma and (self.classify or loss not in ("squared", "absolute", "huber")):
            raise InvalidInput("error bars need the squared, absolute or huber loss")

    def check_classes(self, target: str, count: int) -> None:
        """That the other options suit a target with so many classes."""
        for is_wrong, problem in (
            (self.preset != "auto", f"need the preset auto, not {self.preset}"),
            (self.named_loss not in (None, "logistic"), "take only the logistic loss"),
            (self.sigma, "have no error bars"),
            (self.more_targets, "must be a job's only target"),
            (count > 2 and self.is_constrained, "can increase or decrease only if they are two"),
        ):
            if is_wrong:
                raise InvalidInput(f"the target {target!r} holds {count} classes, which {problem}")

    @property
    def named_loss(self) -> str | None:
        """By `loss`, or else by an option that only makes sense for one."""
        if self.loss is not None:
            return self.loss.lower() if self.loss.lower() in LOSSES else self.loss
        given = (loss for loss, (name, _) in _PARAMETERS.items() if getattr(self, name) is not None)
        return next(given, "poisson" if self.exposure else None)

    @property
    def loss_parameter(self) -> float:
        name, usual = _PARAMETERS.get(self.named_loss or "", ("", 0.0))
        return getattr(self, name, None) or usual

    @property
    def is_constrained(self) -> bool:
        return bool(self.increasing or self.decreasing)

    @property
    def test_share(self) -> float:
        return _USUAL_TEST_FRACTION if self.test_fraction is None else self.test_fraction

    @property
    def weighing(self) -> str | None:
        """The column that the rows' weights come from."""
        return self.weight or self.sigma

    @property
    def not_inputs(self) -> tuple[str, ...]:
        return (*self.exclude, *filter(None, [self.group, self.weighing]))

    @property
    def task(self) -> dict[str, Any]:
        """Those that say what is to be learnt, and not for how long; unless they are defaults."""
        given = {name: getattr(self, name) for name in OPTIONS if name not in _OF_ONE_RUN}
        return {name: value for name, value in given.items() if value != OPTIONS[name].default}

    def allows(self, *functions: str) -> bool:
        return {*functions} <= {*(self.functions or functions)}

    def defined(self, bare: bool) -> dict[int, Defined]:
        if not self.define:
            return {}
        from flashd.programs.defined import definitions  # the daemon answers before it has numba

        return definitions(self.define, bare)

    def operations(self, names: Iterable[str]) -> list[int]:
        return [self._operations[name] for name in names]

    def function_set(self, usual: Iterable[str]) -> np.ndarray:
        """For evolution: those chosen, or else the usual ones, and the user's own."""
        return np.array([*self.operations(self.functions or usual), *self.defined(False)], np.uint8)

    @property
    def _operations(self) -> dict[str, int]:
        own = {each.name: op for op, each in self.defined(False).items()}
        return {name: each.op for name, each in BY_NAME.items()} | own
