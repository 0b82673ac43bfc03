from datetime import UTC, datetime

import msgspec
import numpy as np
import pytest

from flashctl.errors import InvalidInput
from flashctl.frames import as_table
from flashctl.table import Column, Kind, Reading, Table
from flashd.data.encoding import Encoding


def number(name, values, kind=Kind.NUMBER):
    return Column(name, kind, np.asarray(values, float))


def text(name, cells, order=sorted):
    categories = list(order({cell for cell in cells if cell is not None}))
    codes = {category: code for code, category in enumerate(categories)}
    values = np.array([codes.get(cell, -1) for cell in cells], np.int32)
    return Column(name, Kind.TEXT, values, categories)


def learn(y, *columns, rows=None, **options):
    table = Table((*columns, number("y", y)))
    rows = np.arange(table.rows) if rows is None else rows
    return Encoding.learn(table, rows, target="y", **options), table


def encoded(encoding, *columns):
    lines = encoding.encode(Table(columns)).tolist()
    return {feature.name: line for feature, line in zip(encoding.features, lines, strict=True)}


def test_numbers_pass_through_and_gaps_take_the_training_median():
    cells = [1e-9, 2e-9, 3e-9, np.nan, 50, 60, 70]
    encoding, _ = learn(np.zeros(7), number("a", cells), rows=np.arange(4))
    assert encoded(encoding, number(" A", [1.7e9 + 0.5, np.nan, -np.inf])) == {
        "a": [1.7e9 + 0.5, 2e-9, 2e-9],
        "a_missing": [0, 1, 1],
    }


def test_constant_empty_and_repeated_columns_stay_in_the_schema_only():
    a = np.arange(20.0)
    columns = number("a", a), number("b", a), number("c", a * 0), number("d", a * np.nan)
    encoding, _ = learn(a, *columns, number("w", a), number("g", -a), weight="w", ignored=["G"])
    assert [name for name, _ in encoding.schema] == ["a", "b", "c", "d"]
    assert [feature.name for feature in encoding.features] == ["a"]
    assert [note for _, note in encoding.notes][1:] == [
        "not used: repeats a",
        "not used: constant",
        "not used: empty",
    ]


def test_columns_that_differ_in_one_row_of_many_are_kept():
    a, b = np.zeros((2, 50_000))
    a[12_345], b[23_456] = 1, 1
    encoding, _ = learn(a, number("a", a), number("b", b))
    assert len(encoding.features) == 2


def test_text_gives_indicators_and_a_mean_that_unseen_cells_share():
    cells = ["a"] * 50 + ["b"] * 30 + ["c"] * 19 + ["rare"]
    y = np.repeat([1.0, 5, 9, 100], [50, 30, 19, 1])
    encoding, _ = learn(y, text("t", cells))
    features = encoded(encoding, text("t", ["a", "c", "rare", "new", None]))
    assert features["t_is_a"] == [1, 0, 0, 0, 0]
    assert features["t_mean"][:2] == pytest.approx([1, 9], abs=0.2)
    assert features["t_mean"][2:] == pytest.approx([y.mean()] * 3)


def test_case_and_spacing_are_forgiven_unless_training_held_both():
    cells = ["New York"] * 30 + ["mW"] * 20 + ["MW"] * 10 + ["k"] * 10 + ["K"]
    encoding, _ = learn(np.arange(71), text("t", cells))
    asked = text("t", ["NEW  york", "newyork", " mW", "MW", "mw", "K"])
    features = encoded(encoding, asked)
    assert features["t_is_New York"] == [1, 1, 0, 0, 0, 0]
    assert features["t_is_mW"] == [0, 0, 1, 0, 0, 0]
    assert features["t_is_MW"] == [0, 0, 0, 1, 0, 0]
    assert features["t_is_k"] == [0] * 6
    for index, values in enumerate(features.values()):
        assert encoding.only([index]).encode(Table((asked,))).tolist() == [values]


def test_an_encoding_survives_msgpack():
    y = np.arange(5000.0)
    when = Column("t", Kind.TIME, y * 9999, reading=Reading(zone="Europe/Berlin"))
    shops = text("shop", [f"Shop {row % 100}" for row in range(4999)] + ["SHOP 1"])
    table = Table((when, shops, number("y", y)), missing=("-200",))
    encoding = Encoding.learn(table, np.arange(5000), target="y")
    features = encoding.encode_training(table)
    again = msgspec.msgpack.decode(msgspec.msgpack.encode(encoding), type=Encoding)
    assert again == encoding
    assert np.array_equal(again.encode_training(table), features)


def test_weights_count_in_a_mean():
    cells, y = ["a", "a", "b", "c"] * 50, [0.0, 10, 50, 90] * 50
    encoding, _ = learn(y, text("t", cells), number("w", [1, 9, 5, 5] * 50), weight="w")
    assert encoded(encoding, text("t", ["a"]))["t_mean"] == pytest.approx([9], abs=0.3)


def test_an_identifier_gives_no_feature():
    y = np.random.default_rng(0).normal(size=2000)
    encoding, table = learn(y, text("id", [f"row {row // 2}" for row in range(2000)]))
    assert encoding.encode(table).shape == (0, 2000)
    assert "identifier" in encoding.notes[0][1]


def test_a_mean_over_many_texts_does_not_leak_the_target_into_training():
    rng = np.random.default_rng(0)
    y, cells = rng.normal(size=5000), [f"shop {row % 1000}" for row in range(5000)]
    encoding, table = learn(y, text("shop", cells))
    assert [feature.name for feature in encoding.features] == ["shop_mean"]
    assert np.corrcoef(encoding.encode(table)[0], y)[0, 1] > 0.4
    out_of_fold = encoding.encode_training(table)[0]
    assert abs(np.corrcoef(out_of_fold, y)[0, 1]) < 0.06
    rows = rng.permutation(5000)[:100]
    assert np.array_equal(encoding.encode_training(table, rows)[0], out_of_fold[rows])

    effects = rng.normal(size=1000)[np.arange(5000) % 1000]
    encoding, table = learn(effects + y / 2, text("shop", cells))
    assert np.corrcoef(encoding.encode_training(table)[0], effects)[0, 1] > 0.9


def test_the_order_of_the_categories_changes_nothing():
    rng = np.random.default_rng(0)
    cells, y = [f"t{code}" for code in rng.integers(40, size=400)], rng.normal(size=400)
    first, table = learn(y, text("t", cells))
    second, other = learn(y, text("t", cells, lambda texts: sorted(texts, reverse=True)))
    assert first == second
    assert np.array_equal(first.encode_training(table), second.encode_training(other))


def test_times_give_their_calendar():
    seconds = np.random.default_rng(0).integers(-2e9, 4e9, 300)
    encoding, table = learn(seconds, number("t", seconds, Kind.TIME))
    for line, second in zip(encoding.encode(table).T, seconds.tolist(), strict=True):
        at = datetime.fromtimestamp(second, UTC)
        hour = at.hour + at.minute / 60 + at.second / 3600
        yearday = at.timetuple().tm_yday
        assert line == pytest.approx([second, hour, at.weekday(), at.day, at.month, yearday])
    assert np.isfinite(encoding.encode(Table((number("t", [1e308, np.nan]),)))).all()


def test_dates_give_no_hour():
    encoding, _ = learn(np.zeros(40), number("t", np.arange(40) * 86400, Kind.TIME))
    assert "t_hour" not in [feature.name for feature in encoding.features]


def test_a_derived_name_never_takes_that_of_a_column():
    a = [1, 2, np.nan, 4]
    encoding, _ = learn(np.zeros(4), number("a", a), number("a_missing", [5, 6, 7, 8]))
    assert [feature.name for feature in encoding.features] == ["a", "a_missing", "a_missing_"]


def test_a_column_that_arrives_as_another_kind():
    cells = ["07", "8", "x"] * 10
    encoding, _ = learn(np.arange(30), text("t", cells), number("n", np.arange(30)))
    expected = encoded(encoding, text("t", ["07", "9", None]), number("n", [1.5, np.nan, 2]))
    assert encoded(encoding, number("t", [7, 9, np.nan]), text("n", ["1.5", None, "2"])) == expected
    with pytest.raises(InvalidInput, match="'n' held numbers in training, but holds 'lots'"):
        encoded(encoding, text("t", ["x"]), text("n", ["lots"]))
    with pytest.raises(InvalidInput, match="'n' holds times"):
        encoded(encoding, text("t", ["x"]), number("n", [0], Kind.TIME))
    with pytest.raises(InvalidInput, match="no column named 'n'"):
        encoded(encoding, text("t", ["x"]))


@pytest.mark.parametrize("rows", [5, 300_000])
@pytest.mark.parametrize("layout", ["C", "F", "reversed", "strided"])
def test_every_layout_gives_the_same_features(layout, rows):
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(rows, 8)).astype(np.float32)
    matrix = {
        "C": wide[:, :4].copy(),
        "F": np.asfortranarray(wide[:, :4]),
        "reversed": wide[::-1, 3::-1],
        "strided": wide[:, ::2],
    }[layout]
    table, order = as_table(matrix), rng.permutation(rows).astype(np.int32)
    encoding, expected = Encoding.learn(table, order, target="x1"), matrix[:, [0, 2, 3]]
    assert np.array_equal(encoding.encode(table), expected.T)
    assert np.array_equal(encoding.encode(table, order), expected[order].T)
    assert np.array_equal(encoding.encode(table, slice(None, None, -2)), expected[::-2].T)
    assert np.array_equal(encoding.only([2, 0]).encode_matrix(expected), expected.T[[2, 0]])
