"""The self-check: scores every expert on each reading, and blends those that are winning.

Scores are in units of holding's usual squared error, so one of them is worth one reading.
"""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from cs_recovery.signals.gaussian import REORDER, Indices
from cs_recovery.signals.history import Floats
from cs_recovery.signals.ranges import CEILING, FLOOR, HIGH, LOW, TWO_VALUED
from cs_recovery.signals.trend import BUCKETS

HOLD, TREND, LINEAR, NEURAL = range(4)
EXPERTS = 4

_HOLD_ERROR, _ERROR, _COUNT = range(3)
_WIDENING, _READINGS, _RECENT_HOLD, _RECENT = range(4)
# Scores fade over this many readings after a like gap, and this many after any.
_BUCKET_MEMORY, _MEMORY = 100.0, 300.0
# A score also counts this much for gaps one bucket longer or shorter.
_SPILL = 0.25
# Each channel borrows this many readings from the scores of all channels.
_POOLED_READINGS = 10.0
_POOLED_MEMORY = 500.0
# One reading counts for at most this many, and one error for at most this many of holding's.
_HEAVIEST, _WORST = 6.0, 3.0
# The filters start with this many readings against them. A winning model has more in its favour.
_CAUTION, _HEAD_START = 5.0, 25.0
# An expert whose score is this many times the best gets no weight: its errors may be unbounded.
_HOPELESS = 6.0
# Where the blend gains nothing over holding, this share of its change is given up, for safety.
_RESTRAINT = 0.6
# A blend that has lost to holding over this many readings backs off, and its scores fade fast.
_RECENT_MEMORY = 12.0
_COVERAGE = 0.95


class Mixer:
    """Keeps the covariance of the experts' errors for each channel and gap length."""

    def __init__(self, channels: int, fitted: bool) -> None:
        #: (expert, mean or variance, channel). A NaN mean is no opinion.
        self.opinions = np.full((EXPERTS, 2, channels), np.nan)
        self._fitted = fitted
        self._scores = np.zeros((channels, BUCKETS, EXPERTS, EXPERTS))
        self._weights = np.zeros((channels, BUCKETS, EXPERTS))
        self._weights[:, :, HOLD] = 1.0
        self._pooled = 0.1 + np.diag([0.2, 0.2, 0.3, 0.25 if fitted else 0.5])
        self._scored = np.zeros(1, np.int64)
        self._records = np.zeros((channels, BUCKETS, 3))
        self._running = np.ones((4, channels))

    @property
    def error_ratio(self) -> float:
        """The geometric mean, over the channels that move, of the RMSE over that of holding."""
        counts = self._records[:, :, _COUNT]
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
            self._fitted,
            self.opinions,
            buckets,
            self._scores,
            self._pooled,
            self._weights,
            self._running,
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
            self._running,
        )


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _weigh(
    scores: Floats, pooled: Floats, fitted: bool, favoured: bool, weights: Floats, gram: Floats
) -> None:
    """One pass towards the convex blend of least error, from where the last one ended."""
    best = scores[HOLD, HOLD]
    for i in range(EXPERTS):
        best = min(best, scores[i, i])
    # Priors shrink with the best error, or they would swamp a channel that is easy to predict.
    prior = (best + 0.5) / (scores[HOLD, HOLD] + 0.5)
    for i in range(EXPERTS):
        for j in range(EXPERTS):
            gram[i, j] = scores[i, j] + prior * _POOLED_READINGS * pooled[i, j]
            if favoured and i != NEURAL and j != NEURAL:
                gram[i, j] += _HEAD_START
        if i == LINEAR or (i == NEURAL and not favoured):
            gram[i, i] += prior * _CAUTION
    barred = 0
    for i in range(1, EXPERTS):
        unproven = i == NEURAL and fitted and not favoured and scores[i, i] + 2 > scores[HOLD, HOLD]
        if unproven or scores[i, i] > _HOPELESS * best + 2:
            barred |= 1 << i
            weights[HOLD] += weights[i]
            weights[i] = 0.0
    for i in range(1, EXPERTS):
        for j in range(i):
            if barred & (1 << i | 1 << j):
                continue
            slope = 0.0
            for k in range(EXPERTS):
                slope += (gram[j, k] - gram[i, k]) * weights[k]
            curvature = gram[i, i] + gram[j, j] - 2 * gram[i, j] + 1e-9
            move = min(max(slope / curvature, -weights[i]), weights[j])
            weights[i] += move
            weights[j] -= move


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _restraint(scores: Floats, pooled: Floats, weights: Floats, trend_ratio: float) -> float:
    """The share of the change to give up: more, the closer the blend's error is to holding's.

    The trend has rehearsed every gap length, so its ratio stands in where scores are few.
    """
    own = shared = 0.0
    for i in range(EXPERTS):
        for j in range(EXPERTS):
            own += weights[i] * weights[j] * scores[i, j]
            shared += weights[i] * weights[j] * pooled[i, j]
    expected = trend_ratio * min(shared / pooled[TREND, TREND], 1.0)
    ratio = (own + 3 * expected) / (scores[HOLD, HOLD] + 3)
    return _RESTRAINT * min((ratio - 0.25) / 0.75, 1.0) if ratio > 0.25 else 0.0


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _blend(
    sample: Floats,
    missing: bool,
    fitted: bool,
    opinions: Floats,
    buckets: Indices,
    scores: Floats,
    pooled: Floats,
    weights: Floats,
    running: Floats,
    limits: Floats,
    guess: Floats,
) -> None:
    gram = np.empty((EXPERTS, EXPERTS))
    favoured = fitted
    for i in range(NEURAL):
        favoured &= pooled[NEURAL, NEURAL] <= pooled[i, i]
    for c in range(len(sample)):
        if math.isnan(sample[c]) != missing:
            continue
        held = opinions[HOLD, 0, c]
        if math.isnan(held):
            guess[0, c] = guess[1, c] = np.nan
            continue
        score, weight = scores[c, buckets[c]], weights[c, buckets[c]]
        _weigh(score, pooled, fitted, favoured, weight, gram)
        change = variance = total = 0.0
        for i in range(EXPERTS):
            if not math.isfinite(opinions[i, 0, c]):
                opinions[i, 0, c] = opinions[min(i - 1, TREND), 0, c]
                opinions[i, 1, c] = opinions[min(i - 1, TREND), 1, c]
            opinions[i, 0, c] = min(max(opinions[i, 0, c], limits[FLOOR, c]), limits[CEILING, c])
            share = weight[i]
            if favoured:
                # Least squares hedges against a model's rare misses, at a cost on every other step.
                share *= weight[NEURAL] if i == NEURAL else 1 - weight[NEURAL]
            if share > 0:
                total += share
                change += share * (opinions[i, 0, c] - held)
                variance += share * opinions[i, 1, c]
        if not (favoured and weight[NEURAL] > 0.5):
            trend_ratio = opinions[TREND, 1, c] / opinions[HOLD, 1, c]
            change *= 1 - _restraint(score, pooled, weight, trend_ratio)
            change /= max(running[_RECENT, c] / running[_RECENT_HOLD, c], 1.0) ** 2
        guess[0, c] = held + change / total
        if limits[TWO_VALUED, c] > 0:  # A flag is on or off, never between.
            low, high = limits[LOW, c], limits[HIGH, c]
            guess[0, c] = low if guess[0, c] - low < high - guess[0, c] else high
        guess[0, c] = min(max(guess[0, c], limits[FLOOR, c]), limits[CEILING, c])
        guess[1, c] = running[_WIDENING, c] * math.sqrt(variance / total)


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
    running: Floats,
) -> bool:
    errors, any_reading = np.empty(EXPERTS), False
    for c in range(len(sample)):
        miss = guess[0, c] - sample[c]
        if math.isnan(miss):
            continue
        any_reading = True
        if guess[1, c] > 0:
            # Misses widen and hits narrow, and the two balance at the wanted coverage.
            outside = abs(miss) > 2 * guess[1, c]
            factor = 1 + 0.1 * (outside - (1 - _COVERAGE))
            running[_WIDENING, c] = min(max(running[_WIDENING, c] * factor, 0.05), 20.0)
        record = records[c, buckets[c]]
        record[_COUNT] += 1
        rate = 1 / min(record[_COUNT], _BUCKET_MEMORY)
        held, usual = (opinions[HOLD, 0, c] - sample[c]) ** 2, record[_HOLD_ERROR]
        damping = 400 * usual / held if held > 400 * usual > 0 else 1.0  # For a glitch.
        record[_HOLD_ERROR] += rate * (damping * held - usual)
        record[_ERROR] += rate * (damping * miss * miss - record[_ERROR])
        unit = math.sqrt(record[_HOLD_ERROR] / damping) or abs(miss) / _WORST
        if not unit > 0:
            continue
        size, worst = max(math.sqrt(held) / unit, 1.0), 0.5
        for i in range(EXPERTS):
            error = (opinions[i, 0, c] - sample[c]) / unit
            errors[i] = min(max(error, -_WORST * size), _WORST * size)
            worst = max(worst, errors[i] ** 2)
        running[_READINGS, c] += 1
        for row, error in ((_RECENT_HOLD, errors[HOLD]), (_RECENT, miss / unit)):
            square = 0.2 + min((error / size) ** 2, _WORST**2) * min(size**2, _HEAVIEST)
            running[row, c] += (square - running[row, c]) / _RECENT_MEMORY
        losing = min(max(running[_RECENT, c] / running[_RECENT_HOLD, c] - 1.1, 0.0), 0.5)
        # The first scores fade fast too: they date from before the experts had learned anything.
        fading = max(1 / _MEMORY, 3 / (running[_READINGS, c] + 20), 0.3 * losing)
        for b in range(BUCKETS):
            share = _SPILL ** abs(b - buckets[c])
            keep = 1 - share / _BUCKET_MEMORY - fading
            share *= min(1.0, _HEAVIEST / size**2)
            for i in range(EXPERTS):
                for j in range(EXPERTS):
                    scores[c, b, i, j] = keep * scores[c, b, i, j] + share * errors[i] * errors[j]
        scored[0] += 1
        rate = 1 / min(scored[0] + 4.0, _POOLED_MEMORY)
        for i in range(EXPERTS):
            for j in range(EXPERTS):
                # Bounded, so that no one channel sways the others.
                pooled[i, j] += rate * (0.5 / worst * errors[i] * errors[j] - pooled[i, j])
    return any_reading
