"""A chain's terms: programs, each held to the range that it had on the training rows."""

from typing import NamedTuple

import numpy as np

from flashd.backends.frame import Frame
from flashd.evolution.shape import pick
from flashd.programs.primitives import CONSTANT, MAX, MIN, MUL, SUB
from flashd.programs.program import Programs, constants

_LARGEST_SQUARE = 1e20  # of a term's sum, so that float32 holds its products


class Terms(NamedTuple):
    programs: Programs
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray

    @staticmethod
    def none() -> Terms:
        return Terms(Programs.of([]), np.empty(0), np.empty(0), np.empty(0))

    @staticmethod
    def measured(programs: Programs, frame: Frame) -> Terms:
        """Those of the programs that are finite and vary on a frame's rows."""
        sums = frame.moments(programs, (0,), extremes=True)
        with np.errstate(invalid="ignore"):
            size = np.maximum(np.abs(sums.low), np.abs(sums.high))
            varies = sums.high - sums.low > np.maximum(1e-3 * size, 1e-6)
            usable = np.flatnonzero(varies & (sums.square < _LARGEST_SQUARE))
            return Terms(programs, sums.low, sums.high, sums.shift + sums.total / frame.rows).take(
                usable
            )

    @property
    def number(self) -> int:
        return self.programs.number

    @property
    def scale(self) -> np.ndarray:
        return 1 / (self.high - self.low)

    def take(self, indices: np.ndarray) -> Terms:
        return Terms(pick(self.programs, indices), *(each[indices] for each in self[1:]))

    def remeasured(self, frame: Frame) -> Terms:
        """With ranges that take in a frame's rows too."""
        sums = frame.moments(self.programs, (0,), extremes=True)
        is_tame = sums.square < _LARGEST_SQUARE
        low = np.where(is_tame, np.fmin(self.low, sums.low), self.low)
        return self._replace(
            low=low, high=np.where(is_tame, np.fmax(self.high, sums.high), self.high)
        )

    def joined(self, other: Terms) -> Terms:
        details = (np.concatenate(pair) for pair in zip(self[1:], other[1:], strict=True))
        return Terms(Programs.joined([self.programs, other.programs]), *details)

    def clamped(self) -> Programs:
        return self.programs.followed_by(
            (CONSTANT, self.low), (MAX, 0), (CONSTANT, self.high), (MIN, 0)
        )

    def normalised(self) -> Programs:
        """Centred, and with a range of 1."""
        return self.clamped().followed_by(
            (CONSTANT, self.centre), (SUB, 0), (CONSTANT, self.scale), (MUL, 0)
        )

    def with_intercept(self) -> Programs:
        return Programs.joined([self.normalised(), constants([1.0])])
