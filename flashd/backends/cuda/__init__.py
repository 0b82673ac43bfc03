"""The CUDA backend. Importing this package does not import PyCUDA."""

import importlib.util
import threading
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flashd.backends.cuda.backend import CudaBackend

_finding = threading.Lock()


def find_gpus() -> tuple[tuple[CudaBackend, ...], str]:
    """The machine's GPUs, none of them opened yet, or, if there are none, the reason.

    The whole process shares them: a context is slow to make, and a fault outlasts it anyway.
    """
    with _finding:
        return _find_gpus()


@cache
def _find_gpus() -> tuple[tuple[CudaBackend, ...], str]:
    if importlib.util.find_spec("pycuda") is None:
        return (), "PyCUDA is not installed; the `gpu` extra adds it"
    try:
        from pycuda import driver
    except ImportError as error:
        return (), _why_not_imported(error)
    from flashd.backends.cuda.backend import CudaBackend

    try:
        driver.init()
        gpus = CudaBackend.all()
    except driver.Error as error:
        return (), f"the NVIDIA driver found no GPU: {error}"
    return gpus, "" if gpus else "the NVIDIA driver found no GPU"


def _why_not_imported(error: ImportError) -> str:
    library, _, cause = str(error).partition(": ")
    if not cause.startswith("cannot open shared object file"):
        return f"PyCUDA could not be imported: {error}"
    if library.startswith("libcuda.so"):
        return "no NVIDIA driver was found"
    return f"PyCUDA needs {library}: install it, or add its folder to LD_LIBRARY_PATH"
