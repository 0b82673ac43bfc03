"""Bounds on a program over the inputs' ranges, which hold for every point and not for a sample."""

import numpy as np

from flashd.programs.intervals import Interval
from flashd.programs.primitives import BY_OP, VARIABLE
from flashd.programs.program import Program

_PIECES, _ROUNDS, _MOST_BOXES = 8, 4, 512
_MARGIN, _SMALL_COUNT = 0.05, 10


def stays_above(program: Program, box: np.ndarray, floor: float = -np.inf) -> bool:
    """Whether it is proved to have no pole in `box[end, variable]`, and to be at least `floor`.

    Bounds are loose where a variable occurs twice, so a box that is in doubt is cut up.
    """
    read, boxes = program.columns(), box[..., np.newaxis]
    for turn in range(_ROUNDS * len(read) + 1):
        with np.errstate(all="ignore"):
            low, high = _bounds(program, boxes)
        sound = np.broadcast_to((low >= floor) & (low > -np.inf) & (high < np.inf), boxes.shape[-1])
        if sound.all():
            return True
        if (
            not len(read)
            or np.count_nonzero(~sound) * _PIECES > _MOST_BOXES
            or np.any(high < floor)
        ):
            return False
        boxes = _cut(boxes[..., ~sound], read[turn % len(read)])
    return False


def widened(box: np.ndarray, share: float) -> np.ndarray:
    """By that share of each range at both ends, but no more than halfway to zero."""
    low, high = box + np.multiply.outer([-share, share], box[1] - box[0])
    return np.array(
        [
            np.where(box[0] >= 0, np.maximum(low, box[0] / 2), low),
            np.where(box[1] <= 0, np.minimum(high, box[1] / 2), high),
        ]
    )


def likely_box(box: np.ndarray) -> np.ndarray:
    """Where a next row may well lie: a little further out, or at 0 if a small count starts at 1."""
    likely = widened(box, _MARGIN)
    likely[0, (box[0] == 1) & (box[1] <= _SMALL_COUNT)] = 0
    return likely


def _bounds(program: Program, boxes: np.ndarray) -> Interval:
    def leaf(op: int, arg: float) -> Interval:
        return tuple(boxes[:, int(arg)]) if op == VARIABLE else (np.float64(arg),) * 2  # type: ignore[return-value]

    return program.fold(leaf, lambda op, *operands: BY_OP[op].bounds(BY_OP[op].apply, *operands))


def _cut(boxes: np.ndarray, variable: int) -> np.ndarray:
    low, high = boxes[:, variable]
    spacing = np.geomspace if (low > 0).all() else np.linspace
    edges = spacing(low, high, _PIECES + 1, axis=-1)
    boxes = boxes.repeat(_PIECES, axis=-1)
    boxes[:, variable] = edges[:, :-1].ravel(), edges[:, 1:].ravel()
    return boxes
