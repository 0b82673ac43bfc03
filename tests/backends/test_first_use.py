"""What a GPU meets on a new machine, and what it costs the rest of the process."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import random_columns, random_programs

from flashctl.errors import WrongState
from flashd import FlashRegressor
from flashd.backends import cpu, devices
from flashd.backends.code import assemble
from flashd.backends.cuda import _find_gpus
from flashd.backends.cuda.compiler import TILE
from flashd.backends.faults import DeviceFault, DeviceFull
from flashd.programs.program import Programs, variable

PROGRAMS = random_programs(0, 8, 4)
CODE, FEATURES = assemble(PROGRAMS), random_columns(3000, 4).astype(np.float64)
X = np.random.default_rng(0).random((200, 2))
SMALL = {"preset": "corr", "population": 30, "generations": 2, "max_instances": 1}


def kind_of_frame(on):
    return on.run("a", lambda: random_columns(100), lambda frame: type(frame).__name__)


@pytest.fixture
def broken_nvcc(simulator, tmp_path, monkeypatch):
    """With no kernels in the cache."""
    (tmp_path / "nvcc").write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exit\n'
        'echo "a warning" >&2; echo "error: unsupported GNU version" >&2; exit 1\n'
    )
    (tmp_path / "nvcc").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr("flashd.backends.cuda.compiler.cache_folder", lambda: tmp_path)


def test_kernels_that_do_not_compile_are_an_error_for_gpu(simulator, broken_nvcc, devices_on):
    on = devices_on(simulator.new_gpus(ready=False))
    for attempt in (
        lambda: kind_of_frame(on),
        lambda: FlashRegressor(device="gpu").fit(X, X[:, 0]),
    ):
        with pytest.raises(WrongState, match=r"no GPU to use: nvcc .* unsupported GNU version"):
            attempt()


def test_auto_says_that_it_ran_on_the_cpu_and_why(simulator, broken_nvcc, devices_on, capsys):
    devices_on(simulator.new_gpus(ready=False), "auto")
    fitted = FlashRegressor(verbose=True, **SMALL).fit(X, X[:, 0])
    assert fitted.summary_.devices == ("cpu",)
    (line,) = (line for line in capsys.readouterr().err.splitlines() if "Training on" in line)
    assert "with the CPU" in line
    assert "unsupported GNU version" in line


def test_a_daemon_whose_gpu_fails_its_check_does_not_start(simulator, tmp_path):
    faulty = {"FLASHD_HOME": str(tmp_path), "CUDASIM_DEVICES": "1", "CUDASIM_WRONG_DEVICE": "0"}
    command = [simulator.command, sys.executable, "-m", "flashd.daemon", "--device", "gpu"]
    env = os.environ | simulator.env | faulty
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1
    assert "error: there is no GPU to use: cuda:0 disagrees with the CPU" in done.stderr


def test_a_gpu_that_disagrees_with_the_cpu_is_retired_alone(simulator, devices_on):
    on = devices_on(simulator.new_gpus(wrong=0, ready=False))
    assert kind_of_frame(on) == "CudaFrame"
    assert (on.holding("a"), on.description) == (["cuda:1"], "cuda:1 (Simulated GPU 1)")
    assert "disagrees with the CPU" in on.status()[0].fault


def test_a_card_newer_than_nvcc_works(simulator, devices_on):
    assert kind_of_frame(devices_on(simulator.new_gpus(capability=120))) == "CudaFrame"


@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        ("libcuda.so.1: cannot open shared object file", "no NVIDIA driver was found"),
        ("libcurand.so.10: cannot open shared object file", "PyCUDA needs libcurand.so.10"),
        ("_driver.so: undefined symbol: cuCtxCreate_v4", "undefined symbol: cuCtxCreate_v4"),
    ],
)
def test_an_import_that_fails_names_what_is_missing(tmp_path, monkeypatch, failure, reason):
    (tmp_path / "pycuda.py").write_text(f"raise ImportError({failure!r})")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pycuda", raising=False)
    gpus, why_none = _find_gpus.__wrapped__()
    assert (gpus, reason in why_none) == ((), True)


def test_the_simulator_spoils_every_gpu_after_a_fault(simulator):
    first, second = simulator.new_gpus()
    simulator.fault_at_launch(1)
    with pytest.raises(DeviceFault):
        first.predict(CODE, FEATURES)
    second.fault = ""  # to ask the driver itself
    with pytest.raises(DeviceFault, match=r"on cuda:1.* 700"):
        second.predict(CODE, FEATURES)


def test_no_wait_spins_and_no_free_waits_for_a_kernel(simulator):
    gpu, _ = simulator.new_gpus()
    gpu.predict(CODE, FEATURES)
    for pool in (gpu.memory, gpu.pinned):
        with gpu.stream() as stream:
            stream.launch("accumulate", (1,), 64, 0, 0, 0, 0, 0, 0)
            assert pool.size
            pool.trim()
            assert not pool.size
    assert simulator.count("spinning waits") == simulator.count("stalled frees") == 0


def assigned(frame):
    frame.assign(5, PROGRAMS.at(int(PROGRAMS.sizes.argmax())))
    return frame.read(5)


@pytest.mark.parametrize(
    "work",
    [
        lambda gpu, frame: frame.moments(PROGRAMS, [4]).square,
        lambda gpu, frame: frame.products(PROGRAMS),
        lambda gpu, frame: assigned(frame),
        lambda gpu, frame: gpu.predict(CODE, FEATURES),
    ],
    ids=["moments", "products", "assign", "predict"],
)
def test_long_work_is_cut_into_short_launches_with_the_same_bits(simulator, work):
    gpu, _ = simulator.new_gpus()
    results, launches = [], []
    with gpu.load(random_columns(40 * TILE)) as frame:
        for gpu.launch_work in (10**12, 40 * TILE):
            before = simulator.count("launches")
            results.append(work(gpu, frame))
            launches.append(simulator.count("launches") - before)
        assert_array_equal(*results)
        assert launches[1] > 2 * launches[0]
        gpu.launch_work = 1
        with pytest.raises(DeviceFull, match="too long"):
            work(gpu, frame)


def test_a_program_too_long_for_one_warp_is_declined(simulator, monkeypatch):
    gpu, _ = simulator.new_gpus()
    for module in ("call", "precise"):
        monkeypatch.setattr(f"flashd.backends.cuda.{module}.MAX_INSTRUCTIONS", 2)
    x = variable(0)
    with gpu.load(random_columns(10)) as frame:
        assert frame.moments(Programs.of([x, x, x]), [4]).square.all()
        with pytest.raises(DeviceFull, match="too long"):
            frame.assign(0, x + x + x)
    with pytest.raises(DeviceFull, match="too long"):
        gpu.predict(assemble(Programs.of([x, x, x])), FEATURES)


def test_predictions_open_one_gpu_and_only_when_it_pays(simulator, devices_on, monkeypatch):
    on = devices_on(simulator.new_gpus(ready=False), "auto")
    on.predict(CODE, FEATURES)
    on.status()
    assert simulator.count("contexts") == 0
    monkeypatch.setattr(devices, "GPU_PREDICTION_WORK", 1)
    for _ in range(3):
        assert_allclose(on.predict(CODE, FEATURES), cpu.predict(CODE, FEATURES), 1e-12, 1e-12)
    assert simulator.count("contexts") == 1


@pytest.mark.parametrize(
    ("slowdown", "margin", "used"), [(2, 1, True), (8, 1, False), (8, 4, True), (64, 1000, False)]
)
def test_slow_float64_needs_more_work_or_is_left_to_the_cpu(
    simulator, devices_on, monkeypatch, slowdown, margin, used
):
    monkeypatch.setattr(devices, "GPU_PREDICTION_WORK", 3000 * len(CODE.words) // margin)
    devices_on(simulator.new_gpus(float64_slowdown=slowdown, ready=False)).predict(CODE, FEATURES)
    assert bool(simulator.count("launches")) == used
