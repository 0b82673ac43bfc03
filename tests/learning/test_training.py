import re

import numpy as np
import pytest
import sympy
from jobs import SMALL, predict, splits_of, steps, table, train

from flashctl.frames import as_table
from flashd.model.model import Choice
from flashd.staging.options import PRESETS


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_learns_and_reports_its_true_test_error(preset):
    columns = table(lambda a, b, c, d: a * b + c, noise=0.1)
    last = train(columns, preset=preset, max_instances=8, **SMALL)[-1]
    test = splits_of(columns).test
    rmse = np.sqrt(np.mean((predict(last, columns) - columns["y"])[test] ** 2))
    assert last.summary.test_rmse == pytest.approx(rmse)
    assert rmse < 0.4 * columns["y"].std()
    assert (last.summary.instances, last.summary.stop_reason) == (8, "max_instances")


@pytest.mark.parametrize("preset", ["auto", "mixed"])
def test_threads_restarts_and_test_rows_leave_the_model_as_it_is(preset):
    # A row's split follows its cells, so a group keeps it in place when they are spoilt.
    columns = table(steps, noise=0.3) | {"row": np.arange(1500)}
    options = {"preset": preset, "max_instances": 14, "group": "row", **SMALL}
    snapshots = train(columns, **options)
    expected = predict(snapshots[-1], columns)
    test = splits_of(columns, group="row").test
    spoilt = {name: values.copy() for name, values in columns.items()}
    for name in "abcdy":
        spoilt[name][test] *= -100
    for other in (
        train(columns, threads=1, **options),
        train(columns, threads=5, checkpoint=snapshots[6].checkpoint(), **options),
        train(spoilt, **options),
    ):
        assert np.array_equal(predict(other[-1], columns), expected)
    assert not np.array_equal(predict(train(columns, seed=1, **options)[-1], columns), expected)


def test_auto_fits_steps_to_near_the_noise_and_ranks_the_columns():
    last = train(table(lambda a, b, c, d: steps(a, b, c, 0), 4000, 0.3), max_instances=24)[-1]
    assert last.summary.test_rmse < 0.45
    assert [share.name for share in last.summary.importances][::3] == ["a", "d"]
    sizes = [formula.size for formula in last.model.outputs[0].front]
    errors = [formula.validation_rmse for formula in last.model.outputs[0].front]
    assert sizes == sorted(sizes)
    assert errors == sorted(errors, reverse=True)
    for size in sizes:
        assert len(list(sympy.preorder_traversal(last.model.sympy(Choice(size))[0]))) == size


@pytest.mark.parametrize(
    "law",
    [
        lambda a, b, c, d: 0.7 * a * b**2 / c,
        lambda a, b, c, d: a * np.cos(b) / (c + d),
        lambda a, b, c, d: 2 * a - b * c + 7,
    ],
)
def test_an_exact_law_halts_the_job_and_extrapolates(law):
    columns = table(law)
    last = train(columns, max_instances=60)[-1]
    assert last.summary.stop_reason == "halted"
    far = table(law, seed=1, high=8)
    assert predict(last, far) == pytest.approx(far["y"], rel=1e-5, abs=1e-5)
    assert last.summary.serves_best
    assert not last.summary.best.statement.has_pole
    assert not re.search("max|min|abs|e-30", last.model.export())


def test_pure_noise_halts_near_the_mean():
    last = train(table(lambda a, b, c, d: 0, 4000, noise=1.0), max_instances=200, **SMALL)[-1]
    assert last.summary.stop_reason == "halted"
    assert predict(last, table(steps, seed=1)).std() < 0.15


@pytest.mark.parametrize("preset", ["auto", "corr"])
def test_no_scale_or_offset_is_lost_to_float32(preset):
    columns = table(lambda a, b, c, d: a + b, noise=0.01)
    columns |= {"a": 1.7e9 + columns["a"], "b": 1e-9 * columns["b"], "y": 1e12 + columns["y"]}
    assert train(columns, preset=preset, max_instances=6)[-1].summary.test_rmse < 0.1


@pytest.mark.parametrize("preset", ["auto", "corr-f", "standard"])
@pytest.mark.parametrize(
    "change",
    [
        lambda columns: {name: values[:30] for name, values in columns.items()},
        lambda columns: columns | {"y": np.exp(3 * columns["a"])},
        lambda columns: columns | {"y": columns["y"] * 1e200, "a": columns["a"] * 1e-200},
        lambda columns: columns | {"y": np.zeros(300)},
        lambda columns: {"a": np.ones(300), "y": columns["y"]},
    ],
    ids=["30 rows", "heavy tail", "extreme scales", "constant target", "nothing varies"],
)
def test_awkward_tables_give_finite_predictions(preset, change):
    columns = change(table(steps, 300, noise=0.1))
    last = train(columns, preset=preset, max_instances=6, **SMALL)[-1]
    assert np.isfinite(last.summary.test_rmse)
    for scale in (1, 0, -1e300):
        rows = {name: values * scale for name, values in columns.items() if name != "y"}
        assert np.isfinite(predict(last, rows)).all()
    if not np.ptp(columns["y"]):
        assert predict(last, columns) == pytest.approx(columns["y"], abs=1e-9)


@pytest.mark.parametrize("preset", ["auto", "corr"])
def test_weights_decide_which_rows_are_followed(preset):
    columns = table(lambda a, b, c, d: a, noise=0.1)
    trusted = np.arange(1500) % 2 == 0
    columns |= {"y": np.where(trusted, columns["y"], -columns["y"]), "w": trusted * 1e6 + 1}
    last = train(columns, preset=preset, weight="w", max_instances=4, **SMALL)[-1]
    assert np.abs(predict(last, columns) - columns["a"]).mean() < 0.1


@pytest.mark.parametrize("preset", ["auto", "corr-f"])
def test_a_known_formula_gives_a_head_start(preset):
    columns = table(lambda a, b, c, d: np.sin(7.3 * a * b + c**3))
    options = {"preset": preset, "max_instances": 3, "population": 20, "generations": 2}
    assert train(columns, **options)[-1].summary.test_rmse > 0.5
    known = ("sin(7.3*a*b + c^3)",)
    assert train(columns, start_from=known, **options)[-1].summary.test_rmse < 1e-3


@pytest.mark.parametrize("preset", ["auto", "corr"])
def test_a_table_larger_than_a_block_is_learnt_a_block_at_a_time(preset):
    columns = table(lambda a, b, c, d: a * b + c, 20_000, noise=0.1)
    last = train(columns, block_bytes=50_000, preset=preset, max_instances=4, generations=20)[-1]
    assert last.summary.test_rmse < 0.12


@pytest.mark.parametrize("preset", ["auto", "corr"])
def test_even_the_shortest_budget_leaves_a_model(preset):
    last = train(table(steps, noise=0.1), preset=preset, time_budget=1e-6, generations=99_999)[-1]
    assert (last.summary.instances, last.summary.stop_reason) == (1, "time_budget")
    assert last.summary.test_rmse < table(steps)["y"].std()


def test_a_row_gets_the_same_bits_alone_and_in_a_batch():
    columns = table(steps, noise=0.3)
    model = train(columns, max_instances=12)[-1].model
    rows = as_table(columns)
    alone = [model.predict(rows.take(slice(row, row + 1)))[0] for row in range(100)]
    assert alone == model.predict(rows)[:100].tolist()


def test_a_rare_flag_and_a_sentinel_do_not_hide_their_columns():
    columns = table(lambda a, b, c, d: a, 40_000, noise=0.1) | {"row": np.arange(40_000)}
    splits = splits_of(columns, group="row")
    flagged = np.concatenate([splits.train[-200:], splits.validation[:30]])  # beyond any sample
    columns["flag"] = np.isin(np.arange(40_000), flagged).astype(float)
    columns["y"] += 10 * columns["flag"]
    columns["a"][splits.train[:20]] = 999_999_999
    last = train(columns, group="row", max_instances=7, **SMALL)[-1]
    assert last.summary.test_rmse < 0.3
    assert (predict(last, columns) - columns["a"])[flagged].mean() > 8


def test_a_skewed_noisy_target_is_not_trusted_like_a_law():
    rng = np.random.default_rng(3)
    a, b, c = rng.lognormal(0, 1, (3, 400))
    y = a**2 / (1 + c) * (1 + 0.05 * rng.normal(size=400))
    last = train({"a": a, "b": b, "c": c, "y": y}, max_instances=15)[-1]
    far = predict(last, {"a": 3 * a, "b": b, "c": c})
    assert -0.1 * y.max() < far.min() <= far.max() < 12 * y.max()


def test_one_validation_row_is_enough():
    columns = table(steps, 30) | {"day": np.repeat([0.0, 1, 2], [22, 1, 7])}
    last = train(columns, split_by="day", max_instances=4, **SMALL)[-1]
    assert last.summary.validation_rows == 1
    assert np.isfinite(last.summary.test_rmse)


def test_a_forecast_follows_a_trend_beyond_the_targets_seen():
    def law(a, b, c, d):
        return 20 * a + 5 * np.sin(2 * b) + 2 * np.abs(c - 3) * d

    columns = table(law, noise=1.5)
    last = train(columns, split_by="a", max_instances=15)[-1]
    future = table(law, seed=1) | {"a": np.full(1500, 6.0)}
    expected = law(*(future[name] for name in "abcd"))
    assert np.abs(predict(last, future) - expected).mean() < 3


def test_a_stored_job_learns_nothing_about_its_table_again(monkeypatch):
    columns = table(steps, noise=0.3) | {"shop": [f"s{row % 40}" for row in range(1500)]}
    whole = train(columns, max_instances=10, **SMALL)
    for learning in ("learn_encoding", "learn_plan", "splitting.learn_rule"):
        monkeypatch.setattr(f"flashd.training.setup.{learning}", None)
    rest = train(columns, checkpoint=whole[5].checkpoint(), max_instances=10, **SMALL)
    assert np.array_equal(predict(rest[-1], columns), predict(whole[-1], columns))


def test_a_lane_that_leaves_logs_keeps_errors_that_compare():
    snapshots = train(
        table(lambda a, b, c, d: a - b * np.abs(c - 3), noise=1), max_instances=48, **SMALL
    )
    lanes = [each.progress.searches[0].learner.formulas[0] for each in snapshots]
    assert (lanes[0].logarithmic, lanes[-1].logarithmic) == (True, False)
    assert list(lanes[-1].errors) == sorted(lanes[-1].errors, reverse=True)
    assert lanes[-1].errors[-1] == pytest.approx(lanes[-1].validation_error, rel=0.25)


def test_width_widens_the_search_and_threads_still_change_nothing():
    columns, options = table(steps, noise=0.3), {"width": 16, "max_instances": 40, **SMALL}
    one, many = (train(columns, threads, **options)[-1] for threads in (1, 9))
    assert np.array_equal(predict(one, columns), predict(many, columns))
    assert one.summary.test_rmse < 0.55
    lanes = one.progress.searches[0].learner
    assert [bool(lane.errors) for lane in (*lanes.chains, *lanes.formulas)] == [True] * 10


def test_a_full_chain_that_still_gains_gets_room_for_more_terms(monkeypatch):
    monkeypatch.setattr("flashd.learners.auto._FIRST_TERMS", 4 * 80)
    columns = table(lambda a, b, c, d: np.sin(a * b) * c + np.floor(c * d) % 3, 20_000)
    lanes = train(columns, max_instances=24, **SMALL)[-1].progress.searches[0].learner
    assert lanes.chains[0].chain.terms.number > 90
