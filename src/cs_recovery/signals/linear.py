"""A Kalman filter that learns its own linear model, by online expectation-maximisation.

A block's state is, for each of its channels: the newest change, the level before that change, and
some earlier changes. The command follows. The model regresses the newest change on all the rest.
"""

from __future__ import annotations

import math

import numpy as np
from numba import njit
from scipy.linalg.lapack import dposv

from cs_recovery.signals.gaussian import REORDER, Forecast, Indices
from cs_recovery.signals.history import Floats
from cs_recovery.signals.ranges import HIGH, LOW

# Up to this many channels are filtered together. More are cut into blocks, for a linear cost.
_ONE_BLOCK = 48
_BLOCK = 12
_STATE_BUDGET = 48
_MAX_LAGS = 8
_REFIT_EVERY = 8
# Early moments rest on a poor model's guesses, so the memory is only this share of the past.
_MEMORY_SHARE = 0.08
_MAX_MEMORY = 1500.0
_RIDGE = 2.0
_OUTLIER = 100.0


class LinearFilter:
    """Predicts each channel from the recent past of its block and from the command."""

    def __init__(self, channels: int, limits: Floats, opinion: Floats) -> None:
        blocks = 1 if channels <= _ONE_BLOCK else math.ceil(channels / _BLOCK)
        size = math.ceil(channels / blocks)
        indices = np.arange(blocks * size, dtype=np.int64).reshape(blocks, size)
        indices[indices >= channels] = -1
        lags = min(max(_STATE_BUDGET // size, 2), _MAX_LAGS) if blocks == 1 else 2
        states = size * (lags + 1)
        self._size, self._limits, self._opinion = size, limits, opinion
        self._forecast = Forecast(indices)
        self._state = np.zeros((blocks, states))
        self._covariance = np.zeros((blocks, states, states))
        self._centre = np.zeros((blocks, states))
        self._moments = np.zeros((blocks, states, states))
        self._weights = np.zeros((blocks, states - size, size))
        self._noise = np.zeros((blocks, size, size))
        self._lessons = 0
        self.reset()

    def add_commands(self, command: Floats) -> None:
        none, more = (0, 0), (0, len(command))
        commands = np.tile(command, (len(self._state), 1))
        self._state = np.hstack([self._state, commands])
        self._centre = np.hstack([self._centre, commands])
        self._moments = np.pad(self._moments, (none, more, more))
        self._weights = np.pad(self._weights, (none, more, none))

    def reset(self) -> None:
        self._forget_state(slice(None))
        self._steps = 0

    def shift(self, channel: int, amount: float) -> None:
        block, position = divmod(channel, self._size)
        self._state[block, self._size + position] += amount

    def estimate(self, sample: Floats, command: Floats, commanded: bool) -> None:
        _predict(self._state, command, self._centre, self._weights, self._forecast.mean)
        self._forecast.condition(sample, self._opinion)

    def learn(self, sample: Floats, informative: bool) -> None:
        forecast = self._forecast
        self._steps += 1
        informative &= self._steps > 1
        self._lessons += informative
        rate = 1 / min(2 + _MEMORY_SHARE * self._lessons, _MAX_MEMORY)
        _absorb(
            forecast.channels,
            forecast.swept,
            forecast.evidence,
            sample,
            self._state,
            self._covariance,
            self._centre,
            self._moments,
            self._noise,
            rate * informative,
        )
        if informative:
            # The blocks take turns, so that no step is much slower than the others.
            for block in range(-self._lessons % _REFIT_EVERY, len(self._state), _REFIT_EVERY):
                self._refit(block, rate)
        self._advance()

    def _advance(self) -> None:
        _advance(
            self._forecast.channels,
            self._limits,
            self._weights,
            self._noise,
            self._state,
            self._covariance,
            self._forecast.covariance,
        )

    def _forget_state(self, blocks: slice) -> None:
        size, states = self._size, self._covariance.shape[1]
        diagonal = np.arange(states)
        spread = self._moments[blocks, diagonal, diagonal]
        self._state[blocks] = self._centre[blocks]
        self._covariance[blocks] = 0.0
        self._covariance[blocks, diagonal, diagonal] = spread
        self._forecast.covariance[blocks] = 0.0
        total = spread[:, :size] + spread[:, size : 2 * size]
        self._forecast.covariance[blocks, diagonal[:size], diagonal[:size]] = total

    def _refit(self, block: int, rate: float) -> None:
        size, moments = self._size, self._moments[block]
        gram = moments[size:, size:].copy()
        diagonal = gram.reshape(-1)[:: len(gram) + 1]
        diagonal *= 1 + _RIDGE * rate
        diagonal[diagonal <= 0] = 1.0
        _, weights, failed = dposv(gram.T, moments[size:, :size], lower=True, overwrite_a=True)
        if failed or not math.isfinite(weights.sum()):
            for learned in (self._centre, self._moments, self._weights, self._noise):
                learned[block] = 0.0
            self._forget_state(slice(block, block + 1))
            return
        self._weights[block] = weights
        noise = moments[:size, :size] - moments[:size, size:] @ weights
        self._noise[block] = (noise + noise.T) / 2


@njit(cache=True, fastmath=REORDER)
def _predict(state: Floats, command: Floats, centre: Floats, weights: Floats, mean: Floats) -> None:
    blocks, inputs, size = weights.shape
    for b in range(blocks):
        for i in range(len(command)):
            state[b, size + inputs - len(command) + i] = command[i]
        for j in range(size):
            mean[b, j] = centre[b, j]
        for i in range(inputs):
            offset = state[b, size + i] - centre[b, size + i]
            for j in range(size):
                mean[b, j] += offset * weights[b, i, j]
        for j in range(size):
            state[b, j] = mean[b, j]
            mean[b, j] += state[b, size + j]


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _absorb(
    channels: Indices,
    swept: Floats,
    evidence: Floats,
    sample: Floats,
    state: Floats,
    covariance: Floats,
    centre: Floats,
    moments: Floats,
    noise: Floats,
    rate: float,
) -> None:
    """Condition the whole state on the readings, and add it to the running moments."""
    blocks, size = channels.shape
    states, terms = covariance.shape[1], state.shape[1]
    used, offset = np.empty(size, np.int64), np.empty(terms)
    for b in range(blocks):
        x, spread, moment = state[b], covariance[b], moments[b]
        count = 0
        for i in range(size):
            if swept[b, i, i] < 0:
                used[count] = i
                count += 1
                spread[i, i] += evidence[b, 1, i]
            elif channels[b, i] >= 0 and not math.isnan(sample[channels[b, i]]):
                # A channel that has not moved yet. Its first change gives it a scale.
                reading = sample[channels[b, i]]
                if centre[b, size + i] != 0:
                    noise[b, i, i] = moment[i, i] = (reading - x[size + i]) ** 2
                    moment[size + i, size + i] = moment[i, i]
                x[size + i] = reading
                centre[b, size + i] = reading if reading != 0 else 1e-300
        cross, inverse = np.empty((count, states)), np.empty((count, count))
        for k in range(count):
            i = used[k]
            for j in range(states):
                cross[k, j] = spread[i, j] + spread[size + i, j]
            pull = evidence[b, 0, i]
            for j in range(states):
                x[j] += pull * cross[k, j]
            for j in range(count):
                inverse[k, j] = swept[b, i, used[j]]
        if count:
            gain = np.dot(cross.T, np.dot(inverse, cross))
            for i in range(states):
                for j in range(states):
                    spread[i, j] += gain[i, j]
        if rate == 0:
            continue
        worst = _OUTLIER
        for i in range(terms):
            offset[i] = x[i] - centre[b, i]
            if moment[i, i] > 0:
                worst = max(worst, offset[i] ** 2 / moment[i, i])
        step = rate * _OUTLIER / worst
        for i in range(terms):
            centre[b, i] += step * offset[i]
            factor = step * (1 - step) * offset[i]
            for j in range(terms):
                moment[i, j] = (1 - step) * moment[i, j] + factor * offset[j]
            if i < states:
                for j in range(states):
                    moment[i, j] += step * spread[i, j]


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _advance(
    channels: Indices,
    limits: Floats,
    weights: Floats,
    noise: Floats,
    state: Floats,
    covariance: Floats,
    forecast: Floats,
) -> None:
    """Move on by one step. Only the mean of the next change waits for the command."""
    blocks, size = channels.shape
    states = covariance.shape[1]
    kept = states - size
    past, shrink = np.empty((kept, kept)), np.empty(kept)
    for b in range(blocks):
        x, spread = state[b], covariance[b]
        # The level takes in the newest change, which becomes the first of the earlier ones.
        for i in range(states - 1, 2 * size - 1, -1):
            x[i] = x[i - size if i >= 3 * size else i - 2 * size]
        for i in range(size):
            x[size + i] += x[i]
            upper, lower = spread[i], spread[size + i]
            for j in range(states):
                lower[j] += upper[j]
        for i in range(kept):
            row = spread[size + i if i < size else i - size if i < 2 * size else i]
            target, changes, levels = past[i], past[i, size:], row[size:]
            for j in range(size):
                target[j] = row[j] + levels[j]
            for j in range(size):
                changes[j] = row[j]
            for j in range(2 * size, kept):
                target[j] = row[j]
        # An unstable model must not run away during a long gap.
        for i in range(kept):
            channel = channels[b, i % size]
            low, high = limits[LOW, channel], limits[HIGH, channel]
            width = high - low
            shrink[i] = 1.0
            if width > 0:
                low, high = (low - width, high + width) if i < size else (-width, width)
                x[size + i] = min(max(x[size + i], low), high)
                if past[i, i] > width * width:
                    shrink[i] = width / math.sqrt(past[i, i])
        for i in range(kept):
            for j in range(i + 1):
                past[i, j] = past[j, i] = shrink[i] * shrink[j] * past[i, j]
        model = weights[b, :kept]
        cross = np.dot(model.T, past)
        change = np.dot(cross, model)
        for i in range(kept):
            target = spread[size + i, size:]
            for j in range(kept):
                target[j] = past[i, j]
            for j in range(size):
                spread[size + i, j] = cross[j, i]
        for i in range(size):
            target = spread[i, size:]
            for j in range(kept):
                target[j] = cross[i, j]
            for j in range(size):
                spread[i, j] = change[i, j] + noise[b, i, j]
                forecast[b, i, j] = spread[i, j] + cross[i, j] + cross[j, i] + past[i, j]
