"""The paper's instance and the bare evaluator, beside Operon, with equal threads."""

import argparse
import tempfile
import threading
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

from benchmarks.process import Daemon
from benchmarks.shared import Split, generated, header, operon, row, timed, warm_up
from flashd import FlashRegressor
from flashd.backends.cpu import CpuBackend
from flashd.evolution.population import Population
from flashd.programs.primitives import BY_NAME, BY_OP
from flashd.programs.program import Programs, call, variable

ARITHMETIC = ("add", "sub", "mul", "div")
INSTANCE = {"preset": "corr", "functions": ARITHMETIC, "max_instances": 1}
SIGNS = dict(zip(ARITHMETIC, "+-*/", strict=True))


def random_program(nodes, names, columns, rng):
    if nodes <= 1:
        return variable(rng.integers(columns))
    primitive = BY_NAME[rng.choice(names)]
    left = rng.integers(1, max(2, nodes - 1))
    sizes = (nodes - 1,) if primitive.arity == 1 else (left, nodes - 1 - left)
    return call(primitive.op, *(random_program(size, names, columns, rng) for size in sizes))


def infix(program):
    def node(op, *operands):
        name = BY_OP[op].name
        return (
            f"({f' {SIGNS[name]} '.join(operands)})" if name in SIGNS else f"{name}({operands[0]})"
        )

    return program.fold(lambda _, column: f"X{int(column) + 1}", node)


def evaluator(data: Split) -> None:
    import pyoperon

    header("Evaluator, one thread", "Flash, 1e9 node-rows/s", "Operon", "Ratio")
    table = np.asfortranarray(np.column_stack([data.X, data.y]))  # the dataset does not own it
    dataset, rows, columns = pyoperon.Dataset(table), *data.X.shape
    hashes = {each.Name: each.Hash for each in dataset.Variables}
    frame, rng = CpuBackend(1).load(table.T), np.random.default_rng(0)
    for names in (ARITHMETIC, (*ARITHMETIC, "sin", "cos")):
        programs = Programs.of(random_program(31, names, columns, rng) for _ in range(1000))
        trees = [pyoperon.InfixParser.Parse(infix(each), hashes) for each in programs.each()]
        where = (dataset, pyoperon.Range(0, rows), f"X{columns + 1}")
        ours = min(timed(partial(frame.moments, programs, [columns]))[1] for _ in range(2))
        theirs = sum(
            timed(partial(pyoperon.CalculateFitness, tree, *where, "c2"))[1] for tree in trees
        )
        work = len(programs.ops) * rows / 1e9
        row(" ".join(names), f"{work / ours:.1f}", f"{work / theirs:.2f}", f"{theirs / ours:.1f}")


def through_estimator(data: Split, threads: int, seed: int, **more) -> tuple[float, float, str]:
    model = FlashRegressor(**INSTANCE, n_jobs=threads, random_state=seed, **more)
    best, sizes = Population.best, []

    def noting_sizes(population: Population) -> Programs:
        sizes.append(population.programs.sizes.mean())
        return best(population)

    with mock.patch.object(Population, "best", noting_sizes):
        seconds = timed(lambda: model.fit(data.X, data.y))[1]
    return data.rmse(model.predict(data.X_test)), seconds, f"{sizes[-1]:.0f}"


def through_daemon(data: Split, seed: int) -> tuple[float, float, str]:
    """The time includes the upload. The note is the daemon's peak memory above idle."""
    with tempfile.TemporaryDirectory() as folder, Daemon(Path(folder)) as daemon:
        options = {**INSTANCE, "target": "y", "test_fraction": 0.0, "seed": seed}
        table = {f"x{index}": column for index, column in enumerate(data.X.T)} | {"y": data.y}
        daemon.client.train({name: column[:100] for name, column in table.items()}, **options)
        process, done = psutil.Process(daemon.process.pid), threading.Event()
        sizes = [process.memory_info().rss]

        def watch() -> None:
            while not done.wait(0.02):
                sizes.append(process.memory_info().rss)

        threading.Thread(target=watch, daemon=True).start()
        job, seconds = timed(lambda: daemon.client.train(table, **options))
        done.set()
        predictions = daemon.client.predict(job.name, data.X_test).values
    memory = (max(sizes) - sizes[0]) / (data.X.nbytes + data.y.nbytes)
    return data.rmse(predictions), seconds, f"{memory:.1f}x the data"


def linear(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return X[:, :30] @ rng.normal(size=30) + 3 * rng.normal(size=len(X))


def curved(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    a, b, c, d, e = X[:, :5].T
    return 3 * a * b + 4 / (1 + c**2) + d**2 - 2 * e + rng.normal(size=len(X))


TARGETS = {
    "42 columns, with products and waves": None,
    "30 linear terms": linear,
    "5 columns, curved": curved,
}


def with_target(data: Split, make) -> Split:
    y = make(np.vstack([data.X, data.X_test]), np.random.default_rng(1)).astype(np.float32)
    return data._replace(y=y[: len(data.y)], y_test=y[len(data.y) :])


def instance(rows: int, columns: int, threads: int, seeds: int, target: str = "") -> None:
    # Flash gets rows for validation and calibration on top, so that both learn from as many.
    data = generated(int(min(rows + 2000, rows / 0.95 - rows / 160) / 0.9), columns, seed=0)
    data = with_target(data, make) if (make := TARGETS.get(target)) else data
    learnt = data._replace(X=data.X[:rows], y=data.y[:rows])
    settings = {"population_size": 1000, "generations": 100, "optimizer_iterations": 0}
    error, peer_seconds, peer = operon(learnt, threads, 0, **settings)
    size = np.mean([each.Genotype.Length for each in peer.individuals_])
    header(
        f"{rows:,} x {columns} {target}",
        "Seconds",
        "Times faster",
        "Test RMSE",
        "Mean nodes, or the daemon's memory",
    )
    row("Operon", peer_seconds, "", error, f"{size:.0f}")
    runs = {
        "FlashRegressor": lambda seed: through_estimator(data, threads, seed),
        "the same, no racing": lambda seed: through_estimator(data, threads, seed, racing=False),
        "daemon": lambda seed: through_daemon(data, seed),
    }
    for name, run in runs.items():
        errors, seconds, notes = zip(*map(run, range(seeds)), strict=True)
        speedup = f"{peer_seconds / np.mean(seconds):.1f}"
        row(name, np.mean(seconds), speedup, np.mean(errors), ", ".join(notes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=181_000)
    parser.add_argument("--threads", type=int, default=psutil.cpu_count())
    parser.add_argument("--seeds", type=int, default=3, help="of Flash; Operon runs once")
    given = parser.parse_args()
    warm_up()
    evaluator(generated(given.rows, 90, seed=0))
    instance(1000, 10, given.threads, given.seeds)
    for target in TARGETS:
        instance(given.rows, 90, given.threads, given.seeds, target)


if __name__ == "__main__":
    main()
