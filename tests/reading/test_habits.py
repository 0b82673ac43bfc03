"""A file to predict is read as the training file was, unless it shows that it is otherwise."""

import pytest

from flashctl.errors import InvalidInput
from flashctl.reading import ReadOptions, read_batches
from flashctl.results import Field

GERMAN = "a;b\n1.360,5;7\n"
PLAIN = "a,b\n1360.5,7\n"
AMERICAN = 'a,b\n"1,360.5",7\n'
DAY_FIRST = "a,b\n25/03/2024,26/03/2024\n"
APRIL_3, MARCH_4 = "2024-04-03T00:00:00.000", "2024-03-04T00:00:00.000"


@pytest.fixture
def after(read, tmp_path):
    def after(training, content, **options):
        (tmp_path / "training").write_text(training)
        (table,) = read_batches(tmp_path / "training", ReadOptions())
        inputs = [Field(each.name, each.kind, each.reading) for each in table.columns]
        return [values[0] for values in read(content, inputs, **options).values()]

    return after


@pytest.mark.parametrize(
    ("training", "content", "expected"),
    [
        (GERMAN, "a;b\n1.360;2.000\n980;1\n", [1360, 2000]),
        (GERMAN, "a;b\n1,360;1\n980;1\n", [1.36, 1]),
        (GERMAN, "a;b\n1.360;1\n1.5;1\n", [1.36, 1]),
        (GERMAN, "a,b\n1.360,0.5\n", [1.36, 0.5]),
        (PLAIN, "a;b\n1.360;1\n980;1\n", [1.36, 1]),
        (PLAIN, "a;b\n1,5;1\n", [1.5, 1]),
        (AMERICAN, 'a,b\n"1,360",1\n', [1360, 1]),
        ("a;b\n0,5;0.5\n", "a;b\n1.360;1.360\n0,5;0.5\n", [1360, 1.36]),
        (DAY_FIRST, "a,b\n03/04/2024,2024-03-04\n", [APRIL_3, MARCH_4]),
        (DAY_FIRST, "a,b\n03/04/2024,03/04/2024\n03/25/2024,03/25/2024\n", [MARCH_4, MARCH_4]),
        ("a,b\n25/03/2024,03/25/2024\n", "a,b\n03/04/2024,03/04/2024\n", [APRIL_3, MARCH_4]),
    ],
)
def test_what_is_read(after, training, content, expected):
    assert after(training, content) == expected


@pytest.mark.parametrize(
    ("training", "content", "options", "expected"),
    [
        (GERMAN, "a,b\n1.360,1\n", {"decimal": "."}, 1.36),
        (PLAIN, "a;b\n1,360;1\n", {"decimal": ","}, 1.36),
        (AMERICAN, "a;b\n1.360;0,5\n", {"decimal": ","}, 1360),
        (DAY_FIRST, "a,b\n03/04/2024,03/25/2024\n", {"date_order": "mdy"}, MARCH_4),
        ("a\n2024-01-01\n", "a\n03/04/2024\n", {"date_order": "dmy"}, APRIL_3),
    ],
)
def test_what_neither_settles_takes_an_option(after, training, content, options, expected):
    with pytest.raises(InvalidInput, match="ambiguous"):
        after(training, content)
    assert after(training, content, **options)[0] == expected


def test_an_option_overrules_training(after):
    assert after(GERMAN, "a;b\n1.360;1\n", decimal=".") == [1.36, 1]
    assert after(DAY_FIRST, "a,b\n03/04/2024,\n", date_order="mdy") == [MARCH_4, None]


def test_a_late_row_can_show_another_convention(after, small_blocks):
    rows = "a,b\n" + "03/04/2024,03/04/2024\n" * 100 + "03/25/2024,03/25/2024\n"
    assert after(DAY_FIRST, rows) == [MARCH_4, MARCH_4]
    assert after(GERMAN, "a;b\n" + "1.360;1\n" * 100 + "1.5;1\n") == [1.36, 1]
