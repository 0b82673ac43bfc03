"""The commands that say what a model has learnt, and those that keep it fresh."""

import csv
import io
import re

import duckdb
import numpy as np
import pytest

QUICK = ("--population", 50, "--generations", 5, "--max-instances", 4)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def summary(flashctl):
    return flashctl("train", "shop.csv", "--target", "price", "--name", "store", *QUICK)


def test_the_summary_leads_with_the_formula_and_ends_with_what_to_try(summary):
    first, second = summary.partition("store: finished")[2].splitlines()[1:3]
    assert re.match(r" +Best formula +price = .*size", first)
    assert re.match(r" +R² +(0\.99|1\.0).*a linear model", second)
    assert re.search("Next:\n +flashctl report store", summary)


def test_explain_adds_up_to_predict(flashctl, summary):
    rows = rows_of(flashctl("explain", "store", "shop.csv", "--reasons", 2, "--keep", "price"))
    assert list(rows[0]) == ["price", "base", "size", "kind", "reason_1", "reason_2"]
    totals = [sum(float(row[name]) for name in ("base", "size", "kind")) for row in rows]
    predicted = [
        float(row["prediction"]) for row in rows_of(flashctl("predict", "store", "shop.csv"))
    ]
    np.testing.assert_allclose(totals, predicted, atol=1e-3)
    assert re.search(r"kind is 'red', which raises price by (4\.9|5)", str(rows[0]))


def test_effects_and_features(flashctl, summary):
    assert re.search(r"size .* rises .*kind .* red: \+(4\.9|5)", flashctl("effects", "store"), re.S)
    rows = rows_of(flashctl("features", "store", "shop.csv", "--best"))
    assert (len(rows), len(rows[0])) == (300, 2)


def test_the_front_is_a_table_and_a_lone_constant_is_called_one(flashctl, summary):
    assert max(map(len, flashctl("formula", "store").splitlines())) <= 100
    process = flashctl.spawn("formula", "store", "--max-size", 1)
    assert "only a constant" in process.communicate()[1]


def test_exports_are_written_to_files(flashctl, summary):
    query = flashctl("formula", "store", "--format", "sql", "--keep", "price")
    with duckdb.connect() as database:
        database.read_csv(flashctl.folder / "shop.csv").create_view("input")
        found = database.sql(query).df()
    assert (found.prediction - found.price).std() < 0.15
    flashctl("formula", "store", "--format", "excel", "-o", "store.xlsx")
    assert (flashctl.folder / "store.xlsx").read_bytes().startswith(b"PK")


def test_update_evaluate_promote_and_drift(flashctl, client):
    flashctl("train", "shop.csv", "--target", "price", "--name", "topped-up", *QUICK)
    first = client.status("topped-up").model_version
    sizes = np.random.default_rng(1).uniform(20, 30, 400)
    lines = (f"{size:.2f},red,{size**2 / 3 + 10:.2f}" for size in sizes)
    (flashctl.folder / "large.csv").write_text("\n".join(["size,kind,price", *lines]))
    flashctl("predict", "topped-up", "large.csv")
    assert re.search("size.*DRIFTED", flashctl("drift", "topped-up"))
    assert "is served, as the update is at least as good" in flashctl(
        "update", "topped-up", "large.csv"
    )
    assert re.search(r"RMSE +\d\.", flashctl("evaluate", "topped-up", "large.csv"))
    flashctl("promote", "topped-up", first)
    assert re.search(r"RMSE +1\d\d", flashctl("evaluate", "topped-up", "large.csv"))
