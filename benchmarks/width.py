"""What a wide search costs on few cores, and how much of it a faster device could take over."""

import time
from contextlib import ExitStack
from unittest import mock

from benchmarks.shared import Split, header, row, split_table, table_arguments, tables, warm_up
from flashd import FlashRegressor
from flashd.backends.cpu.frame import CpuFrame
from flashd.backends.cpu.precise import CpuPreciseFrame
from flashd.backends.frame import Frame
from flashd.backends.precise import PreciseFrame

WIDE = 16
METHODS = [
    *((CpuFrame, name) for name in Frame.__abstractmethods__ - {"close"}),
    *((CpuPreciseFrame, name) for name in PreciseFrame.__abstractmethods__),
]


def on_one_core(data: Split, width: int, seconds: float) -> tuple[float, float]:
    """The speed-up if `Frame` cost nothing, and its calls a second."""
    spent = []

    def timing(method):
        def call(*arguments, **keywords):
            start = time.thread_time()
            result = method(*arguments, **keywords)
            spent.append(time.thread_time() - start)
            return result

        return call

    with ExitStack() as patches:
        for frame, name in METHODS:
            patches.enter_context(mock.patch.object(frame, name, timing(getattr(frame, name))))
        start = time.process_time()
        FlashRegressor(width=width, time_budget=seconds, n_jobs=1).fit(data.X, data.y)
        total = time.process_time() - start
    return total / (total - sum(spent)), len(spent) / total


def main() -> None:
    parser = table_arguments(__doc__)
    parser.set_defaults(tables=["nyc_flights"])
    parser.add_argument("--seconds", type=float, default=60, help="of the narrow job")
    given = parser.parse_args()
    warm_up()
    header(
        "Table", "Width", "Budget, s", "Test RMSE", "Speed-up with a free Frame", "Calls a second"
    )
    for name, path in tables(given).items():
        data = split_table(path, seed=0)
        for width, seconds in ((1, given.seconds), (WIDE, 2 * given.seconds)):
            model = FlashRegressor(width=width, time_budget=seconds, n_jobs=2).fit(data.X, data.y)
            speed_up, calls = on_one_core(data, width, 15)
            error = data.rmse(model.predict(data.X_test))
            row(name, width, f"{seconds:g}", error, f"{speed_up:.1f}", f"{calls:.0f}")


if __name__ == "__main__":
    main()
