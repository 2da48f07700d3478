"""Piecewise cubic Hermite interpolation (Fritsch and Butland), with SciPy's end conditions."""

from __future__ import annotations

import math

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from cs_recovery.signals.history import Floats
from cs_recovery.signals.method import Method


class Pchip(Method):
    """Continues each channel's last cubic piece, within the range of its window."""

    def estimate(self, control: Floats | None) -> None:
        _extrapolate(self.history.times, self.history.samples, self.guess)


def interpolate(times: ArrayLike, samples: ArrayLike, at: ArrayLike) -> Floats:
    """The curve that `pchip` fits to one channel, at the times `at`. NaN samples are skipped.

    Between the samples it equals SciPy's `PchipInterpolator`. Outside them it is that curve
    clipped to their range.
    """
    times, samples, at = (np.array(a, np.float64, ndmin=1) for a in (times, samples, at))
    if times.ndim != 1 or times.shape != samples.shape or not np.all(np.diff(times) >= 0):
        raise ValueError("times must be sorted, with one for each sample.")
    return _interpolate(times, samples.reshape(-1, 1), at.ravel()).reshape(at.shape)


@njit(cache=True)
def _knots(times: Floats, samples: Floats, channel: int, x: Floats, y: Floats) -> int:
    """Gather the readings of one channel. Of two with the same stamp, the later counts."""
    count = 0
    for i in range(len(times)):
        if math.isfinite(samples[i, channel]):
            if count and times[i] == x[count - 1]:
                count -= 1
            x[count], y[count] = times[i], samples[i, channel]
            count += 1
    return count


@njit(cache=True, error_model="numpy")
def _slope(x: Floats, y: Floats, count: int, k: int) -> float:
    if count == 2:
        return (y[1] - y[0]) / (x[1] - x[0])
    middle = min(max(k, 1), count - 2)
    h0, h1 = x[middle] - x[middle - 1], x[middle + 1] - x[middle]
    m0, m1 = (y[middle] - y[middle - 1]) / h0, (y[middle + 1] - y[middle]) / h1
    if k == middle:
        if np.sign(m0) * np.sign(m1) <= 0:
            return 0.0
        return 3 * (h0 + h1) / ((2 * h1 + h0) / m0 + (h1 + 2 * h0) / m1)
    if k > middle:
        h0, h1, m0, m1 = h1, h0, m1, m0
    slope = ((2 * h0 + h1) * m0 - h0 * m1) / (h0 + h1)
    if np.sign(slope) != np.sign(m0):
        return 0.0
    if np.sign(m0) != np.sign(m1) and abs(slope) > 3 * abs(m0):
        return 3 * m0
    return slope


@njit(cache=True, error_model="numpy")
def _evaluate(x: Floats, y: Floats, count: int, t: float) -> float:
    if count < 2:
        return y[0] if count else np.nan
    k, after = 0, count - 1
    while after - k > 1:
        middle = (k + after) // 2
        k, after = (middle, after) if x[middle] <= t else (k, middle)
    width, rise = x[k + 1] - x[k], y[k + 1] - y[k]
    left, right = width * _slope(x, y, count, k), width * _slope(x, y, count, k + 1)
    u = (t - x[k]) / width
    value = y[k] + u * (left + u * (3 * rise - 2 * left - right + u * (left + right - 2 * rise)))
    if 0 <= u <= 1:
        return value
    low = high = y[0]
    for i in range(1, count):
        low, high = min(low, y[i]), max(high, y[i])
    return min(max(value, low), high)


@njit(cache=True)
def _extrapolate(times: Floats, samples: Floats, guess: Floats) -> None:
    x, y = np.empty(len(times)), np.empty(len(times))
    for channel in range(samples.shape[1]):
        if math.isnan(samples[-1, channel]):
            guess[0, channel] = _evaluate(x, y, _knots(times, samples, channel, x, y), times[-1])


@njit(cache=True)
def _interpolate(times: Floats, samples: Floats, at: Floats) -> Floats:
    x, y, curve = np.empty(len(times)), np.empty(len(times)), np.empty(len(at))
    count = _knots(times, samples, 0, x, y)
    for i in range(len(at)):
        curve[i] = _evaluate(x, y, count, at[i])
    return curve
