import numpy as np
import pytest

from flashctl.errors import InvalidInput
from flashctl.frames import as_table
from flashctl.table import Column, Kind, Table
from flashd.data.splits import describe, learn_rule, numbers, rank_of, split_rows, usable_rows


def rule_of(table, weight=None, **options):
    usual = {"target": "y", "seed": 0, "validation_fraction": 0.1, "test_fraction": 0.2}
    table = as_table(table)
    rows = usable_rows(table, "y", weight)[0]
    return learn_rule(table, rows, ignored=[weight] if weight else [], **usual | options)


def split(table, rule=None, **options):
    rule, table = rule or rule_of(table, **options), as_table(table)
    rows = usable_rows(table, "y", options.get("weight"))[0]
    return split_rows(rank_of(rule, table, rows), rows, rule, options.get("test_fraction") != 0)


def parts(splits):
    return splits.train, splits.validation, splits.test


def test_the_default_split_is_70_10_20_in_random_order():
    splits = split({"y": np.arange(1000.0)})
    assert [len(part) for part in parts(splits)] == [700, 100, 200]
    assert sorted(np.concatenate(parts(splits))) == list(range(1000))
    assert 400 < splits.train[:100].mean() < 600
    assert splits.train.dtype == np.int32
    assert np.array_equal(splits.calibration, splits.test)


def test_the_seed_decides_the_split():
    table = {"y": np.arange(100.0)}
    assert np.array_equal(split(table).train, split(table).train)
    assert not np.array_equal(split(table).train, split(table, seed=1).train)


@pytest.mark.parametrize(("rows", "calibrating"), [(30, 0), (60, 9), (1000, 50), (100_000, 2000)])
def test_without_test_rows_calibration_has_rows_of_its_own(rows, calibrating):
    splits = split({"y": np.arange(float(rows))}, test_fraction=0)
    assert (len(splits.test), len(splits.calibration)) == (0, calibrating)
    assert len(np.unique(np.concatenate([*parts(splits), splits.calibration]))) == rows


def test_rows_without_a_target_or_a_weight_are_left_out():
    y, weight = np.arange(100.0), np.ones(100)
    y[:7], weight[:2], weight[90:] = np.nan, np.nan, 0
    splits = split({"y": y, "w": weight}, weight="W ")
    assert sorted(np.concatenate(parts(splits))) == list(range(7, 90))
    assert usable_rows(as_table({"y": y, "w": weight}), "y", "w")[1] == 7
    assert np.array_equal(numbers(as_table({"y": y}), "y", splits.test), splits.test)


def measurements(rng, rows):
    return {"a": rng.normal(size=rows), "b": rng.normal(size=rows), "y": rng.normal(size=rows)}


def survey(rng, rows):
    columns = {name: rng.integers(5, size=rows) for name in "abcdefg"}
    return columns | {"y": rng.integers(2, size=rows)}


def series(rng, rows):
    return {"year": np.arange(rows), "y": rng.normal(size=rows)}


def doses(rng, rows):
    return {"dose": rng.integers(4, size=rows), "y": rng.normal(size=rows)}


def customers(rng, rows):
    return {"name": [f"c{row}" for row in range(rows)], **measurements(rng, rows)}


@pytest.mark.parametrize("make", [measurements, survey, series, doses, customers])
@pytest.mark.parametrize("stamp", [None, "number", "text", "seconds", "shared", "gaps"])
@pytest.mark.parametrize("rows", [40, 4000])
def test_copies_of_a_row_share_a_split(make, stamp, rows):
    rng = np.random.default_rng(0)
    originals = rng.permutation(np.repeat(np.arange(rows), rng.integers(2, 6, rows)))
    table = {name: np.asarray(cells)[originals] for name, cells in make(rng, rows).items()}
    if stamp:  # as a join or an export adds
        numbers = np.arange(len(originals))
        stamps = {
            "number": numbers,
            "text": [f"r{n}" for n in numbers],
            "seconds": 1.7e9 + 1.37 * numbers,
            "shared": numbers // 2,
            "gaps": np.where(numbers < 3, np.nan, numbers),
        }
        if make is doses and stamp in ("seconds", "shared"):
            pytest.skip("with so few inputs, such a column cannot be told from a measurement")
        table = {"id": stamps[stamp]} | table
    splits = split(table)
    assert sum(len(set(originals[part])) for part in parts(splits)) == rows
    assert len(splits.test) == pytest.approx(0.2 * len(originals), abs=0.01 * len(originals) + 5)


@pytest.mark.parametrize(
    "target",
    [
        lambda rng, case: case**2.0,
        lambda rng, case: rng.random(len(case)) < 0.1 + case / 60,
        lambda rng, case: rng.poisson(1 + case / 10),
        lambda rng, case: rng.normal(case),
    ],
    ids=["exact", "yes or no", "count", "measured"],
)
@pytest.mark.parametrize(
    "inputs",
    [
        lambda case: {"shop": [f"s{each}" for each in case]},
        lambda case: {"a": case // 8, "b": case % 8 / 10},
        lambda case: {f"is {level}": case == level for level in range(48)},
    ],
    ids=["text", "grid", "indicators"],
)
def test_where_inputs_are_few_every_case_trains_and_is_tested(inputs, target):
    rng = np.random.default_rng(0)
    case = rng.integers(48, size=4800)
    y = target(rng, case).astype(float)
    splits = split(inputs(case) | {"y": y})
    assert set(case[splits.train]) == set(case[splits.test]) == set(range(48))
    assert y[splits.test].mean() == pytest.approx(y.mean(), abs=4 * y.std() / np.sqrt(960))


@pytest.mark.parametrize("make", [measurements, customers])
@pytest.mark.parametrize("rows", [40, 300])
def test_many_copies_are_still_copies(make, rows):
    originals = np.repeat(np.arange(rows), 12)
    made = make(np.random.default_rng(0), rows)
    splits = split({name: np.asarray(cells)[originals] for name, cells in made.items()})
    assert sum(len(set(originals[part])) for part in parts(splits)) == rows


def test_rows_that_share_only_a_rounded_target_are_no_copies():
    rng = np.random.default_rng(0)
    x, flag = rng.normal(size=(2, 3000)), rng.integers(2, size=3000)
    y = np.round(30 * x[0] + 200 * flag)
    splits = split({"a": x[0], "b": x[1], "flag": flag, "y": y})
    assert np.isin(y[splits.test], y[splits.train]).mean() > 0.9


def test_a_row_that_fills_much_of_a_table_is_in_every_split():
    table = measurements(np.random.default_rng(0), 1000)
    table = {name: np.where(np.arange(1000) < 300, 0, cells) for name, cells in table.items()}
    assert [np.mean(part < 300) for part in parts(split(table))] == pytest.approx(
        [0.3] * 3, abs=0.1
    )


@pytest.mark.parametrize("make", [measurements, survey, doses, customers])
@pytest.mark.parametrize("options", [{}, {"group": "g"}, {"split_by": "t"}])
def test_added_rows_move_none(make, options):
    whole = make(np.random.default_rng(0), 1500) | {"g": np.arange(1500) % 97, "t": np.arange(1500)}
    first = {name: cells[:1000] for name, cells in whole.items()}
    rule = rule_of(first, **options)
    for before, after in zip(parts(split(first, rule)), parts(split(whole, rule)), strict=True):
        assert set(before) == set(after[after < 1000])


def test_a_group_stays_in_one_split_however_its_names_are_numbered():
    codes = np.random.default_rng(0).integers(-1, 200, 5000).astype(np.int32)
    names, y = [f"g{code}" for code in range(200)], Column("y", Kind.NUMBER, np.zeros(5000))
    splits = split(Table((y, Column("g", Kind.TEXT, codes, names))), group="g")
    groups = [set(codes[part]) for part in parts(splits)]
    assert sum(map(len, groups)) == len(set(codes))
    assert [len(part) for part in parts(splits)] == pytest.approx([3500, 500, 1000], abs=40)
    backwards = Column("g", Kind.TEXT, np.where(codes < 0, -1, 199 - codes), names[::-1])
    assert np.array_equal(split(Table((y, backwards)), group="g").train, splits.train)


@pytest.mark.parametrize("seed", range(5))
def test_a_group_too_large_to_hold_out_trains(seed):
    groups = np.r_[np.zeros(600), np.arange(400) // 40 + 1]
    splits = split({"y": groups, "g": groups}, group="g", seed=seed)
    assert set(range(600)) <= set(splits.train)


def test_split_by_holds_out_the_latest_rows_and_keeps_ties_together():
    day = np.random.default_rng(0).permutation(np.arange(1000) // 7).astype(float)
    day[:5] = np.nan
    splits = split({"y": np.zeros(1000), "day": day}, split_by="day")
    train, validation, test = (day[part] for part in parts(splits))
    assert np.nanmax(train) < validation.min() <= validation.max() < test.min()
    assert len(test) == pytest.approx(200, abs=7)
    assert "by day" in describe(rule_of({"y": day, "day": day}, split_by="day"))


def test_with_both_the_groups_that_end_latest_are_held_out():
    day = np.arange(1000.0)
    splits = split({"y": day, "day": day, "g": day % 10}, split_by="day", group="g")
    assert [set(part % 10) for part in parts(splits)] == [set(range(7)), {7}, {8, 9}]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"y": np.arange(9.0)}, {}, "too few rows.*there are 9"),
        ({"z": np.arange(20.0)}, {}, "no column named 'y'"),
        ({"y": ["a", "b"] * 10}, {}, "must hold numbers"),
        ({"y": np.r_[np.zeros(20), np.inf]}, {}, "infinite in data row 21"),
        ({"y": np.zeros(20), "w": -np.ones(20)}, {"weight": "w"}, "negative"),
        ({"y": np.zeros(20), "w": np.zeros(20)}, {"weight": "w"}, "weight above zero"),
        ({"y": np.zeros(20), "g": np.arange(20) % 2}, {"group": "g"}, "too few distinct"),
        ({"y": np.zeros(20), "t": ["a", "b"] * 10}, {"split_by": "t"}, "numbers or times"),
        ({"y": np.zeros(10)}, {"test_fraction": 0.8}, "too few of the 10 rows"),
    ],
)
def test_unusable_tables_are_refused_with_the_cause(table, options, message):
    with pytest.raises(InvalidInput, match=message):
        split(table, **options)
