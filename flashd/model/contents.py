"""All that a model holds, which is also all that its file holds."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from flashd.data.encoding import Encoding
from flashd.programs.program import Program, Programs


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


@dataclass(frozen=True)
class Source:
    """The `X` that an estimator was fitted to, whose other columns its callers go on sending."""

    columns: tuple[str, ...]
    labels: Literal["none", "strings", "others"]
    exclude: tuple[str, ...] = ()
    group: str | None = None
    weight: str | None = None
    sigma: str | None = None


@dataclass(frozen=True, eq=False)
class Contents:
    """With F features, step i defines variable F + i, and the last step is the prediction."""

    target: str
    encoding: Encoding
    steps: Programs
    front: tuple[Formula, ...]
    errors: np.ndarray  # from `calibrate`
    _: KW_ONLY
    never_negative: bool = False  # whether the target never was, which sets a floor on intervals
    source: Source | None = None
    spread: Spread | None = None
    best: int | None = None  # on the front: the formula that the evidence supports
    serves_best: bool = False  # whether the steps are that formula


@dataclass(frozen=True)
class Described:
    """A formula, or the whole model, as it is shown."""

    text: str
    size: int | None = None
    validation_rmse: float | None = None
    test_rmse: float | None = None
    best: bool = False
    statement: Statement | None = None
