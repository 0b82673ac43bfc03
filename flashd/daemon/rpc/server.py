"""The life of the daemon: listen, serve until a signal comes, and drain."""

import asyncio
import logging
import signal
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from flashctl import limits
from flashctl.address import MESSAGE_OPTIONS, socket_address, socket_path
from flashctl.errors import WrongState
from flashd.cluster import open_hardware
from flashd.daemon.core import Core
from flashd.daemon.rpc import flash_service, inference_service
from flashd.daemon.rpc.access import CallLimit, Guard
from flashd.daemon.rpc.routing import Router
from flashd.daemon.settings import Settings

log = logging.getLogger("flashd")

_DRAIN_SECONDS = 3
# Calls that the event loop has yet to see. gRPC drops those past its limits without a reason, so
# these lie far beyond ours.
_WAITING_CALLS, _WAITING_SECONDS = 16 * limits.CALLS, 600
_OPTIONS = (
    *MESSAGE_OPTIONS,
    ("grpc.so_reuseport", 0),  # or a second server would silently share the port
    # Pings find clients that vanished without closing, whose streams would stay open for ever.
    ("grpc.keepalive_time_ms", 120_000),
    ("grpc.keepalive_timeout_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),  # no limit
    # Clients ping too. By default gRPC drops one that does so more often than every five minutes.
    ("grpc.http2.min_ping_interval_without_data_ms", 1000),
    ("grpc.server.max_pending_requests", _WAITING_CALLS),
    ("grpc.server.max_pending_requests_hard_limit", _WAITING_CALLS),
    ("grpc.server_max_unrequested_time_in_server", _WAITING_SECONDS),
)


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
    servers = await _listen(home, settings, core, checks)
    addresses = " and ".join(filter(None, (socket_address(home), core.listen)))
    log.info("listening on %s; computing on %s", addresses, hardware.description)
    core.begin()
    for server in servers:
        await server.start()
    await signalled.wait()

    log.info("shutting down")
    await checks.enter_graceful_shutdown()
    draining = asyncio.gather(core.halt(), *(server.stop(_DRAIN_SECONDS) for server in servers))
    await asyncio.wait([draining], timeout=_DRAIN_SECONDS + 1)
    socket_path(home).unlink(missing_ok=True)
    await core.close()


async def _listen(
    home: Path, settings: Settings, core: Core, checks: health.aio.HealthServicer
) -> list[grpc.aio.Server]:
    """The TCP server, if any, then the local one: a client that sees the socket can use both."""
    observe = None
    if settings.metrics:
        from flashd.daemon.metrics import Metrics

        try:
            observe = Metrics(core, settings.metrics).observe
        except OSError as error:
            raise WrongState(f"cannot listen on {settings.metrics}: {error.strerror}") from None
    servicers = {
        flash_service.SERVICE: flash_service.FlashService(core),
        inference_service.SERVICE: inference_service.InferenceService(core),
    }
    names = [service.full_name for service in servicers]
    for name in names:
        await checks.set(name, health_pb2.HealthCheckResponse.SERVING)

    def make(*guards: Guard) -> grpc.aio.Server:
        router = Router(observe)  # one each, so that TCP clients cannot use up the owner's streams
        server = grpc.aio.server(
            handlers=[router.routes(*each) for each in servicers.items()],
            interceptors=(*guards, CallLimit()),
            options=_OPTIONS,
        )
        health_pb2_grpc.add_HealthServicer_to_server(checks, server)
        listed = [*names, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(listed, server)
        return server

    servers = []
    if settings.listen:
        guarded = settings.token or settings.predict_token
        servers.append(make(Guard(settings.token, settings.predict_token)) if guarded else make())
        port = _bind(servers[-1], settings.listen, settings.tls)
        core.listen = f"{settings.listen.rpartition(':')[0]}:{port}"
    servers.append(make())
    _bind(servers[-1], socket_address(home), None)
    return servers


def _bind(server: grpc.aio.Server, address: str, tls: tuple[bytes, bytes] | None) -> int:
    try:
        if tls:
            return server.add_secure_port(address, grpc.ssl_server_credentials([tls]))
        return server.add_insecure_port(address)
    except RuntimeError:
        raise WrongState(f"cannot listen on {address}: it is in use, or not local") from None
