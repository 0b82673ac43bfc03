"""What the daemon answers, as plain values. protos/flash/v1 documents each field."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from flashctl.table import UNKNOWN, Reading

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Field:
    name: str
    kind: str  # a value of flashctl.table.Kind
    reading: Reading = field(default=UNKNOWN, compare=False)


@dataclass(frozen=True)
class Dataset:
    name: str
    digest: str
    rows: int
    columns: tuple[Field, ...]
    size_bytes: int
    created: float
    temporary: bool
    missing: tuple[str, ...] = ()


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"
    STOPPED = "stopped"
    FAILED = "failed"


@dataclass(frozen=True)
class ColumnUse:
    name: str
    use: str


@dataclass(frozen=True)
class Fusion:
    instances: int
    seconds: float
    validation_rmse: float
    test_rmse: float | None = None
    validation_loss: float | None = None
    test_loss: float | None = None


@dataclass(frozen=True)
class Share:
    name: str
    share: float


@dataclass(frozen=True)
class Constant:
    name: str
    value: float
    error: float
    unit: str = ""


@dataclass(frozen=True)
class Range:
    name: str
    low: float
    high: float


@dataclass(frozen=True)
class Statement:
    template: str
    constants: tuple[Constant, ...]
    ranges: tuple[Range, ...]
    has_pole: bool
    noise: str
    chi_squared: float | None = None
    rivals: tuple[str, ...] = ()


@dataclass(frozen=True)
class Formula:
    text: str
    model_version: int = 0
    size: int | None = None
    validation_rmse: float | None = None
    test_rmse: float | None = None
    best: bool = False
    statement: Statement | None = None
    validation_loss: float | None = None
    test_loss: float | None = None
    output: str = ""

    @property
    def constants_(self) -> dict[str, tuple[float, float]]:
        """By name: the value and its standard error."""
        constants = self.statement.constants if self.statement else ()
        return {each.name: (each.value, each.error) for each in constants}


@dataclass(frozen=True)
class Measure:
    name: str
    value: float
    baseline: float


@dataclass(frozen=True)
class Output:
    name: str
    best: Formula
    serves_best: bool
    validation_rmse: float | None = None
    test_rmse: float | None = None
    measures: tuple[Measure, ...] = ()


@dataclass(frozen=True)
class JobDetails:
    options: dict[str, Any]
    train_rows: int
    validation_rows: int
    test_rows: int
    rows_without_target: int
    split: str
    columns: tuple[ColumnUse, ...]
    history: tuple[Fusion, ...]
    weights: tuple[Share, ...]
    importances: tuple[Share, ...]
    actual: tuple[float, ...]
    predicted: tuple[float, ...]
    best: Formula | None = None
    serves_best: bool = False
    measures: tuple[Measure, ...] = ()
    outputs: tuple[Output, ...] = ()
    notes: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Update:
    added_rows: int
    against_version: int = 0
    measure: str = ""
    compared_rows: int = 0
    served_error: float | None = None
    updated_error: float | None = None
    is_as_good: bool = False


@dataclass(frozen=True)
class Job:
    name: str
    state: JobState
    target: str
    created: float
    dataset: str = ""
    preset: str = ""
    rows: int = 0
    time_budget: float | None = None
    max_instances: int | None = None
    stop_reason: str | None = None  # halted, time_budget, max_instances or stopped
    error: str = ""
    activity: str = ""
    instances: int = 0
    model_version: int = 0
    validation_rmse: float | None = None
    test_rmse: float | None = None
    devices: tuple[str, ...] = ()
    seconds: float = 0.0
    running_instances: int = 0
    generations: int = 0
    details: JobDetails | None = None
    loss: str = ""
    validation_loss: float | None = None
    test_loss: float | None = None
    held_version: int = 0
    promoted: bool = False
    origin: str = ""
    update: Update | None = None

    @property
    def served_version(self) -> int:
        return self.held_version or self.model_version

    @property
    def ended(self) -> bool:
        return self.state not in (JobState.QUEUED, JobState.RUNNING)

    @property
    def constants_(self) -> dict[str, tuple[float, float]]:
        """Those of the best formula, once the job has ended."""
        return self.details.best.constants_ if self.details and self.details.best else {}


@dataclass(frozen=True)
class Model:
    name: str
    version: int
    target: str
    inputs: tuple[Field, ...]
    missing: tuple[str, ...] = ()  # cells that meant missing in the training file
    targets: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    classes_are_numbers: bool = False
    training_columns: tuple[Field, ...] = ()
    weight: str = ""


@dataclass(frozen=True)
class Version:
    version: int
    created: float
    instances: int
    final: bool
    validation_rmse: float | None = None
    test_rmse: float | None = None
    served: bool = False
    origin: str = ""
    dataset: str = ""
    rows: int = 0
    loss: str = ""
    validation_loss: float | None = None
    test_loss: float | None = None


@dataclass(frozen=True)
class Score:
    name: str
    version: int
    target: str
    rows: int
    rmse: float
    bias: float | None = None
    coverage: float | None = None
    measures: tuple[Measure, ...] = ()


@dataclass(frozen=True)
class Comparison:
    name: str
    version: int
    target: str
    is_better: bool
    p_value: float
    is_beyond_chance: bool


@dataclass(frozen=True)
class Part:
    label: str
    scores: tuple[Score, ...]


@dataclass(frozen=True)
class Evaluation:
    rows: int
    rows_without_target: int
    rows_of_new_classes: int
    rmse: float
    interval: float
    scores: tuple[Score, ...]
    comparisons: tuple[Comparison, ...]
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Shift:
    name: str
    is_prediction: bool
    distance: float
    alarm: bool
    part: str
    training_share: float
    recent_share: float


@dataclass(frozen=True)
class Drift:
    name: str
    version: int
    rows: int
    alarm: bool
    columns: tuple[Shift, ...]
    served_rows: int
    unfamiliar_rows: int


@dataclass(frozen=True, eq=False)
class Prediction:
    """`values` has a number for each row, [row, target] for several targets, or each row's
    likeliest class. `numpy.asarray(prediction)` is the same array."""

    values: np.ndarray
    model_version: int
    half_width: float | None = None  # if an interval was asked for: one width that suits all rows
    never_negative: bool | np.ndarray = False  # whether each target never was, in training
    half_widths: np.ndarray | None = None  # each row's own, which `lower` and `upper` use
    classes: np.ndarray | None = None
    probabilities: np.ndarray | None = None  # [row, class]
    # By row, for those outside the training range or with an unseen category: up to four columns.
    unfamiliar: dict[int, tuple[str, ...]] = field(default_factory=dict)

    @staticmethod
    def of_classes(
        probabilities: np.ndarray, version: int, names: Sequence[str], are_numbers: bool
    ) -> Prediction:
        import numpy as np

        classes = np.array(
            [int(n) if n.lstrip("-").isdecimal() else float(n) for n in names]
            if are_numbers
            else names,
            None if are_numbers else object,
        )
        values = classes[probabilities.argmax(axis=1)]
        return Prediction(values, version, classes=classes, probabilities=probabilities)

    @property
    def lower(self) -> np.ndarray | None:
        """For a target that is never negative it stops at 0, or at a prediction below that."""
        if self.half_widths is None:
            return None
        import numpy as np

        floors = np.where(self.never_negative, self.values.clip(max=0), -np.inf)
        return np.maximum(self.values - self.half_widths, floors)

    @property
    def upper(self) -> np.ndarray | None:
        return None if self.half_widths is None else self.values + self.half_widths

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.values.astype(dtype or self.values.dtype, copy=bool(copy))


@dataclass(frozen=True)
class Device:
    name: str
    model: str
    memory_total: int
    memory_used: int
    resident: tuple[str, ...]
    running: int
    fault: str


@dataclass(frozen=True)
class Daemon:
    version: str
    pid: int
    uptime_seconds: float
    device: str
    devices: tuple[Device, ...]
    listen: str
    metrics: str
    activity: str
    running_jobs: int
    queued_jobs: int
    workers: tuple[Device, ...] = ()
    http: str = ""
