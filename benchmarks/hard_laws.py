"""Laws with realistic ranges, from 10,000 rows: clean, and with noise among idle columns."""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
import sympy

from benchmarks.laws import ROWS, shown_equal
from benchmarks.shared import header, row, timed, warm_up
from flashd import FlashRegressor

IDLE_COLUMNS, NOISE = 3, 0.01
FLOAT32 = np.finfo(np.float32)


def drawn(variable: dict, rng: np.random.Generator, rows: int) -> np.ndarray:
    low, high = variable["low"], variable["high"]
    if variable["scale"] == "log-uniform":
        values = np.exp(rng.uniform(np.log(low), np.log(high), rows))
    else:
        values = rng.uniform(low, high, rows)
    values = np.floor(values) if variable["integer"] else values
    signs = {"positive": [1], "negative": [-1], "both": [1, -1]}[variable["sign"]]
    return values * rng.choice(signs, rows)


def sample(law: sympy.Expr, variables: list[dict], rng: np.random.Generator) -> tuple:
    X = pd.DataFrame({each["name"]: drawn(each, rng, ROWS) for each in variables})
    with np.errstate(all="ignore"):
        y = sympy.lambdify([sympy.Symbol(name) for name in X], law)(*X.to_numpy().T)
    is_kept = (np.abs(y) >= FLOAT32.tiny) & (np.abs(y) <= FLOAT32.max)
    return X[is_kept], y[is_kept]


def attempt(formula: str, sampling: str, is_noisy: bool, given: argparse.Namespace) -> tuple:
    """The noise is a share of each value, since the targets span decades."""
    law, variables = sympy.sympify(formula), json.loads(sampling)
    rng = np.random.default_rng(given.seed)
    variables += [
        {**rng.choice(variables), "name": f"idle{n}"} for n in range(IDLE_COLUMNS * is_noisy)
    ]
    (X, y), (X_test, y_test) = sample(law, variables, rng), sample(law, variables, rng)
    y = y * (1 + NOISE * is_noisy * rng.standard_normal(len(y)))
    model = FlashRegressor(time_budget=given.time_budget, n_jobs=given.threads)
    seconds = timed(lambda: model.fit(X, y))[1]
    if is_noisy:
        symbols = {sympy.Symbol(name): sympy.Symbol(name, positive=True) for name in X}
        middle = {symbols[sympy.Symbol(name)]: X[name].abs().median() for name in X}
        is_found = shown_equal(model.formula(best=True), law.xreplace(symbols), middle, 3)
    else:
        is_found = np.mean(np.abs(model.predict(X_test) / y_test - 1) < 1e-4) >= 0.95
    return is_found, seconds, f"`{model.export(best=True)}`", f"`{formula}`"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds hard_laws.csv")
    parser.add_argument("--only", choices=["clean", "noisy"])
    parser.add_argument("--half", type=int, choices=[0, 1], help="0 was developed on")
    parser.add_argument("--time-budget", type=float, default=10)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    laws = pd.read_csv(given.data / "hard_laws.csv")
    laws = laws if given.half is None else laws[given.half :: 2]
    warm_up()
    for kind in [given.only] if given.only else ["clean", "noisy"]:
        header(f"Law, {kind}", "Found", "Seconds", "Formula", "Truth")
        results = []
        for name, formula, sampling in laws.itertuples(index=False):
            results.append(result := attempt(formula, sampling, kind == "noisy", given))
            row(name, *result)
        found, seconds, *_ = zip(*results, strict=True)
        row("All", f"{np.mean(found):.0%}", f"median {np.median(seconds):.1f}", "", "")


if __name__ == "__main__":
    main()
