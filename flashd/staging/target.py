"""What the training rows say of the target: its scale, and what its loss needs to know."""

from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from flashctl.errors import InvalidInput
from flashd.fitting.newton import Aim
from flashd.losses.chosen import ChosenLoss
from flashd.losses.link import Link
from flashd.losses.loss import Scale
from flashd.losses.named import NAMED
from flashd.programs.reference import evaluate
from flashd.staging.options import TrainingOptions
from flashd.staging.rows import Rows
from flashd.staging.views import centre_and_spread

_USUAL_REACH = 3.0  # of a score under a link, either side of the best constant's
_MOST_ROWS, _LEVELS = 65_536, 33  # among which the best constant is sought
_BULK = 0.75  # of the targets, which lie within a spread of the median unless the loss is squared
_DOUBT = 0.25  # the rows that each of two classes gives the other
_HUBER = 1.345  # standard deviations: as good as least squares, but for 5%, on normal noise
_MOST_FEATURES, _STEPS = 64, 8  # of the line whose residuals give those


class Target(NamedTuple):
    """As a score: under a link, the log of the rate or the log-odds."""

    centre: float  # the best constant
    spread: float
    low: float
    high: float
    never_negative: bool

    @property
    def scale(self) -> Scale:
        return Scale(self.centre, self.spread)


def learn_target(
    targets: np.ndarray,
    weights: np.ndarray | None,
    options: TrainingOptions,
    unit_of_counts: float | None,
    sample: Rows,
) -> tuple[Target, ChosenLoss]:
    """`never_negative` is for these targets alone. If they count events, or are rates of those,
    `unit_of_counts` is the exposure of a row whose weight is 1."""
    chosen = ChosenLoss(options.loss or "squared", options.loss_parameter)
    ends = targets.min(), targets.max(), bool(targets.min() >= 0)
    mean, spread = centre_and_spread(targets, weights)
    if chosen.name == "squared":
        return Target(mean, spread, *ends), chosen
    link, weights = chosen.link, np.ones(len(targets)) if weights is None else weights
    if link is Link.IDENTITY:
        median = float(np.median(targets))
        scale = Scale(median, float(np.quantile(np.abs(targets - median), _BULK)) or spread)
    else:  # Half an event each way keeps the score of a constant target finite.
        half = 0.5 / len(targets)
        mean = float(np.clip(mean, half, 1 - half)) if link is Link.LOGIT else mean or half
        scale = Scale(float(link.scores(np.array(mean))))
    if link is Link.LOGIT:
        ones, zeros = float(targets.sum()), float((1 - targets).sum())
        # A class with no rows must not pass for an even chance.
        chosen = chosen._replace(
            softened=(
                min(_DOUBT / (zeros + 2), mean / 2),
                1 - min(_DOUBT / (ones + 2), (1 - mean) / 2),
            )
        )
    if chosen.name == "huber":
        chosen = chosen._replace(parameter=_huber_threshold(sample, scale))

    def aim(rows: int | None = None) -> Aim:
        return Aim(chosen.at(scale), scale.targets(link, targets[:rows]), weights[:rows])

    if chosen.name not in NAMED:
        chosen = chosen._replace(unit=_unit_of_own(aim(_MOST_ROWS), chosen.name))
    if link is Link.IDENTITY or chosen.name == "relative":  # The others' is the mean.
        scale = scale._replace(centre=scale.centre + scale.spread * _best_constant(aim(_MOST_ROWS)))
    baseline = aim().total(np.zeros(len(targets))) / weights.sum() or 1.0
    chosen = chosen._replace(baseline=baseline)
    if link is Link.LOGIT:
        chosen = chosen._replace(dispersion=1.0)
    elif chosen.name == "poisson" and unit_of_counts:
        chosen = chosen._replace(dispersion=float(np.exp(-scale.centre) / unit_of_counts))
    if link is not Link.IDENTITY:
        ends = scale.centre - _USUAL_REACH, scale.centre + _USUAL_REACH, False
    return Target(*scale, *ends), chosen


def _best_constant(aim: Aim) -> float:
    """At a kink it is one of the targets, which Newton's method would only come near."""
    rows = len(aim.targets)
    levels = aim.loss.link.scores(
        np.quantile(aim.targets, np.linspace(0, 1, _LEVELS), method="nearest")
    )
    start = min(np.unique(levels), key=lambda level: aim.total(np.full(rows, level)))

    def proposed(_: np.ndarray, scores: np.ndarray) -> np.ndarray:
        targets, weights = aim.working(scores)
        return np.array([targets @ weights / (weights.sum() or 1)])

    return float(aim.minimised(np.array([start]), lambda level: level.repeat(rows), proposed)[0])


def _huber_threshold(sample: Rows, scale: Scale) -> float:
    aim = Aim(
        ChosenLoss("absolute").at(scale),
        scale.targets(Link.IDENTITY, sample.target),
        sample.weights,
    )
    features = sample.features[: min(_MOST_FEATURES, len(sample.target) // 4)]
    sizes = np.abs(aim.targets - aim.linear_scores(features, 1e-3, _STEPS))
    return max(_HUBER * float(np.median(sizes) / norm.ppf(0.75)), 1e-3)


def _unit_of_own(aim: Aim, text: str) -> float:
    """The user's loss at the median target, once that is seen to be a loss."""
    values = evaluate(aim.loss.value, np.array([aim.targets, np.zeros(len(aim.targets))]))
    if not np.isfinite(values).all():
        raise InvalidInput(f"the loss {text[:60]!r} is not finite for some targets")
    if values.min() < -1e-9 * np.abs(values).max():
        raise InvalidInput(f"the loss {text[:60]!r} must be least where p equals y")
    return float(values.mean()) or 1.0
