"""Names for a table's content, by which jobs find the blocks that devices hold already."""

from typing import NamedTuple


class TableKey(NamedTuple):
    own: str
    earlier: tuple[str, ...] = ()  # of tables whose rows are its first ones
