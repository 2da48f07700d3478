"""Each channel on its own: a regression on its recent lines and averages, for each gap length.

Any earlier reading can stand in for the last one, so long gaps are learned before one occurs.
"""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from cs_recovery.signals.gaussian import REORDER, Indices
from cs_recovery.signals.history import Floats

#: Gaps fall into buckets of 1, 2, up to 4, 8 and 16 steps, and longer.
BUCKETS = 6

# The share of its weight that each line keeps at a new reading.
_RETENTION = (0.25, 0.65, 0.88, 0.98)
_WEIGHT, _MEAN_TIME, _MEAN, _TIME_SQUARES, _PRODUCTS = range(5)
# A snapshot holds the features, of which the first `_SLOPES` are per second, and then the reading.
_SLOPES, _FEATURES = 3, 8
_VALUE, _TIME, _STEP = range(_FEATURES, _FEATURES + 3)
_SNAPSHOTS = 32
_REHEARSED = (2, 3, 6, 12, 4, 24)
# A regression's last row holds its weights; the row before, these running figures.
_COUNT, _SIZE, _HOLD_ERROR, _ERROR, _GAP = range(5)
_MEMORY = 400.0
_RIDGE = 4.0
_OUTLIER = 100.0


class Trends:
    """Writes two opinions, each a mean and a variance: that of holding, and its own."""

    def __init__(self, channels: int, opinions: Floats) -> None:
        self._opinions = opinions
        self._lines = np.zeros((channels, len(_RETENTION), 5))
        self._snapshots = np.zeros((channels, _SNAPSHOTS, _STEP + 1))
        self._readings = np.zeros(channels, np.int64)
        self._regressions = np.zeros((channels, BUCKETS, _FEATURES + 3, _FEATURES + 1))
        #: The bucket of each channel's present gap.
        self.buckets = np.zeros(channels, np.int64)

    def reset(self) -> None:
        self._lines.fill(0.0)
        self._readings.fill(0)

    def shift(self, channel: int, amount: float) -> None:
        self._lines[channel, :, _MEAN] += amount
        self._snapshots[channel, :, _VALUE] += amount

    def estimate(self, t: float, step: int) -> None:
        _estimate(
            t,
            step,
            self._snapshots,
            self._readings,
            self._regressions,
            self.buckets,
            self._opinions,
        )

    def learn(self, sample: Floats, t: float, step: int) -> None:
        _learn(sample, t, step, self._lines, self._snapshots, self._readings, self._regressions)


@njit(cache=True)
def _bucket(gap: float) -> int:
    bucket = 0
    while bucket < BUCKETS - 1 and gap > 1 << bucket:
        bucket += 1
    return bucket


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _estimate(
    t: float,
    step: int,
    snapshots: Floats,
    readings: Indices,
    regressions: Floats,
    buckets: Indices,
    opinions: Floats,
) -> None:
    for c in range(len(readings)):
        if readings[c] == 0:
            opinions[0, 0, c] = opinions[1, 0, c] = np.nan
            continue
        last = (readings[c] - 1) % _SNAPSHOTS
        gap = step - snapshots[c, last, _STEP]
        buckets[c] = bucket = _bucket(gap)
        while bucket > 0 and regressions[c, bucket, -2, _COUNT] == 0:
            bucket -= 1
        usual = regressions[c, bucket, -2, _GAP]
        # A trend is not followed much further than it has been checked.
        reach = (t - snapshots[c, last, _TIME]) * min(1.0, 2 * usual / gap)
        change = 0.0
        for i in range(_FEATURES):
            feature = snapshots[c, last, i] * (reach if i < _SLOPES else 1.0)
            change += regressions[c, bucket, -1, i] * feature
        hold_variance = regressions[c, bucket, -2, _HOLD_ERROR] * gap / usual
        # A spike makes a steep slope. Only a return to the average may be unusually large.
        limit, back = 3 * math.sqrt(hold_variance), snapshots[c, last, _FEATURES - 1]
        if limit >= 0:
            change = min(max(change, min(back, -limit)), max(back, limit))
        opinions[0, 0, c] = snapshots[c, last, _VALUE]
        opinions[1, 0, c] = snapshots[c, last, _VALUE] + change
        opinions[0, 1, c] = hold_variance
        opinions[1, 1, c] = regressions[c, bucket, -2, _ERROR] * gap / usual


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _regress(regression: Floats, row: Floats, gap: float, factor: Floats) -> None:
    """Add `row`, the features and then the change that followed, and solve again."""
    error, size = row[_FEATURES], 0.0
    for i in range(_FEATURES + 1):
        size += row[i] ** 2
    for i in range(_FEATURES):
        error -= regression[-1, i] * row[i]
    regression[-2, _COUNT] += 1
    count = regression[-2, _COUNT]
    rate = 1 / min(count, _MEMORY)
    regression[-2, _GAP] += rate * (gap - regression[-2, _GAP])
    usual = regression[-2, _SIZE]
    weight = _OUTLIER * usual / size if size > _OUTLIER * usual > 0 else 1.0
    regression[-2, _SIZE] += rate * (weight * size - usual)
    quick = max(rate, 0.02)
    regression[-2, _HOLD_ERROR] += quick * (weight * row[-1] ** 2 - regression[-2, _HOLD_ERROR])
    regression[-2, _ERROR] += quick * (weight * error**2 - regression[-2, _ERROR])
    for i in range(_FEATURES + 1):
        for j in range(_FEATURES + 1):
            regression[i, j] += rate * (weight * row[i] * row[j] - regression[i, j])
    if (count > 32 and count % 4) or not regression[-2, _HOLD_ERROR] > 0:
        return
    # The less of the change is explained, the more the weights shrink.
    ridge = 1e-6 + _RIDGE * rate * min(regression[-2, _ERROR] / regression[-2, _HOLD_ERROR], 1.0)
    for i in range(_FEATURES):
        for j in range(_FEATURES + 1):
            factor[i, j] = regression[i, j]
        factor[i, i] = regression[i, i] * (1 + ridge) + ridge * 1e-3 * regression[-2, _HOLD_ERROR]
    for p in range(_FEATURES):
        inverse = 1 / factor[p, p]
        for i in range(_FEATURES):
            multiple = 0.0 if i == p else factor[i, p] * inverse
            for j in range(_FEATURES + 1):
                factor[i, j] -= multiple * factor[p, j]
    for i in range(_FEATURES):
        solution = factor[i, _FEATURES] / factor[i, i]
        regression[-1, i] = solution if math.isfinite(solution) else 0.0


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _learn(
    sample: Floats,
    t: float,
    step: int,
    lines: Floats,
    snapshots: Floats,
    readings: Indices,
    regressions: Floats,
) -> None:
    row, factor = np.empty(_FEATURES + 1), np.empty((_FEATURES, _FEATURES + 1))
    for c in range(len(sample)):
        value, count = sample[c], readings[c]
        if math.isnan(value):
            continue
        for back in (1, _REHEARSED[count % len(_REHEARSED)]):
            if back <= count:
                then = (count - back) % _SNAPSHOTS
                age, gap = t - snapshots[c, then, _TIME], step - snapshots[c, then, _STEP]
                for i in range(_FEATURES):
                    row[i] = snapshots[c, then, i] * (age if i < _SLOPES else 1.0)
                row[_FEATURES] = value - snapshots[c, then, _VALUE]
                _regress(regressions[c, _bucket(gap)], row, gap, factor)
        snapshot = snapshots[c, count % _SNAPSHOTS]
        snapshot[_VALUE], snapshot[_TIME], snapshot[_STEP] = value, t, step
        readings[c] += 1
        for k in range(len(_RETENTION)):
            line, keep = lines[c, k], _RETENTION[k]
            line[_WEIGHT] = keep * line[_WEIGHT] + 1
            share = 1 / line[_WEIGHT]
            later, higher = t - line[_MEAN_TIME], value - line[_MEAN]
            line[_MEAN_TIME] += share * later
            line[_MEAN] += share * higher
            line[_TIME_SQUARES] = keep * line[_TIME_SQUARES] + (1 - share) * later * later
            line[_PRODUCTS] = keep * line[_PRODUCTS] + (1 - share) * later * higher
            if k < _SLOPES:
                slope = line[_PRODUCTS] / line[_TIME_SQUARES] if line[_TIME_SQUARES] > 0 else 0.0
                snapshot[k] = slope
                snapshot[_SLOPES + k] = line[_MEAN] + slope * (t - line[_MEAN_TIME]) - value
            if k >= 2:
                snapshot[2 * _SLOPES + k - 2] = line[_MEAN] - value
