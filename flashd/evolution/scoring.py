"""Scores programs on one sample of rows, each program at most once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flashd.backends.frame import Frame, Moments
from flashd.evolution.fitness import Objective, TargetSums, errors_of
from flashd.evolution.shape import pick
from flashd.jit import jit
from flashd.programs.defined import expanded
from flashd.programs.monotone import Directions
from flashd.programs.program import Programs, variables

_MOST_REMEMBERED = 1 << 21


class Roles(NamedTuple):
    """Which columns of a frame hold what."""

    target: int  # centred, so that float32 sums keep their digits
    weight: int | None
    raw_target: int = -1  # for absolute error
    basis: tuple[int, ...] = ()  # orthonormal columns that correlation projects out


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of a generation: a window of the frame for each subpopulation."""

    frame: Frame
    roles: Roles
    windows: tuple[tuple[int, int], ...]
    shrinkage: float = 0.0  # for Objective.SHRUNK
    outer: int | None = None  # a unary primitive that every output passes through
    bodies: Programs | None = None  # of the user's own operators
    directions: Directions | None = None  # of the inputs, if a term may move only one way

    def plain(self, programs: Programs) -> Programs:
        """In primitives alone."""
        return programs if self.bodies is None else expanded(programs, self.bodies)


class Scorer:
    def __init__(self, sample: Sample, objectives: tuple[Objective, ...], expected: int) -> None:
        """`expected` is about how many programs it will be asked to score."""
        single_row = any(stop - start == 1 for start, stop in sample.windows)
        self.sample = sample
        objectives = (Objective.ABSOLUTE,) if single_row else objectives
        self._objectives = np.array(objectives, np.int64)
        self._windows = np.array(sample.windows, np.int64)
        roles = sample.roles
        self._absolute = Objective.ABSOLUTE in objectives
        self._extremes = Objective.SCALED_MSE in objectives or Objective.SHRUNK in objectives
        self._targets = (roles.raw_target,) if self._absolute else (roles.target, *roles.basis)
        self._target = self._describe_target()
        self._forget(min(expected, _MOST_REMEMBERED))

    def _forget(self, room: int) -> None:
        size = 2 << int(room).bit_length()
        self._keys, self._room = np.zeros(size, np.uint64), size // 2
        self._errors = np.empty((len(self._objectives), size))

    def _moments(self, programs: Programs, demes: np.ndarray) -> Moments:
        sample = self.sample
        return sample.frame.moments(
            programs,
            self._targets,
            sample.roles.weight,
            self._windows.take(demes, axis=0) if len(self._windows) > 1 else sample.windows[0],
            extremes=self._extremes,
            absolute=self._absolute,
        )

    def _describe_target(self) -> TargetSums:
        weight, demes = self.sample.roles.weight, np.arange(len(self._windows))
        rows = np.diff(self._windows)[:, 0].astype(np.float64)
        if weight is not None:
            ones = variables([weight] * len(demes))
            w = self.sample.frame.moments(ones, (weight,), None, self._windows)
            rows = w.total + w.shift * rows
        y = self._moments(variables([self._targets[0]] * len(demes)), demes)
        mean = y.total / rows
        return TargetSums(rows, y.shift + mean, y.square / rows - mean**2, y.low, y.high)

    def errors(self, programs: Programs, fingerprints: np.ndarray, demes: np.ndarray) -> np.ndarray:
        """Float64 [objective, program]."""
        if len(fingerprints) > self._room:
            self._forget(max(len(fingerprints), len(self._keys) // 4))
        slots, fresh = _look_up(self._keys, fingerprints, demes)
        if len(fresh):
            self._room -= len(fresh)
            batch, demes = self.sample.plain(pick(programs, fresh)), demes[fresh]
            if self.sample.outer is not None:
                batch = batch.followed_by((self.sample.outer, 0))
            sums, shrinkage = self._moments(batch, demes), float(self.sample.shrinkage)
            errors = errors_of(self._objectives, sums, self._target, demes, shrinkage)
            if self.sample.directions:  # A term that would need the wrong sign explains nothing.
                with np.errstate(all="ignore"):
                    pull = sums.cross[:, 0] - sums.total * self._target.mean[demes]
                    is_allowed = self.sample.directions.signs(batch) * pull >= 0
                errors = np.where(is_allowed, errors, np.maximum(errors, 1.0))
            self._errors[:, slots[fresh]] = errors
        return self._errors.take(slots, axis=1)


@jit
def _look_up(
    keys: np.ndarray, fingerprints: np.ndarray, demes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each program's slot in an open hash table, and which programs have just taken theirs."""
    slots, fresh = np.empty(len(demes), np.int64), np.empty(len(demes), np.int64)
    count, mask = 0, len(keys) - 1
    for program in range(len(demes)):
        salt = np.uint64(demes[program] * 0x2545F4914F6CDD1D)
        key = (fingerprints[program] + salt) | np.uint64(1)  # 0 marks a free slot
        slot = np.int64(key >> np.uint64(1)) & mask
        while keys[slot] != 0 and keys[slot] != key:
            slot = (slot + 1) & mask
        if keys[slot] == 0:
            keys[slot], fresh[count] = key, program
            count += 1
        slots[program] = slot
    return slots, fresh[:count]
