"""Keeps a worker at each of a cluster's places, as nodes join and workers die."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from flashctl.errors import WrongState
from flashd.backends.devices import DeviceStatus
from flashd.cluster.places import Place, places_on
from flashd.cluster.worker import Greeting, Worker, source_digest

log = logging.getLogger("flashd")

_LOOK_SECONDS = 1.0  # between looks at the nodes, and at each worker
_RETRY_SECONDS = 60  # for a worker that could not start: someone must first mend its node


@dataclass(eq=False)
class Hired:
    """One life of a worker. Only the pool's thread changes it."""

    place: Place
    actor: Any
    status: DeviceStatus
    has_answered: bool = False
    is_ready: bool = False
    refusal: str = ""  # why it could not start


class Pool:
    """Has a thread and a loop of its own, since it outlives jobs. Any thread may read it."""

    def __init__(self, device: str, greeted: Callable[[Greeting], None]) -> None:
        """With "auto", the kind of device is settled now: to mix them would change the model."""
        self.on_gpus = device == "gpu" or (device == "auto" and any(places_on(ray.nodes(), True)))
        self._greeted = greeted
        self._hired: dict[Place, Hired] = {}
        self._places: list[Place] = []
        self._closing = threading.Event()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._watch()), name="flash-cluster", daemon=True
        )
        self._thread.start()

    @property
    def workers(self) -> list[Hired]:
        return list(self._hired.values())

    @property
    def places(self) -> list[Place]:
        """Those that have a worker, or will have one once a dead one is replaced."""
        refused = {worker.place for worker in self.workers if worker.refusal}
        return [place for place in self._places if place not in refused]

    def check(self) -> None:
        """Raises if waiting is of no use, since every worker has refused to start."""
        if (workers := self.workers) and all(worker.refusal for worker in workers):
            first = workers[0]
            raise WrongState(f"no worker can start; on {first.place.name}, {first.refusal}")

    def wait_for_one(self, seconds: float) -> None:
        kind, deadline = "GPU" if self.on_gpus else "core", time.monotonic() + seconds
        if not any(places_on(ray.nodes(), self.on_gpus)):
            raise WrongState(f"no node of the cluster offers a {kind}")
        while not any(worker.has_answered for worker in self.workers):
            self.check()
            if time.monotonic() > deadline:
                raise WrongState(f"no worker has started in {seconds:g} s: is each {kind} taken?")
            time.sleep(0.05)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    async def _watch(self) -> None:
        """Its end cancels each employment, which ends the worker."""
        employments: dict[Place, asyncio.Task[None]] = {}
        while not self._closing.is_set():
            with suppress(RayError):  # the head may be slow for a while
                self._places = places = list(places_on(ray.nodes(), self.on_gpus))
                for gone in employments.keys() - set(places):
                    employments.pop(gone).cancel()
                for place in places:
                    if place not in employments or employments[place].done():
                        employments[place] = asyncio.create_task(self._employ(place))
            await asyncio.to_thread(self._closing.wait, _LOOK_SECONDS)

    async def _employ(self, place: Place) -> None:
        starting = DeviceStatus(place.name, "starting", 0, 0, (), 0, "")
        self._hired[place] = worker = Hired(place, _actor_at(place), starting)
        try:
            await self._start(worker)
            while worker.is_ready:
                worker.status = replace(await worker.actor.status.remote(), name=place.name)
                await asyncio.sleep(_LOOK_SECONDS)
            log.error("worker %s cannot start: %s", place.name, worker.refusal)
            worker.status = replace(starting, model="failed", fault=worker.refusal)
            ray.kill(worker.actor)
            await asyncio.sleep(_RETRY_SECONDS)
        except RayError as error:
            log.warning("lost worker %s: %s", place.name, type(error).__name__)
        finally:
            worker.is_ready = False
            del self._hired[place]
            ray.kill(worker.actor)

    async def _start(self, worker: Hired) -> None:
        """Leaves it ready, or with a refusal. Raises if it dies."""
        try:
            greeting = await worker.actor.greet.remote()
            if greeting.source != source_digest():
                worker.refusal = "its copy of Flash differs from this one"
                return
            self._greeted(greeting)
            worker.has_answered = True
            await worker.actor.warm_up.remote()
            worker.is_ready = True
            log.info("worker %s is ready", worker.place.name)
        except RayError as error:
            if not (isinstance(error, RayTaskError) or getattr(error, "actor_init_failed", False)):
                raise
            worker.refusal = str(error).strip().rpartition("\n")[2]  # the end of a traceback


def _actor_at(place: Place) -> Any:
    """Cores are shared, as on one machine: if they were held, a second driver would never start."""
    on_node = NodeAffinitySchedulingStrategy(place.node, soft=False)
    actor = _Actor.options(num_cpus=0, num_gpus=int(place.has_gpu), scheduling_strategy=on_node)
    return actor.remote("gpu" if place.has_gpu else "cpu", place.threads)


_Actor: Any = ray.remote(Worker)
