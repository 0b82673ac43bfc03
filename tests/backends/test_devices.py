"""Placing work: residency, eviction, waiting for memory, and moving on after a fault."""

import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import random_columns, random_programs

from flashctl.errors import InvalidInput, WrongState
from flashd.backends import cpu, devices
from flashd.backends.allowance import Allowance
from flashd.backends.code import assemble
from flashd.backends.cpu import CpuBackend
from flashd.backends.cuda import split
from flashd.backends.devices import Devices
from flashd.backends.residency import Residency
from flashd.programs.program import Programs, variable

PROGRAMS = random_programs(0, 8, 4)


class Block:
    """Builds columns of about that many kilobytes, and counts how often."""

    def __init__(self, kilobytes=24):
        self.values, self.builds = random_columns(kilobytes * 1024 // 24), 0

    def __call__(self):
        self.builds += 1
        return self.values


def score(frame):
    with frame.take(np.arange(min(frame.rows, 600))) as sample:
        return sample.moments(PROGRAMS, [4]).square


def kind(frame):
    return type(frame).__name__


def busy(on):
    return [status.name for status in on.status() if status.running]


def test_without_a_gpu_auto_says_why_and_gpu_is_refused(monkeypatch):
    monkeypatch.setattr(devices, "find_gpus", lambda: ((), "no NVIDIA driver was found"))
    with Devices(threads=3) as on:
        assert on.description == "the CPU, 3 threads (no NVIDIA driver was found)"
        assert on.slots == 3
    with pytest.raises(WrongState, match="no GPU to use: no NVIDIA driver"):
        Devices("gpu")
    with pytest.raises(InvalidInput, match="unknown device 'tpu'"):
        Devices("tpu")


def test_a_block_is_built_once_for_all_callers_and_can_be_dropped():
    block = Block()
    with Devices("cpu", 2) as on, ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: on.run("table/1", block, score), range(8)))
        assert_array_equal(results, results[:1] * 8)
        assert (block.builds, on.holding("table"), on.holding("other")) == (1, ["cpu"], [])
        on.drop("table")
        assert on.status()[0].resident == ()


def test_an_error_in_the_work_is_the_callers_and_frees_the_device():
    with Devices("cpu", 1) as on:
        with pytest.raises(ZeroDivisionError):
            on.run("a", Block(), lambda frame: 1 // 0)
        assert not busy(on)


def test_the_least_recently_used_idle_block_goes_first():
    values = random_columns(100)
    residency = Residency(CpuBackend(1).load, 3 * values.nbytes)
    pinned = residency.add("in use", lambda: values)
    for key in "ab":
        residency.release(residency.add(key, lambda: values))
    residency.release(residency.acquire("a"))
    residency.release(residency.add("c", lambda: values))
    assert list(residency.sizes()) == ["in use", "a", "c"]
    residency.drop("")
    assert not residency.sizes()
    assert_array_equal(pinned.frame.read(0), values[0])


def test_work_waits_for_its_share_of_memory():
    allowance, entered = Allowance(10), threading.Event()

    def second():
        with allowance.take(6):
            entered.set()

    with ThreadPoolExecutor(1) as pool, allowance.take(100) as correct:
        pool.submit(second)
        assert not entered.wait(0.05)
        correct(4)
        assert entered.wait(30)


def test_blocks_shrink_with_the_memory_limit_and_not_with_the_threads():
    with Devices("cpu", 1) as one, Devices("cpu", 64) as many:
        assert one.block_bytes == many.block_bytes
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_DATA, (400_000_000, 400_000_000));"
        "from flashd.backends.memory import host_memory_limit; print(host_memory_limit())"
    )
    assert int(subprocess.check_output([sys.executable, "-c", script])) == 400_000_000


def test_instances_spread_over_the_gpus_and_a_lone_one_takes_all(simulator, devices_on):
    on, block, both = devices_on(simulator.new_gpus()), Block(), threading.Barrier(2)

    def meet(frame):
        both.wait(30)
        names = busy(on)
        both.wait(30)
        return names

    with ThreadPoolExecutor(2) as pool:
        seen = list(pool.map(lambda _: on.run("a", block, meet), range(2)))
    assert seen == [["cuda:0", "cuda:1"]] * 2
    assert on.run("a", block, lambda frame: busy(on), alone=True) == ["cuda:0", "cuda:1"]
    assert (block.builds, on.holding("a")) == (1, ["cuda:0", "cuda:1"])
    assert "cuda:1 (Simulated GPU 1)" in on.description


def test_device_memory_stays_flat_and_is_given_back(simulator, devices_on):
    on = devices_on(simulator.new_gpus(memory_mb=4))
    used = []
    for number in range(40):
        on.run(f"table/{number}", Block(240), score)
        used.append(on.status()[0].memory_used)
    assert on.status()[0].resident == tuple(f"table/{number}" for number in range(32, 40))
    assert used[20] == used[-1] > 0
    on.drop("table")
    assert [status.memory_used for status in on.status()[:2]] == [0, 0]


@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize("launch", range(1, 5))
def test_a_fault_retires_every_gpu_and_the_cpu_does_the_work(
    simulator, devices_on, monkeypatch, launch, alone
):
    monkeypatch.setattr(split, "WORTH_SPLITTING", 1)
    on, block = devices_on(simulator.new_gpus()), Block()
    expected = on.run("a", block, score)
    simulator.fault_at_launch(launch)
    assert_allclose(on.run("a", block, score, alone=alone), expected, 1e-4)
    assert ["700" in status.fault for status in on.status()] == [True, True, False]
    assert (on.holding("a"), on.slots) == (["cpu"], 2)
    assert re.fullmatch(r"the CPU, 2 threads \(on cuda:\d, .* 700\)", on.description)


def test_after_a_fault_in_a_prediction_the_cpu_trains_and_predicts(
    simulator, devices_on, monkeypatch
):
    monkeypatch.setattr(devices, "GPU_PREDICTION_WORK", 1)
    on, block = devices_on(simulator.new_gpus()), Block()
    expected = on.run("a", block, score)
    code, features = assemble(PROGRAMS), random_columns(3000, 4).astype(np.float64)
    simulator.fault_at_launch(1)
    on.predict(code, features[:, :100])
    assert not any(status.fault for status in on.status())  # too small for a GPU
    assert_allclose(on.predict(code, features), cpu.predict(code, features), 1e-12, 1e-12)
    assert sum(bool(status.fault) for status in on.status()) == 2
    assert_allclose(on.run("a", block, score, alone=True), expected, 1e-4)
    assert on.holding("a") == ["cpu"]


def test_a_block_larger_than_a_gpu_stays_on_the_cpu(simulator, devices_on):
    on, block = devices_on(simulator.new_gpus(memory_mb=1)), Block(1500)
    assert [on.run("large", block, kind, alone=True) for _ in range(3)] == ["CpuFrame"] * 3
    assert block.builds == 1
    assert on.run("small", Block(), kind) == "CudaFrame"


def test_a_full_gpu_evicts_other_blocks_before_it_gives_up(simulator, devices_on):
    on = devices_on(simulator.new_gpus(memory_mb=1)[:1])

    def copy(frame, columns):
        with frame.take(np.arange(512), spare=columns - frame.columns) as taken:
            return kind(taken)

    for key in "abc":
        on.run(key, Block(120), kind)
    with on.run("c", Block(), lambda frame: frame.take(np.arange(512), spare=120)):
        assert on.run("c", Block(), lambda frame: copy(frame, 256)) == "CudaFrame"
    assert on.status()[0].resident == ("c",)
    assert on.run("c", Block(), lambda frame: copy(frame, 1024)) == "CpuFrame"
    assert on.run("c", Block(), kind) == "CudaFrame"
    assert not on.status()[0].fault


def test_a_full_gpu_is_waited_for_while_other_work_holds_its_memory(simulator, devices_on):
    on, block = devices_on(simulator.new_gpus(memory_mb=1)[:1]), Block()
    holding, refused = threading.Event(), threading.Event()

    def first(frame):
        with frame.take(np.arange(512), spare=250):
            holding.set()
            assert refused.wait(30)
            threading.Event().wait(0.2)

    def second(frame):
        try:
            with frame.take(np.arange(512), spare=250):
                return kind(frame)
        finally:
            refused.set()

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(on.run, "a", block, first)
        assert holding.wait(30)
        assert on.run("a", block, second) == "CudaFrame"
        done.result()


def test_a_program_too_deep_for_a_gpu_runs_on_the_cpu(gpus, devices_on, monkeypatch):
    monkeypatch.setattr("flashd.backends.cuda.call.MAX_SLOTS", 0)
    x = variable(0)

    def work(frame):
        frame.moments(Programs.of([(x + x) * (x - x)]), [4])
        return kind(frame)

    assert devices_on(gpus).run("a", Block(), work) == "CpuFrame"


def test_calls_run_side_by_side_even_inside_a_lone_call():
    meeting = threading.Barrier(2, timeout=30)

    def meet(answer):
        meeting.wait()
        return answer

    with Devices("cpu", threads=2) as devices:
        pair = partial(devices.side_by_side, [partial(meet, "first"), partial(meet, "second")])
        assert devices.side_by_side([pair]) == [["first", "second"]]
