"""The CUDA backend. Importing this package does not import PyCUDA."""

import importlib.util
import shutil
import threading
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flashd.backends.cuda.backend import CudaBackend

_finding = threading.Lock()


def find_gpus() -> tuple[tuple["CudaBackend", ...], str]:
    """The GPUs that can be used or, if there are none, the reason.

    They are opened once and shared by the whole process: a context is slow to make, and a fault
    outlasts it anyway.
    """
    with _finding:
        return _find_gpus()


@cache
def _find_gpus() -> tuple[tuple["CudaBackend", ...], str]:
    if importlib.util.find_spec("pycuda") is None:
        return (), "PyCUDA is not installed; the `gpu` extra adds it"
    try:
        from pycuda import driver
    except ImportError:
        return (), "no NVIDIA driver was found"
    from flashd.backends.cuda.backend import CudaBackend

    try:
        driver.init()
        count = driver.Device.count()
    except driver.Error as error:
        return (), f"the NVIDIA driver found no GPU: {error}"
    if shutil.which("nvcc") is None:
        return (), "nvcc, the CUDA compiler, is not on PATH"
    gpus, why_none = [], "the NVIDIA driver found no GPU"
    for index in range(count):
        try:
            gpus.append(CudaBackend(index))
        except driver.Error as error:
            why_none = f"cuda:{index} could not be opened: {error}"
    return tuple(gpus), "" if gpus else why_none
