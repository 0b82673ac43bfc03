"""A job's loss, as plain data that can be stored."""

from typing import NamedTuple

import numpy as np

from flashd.losses.link import Link
from flashd.losses.loss import Loss, Scale
from flashd.losses.named import NAMED
from flashd.losses.own import own_loss
from flashd.programs.program import variable

_LEAST_DISPERSION = 1e-24  # of a standardised target: an exact model has none


class Likelihood(NamedTuple):
    """Of losses whose baseline is 1. A row's density is exp(-loss / dispersion / power)."""

    power: float = 2.0
    least: float = _LEAST_DISPERSION  # the bounds on the dispersion, which is fitted between them
    most: float = np.inf

    def nats(self, total: np.ndarray, rows: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """For those rows' total loss, where other rows had the usual loss each."""
        dispersion = np.clip(usual, self.least, self.most)
        return rows / self.power * np.log(dispersion) + total / (self.power * dispersion)

    def surprise(self, mean: float) -> float:
        """e to the nats of a row with that mean loss. For squared error it is the RMSE."""
        dispersion = min(max(mean, self.least * self.is_fixed), self.most)
        beyond = mean / dispersion - 1 if dispersion else 0.0
        return float(dispersion ** (1 / self.power) * np.exp(min(beyond / self.power, 600)))

    @property
    def is_fixed(self) -> bool:
        """Whether the loss itself says how large the noise is at least."""
        return self.least > _LEAST_DISPERSION


class ChosenLoss(NamedTuple):
    name: str = "squared"  # or the user's formula
    parameter: float = 0.0  # the quantile, Tweedie's power, or Huber's threshold in spreads
    unit: float = 1.0  # of the user's formula
    baseline: float = 1.0  # the mean value of the best constant, once standardised
    dispersion: float = 0.0  # of standardised targets that count events
    # What a target of 0, and one of 1, is taken for. Each class gives the other part of a row, as
    # in Platt's scaling, so that scores stay finite where they can be told apart perfectly.
    softened: tuple[float, float] | None = None

    @property
    def link(self) -> Link:
        return NAMED[self.name].link if self.name in NAMED else Link.IDENTITY

    @property
    def measure(self) -> str:
        return NAMED[self.name].measure if self.name in NAMED else "loss"

    def at(self, scale: Scale) -> Loss:
        if self.name not in NAMED:
            return own_loss(self.name, scale, self.unit)
        loss = NAMED[self.name].loss(self.parameter, scale)
        if self.softened is None:
            return loss
        low, high = self.softened
        return loss.reading(variable(0) * (high - low) + low, variable(1))

    def shown(self, scale: Scale) -> float:
        """The measure, in the target's units, over the mean standardised value."""
        if self.name not in NAMED:
            return self.unit
        named, degrees = NAMED[self.name], {"poisson": 1, "tweedie": 2 - self.parameter}
        with np.errstate(over="ignore"):
            growth = np.exp(scale.centre * degrees.get(self.name, 0))
            return float(named.shown * growth * np.float64(scale.spread) ** named.power)

    @property
    def likelihood(self) -> Likelihood:
        """Counts may scatter more than chance has it, and a yes or no cannot."""
        power = NAMED[self.name].power if self.name in NAMED else 2.0
        least = max(self.dispersion / self.baseline, _LEAST_DISPERSION)
        return Likelihood(power, least, least if self.link is Link.LOGIT else np.inf)
