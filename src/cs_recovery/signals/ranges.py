"""The values that each channel takes: its range, its hard limits, and whether it wraps."""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from cs_recovery.signals.history import RANGE_MARGIN, Floats

_LOW, _HIGH, _FLOOR, _CEILING, _PERIOD, _LAST, _RUN_START, _RUN, _STEP, _SHIFT = range(10)
# Beyond this a square would overflow, so the experts treat the reading as absent.
_HUGE = 1e100
# A channel wraps if it crosses much of its range in at least this many steps and then jumps back.
_SMOOTH_READINGS = 3


class Ranges:
    def __init__(self, channels: int) -> None:
        #: The first rows are the lowest and highest reading, then the bounds of a fill.
        self.limits = np.full((10, channels), np.nan)
        #: The newest sample, with NaN for what the experts cannot use.
        self.sample = np.full(channels, np.nan)
        #: Whether any channel has been seen to wrap.
        self.wraps = False

    def reset(self) -> None:
        self.limits[_LAST] = np.nan

    def observe(self, values: Floats, expected: Floats) -> list[tuple[int, float]]:
        """Take a sample. Returns the channels that wrapped, each with the size of its jump."""
        if not _observe(values, expected, self.limits, self.sample):
            return []
        self.wraps = True
        shifts = self.limits[_SHIFT]
        return [(int(channel), shifts[channel]) for channel in np.flatnonzero(shifts)]

    def fold(self, estimates: Floats) -> None:
        """Bring estimates that have passed the end of a wrapping channel back to its start."""
        low, high, period = self.limits[_LOW], self.limits[_HIGH], self.limits[_PERIOD]
        turns = np.rint((estimates - (low + high) / 2) / period)
        np.clip(estimates - turns * period, low, high, out=estimates, where=period > 0)


@njit(cache=True, error_model="numpy")
def _observe(values: Floats, expected: Floats, limits: Floats, sample: Floats) -> bool:
    wrapped = False
    for c in range(len(values)):
        value = values[c]
        limits[_SHIFT, c] = 0.0
        if not abs(value) < _HUGE:
            sample[c] = np.nan
            continue
        sample[c] = value
        low, high, last = limits[_LOW, c], limits[_HIGH, c], limits[_LAST, c]
        limits[_LOW, c] = low if low < value else value
        limits[_HIGH, c] = high if high > value else value
        limits[_LAST, c] = value
        width = limits[_HIGH, c] - limits[_LOW, c]
        jump, period = value - last, limits[_PERIOD, c]
        if width > 1.25 * period:
            period = np.nan
        # The jump that is left after the motion that was expected.
        leap = value - expected[c]
        if period > 0:
            turns = np.rint(leap / period)
            if abs(turns) > 0:
                left = abs(leap - turns * period)
                if left > 0.25 * period and abs(expected[c] - last) < 0.05 * period:
                    period = np.nan
                else:
                    if left < 0.05 * period:
                        period += 0.2 * (leap / turns - period)
                    period = max(period, width)
                    limits[_SHIFT, c] = turns * period
        elif abs(jump) > 0.7 * width:
            run = last - limits[_RUN_START, c]
            smooth = limits[_RUN, c] >= _SMOOTH_READINGS and limits[_STEP, c] < 0.4 * abs(run)
            onward = (expected[c] - last) * jump < 0
            if smooth and onward and run * jump < 0 and abs(run) > 0.4 * width:
                period = max(abs(leap), width)
                limits[_SHIFT, c] = math.copysign(period, jump)
        wrapped |= limits[_SHIFT, c] != 0
        limits[_PERIOD, c] = period
        # A run is a stretch of readings that move one way.
        if math.isnan(jump) or jump * (last - limits[_RUN_START, c]) < -0.01 * width * width:
            limits[_RUN_START, c], limits[_RUN, c], limits[_STEP, c] = value, 0.0, 0.0
        else:
            limits[_RUN, c] += 1
            limits[_STEP, c] = max(limits[_STEP, c], abs(jump))
        # An extreme that is reached twice, exactly, is a hard limit: a flag, or a saturation.
        margin = 8 * period if period > 0 else RANGE_MARGIN * width
        if value == low and jump != 0 and not period > 0:
            limits[_FLOOR, c] = low
        elif limits[_FLOOR, c] != limits[_LOW, c] or low == high or period > 0:
            limits[_FLOOR, c] = limits[_LOW, c] - margin
        if value == high and jump != 0 and not period > 0:
            limits[_CEILING, c] = high
        elif limits[_CEILING, c] != limits[_HIGH, c] or low == high or period > 0:
            limits[_CEILING, c] = limits[_HIGH, c] + margin
    return wrapped
