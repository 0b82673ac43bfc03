"""The experiment of SEMS-GP: 17 problems, seven systems, 50 runs each.

    python -m benchmarks.sems_gp DATA

Writes report.md and its plots. Run it again to resume. A problem whose table is absent is left out.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product

from benchmarks.sems_gp.problems import PROBLEMS
from benchmarks.sems_gp.report import report
from benchmarks.sems_gp.run import SYSTEMS, run
from benchmarks.study import run_all, study_arguments, write_report


def main(arguments: Sequence[str] | None = None) -> None:
    parser = study_arguments(__doc__, "sems-gp")
    parser.add_argument("--runs", type=int, help="of each system on each problem (default: 50)")
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    given = parser.parse_args(arguments)
    runs, population, generations = (3, 30, 10) if given.quick else (50, 500, 100)
    problems = [name for name in given.problems if PROBLEMS[name].available(given.data)]
    if not problems:
        parser.error("the data folder has none of those problems' tables")
    size = {"population": population, "generations": generations}
    tasks = [
        {"problem": problem, "system": system, "seed": seed, **size}
        for seed, problem, system in product(range(given.runs or runs), problems, SYSTEMS)
    ]
    results = run_all(partial(run, given.data), tasks, given.out / "runs.jsonl", given.workers)
    write_report(given.out, report(results, given.out))


if __name__ == "__main__":
    main()
