"""Numbers as people write them. Each parser gives NaN for a cell that it does not accept."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flashctl.literals.numbers import MINUS, TRUTHS, number_pattern, ornament_pattern


def as_plain_numbers(cells: pa.Array) -> np.ndarray | None:
    """The cells as a program would write them, or None if any is written otherwise."""
    try:
        cells[:8].cast(pa.float64())  # a cast that fails is slow, so try a few first
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def parse_numbers(cells: pa.Array, decimal: str, grouped: bool) -> np.ndarray:
    if decimal == "." and (plain := as_plain_numbers(cells)) is not None:
        return plain
    accepted = pc.match_substring_regex(cells, f"^{number_pattern(decimal, grouped)}$")
    bare = pc.if_else(accepted, cells, None)
    bare = pc.replace_substring_regex(bare, ornament_pattern(decimal), "")
    bare = pc.replace_substring(pc.replace_substring(bare, MINUS, "-"), decimal, ".")
    bare = pc.if_else(pc.match_substring_regex(bare, "^[-+]-"), None, bare)
    # Shifting the exponent gives the very number that 12.3% stands for; dividing might not.
    percent = pc.and_(pc.ends_with(cells, "%"), pc.match_substring_regex(bare, "^[-+0-9.]+$"))
    bare = pc.if_else(percent, pc.binary_join_element_wise(bare, "e-2", ""), bare)
    return bare.cast(pa.float64()).to_numpy(zero_copy_only=False)


def parse_booleans(cells: pa.Array) -> np.ndarray:
    truth = pc.index_in(pc.ascii_lower(cells), pa.array(list(TRUTHS)))
    return truth.cast(pa.float64()).to_numpy(zero_copy_only=False)
