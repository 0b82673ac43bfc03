"""Waiting on work: that which must not be left half done, and that which may be large."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any

_SMALL_BYTES = 8192
message_bytes: ContextVar[int] = ContextVar("message_bytes")  # of the call's latest request


async def by_size[T](work: Callable[..., T], *arguments: Any) -> T:
    """Do work that grows with the call's latest request: on a thread, unless that is small."""
    if message_bytes.get() <= _SMALL_BYTES:
        return work(*arguments)
    return await asyncio.to_thread(work, *arguments)


async def uninterrupted[T](work: Awaitable[T]) -> T:
    """Await `work`. A cancellation takes effect only once it has ended."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        raise


def whole[**P, T](change: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """For a change to both the disk and memory: a client that leaves cannot part the two."""

    @wraps(change)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        return await uninterrupted(change(*args, **kwargs))

    return run


async def set_within(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
