import pickle
import subprocess
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from flashctl.errors import InvalidInput
from flashctl.frames import as_table, match_columns
from flashctl.reading import read_batches
from flashctl.table import Kind

DATA = {
    "text": ["b", None, "a "],
    "category": ["z", "y", None],
    "flag": [True, None, False],
    "count": [1, None, 3],
    "money": [Decimal("1.10"), Decimal("2.30"), None],
    "day": [date(2024, 1, 15), None, date(1960, 2, 3)],
    "moment": [datetime(2024, 1, 15, 10, 30, 1, 500000), datetime(2024, 1, 16), None],
    "clock": [time(18), None, time(6, 30, 15)],
    "duration": [timedelta(hours=36), timedelta(seconds=1), None],
    "written day": ["2024-01-15", "2024-01-16", None],
    "written number": ["1.5", "?", "3"],
    "empty": [None, None, None],
}
PANDAS = pd.DataFrame(DATA).astype({"category": "category", "flag": "boolean", "count": "Int64"})
FRAMES = {
    "dict": DATA,
    "pandas": PANDAS,
    "pandas objects": pd.DataFrame(DATA, dtype=object),
    "polars": pl.DataFrame(DATA).with_columns(pl.col("category").cast(pl.Categorical)),
    "arrow": pa.concat_tables([pa.table(DATA)[:1], pa.table(DATA)[1:]]),
}


@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize("save", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_a_frame_gives_the_same_table_as_a_file(tmp_path, library, save):
    save(PANDAS, tmp_path / "table", index=False)
    (from_file,) = read_batches(tmp_path / "table")
    for ours, theirs in zip(as_table(FRAMES[library]).columns, from_file.columns, strict=True):
        assert (ours.name, ours.kind, ours.categories) == (
            theirs.name,
            theirs.kind,
            theirs.categories,
        )
        np.testing.assert_array_equal(ours.values, theirs.values, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_matrices_are_not_copied(dtype):
    matrix = np.ones((4, 3), dtype)
    table = as_table(matrix)
    assert table.names == ["x0", "x1", "x2"]
    assert all(np.shares_memory(column.values, matrix) for column in table.columns)


def test_other_matrices():
    assert as_table([[1, "a"], [2, "b"]], ["n", "s"]).columns[1].categories == ["a", "b"]
    masked = np.ma.masked_equal([[1.0], [2.0]], 2.0)
    np.testing.assert_array_equal(as_table(masked).columns[0].values, [1, np.nan])


def test_categorical_numbers_stay_categories():
    assert as_table(pd.DataFrame({"zip": pd.Categorical([20, 10])})).columns[0].categories == [
        "20",
        "10",
    ]


def test_intervals_are_categories_and_periods_are_times(tmp_path):
    months = pd.PeriodIndex(["2015-01", None, "2016-02"], freq="M")
    frame = pd.DataFrame({"band": pd.cut([1, 30, 30], [0, 20, 40]), "month": months})
    frame.astype({"band": "interval[int64]"}).to_parquet(tmp_path / "table")
    script = (
        "import sys, pickle, flashctl.reading as r\n"  # in which pandas has registered no types
    )
    script += "sys.stdout.buffer.write(pickle.dumps(next(r.read_batches(sys.argv[1]))))"
    from_file = subprocess.check_output([sys.executable, "-c", script, tmp_path / "table"])
    kin = (
        pa.table(frame),
        pl.from_pandas(frame),
        frame.to_dict("records"),
        pickle.loads(from_file),
    )
    for data in (frame, frame.astype(object), *kin):
        band, month = as_table(data).columns
        assert (band.categories, band.values.tolist()) == (["(0, 20]", "(20, 40]"], [0, 1, 1])
        assert month.kind is Kind.TIME
        np.testing.assert_array_equal(month.values, [1420070400, np.nan, 1454284800])


def test_rows_may_be_dicts():
    a, b = as_table([{"a": 1, "b": "x"}, {"b": "y"}]).columns
    np.testing.assert_array_equal(a.values, [1, np.nan])
    assert b.categories == ["x", "y"]
    row = {"a": np.float64(1), "b": "text", "c": None, "d": date(1970, 1, 2)}
    for one in (row, pd.Series(row)):
        values = [column.values for column in as_table(one).columns]
        np.testing.assert_array_equal(values, [[1], [0], [np.nan], [86_400]])


def test_objects_of_several_types_keep_their_values():
    numbers, times = [1.234, "1,5", "NA"], [date(1970, 1, 2), datetime(1970, 1, 1, 1), None]
    values = [column.values for column in as_table({"n": numbers, "t": times}).columns]
    np.testing.assert_array_equal(values, [[1.234, 1.5, np.nan], [86_400, 3600, np.nan]])


def test_a_doubtful_column_can_be_left_to_the_model():
    (doors,) = as_table({"doors": ["2", "4", "5+"]}, lenient=True).columns
    assert doors.categories == ["2", "4", "5+"]


def test_a_schema_decides_the_kinds():
    schema = [("code", Kind.TEXT), ("size", Kind.NUMBER), ("day", Kind.TIME)]
    data = {"DAY": [np.nan], "junk": [[1, 2]], "size": ["2"], "code": [7]}
    code, size, day = as_table(data, schema=schema).columns
    assert (code.categories, size.values[0], day.kind) == (["7"], 2, Kind.TIME)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones(3), "1-D"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' is repeated"),
        ({"a": [[1], [2]]}, "column 'a' holds list"),
        ({"a": [1, 2, "oops"]}, "row 3: column 'a'.*'oops'.*categorical"),
    ],
)
def test_refusals(data, message):
    with pytest.raises(InvalidInput, match=message):
        as_table(data)


def test_matching_names():
    assert match_columns(["T", "t", "a b"], ["AB", "t", "T"]) == [2, 1, 0]
    assert match_columns(["T", "t"], ["t ", " T"]) == [1, 0]
    with pytest.raises(InvalidInput, match="no column named 'T'"):
        match_columns(["T", "t"], ["t"])
    with pytest.raises(InvalidInput, match="could be any of 'Ab', 'aB'"):
        match_columns(["ab"], ["Ab", "aB"])
