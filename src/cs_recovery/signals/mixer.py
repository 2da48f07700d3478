"""The self-check: scores every expert on each reading, and blends those that are winning."""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from cs_recovery.signals.gaussian import REORDER, Indices
from cs_recovery.signals.history import Floats
from cs_recovery.signals.trend import BUCKETS

HOLD, TREND, LINEAR, NEURAL = range(4)
EXPERTS = 4

_HOLD_ERROR, _ERROR, _COUNT, _WIDENING = range(4)
_MEMORY = 300.0
# A score counts this much for gaps one bucket longer or shorter.
_SPILL = 0.15
# A channel starts from the scores of all channels, worth this many readings of its own.
_POOLED_READINGS = 3.0
_POOLED_MEMORY = 500.0
_WORST_ERROR = 10.0
_COVERAGE = 0.95


class Mixer:
    """Keeps the covariance of the experts' errors for each channel and gap length."""

    def __init__(self, channels: int, trust_model: bool) -> None:
        #: (expert, mean or variance, channel). A NaN mean is no opinion.
        self.opinions = np.full((EXPERTS, 2, channels), np.nan)
        self._scores = np.zeros((channels, BUCKETS, EXPERTS, EXPERTS))
        self._weights = np.zeros((channels, BUCKETS, EXPERTS))
        self._weights[:, :, NEURAL if trust_model else HOLD] = 1.0
        self._pooled = 0.5 + np.diag([0.5, 0.5, 1.0, -0.2 if trust_model else 2.0])
        self._pooled[NEURAL, :NEURAL] = self._pooled[:NEURAL, NEURAL] = 0.3
        self._scored = np.zeros(1, np.int64)
        self._records = np.zeros((channels, BUCKETS, 4))
        self._widening = np.ones(channels)

    @property
    def error_ratio(self) -> float:
        """The geometric mean, over the channels that move, of the RMSE over that of holding."""
        counts = np.minimum(self._records[:, :, _COUNT], _MEMORY)
        held = (counts * self._records[:, :, _HOLD_ERROR]).sum(axis=1)
        mixed = (counts * self._records[:, :, _ERROR]).sum(axis=1)
        moving = held > 0
        if not moving.any():
            return math.nan
        return math.exp(np.log(np.maximum(mixed[moving] / held[moving], 1e-12)).mean() / 2)

    def blend(
        self, sample: Floats, buckets: Indices, limits: Floats, guess: Floats, missing: bool
    ) -> None:
        """Write `guess` for the channels that are missing, or else for those that arrived."""
        _blend(
            sample,
            missing,
            self.opinions,
            buckets,
            self._scores,
            self._pooled,
            self._weights,
            self._widening,
            limits,
            guess,
        )

    def score(self, sample: Floats, buckets: Indices, limits: Floats, guess: Floats) -> bool:
        """Score the experts on the readings. Returns whether there were any."""
        self.blend(sample, buckets, limits, guess, False)
        return _score(
            sample,
            self.opinions,
            guess,
            buckets,
            self._scores,
            self._pooled,
            self._scored,
            self._records,
            self._widening,
        )


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _blend(
    sample: Floats,
    missing: bool,
    opinions: Floats,
    buckets: Indices,
    scores: Floats,
    pooled: Floats,
    weights: Floats,
    widening: Floats,
    limits: Floats,
    guess: Floats,
) -> None:
    gram = np.empty((EXPERTS, EXPERTS))
    for c in range(len(sample)):
        if math.isnan(sample[c]) != missing:
            continue
        if math.isnan(opinions[HOLD, 0, c]):
            guess[0, c] = guess[1, c] = np.nan
            continue
        b = buckets[c]
        for i in range(EXPERTS):
            for j in range(EXPERTS):
                gram[i, j] = scores[c, b, i, j] + _POOLED_READINGS * pooled[i, j]
        # One pass towards the convex blend of least error. It starts where the last one ended.
        for i in range(1, EXPERTS):
            for j in range(i):
                slope = 0.0
                for k in range(EXPERTS):
                    slope += (gram[j, k] - gram[i, k]) * weights[c, b, k]
                curvature = gram[i, i] + gram[j, j] - 2 * gram[i, j] + 1e-9
                move = min(max(slope / curvature, -weights[c, b, i]), weights[c, b, j])
                weights[c, b, i] += move
                weights[c, b, j] -= move
        change = variance = 0.0
        for i in range(EXPERTS):
            if not math.isfinite(opinions[i, 0, c]):
                opinions[i, 0, c] = opinions[max(i - 1, 0), 0, c]
                opinions[i, 1, c] = opinions[max(i - 1, 0), 1, c]
            opinions[i, 0, c] = min(max(opinions[i, 0, c], limits[2, c]), limits[3, c])
            if weights[c, b, i] > 0:
                change += weights[c, b, i] * (opinions[i, 0, c] - opinions[HOLD, 0, c])
                variance += weights[c, b, i] * opinions[i, 1, c]
        guess[0, c] = opinions[HOLD, 0, c] + change
        guess[1, c] = widening[c] * math.sqrt(variance)


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _score(
    sample: Floats,
    opinions: Floats,
    guess: Floats,
    buckets: Indices,
    scores: Floats,
    pooled: Floats,
    scored: Indices,
    records: Floats,
    widening: Floats,
) -> bool:
    errors, any_reading = np.empty(EXPERTS), False
    for c in range(len(sample)):
        miss = guess[0, c] - sample[c]
        if math.isnan(miss):
            continue
        any_reading = True
        record = records[c, buckets[c]]
        record[_COUNT] += 1
        rate = 1 / min(record[_COUNT], 100.0)
        held = (opinions[HOLD, 0, c] - sample[c]) ** 2
        usual = record[_HOLD_ERROR]
        weight = 400 * usual / held if held > 400 * usual > 0 else 1.0
        record[_HOLD_ERROR] += rate * (weight * held - usual)
        record[_ERROR] += rate * (weight * miss * miss - record[_ERROR])
        if guess[1, c] > 0:
            # Tracks the quantile: misses widen and hits narrow, and they balance at the coverage.
            outside = abs(miss) > 2 * guess[1, c]
            factor = 1 + 0.1 * (outside - (1 - _COVERAGE))
            widening[c] = min(max(widening[c] * factor, 0.05), 20.0)
        scale = math.sqrt(record[_HOLD_ERROR] / weight)
        if not scale > 0:
            scale = abs(miss) / _WORST_ERROR
            if not scale > 0:
                continue
        for i in range(EXPERTS):
            error = (opinions[i, 0, c] - sample[c]) / scale
            errors[i] = error
        largest = _WORST_ERROR
        for i in range(EXPERTS):
            errors[i] = min(max(errors[i], -3 * largest), 3 * largest)
        for b in range(BUCKETS):
            share = _SPILL ** abs(b - buckets[c])
            for i in range(EXPERTS):
                for j in range(EXPERTS):
                    kept = (1 - 1 / _MEMORY) * scores[c, b, i, j]
                    scores[c, b, i, j] = kept + share * errors[i] * errors[j]
        scored[0] += 1
        rate = 1 / min(scored[0] + 10.0, _POOLED_MEMORY)
        for i in range(EXPERTS):
            for j in range(EXPERTS):
                pooled[i, j] += rate * (errors[i] * errors[j] - pooled[i, j])
    return any_reading
