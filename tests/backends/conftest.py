"""GPUs for the tests: real ones if there are any, and otherwise two simulated ones."""

import ctypes
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from flashd.backends import devices
from flashd.backends.cuda import find_gpus

CUDASIM = Path(__file__).resolve().parent.parent / "cudasim"


def prepared(gpus):
    for gpu in gpus:
        gpu.prepare(print)
        assert not gpu.fault
    return gpus


class Simulator:
    """The simulated driver, loaded into this process."""

    command = CUDASIM / "run"

    def __init__(self):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.env = {"PATH": path}  # `run` looks for PyCUDA in the first `python`
        ask = [self.command, "printenv", "LD_LIBRARY_PATH"]
        folders = subprocess.check_output(ask, env=os.environ | self.env, text=True)
        self._driver = ctypes.CDLL(f"{folders.strip().split(':')[0]}/libcuda.so.1")

    def new_gpus(self, memory_mb=256, *, wrong=-1, capability=90, float64_slowdown=2, ready=True):
        from pycuda import driver

        from flashd.backends.cuda.backend import CudaBackend

        driver.init()
        settings = (memory_mb, wrong, capability, float64_slowdown)
        self._driver.cudasim_replace_gpus(*map(ctypes.c_long, settings))
        gpus = CudaBackend.all()
        if not ready:
            return gpus
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", str(CUDASIM / "bin"), prepend=os.pathsep)
            return prepared(gpus)

    def count(self, name):
        """Of contexts, launches, spinning waits or stalled frees, since `new_gpus`."""
        return self._driver.cudasim_count(name.encode())

    def fault_at_launch(self, launch):
        self._driver.cudasim_fault_at_launch(ctypes.c_long(launch))


@pytest.fixture(scope="session")
def _simulator():
    # Its answer is kept, so other tests' `device="auto"` never takes the simulated GPUs.
    if find_gpus()[0]:
        pytest.skip("a driver is loaded already, so the simulated one cannot be")
    if importlib.util.find_spec("pycuda") is None:
        pytest.skip("PyCUDA is not installed: run tests/cudasim/install-pycuda")
    if not Path(os.environ.get("CUDA_ROOT", "/usr/local/cuda"), "include/cuda.h").exists():
        pytest.skip("there is no CUDA toolkit: set CUDA_ROOT")
    if "pycuda._driver" in sys.modules:
        pytest.skip(f"a driver is loaded already, but {find_gpus()[1]}")
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("the GPU simulator needs Linux and g++")
    return Simulator()


@pytest.fixture
def simulator(_simulator, monkeypatch):
    monkeypatch.setenv("PATH", str(CUDASIM / "bin"), prepend=os.pathsep)
    yield _simulator
    _simulator.fault_at_launch(0)


@pytest.fixture(scope="session")
def gpus(request):
    return prepared(find_gpus()[0]) or request.getfixturevalue("_simulator").new_gpus()


@pytest.fixture
def devices_on(monkeypatch):
    """Makes `Devices` that have the given GPUs."""
    made = []

    def make(gpus, device="gpu"):
        monkeypatch.setattr(devices, "find_gpus", lambda: (gpus, ""))
        made.append(devices.Devices(device, threads=2))
        return made[-1]

    yield make
    for each in made:
        each.close()
