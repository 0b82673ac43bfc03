"""The life of the daemon: listen, serve until a signal comes, and drain."""

import asyncio
import logging
import signal
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from grpc_health.v1 import health

from flashctl.address import socket_address, socket_path
from flashd.cluster import open_hardware
from flashd.daemon.core import Core
from flashd.daemon.rpc.listening import listen
from flashd.daemon.settings import Settings
from flashd.daemon.tokens import Tokens

if TYPE_CHECKING:
    from flashd.daemon.http.site import Site

log = logging.getLogger("flashd")

_DRAIN_SECONDS = 3


async def serve(home: Path, settings: Settings) -> None:
    # First, since Ray sets signal handlers of its own.
    hardware = open_hardware(settings.device, settings.threads, settings.cluster, serving=True)
    signalled = asyncio.Event()
    hangups = () if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else (signal.SIGHUP,)  # nohup
    for number in (signal.SIGTERM, signal.SIGINT, *hangups):
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    if settings.device == "gpu":  # a daemon that cannot keep that promise must not start
        await asyncio.to_thread(hardware.devices.prepare, log.info)
    core = Core(home, hardware)
    await core.load()
    checks = health.aio.HealthServicer()
    sites, observe = (
        await _sites(settings, core) if settings.http or settings.metrics else ([], None)
    )
    servers = await listen(home, settings, core, checks, observe)
    addresses = " and ".join(filter(None, (socket_address(home), core.listen, core.http)))
    log.info("listening on %s; computing on %s", addresses, hardware.description)
    core.begin()
    for server in servers:
        await server.start()
    await signalled.wait()

    log.info("shutting down")
    await checks.enter_graceful_shutdown()
    stops = (
        *(server.stop(_DRAIN_SECONDS) for server in servers),
        *(site.close() for site in sites),
    )
    await asyncio.wait([asyncio.gather(core.halt(), *stops)], timeout=_DRAIN_SECONDS + 1)
    socket_path(home).unlink(missing_ok=True)
    await core.close()


async def _sites(
    settings: Settings, core: Core
) -> tuple[list[Site], Callable[[str, str, float], None] | None]:
    """The HTTP servers, which are slow to import; and what counts calls for the metrics."""
    from aiohttp import web

    from flashd.daemon.http.metrics import Metrics
    from flashd.daemon.http.routes import routes
    from flashd.daemon.http.site import Site

    sites, observe = [], None
    if settings.metrics:
        metrics = Metrics(core)
        sites.append(site := Site(settings.metrics, Tokens(None, None), None))
        await site.open([web.get("/{path:.*}", metrics.page)], None, _DRAIN_SECONDS)
        core.metrics, observe = site.address, metrics.observe
    if settings.http:
        sites.append(site := Site(settings.http, settings.tokens, observe))
        await site.open(
            routes(core), settings.tls.context if settings.tls else None, _DRAIN_SECONDS
        )
        core.http = site.address
    return sites, observe
