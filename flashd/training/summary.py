"""What a job can say about itself. RMSEs are in the target's units, or of probabilities."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import msgspec

from flashd.losses.measures import Measure
from flashd.model.contents import Contents, Described, Share, Standing


class StopReason(StrEnum):
    HALTED = "halted"
    TIME_BUDGET = "time_budget"
    MAX_INSTANCES = "max_instances"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Fusion:
    """The fused model after one more instance."""

    instances: int
    seconds: float
    validation_rmse: float
    test_rmse: float | None
    validation_loss: float | None = None
    test_loss: float | None = None


@dataclass(frozen=True)
class OutputSummary:
    """One of several targets or classes. A class's errors are against the rest."""

    name: str
    best: Described
    serves_best: bool
    validation_rmse: float | None
    test_rmse: float | None
    measures: tuple[Measure, ...]
    actual: tuple[float, ...] = ()
    predicted: tuple[float, ...] = ()


@dataclass(frozen=True)
class Cells:
    """Some of a column's."""

    name: str
    kind: str
    numbers: tuple[float, ...] = ()
    texts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Summary:
    rows: int
    train_rows: int
    validation_rows: int
    test_rows: int
    rows_without_target: int
    split: str  # how the rows were split, in words
    columns: tuple[tuple[str, str], ...]  # each column's name, and how it is used, in words
    loss: str = ""  # what the losses measure, in words; empty for squared error
    classes: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    instances: int = 0
    seconds: float = 0.0
    validation_rmse: float | None = None
    test_rmse: float | None = None
    validation_loss: float | None = None
    test_loss: float | None = None
    history: tuple[Fusion, ...] = ()
    weights: tuple[Share, ...] = ()
    # The rest is filled in when the job ends.
    stop_reason: StopReason | None = None
    importances: tuple[Share, ...] = ()
    actual: tuple[float, ...] = ()  # some held-out targets, for plots
    predicted: tuple[float, ...] = ()
    best: Described | None = None  # the formula that the evidence supports
    serves_best: bool = False
    measures: tuple[Measure, ...] = ()  # on the test rows, or else on the validation rows
    outputs: tuple[OutputSummary, ...] = ()  # if there are several
    notes: tuple[str, ...] = ()  # what the user should look into
    standings: tuple[Standing, ...] = ()  # by target
    # For its report: where the held-out targets lie in the split_by column; the rows of a model
    # with one or two inputs; and a few held-out rows of any other.
    order: Cells | None = None
    data: tuple[Cells, ...] = ()
    examples: tuple[Cells, ...] = ()

    @staticmethod
    def of(model: Contents) -> Summary | None:
        """As far as its file has it."""
        if model.provenance is None:
            return None
        told = {name: value for name, value in vars(model.provenance).items() if name != "options"}
        told["columns"] = model.encoding.notes
        return Summary(**told, classes=model.class_names)

    def plain(self) -> dict[str, Any]:
        """In Python's own types, under the names that a job and its details have."""
        plain = msgspec.to_builtins(self, enc_hook=lambda scalar: scalar.item())
        return plain | {"columns": [{"name": name, "use": use} for name, use in self.columns]}


@dataclass(frozen=True)
class Progress:
    """What changes between fusions."""

    seconds: float
    running_instances: int
    generations: int  # completed, over all instances
