"""Upload, train on and predict a table several times the memory allowed to daemon and client.

    python -m benchmarks.memory_cap --cap-mb 768 --times 4

The cap is RLIMIT_DATA, which leaves file mappings alone. An uncapped daemon does the same work.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.process import Daemon

COLUMNS, BATCH_ROWS = 40, 50_000


def batches(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        columns = rng.random((COLUMNS, BATCH_ROWS), np.float32)
        a, b, c, d, e = columns[1:6]
        columns[0] += np.sin(3 * a * b) + 2 * (c - 0.5) ** 2 + d + e / 2
        yield {f"x{number}": values for number, values in enumerate(columns)}


def measure(count, instances, limit):
    resource.setrlimit(resource.RLIMIT_DATA, (limit, resource.RLIM_INFINITY))  # a child inherits it
    with tempfile.TemporaryDirectory() as folder, Daemon(Path(folder)) as daemon:
        client, times = daemon.client, [time.perf_counter()]
        client.timeout = None
        dataset = client.add_dataset(batches(count))
        times.append(time.perf_counter())
        job = client.train(dataset, "x0", max_instances=instances)
        times.append(time.perf_counter())
        assert sum(map(len, client.predict_batches(job.name, batches(count)))) == dataset.rows
        return job.test_rmse, np.diff([*times, time.perf_counter()])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cap-mb", type=int, default=768)
    parser.add_argument("--times", type=float, default=4, help="the table's size over the cap")
    parser.add_argument("--instances", type=int, default=12)
    given = parser.parse_args()
    cap = given.cap_mb * 2**20
    count = int(np.ceil(given.times * cap / (4 * COLUMNS * BATCH_ROWS)))
    print(f"{count * BATCH_ROWS:,} x {COLUMNS} float32, under a cap of {given.cap_mb} MiB\n")
    print("| Run | Test RMSE | Upload, s | Train, s | Predict, s |\n|---|---|---|---|---|")
    errors = []
    for name, limit in (("Capped", cap), ("Uncapped", resource.RLIM_INFINITY)):
        error, seconds = measure(count, given.instances, limit)
        errors.append(error)
        print(f"| {name} | {error:.5f} |", " | ".join(f"{each:.1f}" for each in seconds), "|")
    print(f"\nCapped over uncapped test error: {errors[0] / errors[1]:.4f}")


if __name__ == "__main__":
    main()
