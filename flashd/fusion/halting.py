"""Online halting: stop when the later half of the work gained no more than its own noise."""

from collections.abc import Sequence

import numpy as np

# Shares of the RMSE. Few validation rows would hide a gain worth having, and very many would
# show one that is not.
_LEAST_NOISE, _MOST_NOISE = 0.004, 0.01
_MOST_ON_FEW_ROWS, _FEW_ROWS = 0.03, (100, 300)  # on which choosing among chains alone gains 1%


def has_learnt(
    block_errors: Sequence[np.ndarray],
    rows: int,
    least_instances: int,
    resolution: float = 1.0,
    least_gain: float = 0.0,
) -> bool:
    """`block_errors[i]` holds the fused model's losses after instance i, by block.

    `resolution` scales the bounds on the noise, and `least_gain` is a total loss.
    """
    if len(block_errors) < least_instances:
        return False
    latest, halfway = block_errors[-1], min(block_errors[: len(block_errors) // 2], key=np.sum)
    gains = (halfway - latest) / (2 * latest.sum() + 1e-300)
    noise = gains.std() * np.sqrt(len(gains))
    most = np.interp(rows, _FEW_ROWS, (_MOST_ON_FEW_ROWS, _MOST_NOISE))
    is_level = gains.sum() <= np.clip(noise, resolution * _LEAST_NOISE, resolution * most)
    return is_level or (halfway - latest).sum() <= least_gain
