"""What a process's jobs run on. This is one machine; `flashd.cluster` puts workers in its place."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from flashctl.options import checked
from flashd.backends.devices import Devices, DeviceStatus
from flashd.staging.options import TrainingOptions

if TYPE_CHECKING:
    from flashd.training.executor import Assignment, Executor

GPU_WIDTH = 16  # a GPU needs few, large calls


class Hardware:
    """Every method may block, and may be called on any thread."""

    def __init__(self, devices: Devices) -> None:
        self.devices = devices  # this machine's, which always fuse and predict

    @property
    def description(self) -> str:
        return self.devices.description

    def options(self, targets: Sequence[str], given: Mapping[str, Any]) -> TrainingOptions:
        """A new job's options, with its width settled."""
        chosen = checked(given)
        chosen["width"] = chosen.get("width") or self.usual_width()
        return TrainingOptions(targets[0], more_targets=tuple(targets[1:]), **chosen)

    def usual_width(self) -> int:
        *gpus, _ = self.devices.status()
        return GPU_WIDTH if any(not gpu.fault for gpu in gpus) else 1

    def executor(self, assignment: Assignment) -> Executor:
        from flashd.training.executor import Threads  # the daemon answers before it has the learner

        return Threads.of(assignment)

    def workers(self) -> list[DeviceStatus]:
        return []

    def holding(self, key_prefix: str) -> list[str]:
        return self.devices.holding(key_prefix)

    def drop(self, key_prefix: str) -> None:
        self.devices.drop(key_prefix)

    def close(self) -> None:
        self.devices.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
