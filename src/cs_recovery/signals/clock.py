"""Turns stamps into steps, so that a sample that never came counts as one that was lost."""

from __future__ import annotations

import math

import numpy as np

_INTERVALS = 64


class Clock:
    def __init__(self) -> None:
        self._intervals = np.empty(_INTERVALS)
        self._count = 0
        self._period = math.inf
        self.reset()

    def reset(self) -> None:
        self._time = math.nan

    def advance(self, t: float) -> int:
        """The number of periods since the last sample: at least one."""
        interval, self._time = t - self._time, t
        if not 0 < interval < math.inf:
            return 1
        self._intervals[self._count % _INTERVALS] = interval
        self._count += 1
        periods = interval / self._period
        return 1 if periods < 1.6 else round(min(periods, 1e6))

    def learn(self) -> None:
        """Estimate the period again, now and then."""
        count = self._count
        if count == 0 or (count > 16 and count % _INTERVALS):
            return
        intervals = np.sort(self._intervals[:count])
        short = intervals[len(intervals) // 16]
        period = float(intervals[(intervals > 0.6 * short) & (intervals < 1.5 * short)].mean())
        # Losses leave whole multiples of the period. Stamps that are merely uneven do not.
        multiples = intervals[intervals < 4.5 * period] / period
        regular = np.abs(multiples - np.rint(multiples)).mean() < 0.15
        typical = float(intervals[: len(intervals) - len(intervals) // 16].mean())
        self._period = period if regular and typical < 12 * period else typical
