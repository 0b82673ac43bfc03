"""What an instance costs a cluster's driver, in bytes and processor time, and so how far it scales.

It starts a Ray cluster of its own, in a network namespace. Processor time does not depend on the
number of workers, so two cores are enough to measure it.
"""

import argparse
import asyncio
import pickle
import sys
import threading
import time

import numpy as np

from benchmarks.ray_cluster import ADDRESS, Node, is_isolated, isolated, why_not_isolated
from benchmarks.shared import generated, header, row
from flashctl.frames import as_table
from flashd.cluster import open_hardware
from flashd.learners.width import Width
from flashd.training.executor import Executor
from flashd.training.runner import Training
from flashd.training.warmup import warm_up


class Metered(Executor):
    """Keeps what an executor was given and gave back, to be measured afterwards."""

    def __init__(self, executor, messages):
        self._executor, self._messages = executor, messages

    @property
    def slots(self):
        return self._executor.slots

    async def prepare(self):
        await self._executor.prepare()

    async def run(self, task):
        self._messages.append((task, outcome := await self._executor.run(task)))
        return outcome

    async def close(self):
        await self._executor.close()


def fusing_seconds():
    [thread] = (each for each in threading.enumerate() if each.name.startswith("flash-fusion"))
    return time.clock_gettime(time.pthread_getcpuclockid(thread.ident))


def measure(hardware, workers, table, preset, width, instances):
    given = {"preset": preset, "width": width, "max_instances": instances}
    training = Training(table, hardware.options(table.names[-1:], given), hardware.devices)
    messages, marks = [], {}

    async def mark(snapshot):
        """From the first fusion to the last, which leaves out the job's start and its end."""
        if snapshot.summary.stop_reason is None:
            work = sum(sum(each.cpu_times()[:2]) for each in workers)
            marks[snapshot.summary.instances] = time.process_time(), fusing_seconds(), work

    asyncio.run(training.run(mark, lambda job: Metered(hardware.executor(job), messages)))
    driver, fusing, work = np.subtract(marks[max(marks)], marks[1]) / (max(marks) - 1)
    sent, received = np.mean([[len(pickle.dumps(part)) for part in each] for each in messages], 0)
    shape = f"{table.rows:,} x {len(table.columns) - 1}"
    sizes = (f"{each / 1000:.1f}" for each in (sent, received))
    times = (f"{1000 * each:,.1f}" for each in (driver, fusing, work))
    row(shape, preset, width, max(marks), *sizes, *times, f"{work / driver:,.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[5000, 500_000])
    parser.add_argument("--widths", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--instances", type=int, default=48, help="of auto at width 1")
    given = parser.parse_args()
    if not is_isolated():
        command = [sys.executable, "-m", "benchmarks.cluster", *sys.argv[1:]]
        raise SystemExit(why_not_isolated() or isolated(command).returncode)
    with (
        Node(head=True),
        Node(cores=1) as first,
        Node(cores=1) as second,
        open_hardware("cpu", 1, ADDRESS) as hardware,
    ):
        warm_up(hardware.devices, print)
        while not all(worker.memory_total for worker in hardware.workers()):
            time.sleep(0.1)
        workers = [*first.workers(), *second.workers()]
        header(
            *("Table", "Preset", "Width", "Instances", "Spec, kB", "Outcome, kB"),
            *("Driver, CPU ms", "Fusing alone", "Worker, CPU ms", "Ratio"),
        )
        for rows in given.rows:
            data = generated(rows, 20, seed=0, test_rows=0)
            table = as_table(np.column_stack([data.X, data.y]))
            for width in given.widths:
                # As many rounds at each width, since a job's first instances are its shortest.
                instances = given.instances * Width.of(width).chain_copies
                measure(hardware, workers, table, "auto", width, instances)
            measure(hardware, workers, table, "corr", 1, max(2, given.instances // 6))


if __name__ == "__main__":
    main()
