"""Hours and days are those of the data's own clocks."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from flashctl.errors import InvalidInput
from flashctl.frames import as_table
from flashctl.literals.times import to_clocks, to_instants
from flashctl.reading import read_batches
from flashctl.table import NO_ZONE
from flashctl.zones import shifts_of
from flashd.data.encoding import Encoding


def hours_of(times, asked):
    table = as_table({"t": times, "y": np.arange(len(times))})
    encoding = Encoding.learn(table, np.arange(table.rows), target="y")
    features = encoding.encode(as_table({"t": asked}, lenient=True))
    return features[[each.name for each in encoding.features].index("t_hour")].tolist()


def series(zone, start="2023-01-01"):
    return pd.Series(pd.date_range(start, periods=1300, freq="7h", tz=zone))


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_the_table_of_a_zone_agrees_with_pandas(zone):
    seconds = np.arange(0, 2e9, 1800 * 7)
    local = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone).tz_localize(None)
    clocks = (local - pd.Timestamp(0)).total_seconds().to_numpy()
    assert np.array_equal(to_clocks(seconds, shifts_of(zone)), clocks)
    back = to_instants(clocks, shifts_of(zone))
    assert np.array_equal(to_clocks(back, shifts_of(zone)), clocks)
    assert (back <= seconds).all()  # an hour that comes twice is taken as the first


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Nuuk", "Asia/Tokyo", "-03:30"])
@pytest.mark.parametrize(
    "form",
    [
        *(pd.Series, pa.array, pl.from_pandas),
        lambda times: times.astype(str),
        lambda times: times.dt.strftime("%d/%m/%Y %H:%M %z"),
        lambda times: [pd.Timestamp(str(each)).to_pydatetime() for each in times],
    ],
)
def test_a_later_year_has_the_same_clocks_however_it_is_asked(zone, form):
    if form is pl.from_pandas and zone[0] == "-":
        pytest.skip("Polars has no such zones")
    later = series(zone, "2025-01-01")
    naive, utc = later.dt.tz_localize(None), later.dt.tz_convert("UTC")
    for asked in (later, naive, naive.astype(str), utc, utc.astype(str)):
        assert hours_of(form(series(zone, "2024-01-01")), asked) == later.dt.hour.tolist()


def test_a_file_shows_its_zone_only_as_a_whole(tmp_path, small_blocks):
    frame = pd.DataFrame({"t": series("Europe/London")})
    frame.to_csv(tmp_path / "csv", index=False)
    frame.to_parquet(tmp_path / "parquet")
    for name in ("csv", "parquet"):
        columns = [table.columns[0] for table in read_batches(tmp_path / name)]
        assert {column.reading.zone for column in columns} == {"Europe/London"}
        seconds = np.concatenate([column.values for column in columns])
        assert seconds.tolist() == [each.timestamp() for each in frame.t]


def test_without_one_zone_each_time_goes_by_its_own_clock():
    everywhere = [f"2024-01-01 {hour:02}:00{at}" for hour in range(24) for at in ("+09:00", "Z")]
    assert as_table({"t": everywhere}).columns[0].reading.zone == NO_ZONE
    tokyo = series("Asia/Tokyo")
    for times in (everywhere, series(None)):
        for asked in (tokyo, tokyo.astype(str)):
            assert hours_of(times, asked) == tokyo.dt.hour.tolist()


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Europe", "+25:00"])
def test_an_unknown_zone_is_named(zone):
    with pytest.raises(InvalidInput, match="unknown time zone"):
        shifts_of(zone)
