"""Real measurements: the formula recommended for each, and NIST's certified fits of given forms."""

import argparse
import re
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.shared import header, row, timed, warm_up
from flashd import FlashRegressor

ACCEPTED = {
    "hubble": "k*D",
    "kepler": "k*a**1.5",
    "ideal_gas": "log(n*T/V) + k",
    "planck": "k + 3*log(nu) - b*nu/T - log(1 - exp(-b*nu/T))",  # as it must be, not to overflow
    "schechter": "k + b*log(L) + c*L",
    "absorption": "log(1/(k + exp(-b*Xaxis0)))",
    "supernovae_zr": "k/(b*exp(c*Xaxis0) + exp(-d*Xaxis0))",
}
AS_GOOD = 1.02  # times the accepted law's RMSE
NIST_DATA_LINE = 60


def laboratory(folder: Path, seconds: float, seed: int) -> None:
    """The accepted law is fitted as a form. Both errors are those of leaving each row out."""
    header(
        "Table",
        "Rows",
        "Nodes; the law's",
        "RMSE over the law's",
        "As short and as good",
        "Seconds",
        "Formula",
    )
    for name, law in ACCEPTED.items():
        table = pd.read_csv(folder / f"{name}.tsv", sep="\t")
        X, y = table.drop(columns="target"), table["target"]
        accepted = FlashRegressor(form=law).fit(X, y).summary_.best
        model = FlashRegressor(time_budget=seconds, random_state=seed, n_jobs=2)
        took = timed(lambda: model.fit(X, y))[1]  # noqa: B023
        best = model.summary_.best
        ratio = best.validation_rmse / accepted.validation_rmse
        is_good = best.size <= accepted.size and ratio <= AS_GOOD
        row(
            name,
            len(y),
            f"{best.size}; {accepted.size}",
            ratio,
            is_good,
            f"{took:.1f}",
            f"`{best.text}`",
        )


def certified(path: Path) -> tuple[pd.DataFrame, str, dict[str, tuple[float, float]]]:
    """A NIST file's rows, its form, and its constants with their standard errors."""
    text = path.read_text()
    form = re.search(r"^\s*y\s*=(.*?)\+\s*e\s*$", text, re.DOTALL | re.MULTILINE)[1]
    lines = re.findall(r"^\s*(b\d+)\s*=.*\s(\S+)\s+(\S+)\s*$", text, re.MULTILINE)
    table = pd.read_csv(path, sep=r"\s+", skiprows=NIST_DATA_LINE, names=["y", "x"])
    constants = {name: (float(value), float(error)) for name, value, error in lines}
    return table, form.translate(str.maketrans("[]", "()")), constants


def nist(folder: Path, seed: int) -> None:
    header("Problem", "Constants", "Digits of the worst value", "Of the worst error", "Seconds")
    for path in sorted(folder.glob("*.dat")):
        table, form, wanted = certified(path)
        model = FlashRegressor(form=form, random_state=seed, n_jobs=2)
        took = timed(lambda: model.fit(table[["x"]], table["y"]))[1]  # noqa: B023
        misses = np.abs([np.divide(model.constants_[name], wanted[name]) - 1 for name in wanted])
        digits = -np.log10(misses.max(axis=0) + 1e-11)
        row(path.stem, len(wanted), *(f"{each:.1f}" for each in digits), took)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds lab/ and nist/")
    parser.add_argument("--time-budget", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    warm_up()
    nist(given.data / "nist", given.seed)
    laboratory(given.data / "lab", given.time_budget, given.seed)


if __name__ == "__main__":
    main()
