"""The time to get a CSV file into the daemon, over the time that Arrow alone needs to read it.

    python -m benchmarks.upload [--megabytes 1000] [--columns 22] [--cap-megabytes 250]

With a cap, the upload is run once more under that RLIMIT_DATA.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from flashctl import Client

FLASHCTL = [sys.executable, "-m", "flashctl"]
# Each is a whole process, as the upload is.
PEERS = {
    "pyarrow.csv.read_csv": "import sys, pyarrow.csv as c; c.read_csv(sys.argv[1])",
    "pyarrow.csv.open_csv": "import sys, pyarrow.csv as c\nfor _ in c.open_csv(sys.argv[1]): pass",
}


def write_table(path: Path, size: int, width: int) -> None:
    """Columns of measurements, a count and a category."""
    random, rows = np.random.default_rng(0), max(200, 440_000 // width)
    with path.open("wb") as file:
        while file.tell() < size:
            columns = {f"x{i}": random.normal(size=rows).round(6) for i in range(width - 2)}
            columns["count"] = random.integers(1000, size=rows)
            columns["site"] = random.choice(["north", "south", "east", "west"], rows)
            options = pyarrow.csv.WriteOptions(include_header=not file.tell(), quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns), file, options)
        os.fsync(file.fileno())


def seconds_to_run(command: list[str], cap: int | None = None) -> float:
    def limit() -> None:
        if cap:
            resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed: {done.stderr}")
    return time.perf_counter() - start


def seconds_to_upload(path: Path, cap: int | None = None) -> float:
    seconds = seconds_to_run([*FLASHCTL, "datasets", "add", str(path), "--name", "table"], cap)
    seconds_to_run([*FLASHCTL, "datasets", "remove", "table"])
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--columns", type=int, default=22)
    parser.add_argument("--cap-megabytes", type=int, default=250, help="0 for no capped run")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        os.environ["FLASHD_HOME"] = f"{folder}/home"
        os.environ.pop("FLASHD_ADDRESS", None)
        seconds_to_run([*FLASHCTL, "daemon", "start", "--device", "cpu"])
        try:
            write_table(path := Path(folder, "table.csv"), args.megabytes * 10**6, args.columns)
            with Client() as client:
                while client.daemon().activity:  # compiling would take a core from the upload
                    time.sleep(0.5)
            upload = min(seconds_to_upload(path) for _ in range(args.repeats))
            print(f"{path.stat().st_size / 1e6:,.0f} MB into the daemon: {upload:.2f} s")
            for name, code in PEERS.items():
                command = [sys.executable, "-c", code, str(path)]
                peer = min(seconds_to_run(command) for _ in range(args.repeats))
                print(f"{name}: {peer:.2f} s, ratio {upload / peer:.2f}")
            if args.cap_megabytes:
                capped = seconds_to_upload(path, args.cap_megabytes * 10**6)
                print(f"With the client capped at {args.cap_megabytes} MB: {capped:.2f} s")
        finally:
            seconds_to_run([*FLASHCTL, "daemon", "stop"])


if __name__ == "__main__":
    main()
