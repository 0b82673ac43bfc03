"""The blocking client."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Concatenate, Self

import grpc

from flashctl import api
from flashctl.address import Endpoint
from flashctl.calls import Call, Steps, Stream, as_method
from flashctl.v1.flash_pb2_grpc import FlashStub


def _blocking[**P, T](operation: Callable[P, Steps[T]]) -> Callable[Concatenate[Client, P], T]:
    def method(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        steps, response = operation(*args, **kwargs), None
        while True:
            try:
                call = steps.send(response)
            except StopIteration as done:
                return done.value
            responses = list(self._responses(call))
            response = responses if call.receives_stream else responses[0]

    return as_method(method, operation)


def _iterating[**P, T](
    operation: Callable[P, Stream[T]],
) -> Callable[Concatenate[Client, P], Iterator[T]]:
    def method(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        stream = operation(*args, **kwargs)
        for response in self._responses(stream.call):
            yield stream.decode(response)

    return as_method(method, operation)


class Client:
    """Talks to a Flash daemon. Threads may share one.

    `address` is HOST:PORT or unix:PATH; by default FLASHD_ADDRESS, or else the local daemon.
    `token` is FLASHD_TOKEN by default. `timeout`, in seconds, limits each call except `watch` and
    `wait`. Failures are the exceptions of `flashctl.errors`.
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
        self._channel = self._endpoint.open(grpc)
        self._stub = FlashStub(self._channel)

    daemon = _blocking(api.daemon)
    add_dataset = _blocking(api.add_dataset)
    append_dataset = _blocking(api.append_dataset)
    datasets = _blocking(api.datasets)
    remove_dataset = _blocking(api.remove_dataset)
    start = _blocking(api.start)
    train = _blocking(api.train)
    start_update = _blocking(api.start_update)
    update = _blocking(api.update)
    status = _blocking(api.status)
    jobs = _blocking(api.jobs)
    watch = _iterating(api.watch)
    wait = _blocking(api.wait)
    stop = _blocking(api.stop)
    resume = _blocking(api.resume)
    delete = _blocking(api.delete)
    model = _blocking(api.model)
    versions = _blocking(api.versions)
    promote = _blocking(api.promote)
    evaluate = _blocking(api.evaluate)
    drift = _blocking(api.drift)
    formula = _blocking(api.formula)
    formulas = _blocking(api.formulas)
    export_model = _blocking(api.export_model)
    import_model = _blocking(api.import_model)
    predict = _blocking(api.predict)
    predict_batches = _iterating(api.predict_batches)
    explain = _blocking(api.explain)
    explain_batches = _iterating(api.explain_batches)
    effects = _blocking(api.effects)
    features = _blocking(api.features)
    feature_batches = _iterating(api.feature_batches)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _responses(self, call: Call) -> Iterator[Any]:
        method = getattr(self._stub, call.method)
        options = {
            "timeout": self.timeout if call.timed else None,
            "metadata": self._endpoint.metadata,
        }
        pending = None
        try:
            if call.receives_stream:
                request = call.requests() if call.sends_stream else call.request
                yield from (pending := method(request, **options))
            elif call.sends_stream:
                pending = method.future(call.requests(), **options)
                yield pending.result()
            else:
                yield method(call.request, **options)
        except grpc.RpcError as error:
            call.raise_failure()
            raise self._endpoint.explain(error) from None
        finally:
            if pending is not None:
                pending.cancel()  # after Ctrl-C, or when the reader leaves early
        call.raise_failure()
