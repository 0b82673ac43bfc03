"""Check that the daemon's resources stay flat over many jobs and predictions.

    python -m benchmarks.soak --jobs 200 --predictions 1000000

Each job has new data, is watched, serves its share of the predictions, and is deleted.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

from benchmarks.process import Daemon

# What the second half may add to the most that the first half used. Pools fill up lazily.
SLACK = {"memory MB": 20, "GPU MB": 1, "threads": 4, "files": 4, "disk MB": 1}


def resources(daemon):
    process = psutil.Process(daemon.process.pid)
    gpus = [device for device in daemon.client.daemon().devices if device.name != "cpu"]
    return {
        "memory MB": process.memory_info().rss / 1e6,
        "GPU MB": sum(gpu.memory_used for gpu in gpus) / 1e6,
        "threads": process.num_threads(),
        "files": process.num_fds(),
        "disk MB": sum(path.stat().st_size for path in daemon.home.rglob("*")) / 1e6,
    }


def one_job(client, number, calls, batch):
    table = np.random.default_rng(number).normal(size=(2000, 9))
    table[:, 8] += table[:, 0] * table[:, 1]
    preset = ("auto", "corr-f")[number % 2]
    options = {"preset": preset, "max_instances": 4, "population": 100, "generations": 5}
    *_, job = client.watch(client.start(table, "x8", **options).name)
    assert job.state == "finished", job.error
    for _ in range(calls):
        client.predict(job.name, table[:batch, :8])
    client.delete(job.name)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--predictions", type=int, default=1_000_000)
    parser.add_argument("--batch", type=int, default=10, help="rows in each call")
    parser.add_argument("--device", default="auto")
    given = parser.parse_args()
    calls = -(-given.predictions // (given.jobs * given.batch))
    samples = []
    print("| jobs |", " | ".join(SLACK), "|\n" + "|---" * (len(SLACK) + 1) + "|")
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(Path(folder), "--device", given.device) as daemon,
    ):
        for number in range(1, given.jobs + 1):
            one_job(daemon.client, number, calls, given.batch)
            if number % max(1, given.jobs // 10) == 0:
                samples.append(resources(daemon))
                print(f"| {number} |", " | ".join(f"{v:.4g}" for v in samples[-1].values()), "|")
    first_half = samples[: -(-len(samples) // 2)]
    grown = [
        name
        for name, slack in SLACK.items()
        if samples[-1][name] > max(sample[name] for sample in first_half) + slack
    ]
    if grown:
        sys.exit(f"Not flat: {', '.join(grown)}")
    print(f"Flat over {given.jobs} jobs and {calls * given.jobs * given.batch:,} predictions.")


if __name__ == "__main__":
    main()
