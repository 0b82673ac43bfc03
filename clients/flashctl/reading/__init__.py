"""Files as people save them, read as a stream of tables.

`sources` opens the bytes. `delimited`, `workbook` and `parquet` cut them into blocks of cells.
`survey` decides what each column holds, `cells` converts it, and `reader` joins these up.
"""

from flashctl.reading.options import ReadOptions
from flashctl.reading.reader import Reader, read_batches

__all__ = ["ReadOptions", "Reader", "read_batches"]
