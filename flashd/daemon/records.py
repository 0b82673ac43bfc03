"""What the database holds of jobs and datasets, as MessagePack maps by these fields' names.

Every later version must read them, so a field keeps its name and meaning, and a new one has a
default. The clients' types are made from them, and are free to change.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from hashlib import sha256
from itertools import accumulate
from typing import Any, Self

import msgspec

from flashctl.table import UNKNOWN, Reading
from flashd.losses.measures import Measure
from flashd.model.contents import Described, Standing
from flashd.staging.options import TrainingOptions
from flashd.training.summary import Cells, OutputSummary


@dataclass(frozen=True)
class StoredField:
    name: str
    kind: str
    reading: Reading = UNKNOWN


def digests_of(segments: Sequence[str]) -> tuple[str, ...]:
    """That a dataset has had, from its first segment to all of them."""
    return tuple(accumulate(segments, lambda old, new: sha256((old + new).encode()).hexdigest()))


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
    appended: tuple[str, ...] = ()  # all its segments, once it has had more than one
    merged: tuple[str, ...] = ()  # its latest uploads that have no segment to themselves

    @property
    def segments(self) -> tuple[str, ...]:
        """The digests of the stored tables that it is made of, in order."""
        return self.appended or (self.digest,)

    @property
    def readings(self) -> dict[str, Reading]:
        """Those that are known."""
        return {each.name: each.reading for each in self.columns if each.reading != UNKNOWN}


class StoredState(StrEnum):
    QUEUED = "queued"  # also while it runs, since that is what it will be after a crash
    FINISHED = "finished"
    STOPPED = "stopped"
    FAILED = "failed"


class Origin(StrEnum):
    TRAIN = "train"
    REPLACE = "replace"
    UPDATE = "update"
    IMPORT = "import"


@dataclass(frozen=True)
class StoredUpdate:
    added_rows: int
    against_version: int = 0
    measure: str = ""
    compared_rows: int = 0
    served_error: float | None = None
    updated_error: float | None = None
    is_as_good: bool = False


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
    held_version: int = 0  # served in place of the newest
    promoted: bool = False
    origin: Origin = Origin.TRAIN
    update: StoredUpdate | None = None
    formula: str = ""  # the start of the best one so far

    @property
    def served_version(self) -> int:
        return self.held_version or self.model_version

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
    appended: tuple[str, ...] = ()
    spent_versions: int = 0  # by a deleted job of this name
    fallback_version: int = 0  # the one that was served before, which is kept to roll back to
    # A model and its updates share a lineage. A replacement begins another.
    lineage: int = 0
    added_rows: int = 0  # by all the lineage's updates
    forgotten_rows: int = 0  # at the start of its data, which its window has left behind
    grown_from: str = ""  # the digest of its data before an update, if no row has gone since

    @property
    def segments(self) -> tuple[str, ...]:
        return self.appended or (self.digest,)

    @property
    def last_version(self) -> int:
        return max(self.job.model_version, self.spent_versions)

    def with_job(self, **changes: Any) -> Self:
        return replace(self, job=replace(self.job, **changes))

    def holding(self, version: int) -> Self:
        """Serving that version or, with 0, the newest."""
        before = self.job.served_version
        record = self.with_job(held_version=version)
        return (
            record
            if record.job.served_version == before
            else replace(record, fallback_version=before)
        )

    def restarted(
        self, origin: Origin, dataset: StoredDataset | None, options: TrainingOptions | None
    ) -> Record:
        """For new work under this name, while the served version goes on answering."""
        job = StoredJob(
            self.job.name,
            StoredState.QUEUED,
            ", ".join(options.targets) if options else "",
            time.time(),
            model_version=self.job.model_version,
            held_version=self.job.served_version,
            promoted=self.job.promoted and origin is Origin.UPDATE,
            origin=origin,
        )
        record = Record(
            job,
            options,
            spent_versions=self.spent_versions,
            fallback_version=self.fallback_version,
            lineage=self.job.model_version,
        )
        if dataset is None:
            return record
        return replace(
            record.with_job(dataset=dataset.name),
            digest=dataset.digest,
            appended=dataset.appended,
            missing=dataset.missing,
            readings=dataset.readings,
        )


@dataclass(frozen=True)
class StoredOrigin:
    """Of one version: what its job's record said when it was made."""

    origin: Origin
    dataset: str
    rows: int
    loss: str
    validation_loss: float | None
    test_loss: float | None
    lineage: int
    added_rows: int

    @staticmethod
    def of(record: Record) -> StoredOrigin:
        job = record.job
        origin = job.origin if record.options else Origin.IMPORT
        losses = job.loss, job.validation_loss, job.test_loss
        return StoredOrigin(
            origin, job.dataset, job.rows, *losses, record.lineage, record.added_rows
        )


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
    standings: tuple[Standing, ...] = ()
    order: Cells | None = None
    data: tuple[Cells, ...] = ()
    examples: tuple[Cells, ...] = ()


def shown[T](kind: type[T], stored: Any) -> T:
    """One of `flashctl.results`, from the stored fields of the same names."""
    return msgspec.convert(msgspec.to_builtins(stored), kind)
