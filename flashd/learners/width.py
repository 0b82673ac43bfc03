"""What `--width` makes of `auto`: first larger instances, since they share their fixed costs,
and then more of them."""

import math
from typing import NamedTuple

_LARGEST_BATCH = 4  # beyond this, the terms of one round repeat each other
WIDTH_A_CHAIN = 4  # on a large table, which has two chains in each copy


class Width(NamedTuple):
    batch: int  # multiplies a round's populations, its new terms, and the rows that they see
    chain_copies: int
    formula_copies: int

    @staticmethod
    def of(width: int) -> Width:
        copies = math.ceil(width / (2 * WIDTH_A_CHAIN))
        return Width(min(math.isqrt(width), _LARGEST_BATCH), copies, math.ceil(copies / 2))
