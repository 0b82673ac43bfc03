"""`evaluate`, against scikit-learn's measures of the same predictions."""

import numpy as np
import pytest
from sklearn import metrics

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.table import Column, Kind
from flashd.model.breakdown import Breakdown
from flashd.model.significance import Differences


def values(score):
    return {each.name: each.value for each in score.measures}


def test_numbers_with_gaps_a_breakdown_and_many_batches(client, models, mixed):
    rng = np.random.default_rng(1)
    rows = rng.integers(400, size=70_000)
    table = {name: np.array(cells)[rows] for name, cells in mixed.items()}
    table["y"] += rng.normal(0.3, 0.5, len(rows))
    table["y"][:10], table["size"] = np.nan, np.sort(rng.lognormal(size=len(rows)))
    answer, y = client.predict("mixed", table, interval=0.8), table["y"][10:]
    errors = answer.values[10:] - y

    found = client.evaluate("mixed", table, interval=0.8, by="town")
    (score,) = found.scores
    assert (found.rows, found.rows_without_target) == (69_990, 10)
    assert found.rmse == score.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert score.bias == pytest.approx(errors.mean())
    assert score.coverage == pytest.approx(
        np.mean((answer.lower[10:] <= y) & (y <= answer.upper[10:]))
    )
    assert score.measures[0].baseline == pytest.approx(y.std(), rel=0.05)
    assert [part.label for part in found.parts] == ["east", "north", "süd"]
    for part in found.parts:
        assert part.scores[0].bias == pytest.approx(errors[table["town"][10:] == part.label].mean())
    sizes = [part.scores[0].rows for part in client.evaluate("mixed", table, by="size").parts]
    assert (len(sizes), sum(sizes)) == (10, 69_990)
    assert max(sizes) < 1.3 * min(sizes)
    table["day"] = np.datetime64("2026-01-01") + rows % 90
    assert [p.label for p in client.evaluate("mixed", table, by="day").parts] == [
        "2026-01",
        "2026-02",
        "2026-03",
    ]


def test_classes(client, models, mixed):
    table = mixed | {"town": [each.upper() for each in mixed["town"]]}
    chances = client.predict("towns", mixed).probabilities
    (score,) = client.evaluate("towns", table).scores
    assert values(score) == pytest.approx(
        {
            "log loss": metrics.log_loss(mixed["town"], chances),
            "AUC": metrics.roc_auc_score(mixed["town"], chances, multi_class="ovr"),
            "accuracy": metrics.accuracy_score(
                mixed["town"], client.predict("towns", mixed).values
            ),
        }
    )
    assert score.measures[0].baseline == pytest.approx(np.log(3), rel=0.02)
    assert client.evaluate("towns", mixed | {"town": ["west"] * 400}).rows_of_new_classes == 400


def test_a_loss_with_exposure_and_weights(client, numeric):
    rng = np.random.default_rng(0)
    table = {"a": numeric["a"], "years": numeric["b"], "w": numeric["c"]}
    table["claims"] = rng.poisson(table["a"] * table["years"])
    client.train(table, "claims", "claims-measured", exposure="years", weight="w", max_instances=3)
    predicted = client.predict("claims-measured", table).values
    for given, weights in ((table, table["w"]), (table | {"w": None}, None)):
        (score,) = client.evaluate(
            "claims-measured", {k: v for k, v in given.items() if v is not None}
        ).scores
        expected = metrics.mean_poisson_deviance(table["claims"], predicted, sample_weight=weights)
        assert values(score)["Poisson deviance"] == pytest.approx(expected)
    with pytest.raises(InvalidInput, match="0 or more"):
        client.evaluate("claims-measured", table | {"claims": -table["a"]})


def test_models_are_compared(client, models, numeric):
    client.train({"a": numeric["a"], "y": numeric["y"]}, "y", "half-blind", max_instances=2)
    version = client.status("numeric").model_version
    found = client.evaluate(["half-blind", f"numeric@{version}", "half-blind"], numeric)
    assert found.rmse == found.scores[0].rmse > 2 * found.scores[1].rmse
    assert [(each.is_better, each.is_beyond_chance) for each in found.comparisons] == [
        (True, True),
        (False, False),
    ]


def test_chance_is_seldom_called_a_difference_even_if_neighbours_share_it():
    rng, alarms = np.random.default_rng(0), np.zeros(3)
    for _ in range(200):
        noise = rng.normal(size=2000)
        for at, gaps in enumerate((noise, noise[:100].repeat(20), noise + 0.1)):
            differences = Differences()
            for batch in np.array_split(gaps, 3):
                differences.add(batch, np.ones(len(batch)))
            alarms[at] += differences.p_value < 0.05
    assert alarms[0] < 18 and alarms[1] < 30 and alarms[2] > 190  # noqa: PT018


def test_refusals(client, models, numeric, mixed):
    inputs = {name: cells for name, cells in numeric.items() if name != "y"}
    assert client.evaluate("numeric", inputs | {"z": numeric["y"]}, target="z").rows == 400
    for name, table, message in (
        ("numeric", inputs, "no column named 'y'"),
        ("numeric", inputs | {"y": np.full(400, np.nan)}, "no row has the target"),
        (["mixed", "towns"], mixed, "cannot be compared"),
        ("numeric@x", numeric, "must end in a version"),
    ):
        with pytest.raises(InvalidInput, match=message):
            client.evaluate(name, table)
    many = {name: np.resize(cells, 2000) for name, cells in numeric.items()}
    with pytest.raises(LimitExceeded, match=f"{limits.PARTS:,} texts"):
        client.evaluate("numeric", many | {"id": [f"r{at}" for at in range(2000)]}, by="id")


def test_a_breakdown_keeps_many_days_in_their_years_and_float32_in_its_digits():
    def parts(kind, values):
        breakdown = Breakdown()
        for half in np.array_split(values, 2):
            breakdown.add(Column("by", kind, half), np.ones((1, len(half))))
        return {label: sums[0] for label, sums in breakdown.parts()}

    days = np.arange("2010-01-01", "2024-01-01", dtype="M8[D]").astype(float)
    years = {str(year): 365 + (year % 4 == 0) for year in range(2010, 2024)}
    assert parts(Kind.TIME, days * 86_400) == years
    assert parts(Kind.NUMBER, np.float32([0.1, 0.3])) == {"0.1": 1, "0.3": 1}
