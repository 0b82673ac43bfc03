"""Our figures beside the paper's, with Wilcoxon's signed rank test against standard GP."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import wilcoxon

from benchmarks.sems_gp.problems import PROBLEMS
from benchmarks.sems_gp.published import PUBLISHED
from benchmarks.sems_gp.run import SYSTEMS
from benchmarks.study import figure, markdown_table

MEASURES = {
    "training": ("Training error, mean (Table 3)", "mean"),
    "test": ("Test error, median (Table 4)", "median"),
    "size": ("Nodes of the solution, mean (Table 5)", "mean"),
    "seconds": ("Processor seconds a run, mean", "mean"),
}
RIVALS = list(SYSTEMS)[1:]


def signed_rank(system: np.ndarray, standard: np.ndarray) -> tuple[str, float]:
    """The paper's mark (+ for significantly lower, - for higher), and the p-value."""
    differences = np.nan_to_num(system) - np.nan_to_num(standard)
    if not differences.any():
        return "", 1.0
    lower, higher = (wilcoxon(differences, alternative=side).pvalue for side in ("less", "greater"))
    p = min(1.0, 2 * min(lower, higher))
    return "" if p >= 0.05 else "+" if lower < higher else "-", p


def report(results: pd.DataFrame, out: Path) -> Iterator[str]:
    problems, first = list(results.problem.unique()), results.iloc[0]
    absent = ", ".join(name for name in PROBLEMS if name not in problems) or "none"
    yield "# SEMS-GP: our figures beside the paper's"
    yield (
        f"{results.seed.nunique()} runs of {first.population} programs for {first.generations} "
        f"generations. Problems left out: {absent}. A cell is ours, then the paper's in brackets. "
        "A mark says that a system is significantly lower (+) or higher (-) than GP, by Wilcoxon's "
        "signed rank test at 95%."
    )
    for measure, (title, average) in MEASURES.items():
        runs = results.pivot(index="seed", columns=["problem", "system"], values=measure)
        averages = runs.agg(average).unstack().loc[problems, list(SYSTEMS)]
        tests = {
            problem: [signed_rank(runs[problem, rival], runs[problem, "GP"]) for rival in RIVALS]
            for problem in problems
        }
        ours = {
            problem: [
                figure(value) + mark
                for value, (mark, _) in zip(
                    averages.loc[problem], [("", 1), *tests[problem]], strict=True
                )
            ]
            for problem in problems
        }
        theirs = {name: cells for name, cells in PUBLISHED.get(measure, {}).items() if name in ours}
        yield f"## {title}"
        rows = ([name, *_beside(ours[name], theirs.get(name, []))] for name in problems)
        yield markdown_table(["Problem", *SYSTEMS], rows)
        yield markdown_table(["Against GP", *RIVALS], _tallies(ours, theirs, averages))
        _plot(averages, title, out / f"{measure}.png")
        yield f"![{title}, over GP's]({measure}.png)"
        yield "p-values:"
        rows = ([name, *(f"{p:.3f}" for _, p in tests[name])] for name in problems)
        yield markdown_table(["Problem", *RIVALS], rows)


def _beside(ours: list[str], theirs: list[str]) -> list[str]:
    return [f"{a} ({b})" if b else a for a, b in zip_longest(ours, theirs)]


def _tallies(
    ours: dict[str, list[str]], theirs: dict[str, list[str]], averages: pd.DataFrame
) -> Iterator[list[str]]:
    def marked(table: dict[str, list[str]], mark: str) -> list[str]:
        columns = list(zip_longest(*table.values(), fillvalue=""))[1:]
        return [
            f"{sum(c.endswith(mark) for c in each)} of {sum(map(bool, each))}" for each in columns
        ]

    for label, mark in (("Significantly lower", "+"), ("Significantly higher", "-")):
        yield [label, *_beside(marked(ours, mark), marked(theirs, mark))]
    ratios = averages[RIVALS].div(averages["GP"], axis=0)
    yield ["Median ratio", *(f"{ratio:.2f}" for ratio in ratios.median())]


def _plot(averages: pd.DataFrame, title: str, path: Path) -> None:
    plot = Figure(figsize=(10, 3.6), layout="constrained")
    axes = plot.subplots()
    for place, (rival, marker) in enumerate(zip(RIVALS, "xxoooo", strict=True)):
        at = np.arange(len(averages)) + (place - 2.5) / 9
        axes.plot(at, averages[rival] / averages["GP"], marker, markersize=4, label=rival)
    axes.axhline(1, color="grey", linewidth=0.8)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(title=title, ylabel="Over standard GP's")
    axes.set_xticks(range(len(averages)), averages.index)
    plot.legend(loc="outside right center")
    plot.savefig(path)
