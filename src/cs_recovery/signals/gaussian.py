"""The measurement step that both Kalman filters share."""

from __future__ import annotations

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cs_recovery.signals.history import Floats

Indices = NDArray[np.int64]

#: Lets sums be reordered and fused. Unlike full fast-math, it keeps NaN meaningful.
REORDER = {"reassoc", "contract"}
# A reading further off than this many variances is a jolt to its own channel, and says no more
# about the others than one at this distance would.
_SURPRISE = 36.0
# Keeps two copies of one channel from making the covariance singular.
_JITTER = 1e-6


class Forecast:
    """Gaussian forecasts of the next sample, one for each block of channels."""

    def __init__(self, channels: Indices) -> None:
        blocks, size = channels.shape
        #: (blocks, size): the position in the sample. -1 is a channel that never arrives.
        self.channels = channels
        self.mean = np.zeros((blocks, size))
        self.covariance = np.zeros((blocks, size, size))
        #: Between readings, minus the inverse of their covariance. Between missing channels,
        #: their covariance given the readings. So the diagonal is negative at each reading used.
        self.swept = np.zeros((blocks, size, size))
        #: Rows: the inverse covariance times the innovation; the variance added for a jolt.
        self.evidence = np.zeros((blocks, 2, size))

    def condition(self, sample: Floats, opinion: Floats) -> None:
        """Write each channel's mean and variance, given the *other* channels, to `opinion`."""
        _condition(
            self.channels, self.mean, self.covariance, sample, self.swept, self.evidence, opinion
        )


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _condition(
    channels: Indices,
    mean: Floats,
    covariance: Floats,
    sample: Floats,
    swept: Floats,
    evidence: Floats,
    opinion: Floats,
) -> None:
    blocks, size = channels.shape
    innovation, row = np.empty(size), np.empty(size)
    for b in range(blocks):
        matrix = swept[b]
        for i in range(size):
            for j in range(size):
                matrix[i, j] = covariance[b, i, j]
        for p in range(size):
            innovation[p] = evidence[b, 1, p] = 0.0
            variance = covariance[b, p, p]
            if channels[b, p] < 0 or math.isnan(sample[channels[b, p]]) or not variance > 0:
                continue
            innovation[p] = sample[channels[b, p]] - mean[b, p]
            evidence[b, 1, p] = max(innovation[p] ** 2 / _SURPRISE - variance, _JITTER * variance)
            inverse = 1 / (max(matrix[p, p], 0.0) + evidence[b, 1, p])
            for j in range(size):
                row[j] = matrix[p, j]
            for i in range(size):
                factor = row[i] * inverse
                for j in range(size):
                    matrix[i, j] -= factor * row[j]
            for j in range(size):
                matrix[p, j] = matrix[j, p] = row[j] * inverse
            matrix[p, p] = -inverse
        for i in range(size):
            shift = 0.0
            for j in range(size):
                shift += matrix[i, j] * innovation[j]
            variance = matrix[i, i]
            if evidence[b, 1, i] > 0:
                evidence[b, 0, i] = -shift
                shift = innovation[i] - shift / variance
                variance = -1 / variance - evidence[b, 1, i]
            else:
                evidence[b, 0, i] = 0.0
                matrix[i, i] = max(variance, 0.0)
            if channels[b, i] >= 0:
                known = covariance[b, i, i] > 0
                opinion[0, channels[b, i]] = mean[b, i] + shift if known else np.nan
                opinion[1, channels[b, i]] = max(variance, 0.0)
