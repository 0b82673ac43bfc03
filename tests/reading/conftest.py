import numpy as np
import pytest

from flashctl.reading import ReadOptions, delimited, read_batches
from flashctl.table import Kind


def plain(tables):
    """Tables as {name: values}, with None where missing and ISO text for moments."""
    columns = {}
    for table in tables:
        for column in table.columns:
            if column.kind is Kind.TEXT:
                values = [column.categories[code] if code >= 0 else None for code in column.values]
            else:
                values = [None if np.isnan(value) else float(value) for value in column.values]
            if column.kind is Kind.TIME:
                values = [v and str(np.datetime64(round(v * 1000), "ms")) for v in values]
            columns.setdefault(column.name, []).extend(values)
    return columns


@pytest.fixture
def read(tmp_path):
    def read(content, schema=None, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return plain(read_batches(path, ReadOptions(**options), schema))

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a few hundred rows behave as a large file does."""
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 256)
    monkeypatch.setattr(delimited, "BYTES_PER_COLUMN", 0)
