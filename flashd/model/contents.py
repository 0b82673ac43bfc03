"""All that a model holds, which is also all that its file holds."""

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from flashctl.errors import InvalidInput, WrongState
from flashctl.table import UNKNOWN, Kind, Reading
from flashd.data.classes import Class, class_name
from flashd.data.encoding import Encoding
from flashd.data.kinds import Input
from flashd.losses.chosen import ChosenLoss
from flashd.losses.link import Link
from flashd.losses.loss import Scale
from flashd.losses.measures import Measure
from flashd.model.profile import Profile
from flashd.programs.program import Program, Programs

LEAST_LOG_ODDS = -700  # that is told from a lower one, so that no probability is 0 over 0
_ABOUT_AS_GOOD = 1.02
_Count = Annotated[int, Meta(ge=0, lt=2**62)]


@dataclass(frozen=True)
class Constant:
    name: str
    value: float
    error: float  # its standard error
    unit: str = ""


@dataclass(frozen=True)
class Range:
    name: str
    low: float
    high: float


@dataclass(frozen=True)
class Statement:
    """What a paper would say beside a formula."""

    template: str  # the formula with names for its constants
    constants: tuple[Constant, ...]
    ranges: tuple[Range, ...]  # of the features that it reads
    has_pole: bool  # unless it is proved to have none within them
    noise: str
    chi_squared: float | None = None  # over the degrees of freedom
    rivals: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Spread:
    """A scale for each row's interval. The steps read the features `read`, then the prediction."""

    read: tuple[int, ...]
    steps: Programs
    errors: np.ndarray  # from `calibrate`, in those scales


@dataclass(frozen=True, eq=False)
class Formula:
    """One program over the features. `size` counts the nodes of its SymPy form.

    With a statement it is written as it stands. Without, it is simplified first.
    """

    program: Program
    size: int
    validation_rmse: float
    test_rmse: float | None
    errors: np.ndarray  # from `calibrate`
    spread: Spread | None = None
    statement: Statement | None = None
    validation_loss: float | None = None  # unless the loss is squared
    test_loss: float | None = None


@dataclass(frozen=True)
class Source:
    """The `X` that an estimator was fitted to, whose other columns its callers go on sending."""

    columns: tuple[str, ...]
    labels: Literal["none", "strings", "others"]
    exclude: tuple[str, ...] = ()
    group: str | None = None
    weight: str | None = None
    sigma: str | None = None


@dataclass(frozen=True)
class Share:
    """A part of a whole: a candidate's ARM weight, or a column's importance."""

    name: str
    share: float


@dataclass(frozen=True)
class Standing:
    """A target's error on held-out rows, beside those of the best constant and a linear model."""

    target: str
    measure: str
    rows: _Count
    error: float
    baseline: float
    linear: float | None
    r_squared: float | None  # under squared error
    linear_r_squared: float | None


@dataclass(frozen=True)
class Provenance:
    """How a model was trained and how well it did, as its job's summary has that."""

    options: dict[str, Any]  # those that say what was to be learnt, unless they are the defaults
    # The columns that training read besides the inputs: targets, weights and groups.
    columns: tuple[tuple[str, Kind, Reading], ...]
    rows: _Count
    train_rows: _Count
    validation_rows: _Count
    test_rows: _Count
    rows_without_target: _Count
    split: str
    loss: str
    validation_rmse: float | None
    test_rmse: float | None
    validation_loss: float | None
    test_loss: float | None
    measures: tuple[Measure, ...]
    importances: tuple[Share, ...]
    standings: tuple[Standing, ...]


class Choice(NamedTuple):
    """Of a formula from the front. With neither, the model as it is served."""

    max_size: int | None = None  # the best one that is no larger
    best: bool = False  # the one that the evidence supports


SERVED = Choice()


@dataclass(frozen=True, eq=False)
class Output:
    """Of a target, or of a class against the rest.

    With F features, step i defines variable F + i, and the last step is the score. So is each
    formula. The link turns a score into a prediction.
    """

    name: str
    steps: Programs
    front: tuple[Formula, ...]
    errors: np.ndarray  # from `calibrate`
    _: KW_ONLY
    link: Link = Link.IDENTITY
    loss: ChosenLoss = field(default_factory=ChosenLoss)
    scale: Scale | None = None  # of the scores in training, whose centre is the best constant
    never_negative: bool = False  # whether the target never was, which sets a floor on intervals
    spread: Spread | None = None
    best: int | None = None  # on the front: the formula that the evidence supports
    serves_best: bool = False  # whether the steps are that formula

    def formula(self, choice: Choice) -> Formula | None:
        if choice == SERVED:
            return None
        if not self.front:
            raise WrongState("this model has no front of formulas to choose from")
        if choice.max_size is None:
            return self.recommended
        if choice.best:
            raise InvalidInput("give either best or max_size, not both")
        fitting = [formula for formula in self.front if formula.size <= choice.max_size]
        if not fitting:
            least = min(formula.size for formula in self.front)
            raise InvalidInput(
                f"no formula has at most {choice.max_size} nodes: the smallest has {least}"
            )
        return max(fitting, key=lambda formula: formula.size)  # each is better than those smaller

    @property
    def recommended(self) -> Formula:
        """A file of version 1 names none, so there it is the smallest that is about the best."""
        if self.best is not None:
            return self.front[self.best]
        least = min(each.validation_rmse for each in self.front)
        close = (each for each in self.front if each.validation_rmse <= _ABOUT_AS_GOOD * least)
        return min(close, key=lambda each: each.size)


@dataclass(frozen=True, eq=False)
class Contents:
    """It has an output for each target or for each class, but of two classes only the second."""

    targets: tuple[str, ...]
    encoding: Encoding
    outputs: tuple[Output, ...]
    _: KW_ONLY
    classes: tuple[Class, ...] = ()
    exposure: str | None = None  # the column that multiplies each prediction
    source: Source | None = None
    provenance: Provenance | None = None  # a file of version 1 has neither of these
    profile: Profile | None = None

    @property
    def target(self) -> str:
        return ", ".join(self.targets)

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        return tuple(map(class_name, self.classes))

    @cached_property
    def classes_are_numbers(self) -> bool:
        return bool(self.classes) and all(type(each) in (int, float) for each in self.classes)

    def known_profile(self) -> Profile:
        if self.profile is None:
            raise WrongState(
                "this model is from Flash 0.1.0, which kept no profile of the training rows: "
                "update it, or train it anew"
            )
        return self.profile

    @cached_property
    def never_negative(self) -> bool | np.ndarray:
        """For each target, if there are several."""
        flags = np.array([each.never_negative for each in self.outputs])
        return flags if self.targets[1:] else bool(flags[0])

    @cached_property
    def at_most_one(self) -> tuple[bool, ...]:
        return tuple(each.link is Link.LOGIT for each in self.outputs)

    @cached_property
    def options(self) -> dict[str, Any]:
        """With which to train it further."""
        roles = {role: getattr(self.source, role, None) for role in ("group", "weight", "sigma")}
        return self.provenance.options if self.provenance else roles

    @property
    def weighing(self) -> tuple[str | None, str | None]:
        """The columns of the weights and of the error bars."""
        return self.options.get("weight"), self.options.get("sigma")

    @cached_property
    def training_inputs(self) -> dict[str, Input]:
        """How to read each column of rows to learn from: the inputs, and then the others."""
        stored = self.provenance.columns if self.provenance else ()
        known = {name: (kind, reading) for name, kind, reading in stored}
        inputs, missing = dict(self.encoding.inputs), self.encoding.missing
        group = self.options.get("group")
        for name in filter(None, (*self.targets, *self.weighing, group, *known)):
            kind, reading = known.get(name, (Kind.TEXT if name == group else Kind.NUMBER, UNKNOWN))
            if self.classes and name in self.targets:
                inputs[name] = Input.of(name, Kind.TEXT, reading, missing, self.class_names, ())
            inputs.setdefault(name, Input.of(name, kind, reading, missing))
        return inputs

    @cached_property
    def nodes(self) -> int:
        return sum(len(each.steps.ops) for each in self.outputs)


@dataclass(frozen=True)
class Described:
    """A formula, or the whole model, as it is shown."""

    text: str
    size: int | None = None
    validation_rmse: float | None = None
    test_rmse: float | None = None
    best: bool = False
    statement: Statement | None = None
    validation_loss: float | None = None
    test_loss: float | None = None
    output: str = ""
    content: bytes = b""  # in place of the text, for a format that is a file
    columns: tuple[str, ...] = ()  # that it reads
    legend: tuple[str, ...] = ()  # what its derived features mean, without their tables
