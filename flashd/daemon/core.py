"""The daemon without its transport: puts the parts together, and starts and stops them."""

import asyncio
import logging
import os
import time
from dataclasses import asdict, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from flashctl.results import Daemon, Device
from flashd.backends.devices import DeviceStatus
from flashd.daemon import folder
from flashd.daemon.database import Database
from flashd.daemon.datasets import Datasets
from flashd.daemon.engine import Engine
from flashd.daemon.failures import explained
from flashd.daemon.jobs import Jobs
from flashd.daemon.models import Models
from flashd.daemon.predictor import Predictor
from flashd.daemon.records import digests_of
from flashd.daemon.roster import Roster
from flashd.daemon.run import Run
from flashd.daemon.scheduler import Scheduler
from flashd.daemon.updates import Updates
from flashd.daemon.versions import Versions
from flashd.data.store import ColumnStore
from flashd.training.hardware import Hardware

log = logging.getLogger("flashd")

_TIDY_SECONDS = 15


class Core:
    """`home` must be claimed. Every method belongs to the event loop."""

    def __init__(self, home: Path, hardware: Hardware) -> None:
        self._database = Database(home / folder.DATABASE)
        self.roster = roster = Roster(self._database)
        store = ColumnStore(home / folder.TABLES)
        self._engine = engine = Engine(hardware, store)
        self.versions = versions = Versions(self._database, roster, engine.imported)
        self.datasets = Datasets(self._database, store, roster, engine)
        self._scheduler = Scheduler(
            lambda entry, ready: Run(entry, ready, engine, roster, versions, self.datasets)
        )
        self.jobs = Jobs(roster, self._scheduler, self.datasets, versions, engine)
        self.updates = Updates(roster, self._scheduler, self.datasets, versions, engine, self.jobs)
        self.predictor = Predictor(roster, versions, hardware.devices)
        self.models = Models(roster, versions, engine, self.predictor)
        self.version = _installed_version()
        self.listen = self.http = self.metrics = ""  # addresses, for the status
        self._began = time.monotonic()
        self._chores: list[asyncio.Task[None]] = []

    async def load(self) -> None:
        await self.roster.load()
        await self.datasets.load()
        await self.versions.load()

    def begin(self) -> None:
        """Warm up, and take up the jobs that the last daemon left."""
        self._chores = [asyncio.create_task(c) for c in (self._engine.warm_up(), self._tidy())]
        for entry in self.roster.active():
            log.info("continuing job %s", entry.name)
            self._scheduler.submit(entry)

    async def status(self) -> Daemon:
        hardware = self._engine.hardware
        devices = await asyncio.to_thread(hardware.devices.status)
        return Daemon(
            version=self.version,
            pid=os.getpid(),
            uptime_seconds=time.monotonic() - self._began,
            device=hardware.description,
            devices=tuple(map(self._shown, devices)),
            listen=self.listen,
            metrics=self.metrics,
            activity=self._engine.activity,
            running_jobs=len(self._scheduler.running),
            queued_jobs=len(self._scheduler.queued),
            workers=tuple(map(self._shown, hardware.workers())),
            http=self.http,
        )

    async def halt(self) -> None:
        """Leave the jobs as they are stored, and end their watches. Other calls still work."""
        for chore in self._chores:
            chore.cancel()
        await self._scheduler.close()

    async def close(self) -> None:
        await self._database.close()

    def _shown(self, device: DeviceStatus) -> Device:
        resident = tuple(
            dataset.name
            for dataset in self.datasets.list()
            if any(key.startswith(digests_of(dataset.segments)) for key in device.resident)
        )
        return replace(Device(**asdict(device)), resident=resident)

    async def _tidy(self) -> None:
        while True:
            try:
                await self.versions.prune()
                await self.datasets.expire()
            except Exception as error:
                log.error("tidying failed: %s", explained(error))
            await asyncio.sleep(_TIDY_SECONDS)


def _installed_version() -> str:
    try:
        return version("flash-gp")
    except PackageNotFoundError:
        return "source"
