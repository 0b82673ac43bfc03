import os
import resource
import sqlite3
import tarfile
import tracemalloc
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from flashctl import limits
from flashctl.errors import Damaged, InvalidInput, LimitExceeded
from flashctl.frames import as_table
from flashctl.table import Column, Kind, Table
from flashctl.wire import text_column
from flashd.data.store import ColumnStore

FORMAT_1 = Path(__file__).parents[1] / "stored/format-1/state.tar.gz"


@pytest.fixture
def store(tmp_path):
    return ColumnStore(tmp_path)


def put(store, batches):
    writer = store.writer()
    try:
        for batch in batches:
            writer.append(batch)
        digest, _ = writer.seal()
        writer.commit(digest)
        return digest
    finally:
        writer.close()


def texts_of(column):
    return [column.categories[code] if code >= 0 else "" for code in column.values]


def test_any_batching_gives_the_same_table(store):
    rng = np.random.default_rng(0)
    numbers = rng.random(500, np.float32)
    texts = [f"é{each}" if each else "" for each in rng.integers(0, 200, 500)]

    def batches(step):
        for rows in (slice(start, start + step) for start in range(0, 500, step)):
            yield Table((Column("../x", Kind.NUMBER, numbers[rows]), text_column("t", texts[rows])))

    (digest,) = {put(store, batches(step)) for step in (1, 7, 500)}
    x, t = store.open(digest).columns
    np.testing.assert_array_equal(x.values, numbers, strict=True)
    assert not x.values.flags.writeable
    assert texts_of(t) == texts
    assert sorted(t.categories) == sorted(set(texts) - {""})


def test_repeated_and_unused_categories_are_dropped(store):
    column = Column("t", Kind.TEXT, np.array([3, -1, 0, 2], np.int32), ["b", "unused", "a", "a"])
    (stored,) = store.open(put(store, [Table((column,))])).columns
    assert (list(stored.categories), stored.values.tolist()) == (["a", "b"], [0, -1, 1, 0])


def test_a_column_widens_to_float64_late(store):
    digest = put(store, [as_table({"x": np.float32([0.5])}), as_table({"x": np.array([0.1])})])
    assert store.open(digest).columns[0].values.tolist() == [0.5, 0.1]
    assert digest == put(store, [as_table({"x": np.array([0.5, 0.1])})])


@pytest.mark.parametrize(
    ("batches", "cause"),
    [
        ([{"x": [1.0]}, {"x": ["word"]}], "changes from number to text"),
        ([{"x": [1.0]}, {"z": [1.0]}], "columns change after row 1"),
        ([], "no rows"),
    ],
)
def test_a_refused_table_leaves_nothing(store, tmp_path, batches, cause):
    with pytest.raises(InvalidInput, match=cause):
        put(store, map(as_table, batches))
    assert not list(tmp_path.iterdir())


def test_too_many_categories(store, monkeypatch):
    monkeypatch.setattr(limits, "CATEGORIES", 2)
    with pytest.raises(LimitExceeded, match="'t'"):
        put(store, [Table((text_column("t", ["a", "b", "c"]),))])


def test_every_file_is_checked_and_storing_again_mends_it(store, tmp_path):
    table = as_table({"x": [1.0, 2.0], "t": ["a", "b"]})
    digest = put(store, [table])
    for path in list((tmp_path / digest).iterdir()):
        path.write_bytes(path.read_bytes()[:-1] + b"\x7f")
        with pytest.raises(Damaged):
            store.open(digest)
        put(store, [table])
        assert store.open(digest).rows == 2


def test_memory_does_not_grow_with_the_rows(store):
    batch = as_table(np.zeros((2**14, 4)))
    tracemalloc.start()
    try:
        digest = put(store, [batch] * 32)
        table = store.open(digest)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < table.rows * 4 * 8 / 10


def wide_table(rows, columns):
    """Narrow numbers, wide ones and texts in turn, with a column of texts that are all missing."""
    rng = np.random.default_rng(0)
    makers = (
        lambda name: Column(name, Kind.NUMBER, rng.random(rows, np.float32)),
        lambda name: Column(name, Kind.TIME, rng.random(rows)),
        lambda name: text_column(name, ["é" * size for size in rng.integers(0, 9, rows)]),
    )
    made = (makers[number % 3](f"c{number}") for number in range(columns - 1))
    return Table((text_column("empty", [""] * rows), *made))


def cells(table):
    return [texts_of(c) if c.kind is Kind.TEXT else c.values.tolist() for c in table.columns]


def test_columns_that_share_files_are_stored_alike_however_they_came(store, tmp_path):
    table, stored = wide_table(31, 400), set()
    for step in (2, 9, 31):
        digest = put(store, (table.take(slice(at, at + step)) for at in range(0, 31, step)))
        stored.add((digest, *(path.read_bytes() for path in sorted(tmp_path.glob("*/*")))))
        opened = store.open(digest)
        assert cells(opened) == cells(table)
        assert all(column.values.flags.aligned for column in opened.columns)
    assert len(stored) == 1


def test_columns_that_share_files_widen_late(store):
    narrow = np.random.default_rng(0).random((5, 300), np.float32)
    late = narrow[:1].astype(float) + 1e-12
    digest = put(store, map(as_table, [narrow[:2], narrow[2:], late, narrow]))
    whole = as_table(np.vstack([narrow, late, narrow]))
    assert cells(store.open(digest)) == cells(whole)
    assert digest == put(store, [whole])


def test_a_wide_table_takes_few_files_syncs_and_mappings(store, tmp_path, monkeypatch):
    syncs, process = [], psutil.Process()
    monkeypatch.setattr(os, "fsync", syncs.append)
    open_files = process.num_fds()
    table = store.open(put(store, [wide_table(3, 2000)] * 2))
    assert process.num_fds() <= open_files
    mappings = [each for each in process.memory_maps(False) if str(tmp_path) in each.path]
    assert 0 < len(mappings) < len(list(tmp_path.glob("*/*"))) < len(syncs) < 150
    del table
    assert not any(str(tmp_path) in each.path for each in process.memory_maps())


def test_the_widest_table_trains_with_few_open_files(new_daemon, quick):
    daemon = new_daemon().start()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (128, 128))
    values = np.random.default_rng(0).random((40, limits.COLUMNS), np.float32)
    daemon.client.add_dataset(iter([values[:25], values[25:]]), "wide")
    job = daemon.client.train("wide", "x0", **quick)
    assert (job.state, job.rows) == ("finished", 40)


@pytest.mark.parametrize("loss", ["damaged", "removed"])
def test_adding_a_dataset_of_format_1_again_lets_its_job_resume(new_daemon, loss):
    daemon = new_daemon()
    with tarfile.open(FORMAT_1) as archive:
        archive.extractall(daemon.home, filter="data")
    (folder,) = (daemon.home / "tables").iterdir()
    table = ColumnStore(folder.parent).open(folder.name).take(np.arange(120))
    client = daemon.start().client
    (dataset,) = client.datasets()
    more = client.status("auto").instances + 1
    if loss == "damaged":
        (folder / "0.f8").write_bytes(b"spoilt")
        with pytest.raises(Damaged, match="add it again"):
            client.resume("auto", max_instances=more)
    else:
        client.remove_dataset(dataset.name)
    assert client.add_dataset(table, dataset.name).digest == dataset.digest
    client.resume("auto", max_instances=more)
    assert client.wait("auto").instances == more
    assert not (folder / "0.f8").exists()
    daemon.stop()
    with closing(sqlite3.connect(daemon.home / "state.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
