"""Our figures beside the paper's Tables 4 and 5 and Figures 1, 4 and 5."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import tukey_hsd

from benchmarks.flash_paper.replica import CONFIGURATIONS
from benchmarks.study import figure, markdown_table

# The paper's 95% intervals for the first of a pair less the second, in the order of `_PAIRS`.
_PAIRS = list(combinations(range(len(CONFIGURATIONS)), 2))
_PUBLISHED = {
    "error": """1.08,6.26 6.02,11.20 9.72,14.90 2.59,7.77 6.98,12.16
        2.35,7.53 6.05,11.23 -1.08,4.10 3.31,8.49
        1.11,6.29 -6.02,-0.84 -1.64,3.55
        -9.72,-4.54 -5.34,-0.16
        1.80,6.98""",
    "seconds": """6.77,22.33 -23.98,-7.57 -28.61,-12.04 -157.74,-138.17 -126.21,-107.09
        -38.33,-22.33 -42.95,-26.79 -172.11,-152.89 -140.58,-121.82
        -13.04,3.95 -142.14,-122.22 -110.61,-91.14
        -137.65,-117.61 -106.13,-86.52
        20.20,42.40""",
}
_TITLES = {"error": "Test MSE", "seconds": "Seconds an instance"}


def report(replicas: pd.DataFrame, scoring: pd.DataFrame, out: Path) -> Iterator[str]:
    yield "# Flash: our figures beside the paper's"
    yield (
        "The paper's figures are for YearPredictionMSD on a GTX 690, with 1,000 programs for 100 "
        "generations. On other data only their signs compare."
    )
    replicas = replicas.assign(error=replicas.curve.str[-1])
    for table, own in replicas.groupby("table", sort=False):
        first = own.iloc[0]
        groups = [own[own.preset == preset] for preset in CONFIGURATIONS]
        yield f"## {table}"
        yield (
            f"{first.train_rows:,} training rows. {len(groups[0])} replicas of {first.instances} "
            f"instances, each {first.population} programs for {first.generations} generations, on "
            f"{first.devices}."
        )
        header = ["Configuration", "Test MSE", "Its deviation", "After one instance"]
        yield markdown_table([*header, "Seconds an instance"], map(_summary, groups))
        _plot(groups, out / f"{table}.png")
        yield f"![Test error, time, and error against instances]({table}.png)"
        for measure, title in _TITLES.items():
            yield f"### {title}: Tukey's 95% intervals for the difference"
            header = ["Pair", "Ours", "Lower", "The paper's", "Lower"]
            yield markdown_table(header, _tukey(groups, measure))
        yield "### Online halting against the best stopping point in hindsight"
        yield "Medians over replicas. One that never halts counts as stopping at the last instance."
        header = ["Configuration", "Halted", "At instance", "Best instance", "Excess test MSE"]
        yield markdown_table([*header, "Worst excess"], map(_halting, groups))
    yield from _figure_1(scoring)


def _summary(group: pd.DataFrame) -> list[object]:
    errors = (group.error.mean(), group.error.std(), group.curve.str[0].mean())
    return [group.preset.iloc[0], *errors, group.seconds.mean()]


def _tukey(groups: list[pd.DataFrame], measure: str) -> Iterator[list[str]]:
    ours = tukey_hsd(*(group[measure] for group in groups)).confidence_interval()
    for (a, b), published in zip(_PAIRS, _PUBLISHED[measure].split(), strict=True):
        cells = [f"{CONFIGURATIONS[a]} less {CONFIGURATIONS[b]}"]
        for low, high in (ours.low[a, b], ours.high[a, b]), map(float, published.split(",")):
            lower = CONFIGURATIONS[a] if high < 0 else CONFIGURATIONS[b] if low > 0 else "neither"
            cells += [f"{figure(low)} to {figure(high)}", lower]
        yield cells


def _halting(group: pd.DataFrame) -> list[object]:
    curves = np.array(group.curve.tolist())
    stops = group.halted.astype(float).fillna(curves.shape[1]).to_numpy(int)
    excess = curves[np.arange(len(curves)), stops - 1] / curves.min(axis=1) - 1
    return [
        group.preset.iloc[0],
        f"{group.halted.count()} of {len(group)}",
        np.median(stops),
        np.median(curves.argmin(axis=1) + 1),
        f"{np.median(excess):.1%}",
        f"{excess.max():.1%}",
    ]


def _figure_1(scoring: pd.DataFrame) -> Iterator[str]:
    first = scoring.iloc[0]
    yield "## Interpreting against compiling (Figure 1)"
    yield (
        f"Seconds to score {first.population:,.0f} random `+ - * /` programs on {first.rows:,.0f} "
        "rows on one core. Speed-ups are over NumPy's tree traversal, which is already vectorised. "
        "The paper's, on a GPU over a scalar traversal, are 80x interpreted and 14x compiled. "
        "nvcc's time is for compiling alone."
    )
    table = scoring.astype(float)
    columns = {
        "Variables": table.variables,
        "Traversal": table.traversal,
        "Interpreter": table.interpreter,
        "Compiling C": table.compiling,
        "Running it": table.running,
        "Speed-up, interpreted": table.traversal / table.interpreter,
        "Speed-up, compiled": table.traversal / (table.compiling + table.running),
        "nvcc": table.nvcc,
    }
    rows = pd.DataFrame(columns).astype(object).fillna("no compiler").to_numpy()
    yield markdown_table(list(columns), rows)


def _plot(groups: list[pd.DataFrame], path: Path) -> None:
    plot = Figure(figsize=(13, 4), layout="constrained")
    *boxes, lines = plot.subplots(1, 3)
    for axes, (measure, title) in zip(boxes, _TITLES.items(), strict=True):
        axes.boxplot([group[measure] for group in groups])
        axes.set_xticks(range(1, len(groups) + 1), CONFIGURATIONS, rotation=30)
        axes.set_title(title)
    for preset, group in zip(CONFIGURATIONS, groups, strict=True):
        curves = np.array(group.curve.tolist())
        mean, deviation = curves.mean(axis=0), curves.std(axis=0)
        instances = np.arange(1, len(mean) + 1)
        lines.plot(instances, mean, label=preset)
        lines.fill_between(instances, mean - deviation, mean + deviation, alpha=0.12)
    lines.set(title="Test MSE of the fused model", xlabel="Instances")
    lines.locator_params(axis="x", integer=True)
    lines.legend()
    plot.savefig(path)
