"""A Kalman filter whose dynamics are a neural network, which it trains by replaying its past."""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from cs_recovery.signals.gaussian import REORDER, Forecast, Indices
from cs_recovery.signals.history import Floats
from cs_recovery.signals.network import CENTRE, CHANGE, REACH, SPREAD, Network, propagate, train

#: The most channels that one network takes.
MAX_CHANNELS = 48

_HIDDEN = 64
_REPLAY = 8192
_FIRST_LESSONS = 32
_BATCH = 32
_TRAIN_EVERY = 4
_RATE = 3e-3
_FINE_RATE = 1e-4
_DECAY = 0.05
_NOISE_MEMORY = 500.0


class NeuralFilter:
    """Starts from a fitted network, or else from nothing."""

    def __init__(
        self, network: Network, opinion: Floats, fitted: bool, capacity: int = _REPLAY
    ) -> None:
        size = len(network.channels)
        self.network = network
        self._opinion, self._fitted, self._capacity = opinion, fitted, capacity
        self._forecast = Forecast(network.channels.reshape(1, size))
        self._mean, self._covariance = self._forecast.mean[0], self._forecast.covariance[0]
        self._root, self._deviations = np.zeros((size, size)), np.zeros((2, size))
        self._rng = np.random.default_rng(0)
        self._ready = fitted
        self._state = np.zeros(size)
        self._start(network.commands)
        self.reset()

    @classmethod
    def untrained(cls, channels: int, opinion: Floats) -> NeuralFilter:
        return cls(
            Network.untrained(np.arange(channels, dtype=np.int64), 0, _HIDDEN), opinion, False
        )

    def _start(self, commands: int) -> None:
        size = len(self._mean)
        self.network = self.network.with_commands(commands)
        self._state = np.concatenate([self._state[:size], [1.0, 0.0], np.zeros(commands)])
        self._command = self._state[size + 2 :]
        self._adam = np.zeros((3, len(self.network.weights)), np.float32)
        self._adam[1] = 1.0
        self._lessons = np.zeros((self._capacity, len(self._state) + 2 * size))
        self._count = 0

    def add_commands(self, command: Floats) -> None:
        if not self.network.commands:
            self._start(len(command))

    def reset(self) -> None:
        self._rank = -1

    def shift(self, channel: int, amount: float) -> None:
        self._state[np.flatnonzero(self.network.channels == channel)] += amount

    def estimate(self, sample: Floats, command: Floats, commanded: bool) -> None:
        network, size = self.network, len(self._mean)
        if network.commands:
            self._state[size + 1] = not commanded
            self._command[:] = command if commanded else network.scales[CENTRE, size + 2 :]
        if self._rank < 0 or not self._ready:
            self._mean[:] = network.scales[CENTRE, :size] if self._rank < 0 else self._state[:size]
            self._covariance[:] = np.diag(network.scales[SPREAD, :size] ** 2 * self._ready)
        else:
            propagate(
                network.weights,
                network.hidden,
                network.scales,
                network.correlation,
                self._state,
                self._root[: self._rank],
                self._mean,
                self._covariance,
                self._deviations,
            )
        self._forecast.condition(sample, self._opinion)

    def learn(self, sample: Floats, informative: bool) -> None:
        if not self.absorb(sample, informative):
            return
        count = self._count
        if count < _FIRST_LESSONS:
            return
        if not self._fitted and (count.bit_count() == 1 or count % 2048 == 0):
            self.measure_scales()
        if count % _TRAIN_EVERY == 0:
            rate = _FINE_RATE if self._fitted else _RATE / math.sqrt(1 + min(count, _REPLAY) / 1000)
            self.practise(_BATCH, rate, _DECAY)

    def absorb(self, sample: Floats, informative: bool) -> bool:
        """Move the state to the new sample. Returns whether that step was kept as a lesson."""
        forecast, network = self._forecast, self.network
        informative &= self._rank >= 0
        self._rank = _absorb(
            network.channels,
            sample,
            self._mean,
            self._covariance,
            forecast.swept[0],
            forecast.evidence[0, 0],
            self._deviations,
            network.scales,
            network.correlation,
            informative * self._ready / _NOISE_MEMORY,
            self._state,
            self._root,
            self._lessons[self._count % self._capacity] if informative else self._state[:0],
        )
        self._count += informative
        return informative

    def practise(self, batch: int, rate: float, decay: float) -> None:
        network = self.network
        chosen = (self._rng.random(batch) * min(self._count, self._capacity)).astype(np.int64)
        train(
            network.weights,
            network.hidden,
            network.scales,
            self._lessons,
            chosen,
            self._adam,
            rate,
            decay,
        )

    def forget_lessons(self) -> None:
        self._count = 0

    def measure_scales(self) -> None:
        """Set the network's units from the lessons."""
        size, width, scales = len(self._mean), len(self._state), self.network.scales
        lessons = self._lessons[: self._count]
        lessons = lessons[:: 1 + len(lessons) // 1024]
        inputs = lessons[:, :width]
        changes = lessons[:, width : width + size] - inputs[:, :size]
        arrived = np.maximum(np.isfinite(changes).sum(axis=0), 1)
        centre = inputs.mean(axis=0)
        floor = 1e-9 * np.abs(centre) + 1e-100
        scales[CENTRE], scales[SPREAD] = centre, np.maximum(inputs.std(axis=0), floor)
        change = np.sqrt(np.nansum(changes**2, axis=0) / arrived)
        scales[CHANGE, :size] = np.maximum(change, 1e-3 * scales[SPREAD, :size])
        scales[CENTRE, size : size + 2], scales[SPREAD, size : size + 2] = 0.0, 1.0
        self._ready = True


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _absorb(
    channels: Indices,
    sample: Floats,
    mean: Floats,
    covariance: Floats,
    swept: Floats,
    pull: Floats,
    deviations: Floats,
    scales: Floats,
    correlation: Floats,
    rate: float,
    state: Floats,
    root: Floats,
    lesson: Floats,
) -> int:
    """Write the lesson, learn the noise, and update `state` and `root`. Returns the root's rank."""
    size, width = len(mean), len(state)
    if len(lesson):
        for j in range(width):
            lesson[j] = state[j]
        for j in range(size):
            lesson[width + j] = sample[channels[j]] if channels[j] >= 0 else np.nan
            lesson[width + size + j] = deviations[1, j]
    if rate > 0:
        # Expectation-maximisation: move towards the second moment of the noise given the readings.
        excess = np.zeros((size, size))
        surprise = 0.0
        for i in range(size):
            if swept[i, i] < 0:
                surprise += (pull[i] * deviations[0, i]) ** 2
                for j in range(size):
                    if swept[j, j] < 0:
                        moment = pull[i] * pull[j] + swept[i, j]
                        excess[i, j] = rate * moment * deviations[0, i] * deviations[0, j]
        if math.isfinite(surprise):
            update = np.dot(correlation, np.dot(excess, correlation))
            for i in range(size):
                for j in range(i):
                    correlation[i, j] = correlation[j, i] = correlation[i, j] + update[i, j]
                correlation[i, i] += update[i, i] + 1e-3 * rate * (1 - correlation[i, i])
    rank = 0
    for i in range(size):
        if channels[i] >= 0 and not math.isnan(sample[channels[i]]):
            state[i] = sample[channels[i]]
            continue
        value = mean[i]
        for j in range(size):
            value += covariance[i, j] * pull[j]
        centre, reach = scales[CENTRE, i], REACH * scales[SPREAD, i]
        if covariance[i, i] > 0:
            value = min(max(value, centre - reach), centre + reach)
        state[i] = value if math.isfinite(value) else centre
        # One row of the Cholesky factor of what remains uncertain.
        row = root[rank]
        for j in range(size):
            row[j] = swept[i, j] if j >= i and swept[j, j] > 0 else 0.0
        for k in range(rank):
            factor = root[k, i]
            for j in range(i, size):
                row[j] -= factor * root[k, j]
        if 1e-9 * swept[i, i] < row[i] < math.inf:
            factor = 1 / math.sqrt(row[i])
            for j in range(size):
                row[j] *= factor
            rank += 1
    # The uncertainty about a channel never much exceeds its spread.
    for j in range(size):
        limit = 2 * scales[SPREAD, j]
        if swept[j, j] > limit * limit:
            factor = limit / math.sqrt(swept[j, j])
            for k in range(rank):
                root[k, j] *= factor
    return rank
