"""How soon a daemon answers, serves and trains after a start, and how long `flashctl status` takes.

    python -m benchmarks.startup [--cold]

`--cold` gives the first start an empty cache, so that it compiles everything.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.process import Daemon

TABLE = np.random.default_rng(0).normal(size=(200, 3))
QUICK = {"preset": "corr", "population": 10, "generations": 1, "max_instances": 1}


def seconds(command, environment):
    began = time.perf_counter()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def start(daemon):
    began = time.perf_counter()
    with daemon:
        jobs = daemon.client.jobs()
        times = {"answers": time.perf_counter() - began}
        if jobs:
            daemon.client.predict(jobs[0].name, TABLE[:1, 1:])
            times["serves a stored model"] = time.perf_counter() - began
        daemon.client.train(TABLE, "x0", **QUICK)
        times["has trained a tiny job"] = time.perf_counter() - began
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--cold", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder), "--device", "auto")
        if given.cold:
            daemon.env["NUMBA_CACHE_DIR"] = f"{folder}/cache"
        print("| Measure | Seconds |\n|---|---|")
        for what, taken in start(daemon).items():
            print(f"| First start{', empty cache' * given.cold}: {what} | {taken:.2f} |")
        later = [start(daemon) for _ in range(given.repeats)]
        for what in later[0]:
            print(f"| Later start: {what} | {median(times[what] for times in later):.2f} |")
        commands = {
            "`flashctl status`": [Path(sys.executable).with_name("flashctl"), "status"],
            "Python importing grpc, for scale": [sys.executable, "-c", "import grpc"],
        }
        with daemon:
            daemon.client.train(TABLE, "x0", **QUICK)  # warming up is over
            for what, command in commands.items():
                taken = median(seconds(command, daemon.env) for _ in range(given.repeats))
                print(f"| {what} | {taken:.2f} |")


if __name__ == "__main__":
    main()
