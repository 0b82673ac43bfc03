"""What the database holds of jobs and datasets, as MessagePack maps by these fields' names.

Every later version must read them, so a field keeps its name and meaning, and a new one has a
default. The clients' types are made from them, and are free to change.
"""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self, TypeVar

import msgspec

from flashctl.table import UNKNOWN, Reading
from flashd.losses.measures import Measure
from flashd.model.contents import Described
from flashd.staging.options import TrainingOptions
from flashd.training.summary import OutputSummary

T = TypeVar("T")


@dataclass(frozen=True)
class StoredField:
    name: str
    kind: str
    reading: Reading = UNKNOWN


@dataclass(frozen=True)
class StoredDataset:
    name: str
    digest: str
    rows: int
    columns: tuple[StoredField, ...]
    size_bytes: int
    created: float
    temporary: bool
    missing: tuple[str, ...] = ()

    @property
    def readings(self) -> dict[str, Reading]:
        """Those that are known."""
        return {each.name: each.reading for each in self.columns if each.reading != UNKNOWN}


class StoredState(StrEnum):
    QUEUED = "queued"  # also while it runs, since that is what it will be after a crash
    FINISHED = "finished"
    STOPPED = "stopped"
    FAILED = "failed"


@dataclass(frozen=True)
class StoredJob:
    name: str
    state: StoredState
    target: str
    created: float
    dataset: str = ""
    preset: str = ""
    rows: int = 0
    time_budget: float | None = None
    max_instances: int | None = None
    stop_reason: str | None = None
    error: str = ""
    instances: int = 0
    model_version: int = 0
    validation_rmse: float | None = None
    test_rmse: float | None = None
    devices: tuple[str, ...] = ()
    seconds: float = 0.0
    generations: int = 0
    loss: str = ""
    validation_loss: float | None = None
    test_loss: float | None = None

    @property
    def ended(self) -> bool:
        return self.state is not StoredState.QUEUED


@dataclass(frozen=True)
class Record:
    job: StoredJob
    options: TrainingOptions | None = None  # None if the model was imported
    digest: str = ""
    renewed: bool = False  # resumed by a user since the last checkpoint
    # The dataset's, when the job began.
    missing: tuple[str, ...] = ()
    readings: dict[str, Reading] = field(default_factory=dict)

    def with_job(self, **changes: Any) -> Self:
        return replace(self, job=replace(self.job, **changes))


@dataclass(frozen=True)
class StoredUse:
    name: str
    use: str


@dataclass(frozen=True)
class StoredFusion:
    instances: int
    seconds: float
    validation_rmse: float
    test_rmse: float | None = None
    validation_loss: float | None = None
    test_loss: float | None = None


@dataclass(frozen=True)
class StoredShare:
    name: str
    share: float


@dataclass(frozen=True)
class StoredDetails:
    """Apart from the record, since they are large and stay on disk."""

    options: dict[str, Any]
    train_rows: int
    validation_rows: int
    test_rows: int
    rows_without_target: int
    split: str
    columns: tuple[StoredUse, ...]
    history: tuple[StoredFusion, ...]
    weights: tuple[StoredShare, ...]
    importances: tuple[StoredShare, ...]
    actual: tuple[float, ...]
    predicted: tuple[float, ...]
    best: Described | None = None
    serves_best: bool = False
    measures: tuple[Measure, ...] = ()
    outputs: tuple[OutputSummary, ...] = ()
    notes: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()


def shown(kind: type[T], stored: Any) -> T:
    """One of `flashctl.results`, from the stored fields of the same names."""
    return msgspec.convert(msgspec.to_builtins(stored), kind)
