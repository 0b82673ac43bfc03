"""The experiments of Flash: six configurations with 20 replicas each, and its Figure 1.

    python -m benchmarks.flash_paper DATA
    python -m benchmarks.flash_paper --year-prediction YearPredictionMSD.txt --paper-size

Writes report.md and its plots. Run it again to resume. By default the instances are far smaller
than the paper's, so that the study takes minutes.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.flash_paper.compilation import compare
from benchmarks.flash_paper.data import GENERATED, YEAR_PREDICTION
from benchmarks.flash_paper.replica import CONFIGURATIONS, run_replica
from benchmarks.flash_paper.report import report
from benchmarks.study import find_table, run_all, study_arguments, write_report

_NAMES = ("replicas", "instances", "population", "generations", "rows")
_SIZES = {
    "quick": (2, 3, 20, 3, 500),
    "default": (20, 24, 150, 20, None),
    "paper": (20, 32, 1000, 100, None),
}
_FIGURE_1_VARIABLES = {"quick": (5,), "default": (5, 100), "paper": (5, 10, 20, 50, 100)}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = study_arguments(__doc__, "flash-paper")
    parser.add_argument("--tables", nargs="+", default=["sgemm", "nyc_flights"])
    parser.add_argument("--year-prediction", type=Path, metavar="FILE", help="in place of DATA")
    parser.add_argument("--paper-size", action="store_true", help="32 instances of 1,000 x 100")
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    for name, default in zip(_NAMES, _SIZES["default"], strict=True):
        parser.add_argument(f"--{name}", type=int, help=f"default: {default or 'all'}")
    given = parser.parse_args(arguments)

    scale = "quick" if given.quick else "paper" if given.paper_size else "default"
    size = {name: getattr(given, name) or n for name, n in zip(_NAMES, _SIZES[scale], strict=True)}
    if size["replicas"] < 2:
        parser.error("Tukey's test needs at least two replicas")
    if given.year_prediction:
        paths, size["rows"] = {YEAR_PREDICTION: given.year_prediction}, None
    elif given.quick and not given.data:
        paths = {GENERATED: None}
    else:
        paths = {name: find_table(given.data, name) for name in given.tables}
        if missing := [name for name, path in paths.items() if path is None]:
            parser.error(f"DATA must be a folder that holds tables/{missing[0]}.csv")

    tasks = [
        {"table": table, "preset": preset, "seed": seed, "device": given.device}
        for table, seed, preset in product(paths, range(size.pop("replicas")), CONFIGURATIONS)
    ]
    run, log = partial(run_replica, paths), given.out / "replicas.jsonl"
    replicas = run_all(run, [task | size for task in tasks], log, given.workers)
    batch = {"rows": 2048, "population": 20} if given.quick else {"rows": 2**20, "population": 1000}
    tasks = [{"variables": count, **batch} for count in _FIGURE_1_VARIABLES[scale]]
    scoring = run_all(compare, tasks, given.out / "compilation.jsonl", given.workers)
    write_report(given.out, report(replicas, scoring, given.out))


if __name__ == "__main__":
    main()
