"""What every HTTP request goes through: who is let in, limits, errors as statuses, and metrics."""

import asyncio
import logging
import ssl
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from flashctl import errors, limits
from flashctl.address import is_loopback
from flashctl.status import code_of
from flashd.daemon.failures import explained, one_line
from flashd.daemon.tasks import message_bytes
from flashd.daemon.tokens import Tokens

log = logging.getLogger("flashd")
# aiohttp would log a traceback for each request that is not HTTP.
logging.getLogger("aiohttp.server").setLevel(logging.CRITICAL)

HEALTH = ("/v2/health/live", "/v2/health/ready")  # open, for load balancers
_READ_THE_MODEL = ("effects",)  # routes that need the full token
_STATUSES = {
    errors.InvalidInput: 400,
    errors.Unauthenticated: 401,
    errors.PermissionDenied: 403,
    errors.NotFound: 404,
    errors.WrongState: 409,
    errors.LimitExceeded: 413,
    errors.Unavailable: 503,
}
# Users' text comes back in answers and errors, and no browser may take it for a page.
_HEADERS = {"Content-Type": "application/json", "X-Content-Type-Options": "nosniff"}


class Site:
    def __init__(
        self, address: str, tokens: Tokens, observe: Callable[[str, str, float], None] | None
    ) -> None:
        self.address, self._tokens, self._observe = address, tokens, observe
        self._is_local, self._calls = is_loopback(address), 0

    async def open(
        self, routes: Iterable[web.RouteDef], tls: ssl.SSLContext | None, drain_seconds: float
    ) -> None:
        """Sets the address's port to the one that was bound."""

        @web.middleware
        async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
            return await self._answer(request, handler)

        application = web.Application(middlewares=[guarded], client_max_size=limits.MESSAGE_BYTES)
        application.add_routes(routes)
        self._runner = web.AppRunner(
            application, access_log=None, handler_cancellation=True, shutdown_timeout=drain_seconds
        )
        await self._runner.setup()
        host, _, port = self.address.rpartition(":")
        site = web.TCPSite(
            self._runner, host.strip("[]"), int(port), ssl_context=tls, backlog=limits.CALLS
        )
        try:
            await site.start()
        except OSError as error:
            raise errors.WrongState(f"cannot listen on {self.address}: {error.strerror}") from None
        self.address = f"{host}:{self._runner.addresses[0][1]}"

    async def close(self) -> None:
        await self._runner.cleanup()

    async def _answer(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if refusal := self._refusal(request):
            log.warning("refused %s: %s", request.remote, refusal)
            return _failure(refusal)
        if self._calls >= limits.CALLS:
            reached = f"the limit of {limits.CALLS:,} calls in progress is reached"
            return as_json({"error": reached}, 429)
        began, outcome, route = perf_counter(), "OK", request.match_info
        self._calls += 1
        try:
            return await handler(request)
        except asyncio.CancelledError:
            outcome = "CANCELLED"
            raise
        except web.HTTPClientError as error:  # of routing, so it is no method's
            allowed = {name: error.headers[name] for name in ("Allow",) if name in error.headers}
            return as_json(
                {"error": f"{error.reason}: /openapi.json lists the routes"}, error.status, allowed
            )
        except Exception as error:
            failure = explained(error)
            outcome = code_of(failure).name
            log.info("%s refused, %s: %s", request.method, outcome, one_line(failure))
            return _failure(failure)
        finally:
            self._calls -= 1
            if self._observe and route.http_exception is None:
                self._observe(f"http_{route.handler.__name__}", outcome, perf_counter() - began)

    def _refusal(self, request: web.Request) -> errors.FlashError | None:
        headers = request.headers
        # A browser names the page that sends a request. A page whose own name has been pointed at
        # loopback is not foreign to the browser, but that name is then the request's host.
        if self._is_local:
            if "Origin" in headers or headers.get("Sec-Fetch-Site", "none") != "none":
                return errors.PermissionDenied("a web page cannot use a daemon on loopback")
            host = headers.get("Host", "localhost").lower()
            if not (is_loopback(host) or is_loopback(f"{host}:80")):
                return errors.PermissionDenied(
                    "the Host of a daemon on loopback must be that address, or localhost"
                )
        if not self._tokens or request.path in HEALTH:
            return None
        only_predicts = request.match_info.handler.__name__ not in _READ_THE_MODEL
        return self._tokens.refusal(headers.get("Authorization", ""), only_predicts)


async def body_of(request: web.Request, most_bytes: int) -> bytes:
    too_large = errors.LimitExceeded(f"the request is over the limit of {most_bytes:,} bytes")
    if (request.content_length or 0) > most_bytes:
        raise too_large
    try:
        body = await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except web.RequestPayloadError, HttpProcessingError, ConnectionError:
        raise errors.InvalidInput(
            "the request's body is cut short, or not in its encoding"
        ) from None
    if len(body) > most_bytes:
        raise too_large
    message_bytes.set(len(body))
    return body


def parsed(content: bytes | memoryview | msgspec.Raw, kind: Any, what: str) -> Any:
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise errors.InvalidInput(f"{what}: {error}") from None


def as_json(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    return encoded(msgspec.json.encode(value), status, headers)


def encoded(body: bytes, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(
        body=body, status=status, headers=_HEADERS | headers if headers else _HEADERS
    )


def _failure(error: errors.FlashError) -> web.Response:
    status = _STATUSES.get(type(error), 500)
    return as_json(
        {"error": one_line(error)},
        status,
        {"WWW-Authenticate": "Bearer"} if status == 401 else None,
    )
