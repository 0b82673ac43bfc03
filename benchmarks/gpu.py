"""Checks every kernel on each GPU, and then times them on the first.

    python -m benchmarks.gpu           on a card; on the simulator it only checks
    python -m benchmarks.gpu --host    the host's time per generation, which needs no GPU

Times are of whole calls, with their transfers, beside the CPU backend on all cores. The whole
run ends within eight minutes, and a part that fails does not stop the others.
"""

import argparse
import faulthandler
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from joblib import cpu_count

from benchmarks.payoff import cells_and_bumps
from benchmarks.shared import generated, header, row, timed
from flashd import FlashRegressor
from flashd.backends import devices
from flashd.backends.code import assemble
from flashd.backends.cpu import CpuBackend
from flashd.backends.cuda import find_gpus
from flashd.backends.cuda.check import disagreements, small_batch
from flashd.backends.frame import Frame
from flashd.evolution.creation import function_set, ramped_half_and_half
from flashd.evolution.loop import evolve
from flashd.evolution.sampling.base import Sampling, Settings
from flashd.evolution.scoring import Roles, Sample
from flashd.learners.presets import PAPER_PRESETS
from flashd.programs.program import Programs, weighted_sum

ROWS, COLUMNS = 181_000, 90  # the paper's
CHECKED_ROWS = 40_000  # the CPU checks each GPU on one thread
AUTO_ROWS = 5_000_000
# The time budgets below add up to 290 s. The rest is for compiling, the data and the kernels.
MOST_SECONDS = 470
AUTO_CPU_SECONDS, AUTO_GPU_SECONDS = 90, (1, 2, 4, 8, 16, 49)
INSTANCE_SECONDS = 30
ARITHMETIC = ("add", "sub", "mul", "div")
# The others magnify rounding when they are nested, so only the small batch has them.
_GENTLE = (
    "abs",
    "add",
    "atan",
    "cos",
    "erf",
    "max",
    "min",
    "mul",
    "ramp",
    "sin",
    "square",
    "sub",
    "tanh",
)


def population(count: int, functions: Sequence[str], depths: tuple[int, int] = (5, 5)) -> Programs:
    """By default full trees, which have 31 nodes if every function is binary."""
    grammar = (
        PAPER_PRESETS["corr"].grammar(COLUMNS, function_set(functions))._replace(terminal_odds=0.0)
    )
    return ramped_half_and_half(grammar, count, depths, np.random.default_rng(count))


def columns(rows: int) -> np.ndarray:
    """In the range on which the small batch's programs are all defined."""
    return np.random.default_rng(0).random((COLUMNS, rows), np.float32) * 0.7 + 0.25


def model(terms: int) -> Programs:
    programs = population(terms, ("add", "sub", "mul", "min", "max", "tanh"))
    return Programs.of([weighted_sum(programs, np.ones(terms), 0.0)])


def check(gpu: Any, rows: int, count: int) -> None:
    """As before a GPU's first job, but on many rows and on random programs too."""
    smooth = population(count, _GENTLE, (2, 6))
    wrong = disagreements(gpu, columns(rows), Programs.joined([smooth, small_batch()[1]]))
    assert not wrong, f"{gpu.name} disagrees with the CPU or with itself in {', '.join(wrong)}"
    print(f"{gpu.name} ({gpu.model}): every kernel agrees with the CPU, and with itself to the bit")


def check_auto(rows: int) -> None:
    X = np.random.default_rng(0).uniform(1, 3, (rows, 3))
    y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2])
    regressor = FlashRegressor(device="gpu", max_instances=3, random_state=0).fit(X, y)
    used, score = regressor.summary_.devices, regressor.score(X, y)
    assert "cpu" not in used, f"auto ran on {', '.join(used)}"
    assert score > 0.9, f"auto explains only {score:.0%} of a simple law"
    print(f"auto learns a simple law on {', '.join(used)}")


def fastest(call: Callable[[], object], seconds: float = 0.3) -> float:
    times = [timed(call)[1]]
    while sum(times) < seconds or len(times) < 3:
        times.append(timed(call)[1])
    return min(times)


def time_kernels(gpu: Any, cpu: CpuBackend, rows: int = ROWS, count: int = 1000) -> None:
    values, arithmetic = columns(rows), population(count, ARITHMETIC)
    waves, few = population(count, (*ARITHMETIC, "sin", "cos")), population(count // 4, ARITHMETIC)
    long, heat = model(count * 5 // 8), (0, rows // 30)
    half = np.random.default_rng(0).permutation(rows)[: rows // 2]
    header("Call", "GPU, ms", "CPU, ms", "CPU over GPU", "Node-rows a second on the GPU")

    def compare(name: str, call: Callable[[Frame], object], node_rows: int = 0) -> None:
        ours, theirs = (fastest(partial(call, frame)) for frame in frames)
        rate = f"{node_rows / ours:.2e}" if node_rows else ""
        row(name, 1e3 * ours, 1e3 * theirs, theirs / ours, rate)

    def moments(name: str, batch: Programs, targets: int, window: tuple[int, int]) -> None:
        name = f"moments: {batch.number} programs, {name}, {window[1]} rows, {targets} targets"
        node_rows = len(batch.ops) * window[1]
        compare(name, lambda frame: frame.moments(batch, range(targets), None, window), node_rows)

    with gpu.load(values) as on_gpu, cpu.load(values) as on_cpu:
        frames = (on_gpu, on_cpu)
        moments("+ - * /", arithmetic, 1, (0, rows))
        moments("with sin and cos", waves, 1, (0, rows))
        moments("+ - * /", arithmetic, 1, heat)
        moments("+ - * /", few, 20, heat)
        moments("+ - * /", few, 1, (0, 256))
        compare(f"products: {few.number} x {count}", lambda frame: frame.products(few, arithmetic))
        compare(f"products: {count} x {count}", lambda frame: frame.products(arithmetic))
        compare("take: half of the rows", lambda frame: frame.take(half).close())
        name, node_rows = f"assign: {len(long.ops)} nodes", len(long.ops) * rows
        compare(name, lambda frame: frame.assign(0, long.at(0)), node_rows)
    uploads = [fastest(lambda each=each: each.load(values).close()) for each in (gpu, cpu)]
    row("load", 1e3 * uploads[0], 1e3 * uploads[1], uploads[1] / uploads[0], "")


def time_predictions(gpu: Any, cpu: CpuBackend, most_rows: int = 2**18) -> None:
    features = columns(most_rows).astype(np.float64)
    header("Instructions", "Rows from which the GPU predicts faster", "Rows from which it is used")
    for terms in (4, 60, 1000):
        code, crossing = assemble(model(terms)), "never"
        for rows in 2 ** np.arange(most_rows.bit_length() - 1, 6, -1):
            batch = np.ascontiguousarray(features[:, :rows])
            ours, theirs = (
                fastest(partial(each.predict, code, batch), 0.03) for each in (gpu, cpu)
            )
            if ours > theirs:
                break
            crossing = str(rows)
        used = devices.prediction_rows(gpu, len(code.words), cpu_count())
        row(len(code.words), crossing, "never" if np.isinf(used) else used)


def time_instance(rows: int = ROWS, **size: int) -> None:
    data = generated(rows * 10 // 9, COLUMNS, 0)  # a tenth is held out for validation
    header("The paper's instance, whole", "Seconds", "Test RMSE", "Ended by")
    for device in ("gpu", "cpu"):
        for racing in (True, False):
            settings = {"preset": "corr", "functions": ARITHMETIC, "max_instances": 1, **size}
            regressor = FlashRegressor(device=device, racing=racing, random_state=0, **settings)
            regressor.set_params(time_budget=INSTANCE_SECONDS)
            FlashRegressor(device=device, **settings | {"generations": 2}).fit(data.X, data.y)
            _, seconds = timed(partial(regressor.fit, data.X, data.y))
            error = data.rmse(regressor.predict(data.X_test))
            name = f"{device}, racing {'on' if racing else 'off'}"
            row(name, seconds, error, regressor.summary_.stop_reason)


def time_auto(
    rows: int = AUTO_ROWS,
    cpu_seconds: float = AUTO_CPU_SECONDS,
    gpu_seconds: Sequence[float] = AUTO_GPU_SECONDS,
) -> None:
    """The GPUs get longer and longer budgets, until they reach the error of two cores.

    On this target more work keeps paying, so the goal is not just the noise.
    """
    data = cells_and_bumps(rows, test_rows=min(rows, 100_000))
    header(f"auto on {rows:,} rows", "Budget", "Seconds, all counted", "Test RMSE", "Ran on")

    def fit(name: str, budget: float, **settings: Any) -> tuple[float, float]:
        regressor = FlashRegressor(time_budget=budget, random_state=0, **settings)
        _, seconds = timed(partial(regressor.fit, data.X, data.y))
        error = data.rmse(regressor.predict(data.X_test))
        row(name, budget, seconds, error, ", ".join(regressor.summary_.devices))
        return seconds, error

    slow, goal = fit("Two cores", cpu_seconds, device="cpu", n_jobs=2)
    for budget in gpu_seconds:
        seconds, error = fit("GPUs", budget, device="gpu")
        if error <= goal:
            return print(
                f"The GPUs reach the error of two cores {slow / seconds:.1f} times sooner."
            )
    print("The GPUs did not reach the error of two cores.")


def time_host(cpu: CpuBackend, rows: int = ROWS, **size: int) -> None:
    """All of a generation but the kernels and the driver's calls: it counts making instructions."""
    data, preset = generated(rows, COLUMNS, 0, test_rows=0), PAPER_PRESETS["corr"]
    frame = cpu.load(np.vstack([data.X.T, data.y]))
    moments, on_device = frame.moments, 0.0

    def off_the_clock(programs: Programs, *arguments: Any, **options: Any) -> Any:
        nonlocal on_device
        assemble(programs)
        result, seconds = timed(lambda: moments(programs, *arguments, **options))
        on_device += seconds
        return result

    frame.moments = off_the_clock  # type: ignore[method-assign]
    sample = Sample(frame, Roles(COLUMNS, None), ((0, rows),))
    header("Racing", "Host's milliseconds a generation, median", "Mean nodes a program")
    for racing in (True, False):
        recipe, rng = replace(preset.recipes[0], racing=racing, **size), np.random.default_rng(0)
        sampling = Sampling(sample, Settings(recipe.population, recipe.generations, True), rng)
        stamps, sizes = [], []
        for generation in evolve(
            recipe, preset.grammar(COLUMNS, function_set(ARITHMETIC)), sampling, rng
        ):
            generation.best()
            sizes.append(generation.programs.sizes.mean())
            stamps.append(time.perf_counter() - on_device)
        row("on" if racing else "off", 1e3 * np.median(np.diff(stamps)), np.mean(sizes))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--host", action="store_true", help="measure only the host's share")
    cpu = CpuBackend(cpu_count())
    if parser.parse_args(arguments).host:
        return time_host(cpu)
    gpus, why_none = find_gpus()
    if not gpus:
        raise SystemExit(f"there is no GPU to use: {why_none}")
    simulated = gpus[0].model.startswith("Simulated")
    for gpu in gpus:
        gpu.prepare(print)
    if faults := [gpu.fault for gpu in gpus if gpu.fault]:
        raise SystemExit("; ".join(faults))
    rows, count = (1100, 40) if simulated else (CHECKED_ROWS, 600)
    checks = [*(partial(check, gpu, rows, count) for gpu in gpus), partial(check_auto, rows // 4)]
    timings = [
        partial(time_kernels, gpus[0], cpu),
        time_auto,
        time_instance,
        partial(time_predictions, gpus[0], cpu),
        partial(time_host, cpu),
    ]
    failures = run_all(checks if simulated else [*checks, *timings])
    if simulated:
        print("These GPUs are simulated, so nothing is timed.")
    if failures:
        raise SystemExit(f"{failures} of the parts above failed")


def run_all(parts: Sequence[Callable[[], None]]) -> int:
    """Gives the number that failed. A short loan of a card must not end at the first."""
    failures = 0
    for part in parts:
        try:
            part()
        except Exception:
            traceback.print_exc()
            failures += 1
    return failures


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)  # and shows where it had got to
    main()
