"""The gRPC servers."""

from collections.abc import Callable
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from flashctl import limits
from flashctl.address import MESSAGE_OPTIONS, socket_address
from flashctl.errors import WrongState
from flashd.daemon.core import Core
from flashd.daemon.rpc import flash_service, inference_service
from flashd.daemon.rpc.access import CallLimit, Guard
from flashd.daemon.rpc.routing import Router
from flashd.daemon.settings import Settings, Tls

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


async def listen(
    home: Path,
    settings: Settings,
    core: Core,
    checks: health.aio.HealthServicer,
    observe: Callable[[str, str, float], None] | None,
) -> list[grpc.aio.Server]:
    """The TCP server, if any, then the local one: a client that sees the socket can use both."""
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
        servers.append(make(Guard(settings.tokens)) if settings.tokens else make())
        port = _bind(servers[-1], settings.listen, settings.tls)
        core.listen = f"{settings.listen.rpartition(':')[0]}:{port}"
    servers.append(make())
    _bind(servers[-1], socket_address(home), None)
    return servers


def _bind(server: grpc.aio.Server, address: str, tls: Tls | None) -> int:
    try:
        if tls:
            return server.add_secure_port(
                address, grpc.ssl_server_credentials([(tls.key, tls.chain)])
            )
        return server.add_insecure_port(address)
    except RuntimeError:
        raise WrongState(f"cannot listen on {address}: it is in use, or not local") from None
