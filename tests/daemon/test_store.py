import tracemalloc

import numpy as np
import pytest

from flashctl import limits
from flashctl.errors import Damaged, InvalidInput, LimitExceeded
from flashctl.frames import as_table
from flashctl.table import Column, Kind, Table
from flashctl.wire import text_column
from flashd.data.store import ColumnStore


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
