"""All that a model holds, which is also all that its file holds."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from flashd.data.encoding import Encoding
from flashd.programs.program import Program, Programs


@dataclass(frozen=True, eq=False)
class Formula:
    """One program over the features. `size` counts the nodes of its simplified form."""

    program: Program
    size: int
    validation_rmse: float
    test_rmse: float | None
    errors: np.ndarray  # from `calibrate`


@dataclass(frozen=True)
class Source:
    """The `X` that an estimator was fitted to, whose other columns its callers go on sending."""

    columns: tuple[str, ...]
    labels: Literal["none", "strings", "others"]
    exclude: tuple[str, ...] = ()
    group: str | None = None
    weight: str | None = None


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
