"""The test error at which `auto` halts by itself, over that at four times as many instances."""

import asyncio

import numpy as np

from benchmarks.shared import Split, header, row, split_table, table_arguments, tables, warm_up
from flashctl.frames import as_table
from flashd import FlashRegressor
from flashd.backends.devices import Devices
from flashd.staging.options import TrainingOptions
from flashd.training.runner import Training
from flashd.training.summary import StopReason


class Tireless(Training):
    """Notes where it would have halted, and goes on to four times that."""

    halted = None

    def _reason_to_end(self):
        if self.halted is None and super()._reason_to_end():
            self.halted = self._ensemble.finish(StopReason.HALTED)
        done = self.halted and self.summary.instances >= 4 * self.halted.summary.instances
        return StopReason.MAX_INSTANCES if done else None


def compare(name: str, data: Split) -> None:
    options, last = TrainingOptions("y", test_fraction=0), []

    async def keep(snapshot):
        last[:] = [snapshot]

    with Devices() as devices:
        training = Tireless(as_table(data.X.assign(y=data.y)), options, devices)
        asyncio.run(training.run(keep))
    halted, longer = training.halted, last[0]
    errors = [data.rmse(each.model.predict(as_table(data.X_test))) for each in (halted, longer)]
    summary = halted.summary
    row(name, summary.instances, f"{summary.seconds:.1f}", f"{errors[0] / errors[1] - 1:+.1%}")


def main() -> None:
    given = table_arguments(__doc__).parse_args()
    warm_up()
    header("Table", "Instances", "Seconds", "Error over that of 4x the work")
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (10_000, 6))
    for name, y in {
        "pure noise": rng.normal(size=len(X)),
        "x0 x1 / x2": X[:, 0] * X[:, 1] / X[:, 2],
    }.items():
        summary = FlashRegressor().fit(X, y).summary_
        row(name, summary.instances, f"{summary.seconds:.1f}", "")
    for name, path in tables(given).items():
        compare(name, split_table(path, seed=0))


if __name__ == "__main__":
    main()
