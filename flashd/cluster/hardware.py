"""A Ray cluster as the hardware of a process's jobs."""

from contextlib import ExitStack

import ray

from flashctl.words import counted
from flashd.backends.devices import Devices, DeviceStatus
from flashd.cluster.connection import connected
from flashd.cluster.places import width_for
from flashd.cluster.pool import Pool
from flashd.cluster.remote import Remote
from flashd.cluster.worker import Greeting
from flashd.training.executor import Assignment, Executor
from flashd.training.hardware import Hardware

_START_SECONDS = 60  # for a first worker to import Flash; compiling comes after


class Cluster(Hardware):
    """`device` is the kind that the workers compute on."""

    def __init__(self, devices: Devices, address: str, device: str) -> None:
        super().__init__(devices)
        with ExitStack() as opened:
            opened.callback(devices.close)
            opened.enter_context(connected(address))
            self._address = ray.get_runtime_context().gcs_address
            self._pool = Pool(device, self._fit_blocks_to)
            opened.callback(self._pool.close)
            self._pool.wait_for_one(_START_SECONDS)
            self._opened = opened.pop_all()

    @property
    def description(self) -> str:
        kind = "GPU" if self._pool.on_gpus else "CPU"
        workers = counted(len(self._pool.places), f"{kind} worker")
        return f"{workers} of the Ray cluster at {self._address}"

    def usual_width(self) -> int:
        return width_for(self._pool.places)

    def executor(self, assignment: Assignment) -> Executor:
        return Remote(self._pool, assignment)

    def workers(self) -> list[DeviceStatus]:
        return sorted((worker.status for worker in self._pool.workers), key=lambda each: each.name)

    def holding(self, key_prefix: str) -> list[str]:
        return [
            worker.name
            for worker in self.workers()
            if any(key.startswith(key_prefix) for key in worker.resident)
        ]

    def drop(self, key_prefix: str) -> None:
        super().drop(key_prefix)
        for worker in self._pool.workers:
            if worker.is_ready:
                worker.actor.drop.remote(key_prefix)

    def close(self) -> None:
        self._opened.close()

    def _fit_blocks_to(self, worker: Greeting) -> None:
        """A job's blocks are sized here, when it starts, and must fit the smallest worker."""
        self.devices.block_bytes = min(self.devices.block_bytes, worker.block_bytes)
