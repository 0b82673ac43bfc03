"""The rows of a block that a chain's instance learns from."""

import numpy as np

from flashd.backends.frame import Frame
from flashd.learners.chains.fit import SCRATCH_COLUMNS, Brief, Chain, Placed
from flashd.losses.link import Link
from flashd.staging.job_data import JobData

_TELLING = 0.1  # a row that says less than this, in standard deviations, may be left out
_LEAST_ROWS = 2048


def every_row(data: JobData, block: Frame, brief: Brief) -> Frame:
    frame = block.take(np.arange(block.rows), None, SCRATCH_COLUMNS)
    data.pose(frame, brief.roles)
    return frame


def some_rows(
    data: JobData, block: Frame, brief: Brief, chain: Chain, count: int, rng: np.random.Generator
) -> Frame:
    """Up to about so many.

    Under a link most rows may say next to nothing: those of a class that is sure, or without a
    rare event. So each is drawn as often as it can move the fit, and weighted to make up for that.
    """
    if brief.loss.link is Link.IDENTITY:
        rows = (rng.integers(block.rows) + np.arange(min(count, block.rows))) % block.rows
        return block.take(rows, None, SCRATCH_COLUMNS)
    target, weight, *_ = brief.roles
    assert weight is not None
    with every_row(data, block, brief) as whole:
        scores = Placed(chain, whole, brief).scores()
        steps, curvatures = brief.loss.newton(whole.read(target), scores)
        weights = whole.read(weight)
        information = weights * curvatures / (data.plan.loss.dispersion or curvatures.mean())
        chances = _chances(np.hypot(information * steps, np.sqrt(information)), count)
        rows = np.roll(np.flatnonzero(rng.random(whole.rows) < chances), rng.integers(whole.rows))
        frame = whole.take(rows)
    # The sample is noisier than the block, and so counts for fewer rows.
    variances = np.square(information * steps, dtype=np.float64) + 1e-300
    frame.write(
        weight, weights[rows] / chances[rows] * variances.sum() / np.sum(variances / chances)
    )
    return frame


def _chances(says: np.ndarray, most: int) -> np.ndarray:
    """In proportion to what each row says, but no more than 1."""
    says = says.astype(np.float64) + 1e-30
    count = np.clip(np.minimum(says / _TELLING, 1).sum(), min(_LEAST_ROWS, most), most)
    if count >= len(says) - 1:
        return np.ones(len(says))
    ordered = np.sort(says)
    # For each number of the rows that are left to chance, the bar that gives the count.
    bars = ordered.cumsum() / np.maximum(count - np.arange(len(says))[::-1], 1e-300)
    return np.minimum(says / bars[np.flatnonzero(bars >= ordered)[-1]], 1)
