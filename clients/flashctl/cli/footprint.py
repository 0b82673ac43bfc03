"""Keeps the command's libraries from reserving memory that they will not use.

A cap such as RLIMIT_DATA counts what is reserved. Left alone, Arrow takes a gigabyte, and OpenBLAS
and gRPC a share for each core. A daemon that the command starts inherits none of these settings.
"""

import os
import resource
import sys

SETTINGS = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
STACK_BYTES = 1 << 20


def shrink_thread_stacks() -> None:
    if sys.platform != "linux" or resource.getrlimit(resource.RLIMIT_DATA)[0] < 0:
        return
    import ctypes

    # threading.stack_size would miss the threads that gRPC and Arrow start.
    libc, attributes = ctypes.CDLL(None), (ctypes.c_uint64 * 16)()
    libc.pthread_attr_init(attributes)
    libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(STACK_BYTES))
    libc.pthread_setattr_default_np(attributes)


def load_arrow() -> None:
    added = {name: value for name, value in SETTINGS.items() if name not in os.environ}
    os.environ.update(added)
    sys.meta_path.insert(0, hider := _WithoutPandas())
    try:
        import pyarrow

        pyarrow.array([0])  # Arrow picks its memory pool, and looks for pandas, on first use
    finally:
        sys.meta_path.remove(hider)
        for name in added:
            del os.environ[name]


class _WithoutPandas:
    """Arrow imports pandas wherever it is installed, which takes longer than most commands."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
