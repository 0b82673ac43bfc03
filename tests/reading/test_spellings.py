"""What a column is taken to hold, and what is refused rather than guessed."""

import random
import re
from functools import partial

import numpy as np
import pyarrow as pa
import pytest

from flashctl.errors import InvalidInput
from flashctl.literals.clocks import duration_of
from flashctl.literals.numbers import number_of
from flashctl.literals.times import moment_of
from flashctl.reading.dates import parse_dates
from flashctl.reading.spellings import CLOCK, DATES, NUMBERS


@pytest.fixture
def column(read):
    def column(cells, **options):
        return read("n;x\n" + "".join(f"1;{cell}\n" for cell in cells), **options)["x"]

    return column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,234", "0,345"], [1.234, 0.345]),
        (["1,234", "2,345.5"], [1234, 2345.5]),
        (["1,234", "1,000,000"], [1234, 1e6]),
        (["1.234", "2.345,5"], [1234, 2345.5]),
        (["1\u00a0234,5", "2 000"], [1234.5, 2000]),
        (["+1E-3", "\u22122", ".5", "5."], [0.001, -2, 0.5, 5]),
        (["$1.50", "-$2", "12.3%", "4 €"], [1.5, -2, 0.123, 4]),
        (["TRUE", "false", "None"], [1, 0, None]),
        (["18.00.00", "6:30", "1:05 PM", "12:00 am"], [64800, 23400, 47100, 0]),
        (["36:00:00.5", "2 days 01:00:00", "-1 days +23:00:00"], [129600.5, 176400, -3600]),
        (["None", "NA", "Na", ""], [None] * 4),
        (["None", "NA", "Na", "K"], ["None", None, "Na", "K"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["36 months", "60 months"], ["36 months", "60 months"]),
        (["A4", "Golf", "300"], ["A4", "Golf", "300"]),
    ],
)
def test_spellings(column, cells, expected):
    assert column(cells) == expected


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2024-03-25",
            "2024/3/25",
            "25/03/2024",
            "3/25/2024",
            "25.03.2024",
            "25.03.24",
            "3/25/24",
        ),
        *("25 Mar 2024", "25-MAR-24", "March 25, 2024", "Monday, 25th March 2024"),
        *("2024-03-25T00:00:00Z", "2024-03-25 01:30:00+01:30", "2024-03-24 19:00:00 -0500"),
        *("3/25/2024 12:00:00 AM", "25/03/2024 0:00"),
    ],
)
def test_dates(column, cell):
    assert column([cell, "?"]) == ["2024-03-25T00:00:00.000", None]


@pytest.mark.parametrize(
    ("cells", "remedy", "options", "expected"),
    [
        (["1,234", "5"], "--decimal", {"decimal": ","}, 1.234),
        (["1,234", "5"], "--decimal", {"decimal": "."}, 1234),
        (["1.360", "980"], "--decimal", {"decimal": ","}, 1360),
        (["1.360", "980"], "--decimal", {"decimal": "."}, 1.36),
        (["1.365", "980"], "--decimal", {"decimal": ","}, 1365),
        (["250.000", "199.999"], "--decimal", {"decimal": ","}, 250_000),
        (
            ["24.01.15", "24.01.29"],
            "--date-order ymd",
            {"date_order": "ymd"},
            "2024-01-15T00:00:00.000",
        ),
        (["1/2/2024"], "--date-order dmy", {"date_order": "dmy"}, "2024-02-01T00:00:00.000"),
        (["1/2/2024"], "--date-order mdy", {"date_order": "mdy"}, "2024-01-02T00:00:00.000"),
        (
            ["24/01/15", "24/01/29"],
            "--date-order ymd",
            {"date_order": "ymd"},
            "2024-01-15T00:00:00.000",
        ),
        (["24-03-25"], "--date-order ymd", {"date_order": "ymd"}, "2024-03-25T00:00:00.000"),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(column, cells, remedy, options, expected):
    with pytest.raises(InvalidInput, match=f"line 2, column 'x': '{cells[0]}' is ambig.*{remedy}"):
        column(cells)
    assert column(cells, **options)[0] == expected


def test_days_are_not_mistaken_for_years(column):
    assert column(["15/01/24", "29/01/24"])[0] == "2024-01-15T00:00:00.000"


def test_other_columns_settle_a_decimal_comma_but_never_thousands(read):
    assert read("a;b\n1,234;0,5\n") == {"a": [1.234], "b": [0.5]}
    assert read("a;b\n1.360;0.5\n980;1\n")["a"] == read("a,b\n1.360,1\n980,1\n")["a"] == [1.36, 980]
    mixed, beside_whole = "a;b;c\n1,234;0,5;0.5\n", "a;b\n1,360;0,5\n980;1\n"
    for content in ("a;b\n1.234;0,5\n", "a;b\n1,234;0.5\n", mixed, beside_whole):
        with pytest.raises(InvalidInput, match="ambiguous"):
            read(content)


def test_thousands_are_suspected_however_late_the_sign_of_them(column, small_blocks):
    for cells in (["980"] * 300 + ["1.360"], ["1.360"] * 300 + ["980"]):
        with pytest.raises(InvalidInput, match=r"'1\.360' is ambiguous"):
            column(cells)


@pytest.mark.parametrize(
    "cell",
    [
        "2013-7",
        "2013-07",
        "2013/7",
        "7/2013",
        "07-2013",
        "2013M07",
        "2013 Jul",
        "2013Q3",
        "Q3 2013",
    ],
)
def test_months_and_quarters_are_their_first_days(column, cell):
    assert column([cell]) == ["2013-07-01T00:00:00.000"]


def test_one_cell_is_read_as_a_whole_column_is():
    """The model's parsers against the file reader's, on cells and on near misses."""
    rng = random.Random(0)
    seeds = ["1,234.5", "1.234,5", "-$1 234", "12.3%", "1e-3", "\u22125 €", "inf", "1.360", "+,5"]
    seeds += ["2024-03-25 10:30:01.5+01:30", "3/4/24 6:30 PM", "Mon, 25th March 2024", "2013Q3"]
    seeds += ["24-01-15 10.30 UTC", "2024-03-25T10:30Z", "7/2013", "2 days 01:00:00", "18.00.00"]
    cells = list(seeds)
    for cell in rng.choices(seeds, k=3000):
        at = rng.randrange(len(cell))
        cells.append((cell[:at] + rng.choice(["", *"0139.,-/: "]) + cell[at + 1 :]).strip())
    ways = [(NUMBERS[mark].parse, partial(number_of, decimal=mark)) for mark in ".,"]
    ways.append((CLOCK.parse, duration_of))
    for order in DATES:
        ways.append((partial(parse_dates, order=order), partial(moment_of, order=order)))
    for whole, single in ways:
        values = np.atleast_2d(whole(pa.array(cells))).T
        accepted = np.flatnonzero(~np.isnan(values[:, 0]))
        assert len(accepted) > 50
        singly = np.array([single(cells[row]) for row in accepted], float)
        np.testing.assert_array_equal(singly.reshape(len(accepted), -1), values[accepted])


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        (["1", "2", "oops", "4"], "oops"),
        (["oops", "2", "3", "4"], "oops"),
        (["-", "-", "-", "1"], "-"),
        (["1.5", "2.5", "3,5"], "3,5"),
        (["<0.1"] * 9 + ["1", "2", "3"], "<0.1"),
        ([f"{n}.5 kg" for n in range(20)], "0.5 kg"),
        (["2024-02-28", "2024-02-29", "2024-02-30"], "2024-02-30"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "01/15/2024"),
    ],
)
def test_a_stray_cell_is_named_with_its_line(column, cells, stray):
    with pytest.raises(InvalidInput, match=f"line {cells.index(stray) + 2}: .*{re.escape(stray)}"):
        column(cells)
    assert column(cells, text=("X",)) == cells


def test_markers_are_missing_only_when_named(column):
    cells = ["1,5", "-200", "-200,0", "-"]
    assert column(cells[:3]) == [1.5, -200, -200]
    assert column(cells, missing=("-200", "-")) == [1.5, None, None, None]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_late_stray_has_its_true_line(read, small_blocks, line_end):
    text = "Title\n\na,b\n" + '"two\nlines",1\n\n' * 200 + "x,late\n"
    with pytest.raises(InvalidInput, match=r"line 604: column 'b'.*'late'"):
        read(text.replace("\n", line_end))


def test_text_that_ends_in_a_few_numbers(column):
    with pytest.raises(InvalidInput, match=r"line 902.*turns from text to numbers"):
        column(["a", "b", "c"] * 300 + [0, 1] * 150)


def test_late_changes_of_kind(column, small_blocks):
    with pytest.raises(InvalidInput, match="turns from text to numbers"):
        column(["word"] * 300 + list(range(300)))
    with pytest.raises(InvalidInput, match=r"line 302.*--decimal"):
        column(["1"] * 300 + ["1,234"])


def test_late_rows_settle_what_early_rows_leave_open(read, column, small_blocks):
    assert column([""] * 300 + ["word"])[-1] == "word"
    assert column(["1,234"] * 300 + ["0,5"])[0] == 1.234
    dates = column(["01/01/2024"] * 100 + ["01/02/2024"] * 100 + ["01/13/2024"])
    assert dates[100] == "2024-01-02T00:00:00.000"
    assert read("a,\n" + "1,\n" * 400 + "1,7\n")["x1"][-1] == 7
