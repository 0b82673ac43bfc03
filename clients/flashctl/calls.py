"""How the API is described without I/O, so that both clients share all of its logic."""

import inspect
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from flashctl.v1 import flash_pb2

_METHODS = flash_pb2.DESCRIPTOR.services_by_name["Flash"].methods_by_name


@dataclass
class Call:
    """One remote call. `request` is a message, or an iterable of them if the method streams."""

    method: str
    request: Any
    timed: bool = True  # whether the client's timeout applies
    failure: Exception | None = None

    @property
    def sends_stream(self) -> bool:
        return _METHODS[self.method].client_streaming

    @property
    def receives_stream(self) -> bool:
        return _METHODS[self.method].server_streaming

    def requests(self) -> Iterator[Any]:
        """End early if making a request fails, since gRPC would log the error and lose it."""
        source: Iterable[Any] = self.request
        try:
            yield from source
        except Exception as error:
            self.failure = error

    def raise_failure(self) -> None:
        if self.failure:
            raise self.failure from None


# Yields calls, is sent each one's response (a list, for a stream), and returns the result.
type Steps[T] = Generator[Call, Any, T]


@dataclass
class Stream[T]:
    """A call whose responses are handed over as they come."""

    call: Call
    decode: Callable[[Any], T]


def as_method[F: Callable[..., Any]](method: F, operation: Callable[..., Any]) -> F:
    """Give a client's method the name, help and parameters of the operation that it runs."""
    method.__name__ = method.__qualname__ = operation.__name__
    method.__doc__ = operation.__doc__
    this = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    parameters = [this, *inspect.signature(operation).parameters.values()]
    method.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return method
