"""The asyncio client."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterator
from contextlib import aclosing
from functools import cached_property
from pathlib import Path
from typing import Any, Concatenate, Self

import grpc

from flashctl import api
from flashctl.address import Endpoint
from flashctl.calls import Call, Steps, Stream, as_method
from flashctl.v1.flash_pb2_grpc import FlashStub


def _awaitable[**P, T](
    operation: Callable[P, Steps[T]],
) -> Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]]:
    async def method(self: AsyncClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
        steps, response = operation(*args, **kwargs), None
        while True:
            try:
                call = steps.send(response)
            except StopIteration as done:
                return done.value
            responses = [each async for each in self._responses(call)]
            response = responses if call.receives_stream else responses[0]

    return as_method(method, operation)


def _iterating[**P, T](
    operation: Callable[P, Stream[T]],
) -> Callable[Concatenate[AsyncClient, P], AsyncIterator[T]]:
    async def method(self: AsyncClient, /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        stream = operation(*args, **kwargs)
        async with aclosing(self._responses(stream.call)) as responses:
            async for response in responses:
                yield stream.decode(response)

    return as_method(method, operation)


async def _off_the_loop(requests: Iterator[Any]) -> AsyncIterator[Any]:
    """Making a request may read a file or convert a large table."""
    while (request := await asyncio.to_thread(next, requests, None)) is not None:
        yield request


class AsyncClient:
    """`Client` for asyncio: await its methods, and `async for` over `watch` and `predict_batches`.

    It belongs to the event loop of its first call.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        ca_cert: str | Path | None = None,
        timeout: float | None = None,
    ) -> None:
        self.timeout = timeout
        self._endpoint = Endpoint.find(address, token, ca_cert)

    daemon = _awaitable(api.daemon)
    add_dataset = _awaitable(api.add_dataset)
    append_dataset = _awaitable(api.append_dataset)
    datasets = _awaitable(api.datasets)
    remove_dataset = _awaitable(api.remove_dataset)
    start = _awaitable(api.start)
    train = _awaitable(api.train)
    start_update = _awaitable(api.start_update)
    update = _awaitable(api.update)
    status = _awaitable(api.status)
    jobs = _awaitable(api.jobs)
    watch = _iterating(api.watch)
    wait = _awaitable(api.wait)
    stop = _awaitable(api.stop)
    resume = _awaitable(api.resume)
    delete = _awaitable(api.delete)
    model = _awaitable(api.model)
    versions = _awaitable(api.versions)
    promote = _awaitable(api.promote)
    evaluate = _awaitable(api.evaluate)
    drift = _awaitable(api.drift)
    formula = _awaitable(api.formula)
    formulas = _awaitable(api.formulas)
    export_model = _awaitable(api.export_model)
    import_model = _awaitable(api.import_model)
    predict = _awaitable(api.predict)
    predict_batches = _iterating(api.predict_batches)
    explain = _awaitable(api.explain)
    explain_batches = _iterating(api.explain_batches)
    effects = _awaitable(api.effects)
    features = _awaitable(api.features)
    feature_batches = _iterating(api.feature_batches)

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    @cached_property
    def _channel(self) -> grpc.aio.Channel:
        return self._endpoint.open(grpc.aio)

    @cached_property
    def _stub(self) -> FlashStub:
        return FlashStub(self._channel)

    async def _responses(self, call: Call) -> AsyncGenerator[Any]:
        pending = getattr(self._stub, call.method)(
            _off_the_loop(call.requests()) if call.sends_stream else call.request,
            timeout=self.timeout if call.timed else None,
            metadata=self._endpoint.metadata,
        )
        try:
            if call.receives_stream:
                async for response in pending:
                    yield response
            else:
                yield await pending
        except grpc.RpcError as error:
            call.raise_failure()
            raise self._endpoint.explain(error) from None
        finally:
            pending.cancel()
        call.raise_failure()
