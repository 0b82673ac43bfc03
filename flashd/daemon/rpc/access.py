"""Which calls are let in, decided before their requests are read."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse

from flashctl import limits
from flashctl.errors import FlashError, LimitExceeded
from flashctl.status import code_of
from flashd.daemon.tokens import Tokens, bearer

log = logging.getLogger("flashd")

_HEALTH_CHECK = "/grpc.health.v1.Health/Check"
_TO_PREDICT = (
    *(
        f"/flash.v1.Flash/{name}"
        for name in ("Predict", "PredictStream", "Explain", "GetModel", "ListVersions")
    ),
    "/inference.GRPCInferenceService/",
    "/grpc.health.v1.Health/",
    "/grpc.reflection.v1alpha.ServerReflection/",
)


class CallLimit(grpc.aio.ServerInterceptor):
    """gRPC's own limit does not name itself."""

    def __init__(self) -> None:
        self._calls: set[asyncio.Task[Any]] = set()

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], details: Any
    ) -> Any:
        if len(self._calls) >= limits.CALLS:
            reached = f"the limit of {limits.CALLS:,} calls in progress is reached"
            return _refusal(LimitExceeded(reached))
        call = asyncio.current_task()  # gRPC gives each call a task, from here to its end
        assert call
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        return await continuation(details)


class Guard(grpc.aio.ServerInterceptor):
    """Tokens, on the TCP address. What is not listed is refused."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], details: Any
    ) -> Any:
        method, header = details.method, dict(details.invocation_metadata).get("authorization", "")
        if method == _HEALTH_CHECK and not bearer(header):
            return grpc.stream_unary_rpc_method_handler(_serving)
        only_predicts = method in _TO_PREDICT or method.rpartition("/")[0] + "/" in _TO_PREDICT
        if refusal := self._tokens.refusal(header, only_predicts):
            return _refusal(refusal)
        return await continuation(details)


async def _serving(requests: Any, context: grpc.aio.ServicerContext) -> bytes:
    """For load balancers, which have no token. A stranger's request, of any size, stays unread."""
    return HealthCheckResponse(status=HealthCheckResponse.SERVING).SerializeToString()


def _refusal(error: FlashError) -> grpc.RpcMethodHandler:
    async def refuse(requests: Any, context: grpc.aio.ServicerContext) -> None:
        log.warning("refused %s: %s", context.peer(), error)
        await context.abort(code_of(error), str(error))

    # On the wire every kind of method is a stream both ways, and this kind waits for no request.
    return grpc.stream_stream_rpc_method_handler(refuse)
