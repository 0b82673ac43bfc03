"""A formula that is ready to be served, with what the rows say of it."""

from dataclasses import dataclass

import numpy as np

from flashd.backends.code import assemble
from flashd.backends.devices import Devices
from flashd.fitting.derivatives import steps_to_slopes
from flashd.laws.lowering import Parametric
from flashd.laws.noise import Noise
from flashd.laws.observations import Observations
from flashd.laws.problem import Guess
from flashd.laws.rounding import covariance_root
from flashd.programs.primitives import SQUARE
from flashd.programs.program import Programs, call, constant, variables, weighted_sum

_MOST_LEVERAGE = 0.95
_SAME_FIT = 0.01  # nats


@dataclass(frozen=True, eq=False)
class Law:
    guess: Guess
    curve: Parametric  # as it is written and served
    information: np.ndarray  # on its constants, flattened
    noise: Noise
    nats: float
    misfit: float
    error: float  # its RMSE, as a share of a constant's
    is_exact: bool
    has_pole: bool  # unless it is proved to have none within the inputs' ranges
    chi_squared: float | None = None  # over the degrees of freedom, if rows have error bars
    # If it has learnt from every row: the RMSE when each is left out, and that over the fit's own.
    honest_rmse: float | None = None
    optimism: float = 1.0

    @property
    def errors(self) -> np.ndarray:
        """The standard errors of its constants."""
        return np.hypot.reduce(self._root, axis=1) if len(self._root) else np.empty(0)

    def is_the_same_as(self, other: Law) -> bool:
        """Two shapes that fit equally well are all but surely one curve."""
        is_alike = abs(self.misfit - other.misfit) < _SAME_FIT or (self.is_exact and other.is_exact)
        return is_alike or self.guess.key == other.guess.key

    @property
    def _root(self) -> np.ndarray:
        return covariance_root(self.information.reshape((len(self.curve.values),) * 2))

    def variance(self, features: int, unit: float) -> Programs:
        """Steps that give the curve's variance, in squares of the unit, from its constants'."""
        program, first, values = self.curve
        numbers = np.append(np.arange(first), features + np.arange(len(values)))
        steps = steps_to_slopes(program.renumbered(numbers), features, values)
        slopes = variables(features + np.arange(steps.number)[steps.number - len(values) :])
        parts = (call(SQUARE, weighted_sum(slopes, each / unit, 0.0)) for each in self._root.T)
        return Programs.joined([steps, Programs.of([sum(parts, constant(0.0))])])

    def leverages(
        self, observations: Observations, levels: np.ndarray, devices: Devices
    ) -> np.ndarray:
        """How much of each row's own noise the fit follows, where the curve has those levels."""
        steps = self.variance(len(observations.features), observations.unit)
        variances = devices.predict(assemble(steps), observations.features)
        spreads = self.noise.spreads(levels)
        shares = np.nan_to_num(variances * observations.weights * (spreads.min() / spreads) ** 2)
        shares *= len(self.curve.values) * observations.copies / (shares.sum() or 1)
        return np.minimum(shares, _MOST_LEVERAGE)
