"""Checks every kernel on each GPU, and then times them on the first.

    python -m benchmarks.gpu           on a card; on the simulator it only checks
    python -m benchmarks.gpu --host    the host's time per generation, which needs no GPU

Times are of whole calls, with their transfers, beside the CPU backend on all cores.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from joblib import cpu_count

from benchmarks.shared import generated, header, row, timed
from flashd import FlashRegressor
from flashd.backends import devices
from flashd.backends.code import assemble
from flashd.backends.cpu import CpuBackend
from flashd.backends.cuda import find_gpus
from flashd.backends.frame import Frame
from flashd.evolution.creation import ramped_half_and_half
from flashd.evolution.loop import evolve
from flashd.evolution.sampling.base import Sampling, Settings
from flashd.evolution.scoring import Layout, Sample
from flashd.learners.presets import PAPER_PRESETS
from flashd.programs.primitives import BY_NAME
from flashd.programs.program import Programs, weighted_sum

ROWS, COLUMNS = 181_000, 90  # the paper's
ARITHMETIC = ("add", "sub", "mul", "div")
_POLES = {"div", "log", "exp", "sqrt", "asin", "quart", "cube"}  # they magnify rounding


def population(count: int, functions: Sequence[str], depths: tuple[int, int] = (5, 5)) -> Programs:
    """By default full trees, which have 31 nodes if every function is binary."""
    grammar = PAPER_PRESETS["corr"].grammar(COLUMNS, tuple(functions))._replace(terminal_odds=0.0)
    return ramped_half_and_half(grammar, count, depths, np.random.default_rng(count))


def columns(rows: int) -> np.ndarray:
    return np.random.default_rng(0).random((COLUMNS, rows), np.float32) + np.float32(0.25)


def model(terms: int) -> Programs:
    programs = population(terms, ("add", "sub", "mul", "min", "max", "tanh"))
    return Programs.of([weighted_sum(programs, np.ones(terms), 0.0)])


def check(gpu: Any, cpu: CpuBackend, rows: int, count: int) -> None:
    """Against the CPU backend, which the tests hold to the reference."""
    values, window = columns(rows), (3, rows - 5)
    smooth = population(count, sorted(BY_NAME.keys() - _POLES), (2, 6))
    batch = Programs.joined([smooth, *(population(2, [name], (2, 2)) for name in BY_NAME)])

    def results(backend: Any) -> dict[str, np.ndarray]:
        with backend.load(values) as frame, frame.take(np.arange(rows)[::-3], spare=1) as taken:
            taken.assign(COLUMNS, model(count).at(0))
            moments = frame.moments(batch, range(20), 21, window, extremes=True, absolute=True)
            return {
                **moments._asdict(),
                "gather": taken.read(7),
                "outputs": taken.read(COLUMNS),
                "products": frame.products(batch, None, 21, window),
                "predict": backend.predict(assemble(model(count)), values.astype(np.float64)),
            }

    actual, again = results(gpu), results(gpu)
    for name, expected in results(cpu).items():
        # A sum that nearly cancels is as wrong as its terms, so its bound grows with their number.
        over_rows = name in ("total", "square", "absolute", "cross", "products")
        size = rows if over_rows else count if name == "outputs" else 1
        tolerance = 1e-10 if name == "predict" else 1e-4
        where = f"{gpu.name}: {name}"
        np.testing.assert_allclose(
            actual[name], expected, tolerance, tolerance * size, err_msg=where
        )
        np.testing.assert_array_equal(actual[name], again[name], err_msg=f"{where}, run again")
    print(f"{gpu.name} ({gpu.model}): every kernel agrees with the CPU, and with itself to the bit")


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
        used = max(devices.GPU_PREDICTION_ROWS, -(-devices.GPU_PREDICTION_WORK // len(code.words)))
        row(len(code.words), crossing, used)


def time_instance(rows: int = ROWS, **size: int) -> None:
    data = generated(rows * 10 // 9, COLUMNS, 0)  # a tenth is held out for validation
    header("The paper's instance, whole", "Seconds", "Test RMSE")
    for device in ("gpu", "cpu"):
        for racing in (True, False):
            settings = {"preset": "corr", "functions": ARITHMETIC, "max_instances": 1, **size}
            regressor = FlashRegressor(device=device, racing=racing, random_state=0, **settings)
            FlashRegressor(device=device, **settings | {"generations": 2}).fit(data.X, data.y)
            _, seconds = timed(partial(regressor.fit, data.X, data.y))
            error = data.rmse(regressor.predict(data.X_test))
            row(f"{device}, racing {'on' if racing else 'off'}", seconds, error)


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
    sample = Sample(frame, Layout(COLUMNS, None), ((0, rows),))
    header("Racing", "Host's milliseconds a generation, median", "Mean nodes a program")
    for racing in (True, False):
        recipe, rng = replace(preset.recipes[0], racing=racing, **size), np.random.default_rng(0)
        sampling = Sampling(sample, Settings(recipe.population, recipe.generations, True), rng)
        stamps, sizes = [], []
        for generation in evolve(recipe, preset.grammar(COLUMNS, ARITHMETIC), sampling, rng):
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
        check(gpu, cpu, *((1100, 40) if simulated else (ROWS, 600)))
    if simulated:
        return print("These GPUs are simulated, so nothing is timed.")
    time_kernels(gpus[0], cpu)
    time_predictions(gpus[0], cpu)
    time_instance()
    time_host(cpu)


if __name__ == "__main__":
    main()
