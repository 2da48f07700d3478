"""A Kalman filter whose dynamics are a neural network."""

from __future__ import annotations

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cs_recovery.signals.gaussian import REORDER, Forecast, Indices
from cs_recovery.signals.history import RANGE_MARGIN, Floats
from cs_recovery.signals.network import CENTRE, HIGH, LOW, SPREAD, Network, carry, predict

_NOISE_MEMORY = 500.0
# A channel's own noise level adapts this much faster than its correlations.
_LEVEL_SPEED = 5.0
# With more than this share of its channels outside their recorded range, it is the wrong robot.
_STRANGERS = 0.25


class NeuralFilter:
    """Runs a network as it is. Only the noise goes on adapting."""

    # Carrying the uncertainty in `learn` makes `estimate` much quicker, but has to assume that the
    # command stays the same, which costs a fitted network a few percent of its accuracy.
    _carried_early = False

    def __init__(self, network: Network, opinion: Floats) -> None:
        size = len(network.channels)
        self.noise_memory = _NOISE_MEMORY
        self._opinion = opinion
        self._forecast = Forecast(network.channels.reshape(1, size))
        self._mean, self._covariance = self._forecast.mean[0], self._forecast.covariance[0]
        self._swept, self._pull = self._forecast.swept[0], self._forecast.evidence[0, 0]
        self._root, self._deviations = np.zeros((size, size)), np.zeros((2, size))
        self._carried = np.zeros((size + 1, size))
        self._strange = np.zeros(size, np.bool_)
        self._adopt(network, network.commands)

    def _adopt(self, network: Network, commands: int) -> None:
        size = len(self._mean)
        self.network = network.with_commands(commands)
        self._state = np.zeros(size + 2 + commands)
        self._state[size] = 1.0
        self._command = self._state[size + 2 :]
        self.reset()

    def add_commands(self, command: Floats) -> None:
        """A network that was fitted without commands has no use for them."""

    def reset(self) -> None:
        self._rank = -1

    def shift(self, channel: int, amount: float) -> None:
        self._state[np.flatnonzero(self.network.channels == channel)] += amount

    def estimate(self, sample: Floats, command: Floats, commanded: bool) -> None:
        network, size = self.network, len(self._mean)
        if len(self._command):
            self._state[size + 1] = not commanded
            self._command[:] = command if commanded else network.scales[CENTRE, size + 2 :]
        if self._rank < 0:
            self._mean[:] = network.scales[CENTRE, :size]
            self._covariance[:] = np.diag(network.scales[SPREAD, :size] ** 2)
        else:
            if not self._carried_early:
                self._carry()
            predict(
                network.weights,
                network.hidden,
                network.scales,
                network.correlation,
                self._state,
                self._carried,
                self._mean,
                self._covariance,
                self._deviations,
            )
        self._forecast.condition(sample, self._opinion)
        _abstain(network.channels, network.scales, sample, self._strange, self._opinion)

    def learn(self, sample: Floats, informative: bool) -> None:
        network = self.network
        if informative and self._rank >= 0:
            rate = 1 / self.noise_memory
            _learn_noise(self._swept, self._pull, self._deviations, rate, network.correlation)
        self._rank = _absorb(
            network.channels,
            network.scales,
            sample,
            self._mean,
            self._covariance,
            self._swept,
            self._pull,
            self._state,
            self._root,
        )
        if self._carried_early:
            self._carry()

    def _carry(self) -> None:
        network, root = self.network, self._root[: self._rank]
        carry(network.weights, network.hidden, network.scales, self._state, root, self._carried)


@njit(cache=True)
def _abstain(
    channels: Indices, scales: Floats, sample: Floats, strange: NDArray[np.bool_], opinion: Floats
) -> None:
    """Offer no opinion where the last reading was unlike anything that the network has seen."""
    strangers = present = 0
    for i in range(len(channels)):
        if channels[i] >= 0:
            value, low, high = sample[channels[i]], scales[LOW, i], scales[HIGH, i]
            if not math.isnan(value):
                margin = RANGE_MARGIN * (high - low)
                strange[i] = not low - margin <= value <= high + margin
            strangers += strange[i]
            present += 1
    for i in range(len(channels)):
        if channels[i] >= 0 and (strange[i] or strangers > _STRANGERS * present):
            opinion[0, channels[i]] = np.nan


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _learn_noise(
    swept: Floats, pull: Floats, deviations: Floats, rate: float, correlation: Floats
) -> None:
    """Expectation-maximisation: move towards the second moment of the noise, given the readings."""
    size = len(pull)
    excess, total = np.zeros((size, size)), 0.0
    for i in range(size):
        if swept[i, i] < 0:
            for j in range(size):
                if swept[j, j] < 0:
                    moment = pull[i] * pull[j] + swept[i, j]
                    excess[i, j] = rate * moment * deviations[0, i] * deviations[0, j]
                    total += excess[i, j]
    if not math.isfinite(total):
        return
    update = np.dot(correlation, np.dot(excess, correlation))
    factors = np.ones(size)
    for i in range(size):
        if swept[i, i] < 0:
            surprise = min(-(pull[i] ** 2) / swept[i, i], 9.0)
            if correlation[i, i] < 30 if surprise > 1 else correlation[i, i] > 0.5:
                factors[i] += _LEVEL_SPEED * rate * (surprise - 1)
        for j in range(i + 1):
            moved = (correlation[i, j] + update[i, j]) * factors[i] * factors[j]
            correlation[i, j] = correlation[j, i] = moved
        correlation[i, i] += 1e-3 * rate


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _absorb(
    channels: Indices,
    scales: Floats,
    sample: Floats,
    mean: Floats,
    covariance: Floats,
    swept: Floats,
    pull: Floats,
    state: Floats,
    root: Floats,
) -> int:
    """Condition `state` on the readings. `root` gets the Cholesky factor of what is still
    uncertain, and its rank is returned."""
    size, rank = len(mean), 0
    for i in range(size):
        if channels[i] >= 0 and not math.isnan(sample[channels[i]]):
            state[i] = sample[channels[i]]
            continue
        value = mean[i]
        for j in range(size):
            value += covariance[i, j] * pull[j]
        value = value if math.isfinite(value) else scales[CENTRE, i]
        state[i] = min(max(value, scales[LOW, i]), scales[HIGH, i])
        for j in range(size):
            root[rank, j] = swept[i, j] if j >= i and swept[j, j] > 0 else 0.0
        for k in range(rank):
            factor = root[k, i]
            for j in range(i, size):
                root[rank, j] -= factor * root[k, j]
        if 1e-9 * swept[i, i] < root[rank, i] < math.inf:
            factor = 1 / math.sqrt(root[rank, i])
            for j in range(size):
                root[rank, j] *= factor
            rank += 1
    # The uncertainty about a channel never much exceeds its spread.
    for j in range(size):
        limit = 1.5 * scales[SPREAD, j]
        if swept[j, j] > limit * limit:
            factor = limit / math.sqrt(swept[j, j])
            for k in range(rank):
                root[k, j] *= factor
    return rank
