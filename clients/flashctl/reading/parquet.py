"""Parquet, whose columns already have types."""

from collections.abc import Iterator, Sequence

import pyarrow.parquet as pq

from flashctl.reading.blocks import Cells, TypedBlock
from flashctl.reading.extensions import plain
from flashctl.reading.sources import Source

BLOCK_CELLS = 1 << 19


class Parquet:
    usual_decimal = ""
    units: Sequence[str] = ()

    def __init__(self, source: Source) -> None:
        # A buffer size makes Arrow read a page at a time, however large the row groups are.
        self._file = pq.ParquetFile(source.file, buffer_size=1 << 16, pre_buffer=False)
        names = self._file.schema_arrow.names
        self._kept = [at for at, name in enumerate(names) if not name.startswith("__index_level_")]
        self.names = [names[position] for position in self._kept]
        self.notes = ["Parquet"]
        self.fraction_read = 0.0

    def blocks(self) -> Iterator[TypedBlock]:
        rows = 0
        for batch in self._file.iter_batches(max(BLOCK_CELLS // max(len(self.names), 1), 256)):
            self.fraction_read = (rows + len(batch)) / self._file.metadata.num_rows
            columns = [plain(batch[at], batch.field(at).metadata) for at in self._kept]
            yield TypedBlock(Cells(columns), rows)
            rows += len(batch)
