"""Runs a model's SQL, workbook and ONNX graph in the real programs: each gives results by name."""

import csv
import io
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from glob import glob
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.formula.translate import Translator


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _records(frame):
    return frame.astype(object).where(frame.notna(), None).itertuples(index=False)


def in_duckdb(model, frame):
    with duckdb.connect() as database:
        database.register("input", frame)
        return database.sql(model.export("sql")).df()


def in_sqlite(model, frame):
    if sqlite3.sqlite_version_info < (3, 35):
        pytest.skip("SQLite has its mathematical functions from 3.35")
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("input", database)
        return pd.read_sql(model.export("sql"), database)


@contextmanager
def postgresql():
    """A server of our own, on a Unix socket alone. Gives a function like the others."""
    found = [*glob("/usr/lib/postgresql/*/bin/initdb"), shutil.which("initdb")]
    programs = Path(found[0] or pytest.skip("needs PostgreSQL")).parent
    user = None if os.geteuid() else "nobody"  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments, **keywords):
            command = [programs / program, *arguments]
            done = subprocess.run(
                command, user=user, cwd=folder, capture_output=True, text=True, **keywords
            )
            assert not done.returncode, done.stderr[:2000]
            return done.stdout

        def in_postgresql(model, frame):
            kinds = {"f": "double precision", "i": "integer", "b": "integer", "M": "timestamp"}
            kinds = [
                "timestamptz" if getattr(each, "tz", None) else kinds.get(each.kind, "text")
                for each in frame.dtypes
            ]
            columns = ", ".join(f"{_quoted(c)} {k}" for c, k in zip(frame, kinds, strict=True))
            rows = frame.astype(dict.fromkeys(frame.select_dtypes(bool), int))
            script = (
                f"CREATE TEMP TABLE input ({columns});\nCOPY input FROM STDIN (FORMAT csv);\n"
                f"{rows.to_csv(header=False, index=False)}\\.\n{model.export('sql')};"
            )
            connection = ["-h", folder, "-U", "flash", "postgres"]
            text = run("psql", "-Xq", "--csv", "-v", "ON_ERROR_STOP=1", *connection, input=script)
            return pd.read_csv(io.StringIO(text))

        run("initdb", "-D", "data", "-U", "flash", "-E", "UTF8", "--no-sync", "--no-locale")
        options = f"-k {folder} -c listen_addresses= -c fsync=off"
        run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")
        try:
            yield in_postgresql
        finally:
            run("pg_ctl", "-D", "data", "-m", "immediate", "stop")


def in_onnxruntime(model, frame):
    onnxruntime = pytest.importorskip("onnxruntime")
    session, inputs = onnxruntime.InferenceSession(model.export("onnx")), {}
    for each in session.get_inputs():
        column = frame[each.name]
        if column.dtype.kind == "M":
            column = (column - pd.Timestamp(0, tz=column.dt.tz)).dt.total_seconds()
        is_text = each.type == "tensor(string)"
        inputs[each.name] = column.to_numpy(*((object, True, "") if is_text else (float,)))
    names = [each.name for each in session.get_outputs()]
    return pd.DataFrame(dict(zip(names, session.run(None, inputs), strict=True)))


def in_libreoffice(model, frame, folder):
    """As a user would: the rows typed over the examples, and the formulas copied down."""
    office = shutil.which("soffice") or pytest.skip("needs LibreOffice")
    book = openpyxl.load_workbook(io.BytesIO(model.export("excel")))
    page, names = book["model"], [name for name, _ in model.encoding.schema]
    formulas = [Translator(cell.value, cell.coordinate) for cell in page[2][len(names) :]]
    page.delete_rows(2, page.max_row)
    for row, record in enumerate(_records(frame[names]), 2):
        cells = [*record, *(each.translate_formula(row_delta=row - 2) for each in formulas)]
        for column, value in enumerate(cells, 1):
            is_time = isinstance(value, pd.Timestamp)  # a cell holds the time by the clock
            cell = page.cell(row, column, value.tz_localize(None) if is_time else value)
            if isinstance(value, str) and column <= len(names):
                cell.data_type = "s"
    book.save(folder / "model.xlsx")
    # Commas, quotes, UTF-8, and the values in full rather than as they are shown.
    as_csv = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,false,false"
    settings = f"-env:UserInstallation={(folder / 'office').as_uri()}"
    command = [office, settings, "--headless", "--convert-to", as_csv, "model.xlsx"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=120)
    with (folder / "model.csv").open(encoding="utf-8", newline="") as file:
        header, *lines = csv.reader(file)
    assert header[: len(names)] == names
    return pd.DataFrame(np.array(lines, object)[:, len(names) :], columns=header[len(names) :])
