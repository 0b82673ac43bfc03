"""What the papers' studies share: many runs on all cores, resumed from a log, and Markdown."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, cpu_count, delayed

Task = dict[str, Any]


def study_arguments(description: str | None, name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="?", help="a folder whose tables/ holds the CSVs")
    parser.add_argument("--out", type=Path, default=Path("results", name))
    parser.add_argument("--workers", type=int, default=cpu_count(), help="processes")
    parser.add_argument("--quick", action="store_true", help="a few tiny runs, to try the study")
    return parser


def find_table(folder: Path | None, name: str) -> Path | None:
    return next(folder.glob(f"tables/{name}.csv*"), None) if folder else None


def run_all(
    run: Callable[..., dict[str, Any]], tasks: Sequence[Task], log: Path, workers: int
) -> pd.DataFrame:
    """A row for each task, with the result of `run(**task)`. Tasks in the log are not run again."""
    log.parent.mkdir(parents=True, exist_ok=True)
    results = {}
    for line in log.read_text(encoding="utf-8").splitlines() if log.exists() else ():
        with suppress(ValueError):  # cut short by an interruption
            task, result = json.loads(line)
            results[json.dumps(task)] = result
    todo = [task for task in tasks if json.dumps(task) not in results]
    print(f"{log}: {len(tasks) - len(todo)} of {len(tasks)} runs are done", file=sys.stderr)
    started = reported = time.monotonic()
    finished = Parallel(workers, return_as="generator")(delayed(run)(**task) for task in todo)
    with log.open("a", encoding="utf-8") as file:
        for count, (task, result) in enumerate(zip(todo, finished, strict=True), 1):
            results[json.dumps(task)] = result
            print(f"\n{json.dumps([task, result])}", end="", file=file, flush=True)
            if (now := time.monotonic()) > reported + 10 or count == len(todo):
                reported, left = now, (now - started) / count * (len(todo) - count)
                print(
                    f"{count} of {len(todo)} in {now - started:.0f} s, about {left:.0f} s left",
                    file=sys.stderr,
                )
    return pd.DataFrame(task | results[json.dumps(task)] for task in tasks)


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([figure(c) if isinstance(c, float) else str(c) for c in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def write_report(out: Path, sections: Iterable[str]) -> None:
    (out / "report.md").write_text("\n\n".join(sections) + "\n", encoding="utf-8")
    print(f"Wrote {out / 'report.md'}")
