"""This process's one connection to Ray, held only while something uses it.

Ray ends a connected process whose cluster has gone, which must not befall an idle notebook.
"""

import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import ray

from flashctl.errors import Unavailable, WrongState

_KNOCK_SECONDS = 5
_JOIN_SECONDS = 60

_lock = threading.Lock()
_users: list[str] = []  # the address that each gave


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection that the program made itself, with `ray.init`, is used and left open."""
    with _lock:
        is_ours = bool(_users) or not ray.is_initialized()
        if not ray.is_initialized():
            _join(address)
        elif address not in ("auto", joined := ray.get_runtime_context().gcs_address, *_users):
            raise WrongState(f"this process is already on the Ray cluster at {joined}: use auto")
        if is_ours:
            _users.append(address)
    try:
        yield
    finally:
        if is_ours:
            with _lock:
                _users.remove(address)
                if not _users:
                    ray.shutdown()


def _join(address: str) -> None:
    joined: Future[object] = Future()

    def join() -> None:
        try:
            if address != "auto":  # Ray itself would go on trying for minutes
                host, _, port = address.rpartition(":")
                socket.create_connection((host.strip("[]"), int(port)), _KNOCK_SECONDS).close()
            joined.set_result(ray.init(address, logging_level=logging.ERROR, log_to_driver=False))
        except Exception as error:
            joined.set_exception(error)

    # On the main thread Ray would take SIGTERM for itself.
    threading.Thread(target=join, name="flash-join", daemon=True).start()
    try:
        joined.result(_JOIN_SECONDS)
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error).partition(". ")[0] or "timed out"
        raise Unavailable(f"cannot join the Ray cluster at {address}: {cause}") from None
