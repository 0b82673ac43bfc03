"""However a table is saved, it reads the same."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flashctl import limits
from flashctl.errors import InvalidInput, LimitExceeded
from flashctl.reading import Reader, read_batches
from flashctl.table import Kind

CLEAN = "day,size,café,price\n2024-01-15,1.5,blé,10\n2024-02-03,,dark red,20\n2024-03-25,-3,€,30\n"
EXPECTED = {
    "day": ["2024-01-15T00:00:00.000", "2024-02-03T00:00:00.000", "2024-03-25T00:00:00.000"],
    "size": [1.5, None, -3],
    "café": ["blé", "dark red", "€"],
    "price": [10, 20, 30],
}
HEADER, BODY = CLEAN.split("\n", 1)
NUMBERS = [("a", Kind.NUMBER), ("b", Kind.NUMBER)]


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", data)
    return buffer.getvalue()


def quoted(text, separator=","):
    lines = (separator.join(f'"{cell}"' for cell in line.split(",")) for line in text.splitlines())
    return "\n".join(lines)


VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",?,").replace("dark red", '"dark red"').replace(",", " \t "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "titles with commas": "A, 1\nB, 2\n" + CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": f"\n{HEADER}\n\n,,,\n   \n{BODY},,,\n,,,\n\n",
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing separator in the data": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in the header": HEADER + ",\n" + BODY,
    "title": "Sales report\n\n" + CLEAN,
    "padded title": "Sales report,,,\nExported:,2024-05-01,,\n2024,,,\n,,,\n" + CLEAN,
    "comments": "# made by a script\n# " + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "quoted": quoted(CLEAN),
    "quoted after spaces": quoted(CLEAN, ", "),
    "padded": CLEAN.replace(",", " , "),
    "NA": CLEAN.replace(",,", ",NA,"),
    "padded ?": CLEAN.replace(",,", ", ? ,"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(CLEAN),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_reads_as_the_clean_file(read, variant):
    assert read(VARIANTS[variant]) == EXPECTED


def test_nameless_row_numbers_are_no_input(read):
    assert list(read('"","a","y"\n"1",5,2\n"2",4,3\n"3",9,1\n')) == ["a", "y"]
    assert list(read(",a,y\n0,5,2\n1,4,3\n2,9,1\n")) == ["a", "y"]
    assert list(read(",a,y\n17,5,2\n4,4,3\n250,9,1\n")) == ["a", "y"]
    assert list(read(",a,y\n7,5,2\n7,4,3\n9,9,1\n")) == ["x0", "a", "y"]
    assert list(read(",a,y\n1990,5,2\n1991,4,3\n1992,9,1\n")) == ["x0", "a", "y"]
    assert list(read("1,5,2\n2,4,3\n3,9,1\n")) == ["x0", "x1", "x2"]
    assert read(",a,y\n0,5,2\n1,4,3\n", [("x0", "number")]) == {"x0": [0, 1]}


def test_parquet(read):
    days = [datetime.fromisoformat(day) for day in EXPECTED["day"]]
    pq.write_table(pa.table({**EXPECTED, "day": days}), buffer := io.BytesIO())
    assert read(buffer.getvalue()) == EXPECTED


def test_excel_sheets(read):
    book = openpyxl.Workbook()
    for row in [[], ["Sales report"], [], list(EXPECTED)]:
        book.active.append([None, *row])
    for day, *rest in zip(*EXPECTED.values(), strict=True):
        book.active.append([None, datetime.fromisoformat(day), *rest])
    other = book.create_sheet("Other")
    for row in [[], ["a", "b"], [1.234, 2], [3, "#DIV/0!"], [5, 6]]:
        other.append(row)
    book.save(buffer := io.BytesIO())
    content = buffer.getvalue()

    assert read(content) == EXPECTED
    assert read(content, sheet="2", missing=("#DIV/0!",)) == {"a": [1.234, 3, 5], "b": [2, None, 6]}
    with pytest.raises(InvalidInput, match=r"row 4: column 'b'.*#DIV/0!"):
        read(content, sheet="other")
    with pytest.raises(InvalidInput, match="no sheet named 'z'; there are 'Sheet', 'Other'"):
        read(content, sheet="z")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_numeric_excel_cell_is_a_number_whatever_the_decimal_mark(read, decimal):
    rows = [["a", "b", "c", "d"], [1.234, "1,5", "A4", 1234567890123], [980, 2.345, "Golf", 1.5]]
    rows.append([2.5, "1.360", 1.5, 7])
    assert read(workbook(data=rows), decimal=decimal, text=("d",)) == {
        "a": [1.234, 980, 2.5],
        "b": [1.5, 2.345, 1360],
        "c": ["A4", "Golf", "1.5"],
        "d": ["1234567890123", "1.5", "7"],
    }


def test_a_workbook_opens_on_the_sheet_that_has_the_columns(read, tmp_path):
    content = workbook(
        empty=[],
        cover=[["Prices"], [], ["Version", 3]],
        legend=[["column", "meaning"], ["a", "area"], ["price", "in euros"]],
        summary=[["year", "price"], [2024, 5]],
        data=[["a", "b", "Price"], *([n, 1, 2 * n] for n in range(12))],
    )
    assert read(content) == {"year": [2024], "price": [5]}
    assert read(content, NUMBERS)["a"] == list(range(12))
    with Reader(tmp_path / "table", needed=["price"]) as reader:
        assert reader.notes == ["sheet 'data' of 5"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,2\n3,4\n", {"x0": [1, 3], "x1": [2, 4]}),
        ("1,,\n3,4,5\n6,7,8\n", {"x0": [1, 3, 6], "x1": [None, 4, 7], "x2": [None, 5, 8]}),
        ("?,2,a\n3,4,b\n", {"x0": [None, 3], "x1": [2, 4], "x2": ["a", "b"]}),
        ("?,?\n3,4\n5,6\n", {"x0": [None, 3, 5], "x1": [None, 4, 6]}),
        ("Sales, in May\n\na,b\n1,2\n", {"a": [1], "b": [2]}),
        ("1,5;2\n3,5;4\n", {"x0": [1.5, 3.5], "x1": [2, 4]}),
        ("# from a long run\n 1  2\n 3  4\n", {"x0": [1, 3], "x1": [2, 4]}),
        ("# a b\n1 2\n3 4\n", {"a": [1, 3], "b": [2, 4]}),
        ("400,402,y\n1,2,3\n", {"400": [1], "402": [2], "y": [3]}),
        ("2013Q1,2013-7\n1,2\n3,4\n", {"2013Q1": [1, 3], "2013-7": [2, 4]}),
        ("0,1,2\n7,8,9\n", {"0": [7], "1": [8], "2": [9]}),
        (",a\n0,5\n1,6\n", {"x0": [0, 1], "a": [5, 6]}),
        ("a\n1,5\n2,25\n", {"a": [1.5, 2.25]}),
        ("my size\n1\n\n3\n\n", {"my size": [1, 3]}),
        ("a,b\nred,big\nblue,small\n", {"a": ["red", "blue"], "b": ["big", "small"]}),
        ('a,b\n5" disk,1\n3" disk,2\n', {"a": ['5" disk', '3" disk'], "b": [1, 2]}),
        ("a,b\nx;y,1\nz;w,2\n", {"a": ["x;y", "z;w"], "b": [1, 2]}),
        ("T,t\n1,2\n", {"T": [1], "t": [2]}),
    ],
)
def test_headers_and_their_absence(read, content, expected):
    assert read(content) == expected


def test_options_overrule_the_layout(read):
    assert read("2020,2021\n1,2\n", header=True) == {"2020": [1], "2021": [2]}
    assert read("a,b\nc,d\n", header=False) == {"x0": ["a", "c"], "x1": ["b", "d"]}
    assert read("by,me\na,b\n1,2\n", skip_rows=1) == {"a": [1], "b": [2]}
    assert read("a:b\n1:2\n", delimiter=":") == {"a": [1], "b": [2]}
    assert read("a,b\nж,2\n".encode("cp1251"), encoding="cp1251") == {"a": ["ж"], "b": [2]}
    assert read("a,a,a_2\n1,2,3\n", rename_repeats=True) == {"a": [1], "a_3": [2], "a_2": [3]}
    assert read("a,b\n1,2\noops,3\n4,5\n", exclude=("A",)) == {"b": [2, 3, 5]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("a,b\n", "no rows"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3 has 2 cells, where 3"),
        ("a,b\n1,2\n4,5,6\n6,7\n", "line 3 has 3 cells, where 2"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2 has 4 cells, where 2"),
        ("a b\n1 2 3\n4 5 6\n", "line 2 has 3 cells, where 2"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3 opens a quote"),
        ("a,b,a \n1,2,3\n", "'a' is repeated.*--rename-repeats"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "looks like totals"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged"),
        (b"PAR1\x15 cut short", "damaged"),
        (b"\xd0\xcf\x11\xe0 cut short", "workbook cannot be read"),
        (bytes(100), "not text"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(content)


def test_missing_file(tmp_path):
    with pytest.raises(InvalidInput, match=r"cannot read .*absent\.csv: No such file"):
        next(read_batches(tmp_path / "absent.csv"))


def test_limits(read, small_blocks, monkeypatch):
    with pytest.raises(LimitExceeded, match="10,001 columns"):
        read("1," * limits.COLUMNS + "1\n")
    monkeypatch.setattr(limits, "ROW_BYTES", 1000)
    with pytest.raises(LimitExceeded, match="line 3 is over 1,000 bytes"):
        read('a,b\n1,2\n3,"4\n' + "5,6\n" * 1000)


def test_a_schema_picks_and_orders_columns(read):
    assert list(read("junk, B ,junk,A\n1,2,x,3\nx,4,5,6\n", NUMBERS).items()) == [
        ("a", [3, 6]),
        ("b", [2, 4]),
    ]
    assert read("a\n007\n1.50\n", [("a", Kind.TEXT)]) == {"a": ["007", "1.50"]}
    assert read("a,b\n", NUMBERS) == {}
    with pytest.raises(InvalidInput, match="no column named 'b'"):
        read("a,c\n1,2\n", NUMBERS)
    with pytest.raises(InvalidInput, match=r"line 2: column 'b'.*'x'"):
        read("a,b\n1,x\n", NUMBERS)


def test_prediction_rows_stay_in_line(read, small_blocks):
    rows = read("a,b\n1,2\n" + ",\n" * 300 + "\n3,4\nNA,NA\n" + ",\n" * 300, NUMBERS)
    assert rows["a"] == [1, *[None] * 300, 3, None]
    assert read("a\n1\n\n3\n\n", NUMBERS[:1]) == {"a": [1, None, 3]}


def test_an_accent_late_in_the_file(read, small_blocks):
    text = "a,b\n" + "e,1\n" * 300 + "é,2\n" * 300
    for encoding in ("utf-8", "cp1252", "utf-16"):
        assert read(text.encode(encoding))["a"] == ["e"] * 300 + ["é"] * 300


@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    texts=st.lists(st.text('é",;\n x', max_size=30), min_size=20, max_size=60),
    delimiter=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_blocks_never_cut_a_quoted_cell(read, small_blocks, texts, delimiter, line_end, quoting):
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerows([("n", "text"), *enumerate(texts)])
    assert read(buffer.getvalue(), text=("text",)) == {
        "n": list(range(len(texts))),
        "text": [text.strip() or None for text in texts],
    }


def test_a_delimiter_that_only_quoted_cells_hold_is_none(tmp_path):
    (path := tmp_path / "t.csv").write_text('n,text\n0,";,"\n1,\n2,\n3,\n')
    (table,) = read_batches(path)
    assert (table.names, list(table.columns[1].categories)) == (["n", "text"], [";,"])
