"""What the daemon answers, as plain values. protos/flash/v1 documents each field."""

from __future__ import annotations  # so that signatures can be read without NumPy

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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
    content: bytes = b""
    columns: tuple[str, ...] = ()
    legend: tuple[str, ...] = ()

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
    actual: tuple[float, ...] = ()
    predicted: tuple[float, ...] = ()


@dataclass(frozen=True)
class Standing:
    target: str
    measure: str
    rows: int
    error: float
    baseline: float
    linear: float | None = None
    r_squared: float | None = None
    linear_r_squared: float | None = None


@dataclass(frozen=True)
class Cells:
    name: str
    kind: str
    numbers: tuple[float, ...] = ()
    texts: tuple[str, ...] = ()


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
    standings: tuple[Standing, ...] = ()
    order: Cells | None = None
    data: tuple[Cells, ...] = ()
    examples: tuple[Cells, ...] = ()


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
    formula: str = ""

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
    at_most_one: tuple[bool, ...] = ()  # whether each target is a probability or a share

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
        if self.half_widths is None:
            return None
        ceilings = [1.0 if each else float("inf") for each in self.at_most_one]
        return (self.values + self.half_widths).clip(max=ceilings or None)

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.values.astype(dtype or self.values.dtype, copy=bool(copy))


@dataclass(frozen=True, eq=False)
class Explanation:
    """`base` and a row's `contributions` add up to its prediction, on that `scale`.

    They are a number and [row, column] or, for several outputs, [output] and [row, output, column].
    `explanation["base"]` and `explanation[column]` are columns of `table()`.
    """

    base: float | np.ndarray
    contributions: np.ndarray
    reasons: list[tuple[str, ...]]  # by row, if any were asked for
    columns: tuple[str, ...]
    outputs: tuple[str, ...]
    scale: str
    model_version: int

    @staticmethod
    def of(bases: np.ndarray, contributions: np.ndarray, *rest: Any) -> Explanation:
        """From arrays that have an axis for the outputs."""
        if len(bases) == 1:
            return Explanation(float(bases[0]), contributions[:, 0], *rest)
        return Explanation(bases, contributions, *rest)

    @staticmethod
    def joined(pieces: Sequence[Explanation]) -> Explanation:
        import numpy as np

        contributions = np.concatenate([each.contributions for each in pieces])
        return replace(
            pieces[0],
            contributions=contributions,
            reasons=[r for each in pieces for r in each.reasons],
        )

    def table(self) -> dict[str, np.ndarray]:
        """As `flashctl explain` writes it. With several outputs, each name ends in `:OUTPUT`."""
        import numpy as np

        rows, names = len(self.contributions), ["base", *self.columns]
        while len(set(names)) < len(names):
            last = next(at for at in reversed(range(len(names))) if names.count(names[at]) > 1)
            names[last] += "_input"
        lines = self.contributions.reshape(rows, len(self.outputs), len(self.columns)).transpose(
            1, 2, 0
        )
        return {
            f"{name}:{output}" if self.outputs[1:] else name: values
            for output, base, own in zip(self.outputs, np.ravel(self.base), lines, strict=True)
            for name, values in zip(names, [np.full(rows, base), *own], strict=True)
        }

    def __getitem__(self, name: str) -> np.ndarray:
        return self.table()[name]

    def __len__(self) -> int:
        return len(self.contributions)


@dataclass(frozen=True)
class Effect:
    output: str
    name: str
    column: str
    kind: str
    strength: float
    direction: str
    values: tuple[float, ...]
    levels: tuple[str, ...]
    effects: tuple[float, ...]
    shares: tuple[float, ...]


@dataclass(frozen=True)
class Line:
    label: str
    effects: tuple[float, ...]


@dataclass(frozen=True)
class Pair:
    output: str
    first: str
    second: str
    strength: float
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class Effects:
    scale: str
    effects: tuple[Effect, ...]
    pairs: tuple[Pair, ...]
    model_version: int = 0

    def __getitem__(self, name: str) -> Effect:
        """The first output's effect of that name."""
        return {each.name: each for each in reversed(self.effects)}[name]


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
