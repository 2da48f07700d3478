"""LASSO in the DCT basis of the window, solved exactly by following its regularisation path."""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from cs_recovery.signals.gaussian import REORDER
from cs_recovery.signals.history import Floats, History
from cs_recovery.signals.method import Method

ALPHA = 1e-3
# The cost of a step grows with the cube of the window.
MAX_WINDOW = 256
_DEPENDENT = 1e-9


class Lasso(Method):
    """Minimises scikit-learn's objective for each missing channel, over its m readings:

    |y - basis @ s - intercept|^2 / (2 m) + ALPHA |s|_1
    """

    def __init__(self, history: History) -> None:
        if history.window > MAX_WINDOW:
            raise ValueError(f"lasso takes a window of at most {MAX_WINDOW} samples.")
        super().__init__(history)
        #: Each channel's latest solution: the intercept, then the weights of frequencies 1, 2, ...
        self.coefficients: Floats = np.zeros((history.channels, history.window))

    def estimate(self, control: Floats | None) -> None:
        _extrapolate(self.history.times, self.history.samples, self.coefficients, self.guess)


@njit(cache=True)
def _cosines(times: Floats) -> Floats:
    """The orthonormal DCT-II basis without its constant, at the samples' real stamps."""
    n = len(times)
    span = times[-1] - times[0]
    basis = np.empty((n, n - 1))
    for i in range(n):
        position = (times[i] - times[0]) / span * (n - 1) if span > 0 else float(i)
        first = math.cos(math.pi * (position + 0.5) / n)
        previous, current = 1.0, first
        for k in range(n - 1):
            basis[i, k] = math.sqrt(2 / n) * current
            previous, current = current, 2 * first * current - previous
    return basis


@njit(cache=True, error_model="numpy", fastmath=REORDER, inline="always")
def _sweep(gram: Floats, pivot: int, direction: float, row: Floats) -> None:
    """Goodnight's sweep: direction 1 takes a column into the regression, and -1 takes it out."""
    size = len(row)
    inverse = 1 / gram[pivot, pivot]
    for j in range(size):
        row[j] = gram[pivot, j]
    for i in range(size):
        factor = row[i] * inverse
        for j in range(size):
            gram[i, j] -= factor * row[j]
    for j in range(size):
        gram[pivot, j] = gram[j, pivot] = direction * row[j] * inverse
    gram[pivot, pivot] = -inverse


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _follow_path(gram: Floats, state: Floats, penalty: float, sign: Floats, work: Floats) -> None:
    """Lower the penalty from where all weights are zero to `penalty`, one kink at a time.

    `state` starts as each column's correlation with the residual. Where `sign` is nonzero the
    column is in use and `state` holds its weight.
    """
    size = len(state)
    rate, row = work[0], work[1]
    level = 0.0
    for j in range(size):
        sign[j] = rate[j] = 0.0
        level = max(level, abs(state[j]))
    for _ in range(20 * size):
        step, pivot = level - penalty, -1
        if step <= 0:
            return
        for j in range(size):
            if sign[j] != 0:
                room, speed = sign[j] * state[j], sign[j] * rate[j]
            else:
                side = 1.0 if state[j] > level * rate[j] else -1.0
                room, speed = level - side * state[j], 1 - side * rate[j]
                if gram[j, j] < _DEPENDENT:
                    continue
            if speed > _DEPENDENT and room < step * speed:
                step, pivot = max(room / speed, 0.0), j
        for j in range(size):
            state[j] -= step * rate[j]
        level -= step
        if pivot < 0:
            return
        if sign[pivot] == 0:
            sign[pivot], state[pivot] = np.sign(state[pivot]), 0.0
            change = sign[pivot] - rate[pivot]
            _sweep(gram, pivot, 1.0, row)
            rate[pivot] = 0.0
            for j in range(size):
                rate[j] += change * gram[pivot, j]
        else:
            change = rate[pivot]
            rate[pivot] = 0.0
            for j in range(size):
                rate[j] -= change * gram[pivot, j] / gram[pivot, pivot]
            rate[pivot] = sign[pivot] - change / gram[pivot, pivot]
            sign[pivot], state[pivot] = 0.0, sign[pivot] * level
            _sweep(gram, pivot, -1.0, row)


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _extrapolate(times: Floats, samples: Floats, coefficients: Floats, guess: Floats) -> None:
    basis = _cosines(times)
    n, size = basis.shape
    gram, design = np.empty((size, size)), np.empty((n, size))
    work, targets = np.empty((5, size)), np.empty(n)
    state, sign, centre = work[2], work[3], work[4]
    for channel in range(samples.shape[1]):
        if not math.isnan(samples[-1, channel]):
            continue
        count, mean = 0, 0.0
        centre.fill(0.0)
        for i in range(n):
            if math.isfinite(samples[i, channel]):
                targets[count] = samples[i, channel]
                mean += targets[count]
                for j in range(size):
                    design[count, j] = basis[i, j]
                    centre[j] += basis[i, j]
                count += 1
        if count == 0:
            guess[0, channel] = np.nan
            continue
        mean /= count
        for j in range(size):
            centre[j] /= count
            state[j] = 0.0
        for i in range(count):
            for j in range(size):
                design[i, j] -= centre[j]
                state[j] += design[i, j] * (targets[i] - mean)
        np.dot(design[:count].T, design[:count], gram)
        _follow_path(gram, state, ALPHA * count, sign, work)
        intercept, newest = mean, 0.0
        for j in range(coefficients.shape[1] - 1):
            weight = state[j] if j < size and sign[j] != 0 else 0.0
            coefficients[channel, j + 1] = weight
            if weight != 0:
                intercept -= weight * centre[j]
                newest += weight * basis[-1, j]
        coefficients[channel, 0] = intercept
        guess[0, channel] = intercept + newest
