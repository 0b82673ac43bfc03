"""Fits programs to observations, and counts the nats that it takes to describe the rows by each.

That is the negative log-likelihood, plus for each constant the log of its size over its standard
error (after Bartlett, Desmond and Ferreira, "Exhaustive Symbolic Regression", 2023).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from flashd.backends.devices import Devices
from flashd.evolution.chance import new_state
from flashd.fitting.marquardt import Fits, Residuals
from flashd.fitting.roles import IN_A_WAVE, LINEAR
from flashd.fitting.starts import PROBED_ROWS, draw_starts
from flashd.laws.lowering import Parametric
from flashd.laws.noise import EVEN, Noise
from flashd.laws.observations import Observations
from flashd.programs.primitives import MUL, SUB, VARIABLE
from flashd.programs.program import Programs

SPARE_COLUMNS = 2  # between the features and the parameters: the target, and the weights' roots
_STARTS_FOR_WAVES = 5  # times as many, since each period is a valley of its own
_MOST_ANGLE = 400.0
_LEAST_FREE_ROWS = 1
_CHANCE = 0.01
_NEAR_ROUNDING = 10
_JOINT = 0.5


class Effort(NamedTuple):
    starts: int  # drawn at random, for a program with unknown constants
    followed: int  # of those
    iterations: int
    least_gain: float


class Fitted(NamedTuple):
    """By program. Arrays over constants are padded with zeros."""

    values: np.ndarray
    information: np.ndarray  # [program, constant, constant]: the inverse of the covariance
    losses: np.ndarray
    misfit: np.ndarray  # nats for the residuals; infinite where the fit failed
    digits: np.ndarray  # nats for the constants
    counts: np.ndarray

    @property
    def nats(self) -> np.ndarray:
        return self.misfit + self.digits

    def each(self) -> Iterator[Fitted]:
        """Without the first axis, and without the padding."""
        for values, information, *rest, count in zip(*self, strict=True):
            yield Fitted._make((values[:count], information[:count, :count], *rest, count))


class Evidence:
    """Under one kind of noise, whose size in each row follows `levels`: by default, the targets."""

    def __init__(
        self,
        observations: Observations,
        devices: Devices,
        noise: Noise = EVEN,
        levels: np.ndarray | None = None,
    ) -> None:
        self.observations, self.devices, self.noise = observations, devices, noise
        features, target = observations.features, observations.target
        spreads = noise.spreads(target if levels is None else levels) if noise.power else None
        self.roots = np.sqrt(observations.weights) / (
            observations.sigma or observations.unit if spreads is None else spreads
        )
        self.first = len(features) + SPARE_COLUMNS
        self._columns = np.vstack([features, target, self.roots])
        self._rounding = float(np.sum((observations.rounding * self.roots) ** 2)) + 1e-300
        self._normaliser = noise.cost - np.log(self.roots).sum() / observations.copies

    def fitted(
        self,
        curves: Sequence[Parametric],
        effort: Effort,
        rng: np.random.Generator | None = None,
        limits: np.ndarray | None = None,
    ) -> Fitted:
        """Without `rng`, every constant must have a value. `limits` are those of the first few."""
        counts = np.array([len(curve.values) for curve in curves])
        values = np.zeros((len(curves), counts.max()))
        values[np.arange(counts.max()) < counts[:, None]] = np.concatenate(
            [c.values for c in curves]
        )
        programs, columns = self._residuals(curves, counts.max())
        bounds = np.multiply.outer([-np.inf, np.inf], np.ones(values.shape))
        if limits is not None:
            bounds[..., : limits.shape[1]] = limits[:, None]
        residuals = Residuals(programs, counts, self.devices.precise(columns), bounds)
        trials = np.arange(len(curves))
        if rng:
            trials, values = self._starts(programs, columns, residuals, values, effort, rng)
        fits = residuals.fitted(trials, values, effort.iterations, effort.least_gain)
        order = np.lexsort([fits.losses, trials])
        best = order[np.searchsorted(trials[order], np.arange(len(curves)))]
        with np.errstate(all="ignore"):
            return self._judged(Fits(fits.values[best], fits.grams[best]), counts)

    def measured(self, curve: Parametric) -> Fitted:
        """With its constants as they are."""
        return next(self.fitted([curve], Effort(1, 1, 0, 0)).each())

    def is_exact(self, misfit: float) -> bool:
        return not self.observations.sigma and misfit <= float(
            self.misfit(np.array(_NEAR_ROUNDING * self._rounding))
        )

    def error(self, misfit: float) -> float:
        """The RMSE of a fit with that misfit, as a share of a constant's."""
        target, weights = self.observations.target, (self.roots / self.roots.max()) ** 2
        level = np.sum(((target - np.average(target, weights=weights)) * self.roots) ** 2)
        return float(np.exp(min((misfit - self.misfit(level)) / self.observations.count, 0)))

    def misfit(self, losses: np.ndarray) -> np.ndarray:
        """Error bars are believed unless the fit belies them. Else the noise's size is fitted."""
        rows, observations = len(self.roots), self.observations
        mean = (losses + self._rounding) / rows
        each = np.where(mean < 1, mean, 1 + np.log(mean)) if observations.sigma else np.log(mean)
        return observations.count / 2 * each + self._normaliser

    def _residuals(self, curves: Sequence[Parametric], most: int) -> tuple[Programs, np.ndarray]:
        """And the columns that they read."""
        programs = Programs.of(curve.program for curve in curves).followed_by(
            (VARIABLE, self.first - 2), (SUB, 0), (VARIABLE, self.first - 1), (MUL, 0)
        )
        is_read = np.arange(self.first + most) >= self.first
        is_read[programs.args[programs.ops == VARIABLE].astype(np.intp)] = True
        return programs.renumbered(is_read.cumsum() - 1), self._columns[is_read[: self.first]]

    def _starts(
        self,
        programs: Programs,
        columns: np.ndarray,
        residuals: Residuals,
        values: np.ndarray,
        effort: Effort,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The most promising. A third of those drawn forget the values that a program came with."""
        roles, rows = residuals.roles, columns.shape[1]
        is_unknown = np.isnan(values) & (roles != LINEAR)
        has_wave = (is_unknown & (roles == IN_A_WAVE)).any(axis=1)
        counts = np.where(has_wave, _STARTS_FOR_WAVES, 1) * effort.starts
        counts[~is_unknown.any(axis=1)] = 1
        trials = np.repeat(np.arange(len(values)), counts)
        places = np.arange(len(trials)) - np.repeat(counts.cumsum() - counts, counts)
        values = np.where(roles[trials] == LINEAR, 1.0, values[trials])
        values[(places[:, None] % 3 == 2) & (values != 0) & (roles[trials] != LINEAR)] = np.nan
        probe = columns[:, rng.permutation(max(rows, PROBED_ROWS))[:PROBED_ROWS] % rows]
        angle = min(np.pi * rows * 0.7, _MOST_ANGLE)
        draw_starts(programs, np.ascontiguousarray(probe), trials, values, angle, new_state(rng))
        values, losses = residuals.screened(trials, values)
        kept = np.lexsort([losses, trials])[places < effort.followed]
        return trials[kept], values[kept]

    def _judged(self, fits: Fits, counts: np.ndarray) -> Fitted:
        observations, losses = self.observations, fits.losses
        free = observations.count - counts
        variances = (losses + self._rounding) / np.maximum(free, 1)
        if observations.sigma:
            # Error bars are taken at their word, unless the scatter is beyond chance.
            is_belied = losses / observations.copies > chdtri(np.maximum(free, 1), _CHANCE)
            variances = np.where(is_belied, variances, observations.copies)
        information = fits.grams[:, 1:, 1:] / variances[:, None, None]
        scaled = information * fits.values[:, :, None] * fits.values[:, None, :]
        is_sound = np.isfinite(scaled).all(axis=(1, 2)) & (
            free >= np.minimum(_LEAST_FREE_ROWS, counts)
        )
        scaled[~is_sound] = 0
        diagonal = np.diagonal(scaled, axis1=1, axis2=2)
        # Jointly, constants that cancel each other are cheap. They are seldom in a law.
        jointly = np.linalg.slogdet(
            scaled + np.eye(diagonal.shape[1]) * (1 + 1e-13 * diagonal[:, None])
        )[1]
        digits = (_JOINT * jointly + (1 - _JOINT) * np.log1p(diagonal).sum(axis=1)) / 2
        digits += counts * (counts + 1) / np.maximum(free - 1, 1)  # as AICc has it for few rows
        misfit = np.where(is_sound, self.misfit(losses), np.inf)
        return Fitted(fits.values, information, losses, misfit, digits, counts)
