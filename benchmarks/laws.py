"""How many exact laws `auto` recovers from 10,000 rows each, clean and with noise."""

import argparse
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import sympy

from benchmarks.shared import header, row, timed, warm_up
from flashd import FlashRegressor

ROWS = 10_000
SYMPY_SECONDS = 2


def give_up(*_: object) -> None:
    raise TimeoutError


def extrapolates(predicted: np.ndarray, actual: np.ndarray) -> bool:
    finite = np.isfinite(actual)
    sizes = np.abs(actual[finite])
    errors = np.abs(predicted - actual)[finite]
    return bool(np.mean(errors < 1e-4 * (sizes + np.median(sizes))) >= 0.95)


def shown_equal(found: sympy.Expr, law: sympy.Expr, middle: dict, digits: int) -> bool:
    """With its guards idle and constants to a few digits, SymPy must reduce found / law to 1."""
    if sympy.count_ops(found) > 60:
        return False
    found = found.xreplace({sympy.Symbol(str(symbol)): symbol for symbol in middle})
    found = found.replace(
        lambda part: isinstance(part, sympy.Min | sympy.Max),
        lambda part: (min if isinstance(part, sympy.Min) else max)(
            part.args, key=lambda each: float(each.subs(middle))
        ),
    )

    def rational(expression: sympy.Expr) -> sympy.Expr:
        expression = expression.doit().n()
        numbers = expression.atoms(sympy.Float)
        return expression.xreplace({n: sympy.Rational(f"{float(n):.{digits}g}") for n in numbers})

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(SYMPY_SECONDS)
    try:
        ratio = sympy.simplify(rational(found.replace(sympy.Abs, sympy.Id)) / rational(law))
        ratio = ratio if ratio.is_number else sympy.simplify(ratio**2)
    except TimeoutError:
        return False
    finally:
        signal.alarm(0)
    return bool(ratio.is_number and abs(ratio - 1) < 10.0 ** (2 - digits))


def attempt(formula: str, variables: str, noise: float, given: argparse.Namespace) -> tuple:
    names, lows, highs = zip(*(each.split(":") for each in variables.split()), strict=True)
    low, high = np.array(lows, float), np.array(highs, float)
    symbols = [sympy.Symbol(name, positive=True) for name in names]
    law = sympy.sympify(formula, {"arcsin": sympy.asin, **dict(zip(names, symbols, strict=True))})
    rng = np.random.default_rng(given.seed)
    X, far = (rng.uniform(low, top, (ROWS, len(names))) for top in (high, 1.5 * high - 0.5 * low))
    with np.errstate(invalid="ignore"):
        y, y_far = (sympy.lambdify(symbols, law)(*x.T) for x in (X, far))
    y = y + noise * y.std() * rng.standard_normal(ROWS)
    model = FlashRegressor(time_budget=given.time_budget, n_jobs=given.threads)
    seconds = timed(lambda: model.fit(pd.DataFrame(X, columns=names), y))[1]
    middle = dict(zip(symbols, low + (high - low) * 0.47, strict=True))
    equal = shown_equal(model.formula(best=True), law, middle, 3 if noise else 5)
    exact = extrapolates(model.predict(pd.DataFrame(far, columns=names)), y_far)
    return exact, equal, seconds, model.export(best=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds feynman.csv")
    parser.add_argument("--noise", type=float, nargs="+", default=[0.0, 0.01])
    parser.add_argument("--time-budget", type=float, default=20)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--every", type=int, default=1, help="take every n-th law")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    laws = pd.read_csv(given.data / "feynman.csv")[:: given.every]
    warm_up()
    for noise in given.noise:
        header(f"Law, noise {noise:g}", "Extrapolates", "Shown equal", "Seconds", "Formula")
        results = []
        for name, formula, variables in laws.itertuples(index=False):
            *result, text = attempt(formula, variables, noise, given)
            results.append(result)
            row(name, *result, f"`{text.strip()}`")
        exact, equal, seconds = np.array(results, float).T
        row(
            "All",
            f"{exact.mean():.0%}",
            f"{equal.mean():.0%}",
            f"median {np.median(seconds):.1f}",
            "",
        )


if __name__ == "__main__":
    main()
