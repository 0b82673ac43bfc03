"""Finds the periods of a series in its periodogram."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import next_fast_len, rfft

MOST_HARMONICS = 12  # of one season
_LEAST_CYCLES = 3  # fewer cannot be told from a bend in the trend
_MOST_PERIODS = 3
_MOST_STEPS = 2**15
_FINE_CELLS = 4  # to a step of time, so that uneven times land near where they are
_FINE_BINS = 4  # to a frequency that the span resolves
_NEIGHBOURS = 41  # resolved frequencies, whose median is the noise under a peak
# Noise passes p times its median power with probability 2^-p.
_PEAK, _HARMONIC = 20, 8
_LEAST_SHARE = 0.02  # of the variance, for a period to be worth having
_MOST_OVERTONE = 7  # the highest peak may be this harmonic of the period, as a day is of a week
_SNAP = 0.2  # cycles by which a round period may drift from the peak over the whole span


def usual_step(times: np.ndarray) -> float:
    return float(np.median(np.diff(np.unique(times))))


def find_periods(times: np.ndarray, residuals: np.ndarray, known: Sequence[float]) -> list[float]:
    """The further periods that stand out from the noise, strongest first. `times` ascend."""
    span = np.ptp(times)
    steps = min(span / usual_step(times), _MOST_STEPS)
    cells = np.rint((times - times.min()) / span * steps * _FINE_CELLS).astype(np.intp)
    length = next_fast_len(int(_FINE_BINS * (cells.max() + 1)))
    power = np.abs(rfft(np.bincount(cells, residuals), length)) ** 2
    cycles = np.arange(len(power)) * (steps * _FINE_CELLS / length)  # in the span
    power, cycles = (each[cycles <= steps / 2 + 1] for each in (power, cycles))
    mirrored = np.pad(power[::_FINE_BINS], _NEIGHBOURS // 2, "reflect")
    noise = np.median(sliding_window_view(mirrored, _NEIGHBOURS), axis=1)
    prominence = power / (np.repeat(noise, _FINE_BINS)[: len(power)] + 1e-12 * power.max() + 1e-300)

    def support(peak: float, overtone: int) -> float:
        """For the peak's being that harmonic: how many of the others are present, and absent."""
        orders = [order for order in range(1, _MOST_OVERTONE) if order % overtone]
        harmonics = peak / overtone * np.array(orders)
        harmonics = harmonics[harmonics <= cycles[-1]]
        leakage = np.interp(peak, cycles, power) / (np.pi * (harmonics - peak)) ** 2
        present = np.interp(harmonics, cycles, prominence) > _HARMONIC
        present &= np.interp(harmonics, cycles, power) > 3 * leakage
        return present.sum() - (~present).sum() / 2 - (overtone > 1) / 2

    periods: list[float] = []
    unexplained = (cycles >= _LEAST_CYCLES) & (prominence > _PEAK)
    unexplained &= 2 * power > _LEAST_SHARE * len(times) * (residuals @ residuals)
    for period in known:
        unexplained &= ~_near_harmonics(cycles, span / period)
    while unexplained.any() and len(periods) < _MOST_PERIODS:
        peak = _summit(cycles, power, int(np.argmax(power * unexplained)))
        if not _persists(times, residuals, span / peak):
            unexplained &= np.abs(cycles - peak) > 1
            continue
        # Of the fundamentals that the peak could belong to, the one with most harmonics present.
        overtones = range(1, min(_MOST_OVERTONE, int(peak / (_LEAST_CYCLES - 1))) + 1)
        supports = [support(peak, overtone) for overtone in overtones]
        fundamental = peak / overtones[int(np.argmax(supports))]
        periods.append(_rounded(span / fundamental, times, _SNAP / peak))
        unexplained &= ~_near_harmonics(cycles, fundamental) & (np.abs(cycles - peak) > 1)
    return periods


def _near_harmonics(cycles: np.ndarray, fundamental: float) -> np.ndarray:
    """A season whose strength changes has side peaks, which are no periods of their own."""
    nearest = np.rint(cycles / fundamental).clip(1, MOST_HARMONICS) * fundamental
    return np.abs(cycles - nearest) < max(1.5, 0.02 * fundamental)


def _persists(times: np.ndarray, residuals: np.ndarray, period: float) -> bool:
    """Whether each quarter of the rows shows the wave, in step with the whole."""
    products = residuals * np.exp(2j * np.pi * (times - times[0]) / period)
    quarters = np.array([part.mean() for part in np.array_split(products, 4)])
    return bool(((quarters / quarters.mean()).real > 0.3).all())


def _summit(cycles: np.ndarray, power: np.ndarray, at: int) -> float:
    """Between bins, by the parabola through the highest three."""
    before, here, after = power[np.clip([at - 1, at, at + 1], 0, len(power) - 1)]
    bend = before - 2 * here + after
    shift = np.clip((before - after) / (2 * bend), -0.5, 0.5) if bend < 0 else 0.0
    return float(cycles[at] + shift * cycles[1])


def _rounded(period: float, times: np.ndarray, tolerance: float) -> float:
    """A round number in the times' own units, or a whole number of steps, if one is that near."""
    mean_step = np.ptp(times) / (len(np.unique(times)) - 1)
    for plain in (float(f"{period:.1g}"), np.rint(period / mean_step) * mean_step):
        if abs(plain - period) <= tolerance * period:
            return float(plain)
    return period
