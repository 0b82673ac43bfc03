"""From guesses to laws: fitted under the noise that they leave, written as usual, and rounded."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flashd.backends.code import assemble
from flashd.backends.devices import Devices
from flashd.laws.evidence import Effort, Evidence, Fitted
from flashd.laws.indicators import with_bare_indicators
from flashd.laws.law import Law
from flashd.laws.lowering import Parametric
from flashd.laws.noise import EVEN, Noise, likeliest
from flashd.laws.problem import Guess, Problem
from flashd.laws.rounding import covariance_from, rounded_apart, rounded_in_turn
from flashd.laws.snapping import plainer_guesses
from flashd.laws.usual import usual
from flashd.programs.program import Programs

_REWEIGHINGS = 2
_MOST_SNAPS, _WORTH_SNAPPING = 16, 0.1  # the second is an error, as a share of a constant's
_ROUNDING_NATS = 0.5  # what rounding may cost in all


class _Fit(NamedTuple):
    guess: Guess
    evidence: Evidence
    fitted: Fitted  # of just this guess
    nats: float  # but for its poles


class Finisher:
    """`noises` are those that it may choose from. With `leaves_out`, a law gets honest errors."""

    def __init__(
        self,
        problem: Problem,
        devices: Devices,
        noises: Sequence[Noise],
        effort: Effort,
        leaves_out: bool,
    ) -> None:
        self._problem, self._observations, self._devices = problem, problem.observations, devices
        self._noises, self._effort, self._leaves_out = noises, effort, leaves_out
        self._even = Evidence(problem.observations, devices)
        self._indicators = {
            at
            for at, values in enumerate(problem.observations.features)
            if problem.form.is_open
            and (problem.observations.box[:, at] == (0, 1)).all()
            and np.isin(values, (0, 1)).all()
        }

    def laws(self, guesses: Sequence[Guess], noise: Noise = EVEN, snapped: int = 0) -> list[Law]:
        """Of those that can be fitted. The best few are `snapped` to plainer constants first."""
        if self._indicators:
            guesses = [
                Guess((with_bare_indicators(each.shapes[0], self._indicators),)) for each in guesses
            ]
        with np.errstate(all="ignore"):
            first = (
                Evidence(self._observations, self._devices, noise) if noise.power else self._even
            )
            fits = sorted(map(self._reweighed, self._fits(guesses, first)), key=lambda f: f.nats)
            fits[:snapped] = map(self._plainest, fits[:snapped])
            return [law for law in map(self._law, fits) if law]

    def predictions(self, curve: Parametric) -> np.ndarray:
        code = assemble(Programs.of([curve.fixed_at(curve.values)]))
        return self._devices.predict(code, self._observations.features)

    def _fits(self, guesses: Sequence[Guess], evidence: Evidence) -> list[_Fit]:
        if not guesses:
            return []
        fitted = self._problem.fitted(guesses, evidence, self._effort)
        return [
            _Fit(guess.at(own.values.tolist()), evidence, own, own.nats + self._problem.cost(guess))
            for guess, own in zip(guesses, fitted.each(), strict=True)
            if own.nats < np.inf
        ]

    def _reweighed(self, fit: _Fit) -> _Fit:
        """Weights follow the curve, since those that follow the targets would pull it down."""
        observations = self._observations
        for _ in range(_REWEIGHINGS * (len(self._noises) > 1)):
            levels = self.predictions(self._problem.lowered(fit.guess))
            noise = likeliest(self._noises, observations, levels)
            if not (noise.power or fit.evidence.noise.power):
                break
            evidence = Evidence(observations, self._devices, noise, levels)
            fit = next(iter(self._fits([fit.guess], evidence)), fit)
        return fit

    def _plainest(self, fit: _Fit) -> _Fit:
        is_close = fit.evidence.error(float(fit.fitted.misfit)) < _WORTH_SNAPPING
        for _ in range(_MOST_SNAPS * is_close):
            plainer = map(
                self._problem.admitted, plainer_guesses(fit.guess, fit.fitted.information)
            )
            rivals = self._fits(list(filter(None, plainer)), fit.evidence)
            if (best := min([fit, *rivals], key=lambda each: each.nats)) is fit:
                break
            fit = best
        return fit

    def _law(self, fit: _Fit) -> Law | None:
        problem, (guess, evidence, fitted, nats) = self._problem, fit
        guess, most_misfit = guess.normal(), fitted.misfit + _ROUNDING_NATS
        for shapes in (tuple(map(usual, guess.shapes)), guess.shapes):
            curve = problem.form.lowered(shapes, guess.values, as_written=True)
            written = evidence.measured(curve)
            if written.misfit <= most_misfit and problem.limits.has_room_for(curve):
                break
        else:
            return None
        values, information = curve.values, written.information
        # A form's constants are what the user asked for, so they keep their digits.
        roundings = (
            (
                rounded_in_turn(values, covariance_from(information)),
                rounded_apart(values, information),
            )
            if problem.form.is_open
            else ()
        )
        shorter = (curve._replace(values=each) for each in roundings)
        curve = next((c for c in shorter if evidence.measured(c).misfit <= most_misfit), curve)
        pole_cost, has_pole = problem.poles(guess)
        free = max(self._observations.count - len(values), 1) * self._observations.copies
        law = Law(
            guess,
            curve,
            information.ravel(),
            evidence.noise,
            float(nats + pole_cost),
            float(fitted.misfit),
            evidence.error(float(fitted.misfit)),
            evidence.is_exact(float(fitted.misfit)),
            has_pole,
            float(fitted.losses / free) if self._observations.sigma else None,
        )
        return self._with_honest_error(law) if self._leaves_out else law

    def _with_honest_error(self, law: Law) -> Law:
        observations = self._observations
        levels = self.predictions(law.curve)
        residuals = (levels - observations.target) / observations.unit
        own, honest = (
            np.sqrt(np.average(each**2, weights=observations.weights))
            for each in (
                residuals,
                residuals / (1 - law.leverages(observations, levels, self._devices)),
            )
        )
        optimism = float(honest / own) if own else 1.0
        return replace(law, honest_rmse=float(honest * observations.unit), optimism=optimism)
