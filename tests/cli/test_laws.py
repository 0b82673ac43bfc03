"""From a laboratory's file to a formula, through the command line and the client."""

import json
import re

import numpy as np
import pytest

from flashctl.errors import InvalidInput


@pytest.fixture(scope="module")
def summary(flashctl):
    """Trains the model `enzyme`, on a file with a row of units."""
    S = np.linspace(0.5, 20, 16)
    v = 11.7 * S / (2.9 + S) + np.random.default_rng(0).normal(0, 0.1, 16)
    rows = (f"{each:.2f},{rate:.3f},0.1" for each, rate in zip(S, v, strict=True))
    (flashctl.folder / "enzyme.csv").write_text("\n".join(["S,v,dv", "mM,(µM/s),µM/s", *rows]))
    options = ("--target", "v", "--sigma", "dv", "--max-instances", 8)
    return flashctl("train", "enzyme.csv", "--name", "enzyme", *options)


def test_the_summary_states_the_formula_its_constants_and_its_range(flashctl, summary):
    formula = flashctl("formula", "enzyme", "--best").strip()
    assert re.fullmatch(r"11\.\d+\*S/\(S \+ [23][.\d]*\)", formula)
    for part in (
        "16 training",
        re.escape(formula),
        r"c1 = 11\.\d+ \+/- 0\.\d+ \N{GREEK SMALL LETTER MU}M/s",
        r"c2 = [23]\.\d+ \+/- 0\.\d+ mM",
        "S from 0.5 to 20; proved free of poles",
        r"Chi-squared +[01]\.\d+",
    ):
        assert re.search(part, summary), summary


def test_every_route_gives_the_same_best_formula(flashctl, client, summary):
    best = client.formula("enzyme", best=True)
    job = json.loads(flashctl("status", "enzyme", "--json"))
    assert job["constants"] == {name: list(pair) for name, pair in best.constants_.items()}
    assert 0.05 < job["test_rmse"] < 0.2
    (top, _), (half, _) = best.constants_.values()
    (flashctl.folder / "doses.csv").write_text("S\n4\n400\n")
    printed = flashctl("predict", "enzyme", "doses.csv", "--best", "--interval", 0.9).split()[1:]
    answer = client.predict("enzyme", {"S": [4, 400]}, best=True, interval=0.9)
    assert answer.values == pytest.approx([top * S / (S + half) for S in (4, 400)])
    expected = np.transpose([answer.values, answer.lower, answer.upper])
    assert np.loadtxt(printed, delimiter=",") == pytest.approx(expected)
    assert answer.half_widths[1] > answer.half_widths[0]
    with pytest.raises(InvalidInput, match="not both"):
        client.formula("enzyme", best=True, max_size=9)


def test_rows_in_another_unit_are_refused(flashctl, summary):
    (flashctl.folder / "molar.csv").write_text("S\nM\n0.004\n0.005\n")
    assert "is in M, but the model takes mM" in flashctl.error("predict", "enzyme", "molar.csv")


def test_a_form_is_fitted_resumed_and_reported(flashctl, client, summary):
    form = ("--form", "Vmax*S/(Km + S)", "--units", "S=mol/m^3", "--exclude", "dv")
    job = json.loads(
        flashctl("train", "enzyme.csv", "--target", "v", "--name", "mm", *form, "--json")
    )
    assert job["constants"]["Km"] == [pytest.approx(2.9, abs=0.2), pytest.approx(0.06, abs=0.04)]
    flashctl("resume", "mm", "--watch")
    assert client.status("mm").constants_["Km"] == pytest.approx(job["constants"]["Km"])
    assert client.formula("mm", best=True).statement.constants[1].unit == "mol/m**3"
    assert "<mfrac>" in flashctl("report", "mm")


def test_a_row_of_words_under_the_header_is_still_an_error(flashctl):
    (flashctl.folder / "words.csv").write_text(
        "x,y\nlost,lost\n" + "".join(f"{n},{n}\n" for n in range(30))
    )
    assert "lost" in flashctl.error("train", "words.csv", "--target", "y")
