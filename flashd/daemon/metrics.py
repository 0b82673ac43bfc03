"""Prometheus metrics. No label holds a name or anything else that a client chose."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from functools import cache

from prometheus_client import REGISTRY, Histogram, start_http_server
from prometheus_client import Counter as Total
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from flashctl.results import Daemon, JobState
from flashd.daemon.core import Core

_BUCKETS = [scale * 10.0**power for power in range(-4, 2) for scale in (1, 2.5, 5)]
_DEVICE_GAUGES = {
    "memory_total": ("flash_device_memory_total_bytes", "The memory of each device."),
    "memory_used": ("flash_device_memory_used_bytes", "The memory in use on each device."),
    "running": ("flash_device_running", "The pieces of work on each device."),
    "fault": ("flash_device_faulty", "Whether each device has failed."),
}


class Metrics(Collector):
    """Serves /metrics on threads of its own, and sets `core.metrics` to the address."""

    def __init__(self, core: Core, address: str) -> None:
        self._core, self._loop = core, asyncio.get_running_loop()
        calls = Total("flash_calls", "Calls that have ended.", ["method", "code"])
        seconds = Histogram("flash_call_seconds", "Time in a call.", ["method"], buckets=_BUCKETS)
        self._calls, self._seconds = cache(calls.labels), cache(seconds.labels)
        REGISTRY.register(self)
        host, _, port = address.rpartition(":")
        server, _ = start_http_server(int(port), host.strip("[]"))
        core.metrics = f"{host}:{server.server_port}"

    def observe(self, method: str, code: str, seconds: float) -> None:
        self._calls(method, code).inc()
        self._seconds(method).observe(seconds)

    def describe(self) -> list[Metric]:
        return []  # or registering would collect, on the loop that collecting waits for

    def collect(self) -> Iterator[Metric]:
        daemon, states = asyncio.run_coroutine_threadsafe(self._read(), self._loop).result()
        jobs = GaugeMetricFamily("flash_jobs", "Jobs in each state.", labels=["state"])
        for state in JobState:
            jobs.add_metric([state.value], states[state])
        yield jobs
        for field, (name, meaning) in _DEVICE_GAUGES.items():
            gauge = GaugeMetricFamily(name, meaning, labels=["device"])
            for device in (*daemon.devices, *daemon.workers):
                value = getattr(device, field)
                gauge.add_metric([device.name], bool(value) if field == "fault" else value)
            yield gauge

    async def _read(self) -> tuple[Daemon, Counter[JobState]]:
        return await self._core.status(), Counter(job.state for job in self._core.jobs.list())
