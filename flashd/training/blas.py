"""BLAS sums in another order on each number of threads, and instances fill the cores anyway."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock, _limit, _users = threading.Lock(), ExitStack(), set[object]()
_libraries = cache(lambda: ThreadpoolController().select(user_api="blas"))


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The setting is the whole process's, so it lasts until the last job has left."""
    user = object()
    with _lock:
        if not _users:
            _limit.enter_context(_limited_from_a_thread_of_its_own())
        _users.add(user)
    try:
        yield
    finally:
        with _lock:
            _users.remove(user)
            if not _users:
                _limit.close()


@contextmanager
def _limited_from_a_thread_of_its_own() -> Iterator[None]:
    """Only the thread that set a limit can lift it, and the first job need not leave last."""
    with ThreadPoolExecutor(1, "flash-blas") as keeper:
        limit = ExitStack()
        keeper.submit(lambda: limit.enter_context(_libraries().limit(limits=1))).result()
        try:
            yield
        finally:
            keeper.submit(limit.close).result()
