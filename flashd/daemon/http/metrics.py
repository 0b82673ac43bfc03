"""Prometheus metrics. The only labels that a client chose are those of models and their columns."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from functools import cache

from aiohttp import web
from prometheus_client import REGISTRY, Histogram
from prometheus_client import Counter as Total
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder

from flashctl.results import Daemon, JobState
from flashd.daemon.core import Core

_BUCKETS = [scale * 10.0**power for power in range(-4, 2) for scale in (1, 2.5, 5)]
_DEVICE_GAUGES = {
    "memory_total": ("flash_device_memory_total_bytes", "The memory of each device."),
    "memory_used": ("flash_device_memory_used_bytes", "The memory in use on each device."),
    "running": ("flash_device_running", "The pieces of work on each device."),
    "fault": ("flash_device_faulty", "Whether each device has failed."),
}
_MODEL_GAUGES = {
    "served_version": ("flash_model_served_version", "The version that answers."),
    "model_version": ("flash_model_newest_version", "The newest version."),
    "rows": ("flash_model_dataset_rows", "The rows of the data that it last learnt from."),
}
_MODEL_COUNTERS = {
    "batches": "Batches of rows that each model was sent.",
    "refused_batches": "Those that it could not read.",
    "seconds": "Time spent on predictions.",
    "rows": "Rows predicted.",
    "unfamiliar_rows": "Those outside the training range, or with an unseen category.",
}


class Metrics:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._families: list[Metric] = []  # as of the latest request
        calls = Total("flash_calls", "Calls that have ended.", ["method", "code"])
        seconds = Histogram("flash_call_seconds", "Time in a call.", ["method"], buckets=_BUCKETS)
        self._calls, self._seconds = cache(calls.labels), cache(seconds.labels)
        REGISTRY.register(self)  # type: ignore[arg-type]

    def observe(self, method: str, code: str, seconds: float) -> None:
        self._calls(method, code).inc()
        self._seconds(method).observe(seconds)

    def collect(self) -> list[Metric]:
        return self._families

    async def page(self, request: web.Request) -> web.Response:
        daemon = await self._core.status()
        self._families = [*self._of_daemon(daemon), *self._of_models(), *self._of_drift()]
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        body = await asyncio.to_thread(encode, REGISTRY)
        return web.Response(body=body, headers={"Content-Type": content_type})

    def _of_daemon(self, daemon: Daemon) -> Iterator[Metric]:
        states = Counter(job.state for job in self._core.jobs.list())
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

    def _of_models(self) -> Iterator[Metric]:
        entries = [each for each in self._core.roster.all() if each.record.job.model_version]
        for field, (name, meaning) in _MODEL_GAUGES.items():
            gauge = GaugeMetricFamily(name, meaning, labels=["model"])
            for entry in entries:
                gauge.add_metric([entry.name], getattr(entry.record.job, field))
            yield gauge
        for field, meaning in _MODEL_COUNTERS.items():
            counter = CounterMetricFamily(f"flash_model_{field}", meaning, labels=["model"])
            for entry in entries:
                counter.add_metric(
                    [entry.name], getattr(self._core.predictor.traffic(entry), field)
                )
            yield counter

    def _of_drift(self) -> Iterator[Metric]:
        alarms = GaugeMetricFamily(
            "flash_model_drift_alarms", "Columns that have drifted.", labels=["model"]
        )
        distances = GaugeMetricFamily(
            "flash_model_drift",
            "Cohen's h, from training to lately.",
            labels=["model", "kind", "column"],
        )
        for entry in self._core.roster.all():
            drift = self._core.predictor.traffic(entry).drift(
                entry.name, entry.record.job.served_version
            )
            alarms.add_metric([entry.name], sum(each.alarm for each in drift.columns))
            for each in drift.columns:
                kind = "prediction" if each.is_prediction else "input"
                distances.add_metric([entry.name, kind, each.name], each.distance)
        yield from (alarms, distances)
