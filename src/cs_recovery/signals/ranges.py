"""The values that each channel takes: its range, its hard limits, and whether it wraps."""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from cs_recovery.signals.gaussian import Indices
from cs_recovery.signals.history import RANGE_MARGIN, Floats

#: Rows of `Ranges.limits`: the lowest and highest reading, the bounds of an estimate, and how
#: many readings a channel has had while it has shown only two values (-1 once it shows a third).
LOW, HIGH, FLOOR, CEILING, TWO_VALUED = range(5)
_RECORDED_LOW, _RECORDED_HIGH, _PERIOD, _SUSPECTED, _SHIFT, _LAST, _LAST_STEP = range(5, 12)
# A run is a stretch of readings that move one way.
_RUN_START, _RUN_STEP, _RUN_READINGS, _RUN_STRIDE = range(12, 16)
_DOUBTED = 16
#: Beyond this a square would overflow, so the experts never see the reading.
HUGE = 1e100
# A reading this many ranges away is held, but not learned from unless the next one confirms it.
_FAR = 5.0
# A jump by one of these is a wrap at first sight. Any other period has to show itself twice.
_TURNS = (2 * math.pi, 360.0)


class Ranges:
    def __init__(self, channels: int) -> None:
        self.limits = np.full((_DOUBTED + 1, channels), np.nan)
        self.limits[TWO_VALUED] = 0.0
        #: The newest sample, with NaN for what the experts cannot use.
        self.sample = np.full(channels, np.nan)
        self._jumped = False

    def reset(self) -> None:
        self.limits[[_LAST, _DOUBTED]] = np.nan

    def recall(self, channels: Indices, low: Floats, high: Floats) -> None:
        """Count a model's recordings as shown, for each channel whose first reading agrees."""
        present = channels >= 0
        self.limits[_RECORDED_LOW, channels[present]] = low[present]
        self.limits[_RECORDED_HIGH, channels[present]] = high[present]

    def observe(self, values: Floats, step: int, expected: Floats) -> list[tuple[int, float]]:
        """Take a sample. Returns the channels that wrapped or moved far, each with its jump."""
        if not _observe(values, step, expected, self.limits, self.sample):
            return []
        self._jumped = True
        shifts = self.limits[_SHIFT]
        return [(int(channel), shifts[channel]) for channel in np.flatnonzero(shifts)]

    def fold(self, estimates: Floats) -> None:
        """Bring estimates that have passed the end of a wrapping channel back to its start."""
        if self._jumped:
            _fold(estimates, self.limits)


@njit(cache=True)
def _fold(estimates: Floats, limits: Floats) -> None:
    for c in range(len(estimates)):
        low, high, period = limits[LOW, c], limits[HIGH, c], limits[_PERIOD, c]
        if period > 0 and not math.isnan(estimates[c]):
            turns = np.rint((estimates[c] - (low + high) / 2) / period)
            estimates[c] = min(max(estimates[c] - turns * period, low), high)


@njit(cache=True, error_model="numpy")
def _find_period(limits: Floats, c: int, value: float, step: int) -> float:
    """The period, if this jump across the range reveals one, or else NaN."""
    last, width = limits[_LAST, c], limits[HIGH, c] - limits[LOW, c]
    run = last - limits[_RUN_START, c]
    motion = 0.0
    if run:
        motion = (
            run * (step - limits[_LAST_STEP, c]) / (limits[_LAST_STEP, c] - limits[_RUN_STEP, c])
        )
    leap = abs(value - last - motion)
    for turn in _TURNS:
        signed = max(-limits[LOW, c], limits[HIGH, c]) < 0.501 * turn
        unsigned = limits[LOW, c] >= 0 and limits[HIGH, c] < 1.001 * turn
        if (signed or unsigned) and abs(leap / turn - 1) < 0.02 and abs(motion) < 0.3 * turn:
            return turn
    # It crossed much of its range in small steps, and was back at the start far too soon.
    smooth = limits[_RUN_READINGS, c] >= 3 and limits[_RUN_STRIDE, c] < 0.5 * abs(run)
    crossed = abs(run) > 0.4 * width and run * (value - last) < 0
    if smooth and crossed and abs(motion) < 0.3 * width and leap > 0.95 * width:
        suspected, limits[_SUSPECTED, c] = limits[_SUSPECTED, c], leap
        if abs(leap / suspected - 1) < 0.05:
            return max(leap, width)
    return np.nan


@njit(cache=True, error_model="numpy")
def _track_wrap(limits: Floats, c: int, value: float, step: int, expected: float) -> None:
    last, width = limits[_LAST, c], limits[HIGH, c] - limits[LOW, c]
    jump, period = value - last, limits[_PERIOD, c]
    if math.isnan(period) and abs(jump) > 0.6 * width:
        period, expected = _find_period(limits, c, value, step), last
    elif period > 0 and not math.isnan(jump):
        turns = np.rint((value - expected) / period)
        left = abs(value - expected - turns * period) / period
        if width > 1.1 * period or (left > 0.3 and abs(expected - last) < 0.02 * period):
            period = limits[_SUSPECTED, c] = np.nan  # It jumps in other ways too.
        elif turns and left < 0.05 and period not in _TURNS:
            period = max(period + 0.2 * ((value - expected) / turns - period), width)
    if period > 0 and not math.isnan(jump):
        limits[_SHIFT, c] = np.rint((value - expected) / period) * period
    limits[_PERIOD, c] = period
    if not jump or not jump * np.sign(last - limits[_RUN_START, c]) > -0.01 * width:
        limits[_RUN_START, c], limits[_RUN_STEP, c] = value, step
        limits[_RUN_READINGS, c] = limits[_RUN_STRIDE, c] = 0.0
    else:
        limits[_RUN_READINGS, c] += 1
        limits[_RUN_STRIDE, c] = max(limits[_RUN_STRIDE, c], abs(jump))


@njit(cache=True, error_model="numpy")
def _observe(values: Floats, step: int, expected: Floats, limits: Floats, sample: Floats) -> bool:
    jumped = False
    for c in range(len(values)):
        value = values[c]
        limits[_SHIFT, c] = 0.0
        sample[c] = np.nan
        if not math.isfinite(value):
            continue
        low, high = limits[LOW, c], limits[HIGH, c]
        last, doubted = limits[_LAST, c], limits[_DOUBTED, c]
        far = max(low - value, value - high) > _FAR * (high - low) > 0 and not math.isnan(last)
        if abs(value) > HUGE or (far and math.isnan(doubted)):
            limits[_DOUBTED, c] = limits[FLOOR, c] = limits[CEILING, c] = value
            continue
        sample[c], limits[_DOUBTED, c] = value, np.nan
        if math.isnan(low):
            low, high = limits[_RECORDED_LOW, c], limits[_RECORDED_HIGH, c]
            if not abs(value - (low + high) / 2) <= (0.5 + RANGE_MARGIN) * (high - low):
                low = high = value
        limits[LOW, c], limits[HIGH, c] = min(low, value), max(high, value)
        if low < high and limits[TWO_VALUED, c] >= 0:
            limits[TWO_VALUED, c] = limits[TWO_VALUED, c] + 1 if value in (low, high) else -1
        _track_wrap(limits, c, value, step, expected[c])
        if far and abs(value - doubted) < abs(value - last) and not limits[_SHIFT, c]:
            limits[_SHIFT, c] = doubted - last
        jumped |= limits[_SHIFT, c] != 0
        limits[_LAST, c], limits[_LAST_STEP, c] = value, step
        if limits[_PERIOD, c] > 0:
            limits[FLOOR, c], limits[CEILING, c] = -HUGE, HUGE  # `fold` bounds it instead.
            continue
        # An extreme that is reached twice, exactly, is a hard limit: a flag, or a saturation.
        margin = RANGE_MARGIN * (limits[HIGH, c] - limits[LOW, c])
        hard = value == low or limits[FLOOR, c] == limits[LOW, c]
        limits[FLOOR, c] = limits[LOW, c] - (0.0 if hard and low < high else margin)
        hard = value == high or limits[CEILING, c] == limits[HIGH, c]
        limits[CEILING, c] = limits[HIGH, c] + (0.0 if hard and low < high else margin)
    return jumped
