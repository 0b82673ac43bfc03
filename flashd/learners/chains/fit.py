"""A chain, and the least squares that keep all its coefficients fitted as its terms change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from flashd.backends.frame import Frame
from flashd.evolution.scoring import Roles
from flashd.evolution.shape import pick
from flashd.fitting.newton import step_length
from flashd.fitting.ridge import Ridge
from flashd.learners.chains.levels import LevelEffect, Levels
from flashd.learners.chains.links import Link
from flashd.learners.chains.terms import Terms
from flashd.losses.loss import Loss, usual_size
from flashd.programs.monotone import Directions
from flashd.programs.program import Program, Programs, constants, variable, variables, weighted_sum

SCRATCH_COLUMNS = 4  # the fitted mean, the residual, the curvature, and the level effects
# Newton's step on one level may overshoot: under another loss, and under a chain's own link.
_LONGEST_STEPS = 1.5, 0.5

# By which a step may raise the cost: the penalised loss, or the squared steps under a link.
_SLACKS = 1.0001, 1.05

# In units of one row's squared error. They are small since shrinkage, not they, checks overfitting.
_GAIN_TO_JOIN, _GAIN_PER_NODE, _GAIN_TO_STAY = 0.1, 0.01, 0.03


@dataclass(frozen=True)
class Chain:
    link: Link
    ridge: float  # the penalty on a term, as that many rows pulling its range towards nothing
    terms: Terms
    coefficients: np.ndarray  # of the normalised terms, then the intercept
    signal: float = 0.05  # the share of the residual that a recent term explained
    effects: tuple[LevelEffect, ...] = ()
    easing: float = 1.0  # of the ridge
    is_founded: bool = False  # whether its sum is added to the score of the job's foundation

    @staticmethod
    def start(link: Link, ridge: float, is_founded: bool = False) -> Chain:
        return Chain(link, ridge, Terms.none(), np.array([link.start]), is_founded=is_founded)

    def widened(self, frame: Frame) -> Chain:
        """The same within its terms' ranges, which now take in the frame's rows."""
        terms = self.terms.remeasured(frame)
        coefficients = self.coefficients * np.append(self.terms.scale / terms.scale, 1)
        return replace(self, terms=terms, coefficients=coefficients)

    def program(self, rest: Program | None) -> Program:
        """The standardised score, from the standard inputs and what else its sum holds."""
        slopes = self.coefficients[:-1] * self.terms.scale
        intercept = self.coefficients[-1] - slopes @ self.terms.centre
        total = weighted_sum(self.terms.clamped(), slopes, intercept)
        return self.link.mean(total if rest is None else total + rest)


class Placed:
    """A chain's scores on a frame of its own, which ends in `SCRATCH_COLUMNS`."""

    def __init__(self, chain: Chain, frame: Frame, brief: Brief) -> None:
        self.chain, self.frame, level_counts = chain, frame, brief.level_counts
        self._mean, self._residual, self._curvature, self._effects = range(frame.columns)[
            -SCRATCH_COLUMNS:
        ]
        self._rest = variable(self._effects)
        if chain.is_founded and brief.foundation:
            self._rest += brief.foundation
        first = frame.columns - SCRATCH_COLUMNS - len(level_counts)
        self._levels = Levels(chain.effects, frame, first, level_counts)
        if chain.effects:
            frame.write(self._effects, self._levels.total)
        self._predict()

    def scores(self) -> np.ndarray:
        return self.frame.read(self._mean)

    def _predict(self) -> None:
        self.frame.assign(self._mean, self.chain.program(self._rest))


class Brief(NamedTuple):
    """What all of a search's chains are fitted to."""

    roles: Roles
    loss: Loss
    level_counts: Sequence[int]
    directions: Directions | None  # of the inputs, if some are constrained
    row_curvature: float | None  # of one row of the ridge, if it is not the frame's mean
    foundation: Program | None  # its standardised score


class Fit(Placed):
    """Newton's method: least squares on each row's own step, weighted by the curvature."""

    def __init__(self, chain: Chain, frame: Frame, brief: Brief) -> None:
        super().__init__(chain, frame, brief)
        self._given, self._loss, self.directions = brief.roles, brief.loss, brief.directions
        gram = self._weigh()
        self._unit = brief.row_curvature or gram[-1, -1] / frame.rows
        self._solve(gram)

    def _weigh(self) -> np.ndarray:
        """Take the curvature where the chain now is. Returns the terms' products under it."""
        frame, (target, weight, *_), mean = self.frame, self._given, variable(self._mean)
        width = usual_size(frame.read(target) - self.scores()) if self._loss.has_width else 0.0
        loss = self._loss.reading(variable(target), mean, width)
        self._value, (self._pull, curvature) = loss.value, self.chain.link.newton(loss, mean)
        self._is_curved = curvature is not None
        if curvature is not None:
            frame.assign(
                self._curvature, curvature if weight is None else curvature * variable(weight)
            )
            weight = self._curvature
        self.roles = Roles(self._residual, weight, raw_target=self._residual)
        self._measure()
        return frame.products(self.chain.terms.with_intercept(), None, weight)

    def reweigh(self) -> None:
        """Under squared error a link's curvature moves little, so it is taken once."""
        self._solve(self._ridge.gram if self._loss.is_squared else self._weigh())

    def _solve(self, gram: np.ndarray) -> None:
        self._ridge = Ridge(gram, np.append(self._penalties(gram.diagonal()[:-1]), 1e-9))
        self._refit()

    def relax(self, ridge: float) -> None:
        self.chain = replace(self.chain, ridge=ridge)
        self.reweigh()
        if not self._loss.is_squared:
            self._refit()
        self.fit_levels()

    def converge(self) -> None:
        for _ in range(2 * self._is_curved):
            self._refit()
        self.fit_levels()

    def _penalties(self, squares: np.ndarray) -> np.ndarray:
        # The second part covers the rounding of float32 products.
        return self.shrinkage + 2e-6 * squares

    @property
    def shrinkage(self) -> float:
        return self.chain.ridge * self.chain.easing * self._unit

    def fit_levels(self, offers: Sequence[tuple[int, int]] = ()) -> None:
        """Refit the level effects, and then the terms. An offer is a column and an input."""
        had_effects, weight = bool(self.chain.effects), self.roles.weight
        if not (offers or had_effects):
            return
        self._levels.refit(
            self.frame.read(self._residual),
            None if weight is None else self.frame.read(weight),
            offers,
            _LONGEST_STEPS[self._loss.is_squared] if self._is_curved else np.inf,
        )
        self.chain = replace(self.chain, effects=self._levels.effects)
        if had_effects or self.chain.effects:
            self.frame.write(self._effects, self._levels.total)
            self._predict()
            self._measure()
            self._refit()

    def _measure(self) -> None:
        """Write the working residual, and note its mean square."""
        residual = self._pull
        if self._is_curved:
            residual = residual / variable(self._curvature)
            if self._given.weight is not None:
                residual = residual * variable(self._given.weight)
        self.frame.assign(self._residual, residual)
        squares = self.frame.products(variables([self._residual]), None, self.roles.weight)
        self.noise = squares[0, 0] / self.frame.rows + 1e-14

    def _correlations(self, programs: Programs) -> np.ndarray:
        residual = variables([self._residual])
        return self.frame.products(programs, residual, self.roles.weight)[:, 0]

    def _move(self, step: np.ndarray) -> None:
        """Newton's step is exact for squared error without a link. Otherwise it is tried first."""
        start, lengths = self.chain.coefficients, []

        def cost_at(length: float) -> float:
            self.chain = replace(self.chain, coefficients=start + length * step)
            lengths.append(length)
            self._predict()
            self._measure()
            return self._cost()

        to_beat = self._cost() * _SLACKS[self._loss.is_squared]
        if (best := step_length(cost_at, to_beat, self._loss.has_width)[0]) != lengths[-1]:
            cost_at(best)
        if self.directions and (self._signs() * self.chain.coefficients[:-1] < 0).any():
            self.prune(0, 0)

    def _cost(self) -> float:
        if self._loss.is_squared:
            return self.noise
        total = self.frame.products(
            Programs.of([self._value]), constants([1.0]), self._given.weight
        )
        return total[0, 0] + self._ridge.penalties @ self.chain.coefficients**2

    def _signs(self, terms: Terms | None = None) -> np.ndarray:
        """That their coefficients must have, as `Directions` gives them."""
        programs = (self.chain.terms if terms is None else terms).programs
        return self.directions.signs(programs) if self.directions else np.zeros(programs.number)

    def _refit(self) -> None:
        correlations = self._correlations(self.chain.terms.with_intercept())
        self._move(self._ridge.step(self.chain.coefficients, correlations))

    def prune(self, least: int, most: int) -> None:
        coefficients = self.chain.coefficients.copy()
        signs = self._signs() if self.directions else None
        kept = self._ridge.prune(coefficients, _GAIN_TO_STAY * self.noise, least, most, signs)
        terms = self.chain.terms.take(kept[:-1])
        self.chain = replace(self.chain, terms=terms, coefficients=coefficients[kept])
        self._predict()
        self._measure()

    def offer_best(self, programs: Programs, most: int) -> None:
        """As `offer`, for more programs than are worth multiplying with each other."""
        sums = self.frame.moments(programs, (self._residual,), self.roles.weight)
        promise = sums.cross[:, 0] ** 2 / (sums.square + 1e-9)
        self.offer(pick(programs, np.argsort(-promise)[: 2 * most]), most)

    def offer(self, programs: Programs, most: int) -> None:
        """Take up to `most` of the programs as terms, and refit."""
        chain, weight = self.chain, self.roles.weight
        offered = Terms.measured(programs, self.frame)
        if self.directions:
            offered = offered.take(np.flatnonzero(np.isfinite(self._signs(offered))))
        if not offered.number:
            return
        count = offered.number
        everything = Programs.joined([offered.normalised(), chain.terms.with_intercept()])
        against = Programs.joined([offered.normalised(), variables([self._residual])])
        products = self.frame.products(everything, against, weight)
        gram, cross = products[:count, :-1], products[count:, :-1].T
        own, present = products[:count, -1], products[count:, -1]
        pulls = own - cross @ self._ridge.step(chain.coefficients, present)
        least_gains = self.noise * (_GAIN_TO_JOIN + _GAIN_PER_NODE * offered.programs.sizes)
        chosen, gains = self._ridge.select(
            cross,
            (gram + gram.T) / 2,
            self._penalties(gram.diagonal()),
            pulls,
            np.where(self._signs(offered) * pulls < 0, np.inf, least_gains),
            most,
        )
        found = np.median(gains) / self.noise if len(gains) else 1.0
        self.chain = replace(
            chain,
            terms=offered.take(chosen).joined(chain.terms),
            coefficients=np.append(np.zeros(len(chosen)), chain.coefficients),
            signal=np.sqrt(chain.signal * found / self.frame.rows),
        )
        self._move(self._ridge.step(self.chain.coefficients, np.append(own[chosen], present)))
