"""`benchmarks.gpu` must work the first time that it meets a card."""

import pytest

from benchmarks import gpu as benchmark
from flashd.backends import devices
from flashd.backends.cpu import CpuBackend


def test_on_the_simulator_it_checks_and_prints_no_time(simulator, monkeypatch, capsys):
    gpus = simulator.new_gpus()
    monkeypatch.setattr(benchmark, "find_gpus", lambda: (gpus, ""))
    monkeypatch.setattr(devices, "find_gpus", lambda: (gpus, ""))
    benchmark.main([])
    *_, first, second, auto, last = capsys.readouterr().out.splitlines()
    assert ["agrees" in line for line in (first, second)] == [True, True]
    assert auto.startswith("auto learns a simple law on cuda:0")
    assert last == "These GPUs are simulated, so nothing is timed."


def test_its_check_catches_a_wrong_kernel(gpus, monkeypatch):
    predict = gpus[0].predict
    monkeypatch.setattr(gpus[0], "predict", lambda *each: predict(*each).astype("float32"))
    with pytest.raises(AssertionError, match="predict"):
        benchmark.check(gpus[0], 100, 4)


def test_its_timing_code_runs(gpus, monkeypatch, capsys):
    monkeypatch.setattr(devices, "find_gpus", lambda: (gpus, ""))
    monkeypatch.setattr(benchmark, "fastest", lambda call, _=0: benchmark.timed(call)[1])
    cpu, size = CpuBackend(1), {"population": 10, "generations": 3}
    benchmark.time_kernels(gpus[0], cpu, 300, 8)
    benchmark.time_predictions(gpus[0], cpu, 128)
    benchmark.time_instance(300, **size)
    benchmark.time_host(cpu, 300, **size)
    benchmark.time_auto(300, 0.01, [0.01])
    tables = capsys.readouterr().out.strip().split("\n\n")
    assert [len(table.splitlines()) - 2 for table in tables] == [10, 3, 4, 2, 3]


def test_a_part_that_fails_does_not_stop_the_others(capsys):
    assert benchmark.run_all([lambda: 1 // 0, lambda: print("went on")]) == 1
    output, errors = capsys.readouterr()
    assert (output, "ZeroDivisionError" in errors) == ("went on\n", True)
