"""What every call goes through: parsing, the limit on streams, errors as statuses, and metrics."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from time import perf_counter
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.status import code_of
from flashd.daemon.failures import explained, one_line
from flashd.daemon.tasks import message_bytes

log = logging.getLogger("flashd")

_HANDLERS = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}


class Router:
    """A servicer's method takes a request or an async iterator of them, and no gRPC context."""

    def __init__(self, observe: Callable[[str, str, float], None] | None) -> None:
        self._observe = observe
        self._streams = 0

    def routes(self, service: Any, servicer: object) -> grpc.GenericRpcHandler:
        handlers = {
            method.name: _HANDLERS[method.client_streaming, method.server_streaming](
                self._handler(method, getattr(servicer, method.name))
            )
            for method in service.methods
        }
        return grpc.method_handlers_generic_handler(service.full_name, handlers)

    def _handler(self, method: Any, answer: Callable[[Any], Any]) -> Callable[..., Any]:
        name, kind = method.name, GetMessageClass(method.input_type)
        takes_stream, gives_stream = method.client_streaming, method.server_streaming
        stays_open = takes_stream or gives_stream or name == "WaitJob"

        def parse(content: bytes) -> Any:
            message_bytes.set(len(content))
            try:
                return kind.FromString(content)
            except DecodeError:
                raise InvalidInput(f"the request is not a valid {kind.__name__}") from None

        async def parse_each(contents: AsyncIterator[bytes]) -> AsyncIterator[Any]:
            async for content in contents:
                yield parse(content)

        async def handle(received: Any, context: grpc.aio.ServicerContext) -> bytes | None:
            began, outcome = perf_counter(), "OK"
            self._streams += stays_open
            try:
                if stays_open and self._streams > limits.STREAMS:
                    raise LimitExceeded(f"the limit of {limits.STREAMS} open streams is reached")
                request = parse_each(received) if takes_stream else parse(received)
                if not gives_stream:
                    return (await answer(request)).SerializeToString()
                async with aclosing(answer(request)) as responses:
                    async for response in responses:
                        await context.write(response.SerializeToString())
                return None
            except asyncio.CancelledError:
                outcome = "CANCELLED"
                raise
            except grpc.aio.BaseError:  # the client left during a write
                outcome = "CANCELLED"
                return None
            except Exception as error:
                failure = explained(error)
                code, message = code_of(failure), one_line(failure)
                outcome = code.name
                log.info("%s refused, %s: %s", name, outcome, message)
            finally:
                self._streams -= stays_open
                if self._observe:
                    self._observe(name, outcome, perf_counter() - began)
            return await context.abort(code, message)

        return handle
