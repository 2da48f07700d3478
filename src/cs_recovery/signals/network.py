"""A small neural network that predicts the next change of each channel, and its spread."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cs_recovery.signals.gaussian import REORDER, Indices
from cs_recovery.signals.history import Floats

Singles = NDArray[np.float32]

#: The most channels that one network takes.
MAX_CHANNELS = 48
MAX_COMMANDS = 256
#: Rows of `Network.scales`.
CENTRE, SPREAD, CHANGE, LOW, HIGH = range(5)
_UNMEASURED = [[0.0], [1.0], [1.0], [-1.0], [1.0]]
#: Bounds on the logarithm of a predicted standard deviation, in typical changes.
QUIETEST, LOUDEST = -4.0, 2.5
# How many standard deviations from the mean the network is probed.
_STRIDE = 1.5
# OpenBLAS hands larger products to threads, which costs more than it saves on a busy robot.
_ONE_THREAD = 1 << 18


@dataclass
class Network:
    """Two hidden layers of rectifiers, beside a linear path from input to output.

    The inputs are the channels, a one, a flag for an absent command, and the command. The outputs
    are each channel's change, then the logarithm of each change's standard deviation. The first
    unit of each hidden layer is always one, and so carries the next layer's bias.
    """

    #: The position of each of its channels in a sample, or -1 for one that never arrives.
    channels: Indices
    hidden: int
    #: The matrices that `layers` names, end to end.
    weights: Singles
    #: (5, inputs): the mean, the standard deviation, that of one step's change, and the extremes.
    scales: Floats
    #: (channels, channels): the covariance of the errors, each over its predicted deviation.
    correlation: Floats

    @classmethod
    def untrained(cls, channels: Indices, commands: int, hidden: int) -> Network:
        size = len(channels)
        inputs = size + 2 + commands
        rng = np.random.default_rng(0)
        weights = np.zeros(weight_count(inputs, hidden, size), np.float32)
        first, second, _, _ = layers(weights, inputs, hidden, 2 * size)
        first[:] = rng.normal(0, inputs**-0.5, first.shape)
        second[:] = rng.normal(0, hidden**-0.5, second.shape)
        scales = np.tile(_UNMEASURED, inputs)
        return cls(channels, hidden, weights, scales, np.eye(size))

    @property
    def commands(self) -> int:
        return self.scales.shape[1] - len(self.channels) - 2

    @property
    def extremes(self) -> Floats:
        """(2, channels): the lowest and the highest value that it knows."""
        return self.scales[LOW:, : len(self.channels)]

    def with_commands(self, commands: int) -> Network:
        """A copy with room for this many command values. New ones start with no effect."""
        more = ((0, commands - self.commands), (0, 0))
        first, second, last, direct = layers(
            self.weights, self.scales.shape[1], self.hidden, 2 * len(self.channels)
        )
        parts = np.pad(first, more), second, last, np.pad(direct, more)
        return replace(
            self,
            weights=np.concatenate([part.ravel() for part in parts]),
            scales=np.hstack([self.scales, np.tile(_UNMEASURED, more[0][1])]),
            correlation=self.correlation.copy(),
        )

    def measure(self, readings: Floats, changes: Floats, commands: Floats, margin: float) -> None:
        """Set `scales` from (steps, ...) tables with holes, widening the ranges by `margin`."""
        size = len(self.channels)
        for columns, table in ((slice(size), readings), (slice(size + 2, None), commands)):
            table = np.where(np.isnan(table).all(axis=0), 0.0, table)
            low, high = np.nanmin(table, axis=0), np.nanmax(table, axis=0)
            width = high - low
            floor = 0.02 * width + 1e-12 * np.abs(low) + 1e-100
            self.scales[CENTRE, columns] = np.nanmean(table, axis=0)
            self.scales[SPREAD, columns] = np.maximum(np.nanstd(table, axis=0), floor)
            self.scales[LOW, columns] = low - margin * width
            self.scales[HIGH, columns] = high + margin * width
        spread = self.scales[SPREAD, :size]
        counts = np.maximum(np.isfinite(changes).sum(axis=0), 1)
        change = np.sqrt(np.nansum(np.minimum(np.abs(changes), 6 * spread) ** 2, axis=0) / counts)
        self.scales[CHANGE, :size] = np.maximum(change, 1e-3 * spread)


def weight_count(inputs: int, hidden: int, channels: int) -> int:
    return (inputs + hidden) * (hidden + 2 * channels)


@njit(cache=True)
def layers(
    weights: Singles, inputs: int, hidden: int, outputs: int
) -> tuple[Singles, Singles, Singles, Singles]:
    """Views of the first, second and last layer, and of the linear path."""
    second = inputs * hidden
    last = second + hidden * hidden
    direct = last + hidden * outputs
    return (
        weights[:second].reshape(inputs, hidden),
        weights[second:last].reshape(hidden, hidden),
        weights[last:direct].reshape(hidden, outputs),
        weights[direct:].reshape(inputs, outputs),
    )


@njit(cache=True, error_model="numpy")
def _normalise(values: Floats, scales: Floats, inputs: Singles) -> None:
    """Clips, because the network knows nothing of what lies beyond its recordings."""
    for j in range(len(inputs)):
        value = values[j] if values[j] > scales[LOW, j] else scales[LOW, j]
        value = value if value < scales[HIGH, j] else scales[HIGH, j]
        inputs[j] = (value - scales[CENTRE, j]) / scales[SPREAD, j]


@njit(cache=True)
def _multiply(rows: Singles, matrix: Singles) -> Singles:
    product = np.empty((len(rows), matrix.shape[1]), np.float32)
    chunk = max(_ONE_THREAD // matrix.size, 1) if len(rows) < 128 else len(rows)
    for start in range(0, len(rows), chunk):
        np.dot(rows[start : start + chunk], matrix, product[start : start + chunk])
    return product


@njit(cache=True)
def _rectify(units: Singles) -> Singles:
    for i in range(len(units)):
        for j in range(units.shape[1]):
            units[i, j] = units[i, j] if units[i, j] > 0 else np.float32(0)
        units[i, 0] = 1
    return units


@njit(cache=True)
def _forward(
    weights: Singles, hidden: int, outputs: int, inputs: Singles
) -> tuple[Singles, Singles, Singles]:
    first, second, last, direct = layers(weights, inputs.shape[1], hidden, outputs)
    lower = _rectify(_multiply(inputs, first))
    upper = _rectify(_multiply(lower, second))
    result, linear = _multiply(upper, last), _multiply(inputs, direct)
    for i in range(len(inputs)):
        for j in range(outputs):
            result[i, j] += linear[i, j]
    return lower, upper, result


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def carry(
    weights: Singles, hidden: int, scales: Floats, state: Floats, root: Floats, carried: Floats
) -> None:
    """Carry uncertainty through the network, by central differences along each row of `root`.

    `state` holds the inputs in their own units. `carried` gets the covariance that results, and in
    its last row the shift of the mean.
    """
    rank, size = root.shape
    inputs, probe = np.empty((2 * rank + 1, len(state)), np.float32), state.copy()
    _normalise(state, scales, inputs[-1])
    for k in range(2 * rank):
        stride = -_STRIDE if k % 2 else _STRIDE
        for j in range(size):
            probe[j] = state[j] + stride * root[k // 2, j]
        _normalise(probe, scales, inputs[k])
    outputs = _forward(weights, hidden, 2 * size, inputs)[2]
    slopes, shift = np.zeros((2 * rank + 1, size)), carried[size]
    for j in range(size):
        shift[j] = 0.0
    for k in range(rank):
        for j in range(size):
            up, down = outputs[2 * k, j], outputs[2 * k + 1, j]
            slopes[2 * k, j] = root[k, j] + scales[CHANGE, j] * (up - down) * (0.5 / _STRIDE)
            bend = scales[CHANGE, j] * (up + down - 2 * outputs[-1, j]) * (0.5 / _STRIDE**2)
            slopes[2 * k + 1, j] = bend
            shift[j] += 0.5 * bend
    np.dot(slopes.T, slopes, carried[:size])


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def predict(
    weights: Singles,
    hidden: int,
    scales: Floats,
    correlation: Floats,
    state: Floats,
    carried: Floats,
    mean: Floats,
    covariance: Floats,
    deviations: Floats,
) -> None:
    """Forecast the next sample. The rows of `deviations` get the new noise and what was carried."""
    size = len(mean)
    inputs = np.empty((1, len(state)), np.float32)
    _normalise(state, scales, inputs[0])
    outputs = _forward(weights, hidden, 2 * size, inputs)[2]
    for j in range(size):
        mean[j] = state[j] + scales[CHANGE, j] * outputs[0, j] + carried[size, j]
        loudness = min(max(outputs[0, size + j], QUIETEST), LOUDEST)
        deviations[0, j] = scales[CHANGE, j] * math.exp(loudness)
        deviations[1, j] = math.sqrt(carried[j, j])
    for i in range(size):
        noise = deviations[0, i]
        for j in range(size):
            covariance[i, j] = carried[i, j] + noise * deviations[0, j] * correlation[i, j]


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def _mask(gradient: Singles, activations: Singles) -> Singles:
    for i in range(len(gradient)):
        for j in range(gradient.shape[1]):
            gradient[i, j] = gradient[i, j] if activations[i, j] > 0 else np.float32(0)
        gradient[i, 0] = 0
    return gradient


@njit(cache=True, error_model="numpy", fastmath=REORDER)
def train(
    weights: Singles,
    hidden: int,
    scales: Floats,
    lessons: Floats,
    chosen: Indices,
    adam: Singles,
    rate: float,
    decay: float,
) -> None:
    """One step of Adam on the Gaussian likelihood of the `chosen` rows of `lessons`.

    A lesson is the inputs, the readings that followed (NaN if lost), and the standard deviation
    that each had inherited from the uncertainty of the inputs.
    """
    width = scales.shape[1]
    size = (lessons.shape[1] - width) // 2
    inputs = np.empty((len(chosen), width), np.float32)
    for i in range(len(chosen)):
        _normalise(lessons[chosen[i]], scales, inputs[i])
    lower, upper, slope = _forward(weights, hidden, 2 * size, inputs)
    for i in range(len(chosen)):
        lesson = lessons[chosen[i]]
        for j in range(size):
            unit = 1 / scales[CHANGE, j]
            error = slope[i, j] - (lesson[width + j] - lesson[j]) * unit
            loudness = slope[i, size + j]
            slope[i, j] = slope[i, size + j] = 0
            if math.isfinite(error):
                noise = math.exp(np.float32(2 * min(max(loudness, QUIETEST), LOUDEST)))
                variance = noise + (lesson[width + size + j] * unit) ** 2
                # Scaling the loss by the deviation keeps hard moments from being written off as
                # noise (the beta-NLL of Seitzer et al.). Clipping tames glitches.
                deviation = math.sqrt(variance)
                surprise = min(max(error / deviation, -5.0), 5.0)
                slope[i, j] = surprise
                push = 0.5 * (1 - surprise * surprise) * noise / deviation
                if not ((loudness < QUIETEST and push > 0) or (loudness > LOUDEST and push < 0)):
                    slope[i, size + j] = push
    _, second, last, _ = layers(weights, width, hidden, 2 * size)
    gradient = adam[2]
    of_first, of_second, of_last, of_direct = layers(gradient, width, hidden, 2 * size)
    np.dot(inputs.T, slope, of_direct)
    np.dot(upper.T, slope, of_last)
    slope = _mask(np.dot(slope, last.T), upper)
    np.dot(lower.T, slope, of_second)
    slope = _mask(np.dot(slope, second.T), lower)
    np.dot(inputs.T, slope, of_first)
    step, keep = np.float32(rate), np.float32(1 - rate * decay)
    momentum, power = adam[0], adam[1]
    for i in range(len(weights)):
        # The tiny terms keep idle weights from decaying into slow denormal numbers.
        g = gradient[i] + np.float32(1e-12)
        momentum[i] += np.float32(0.1) * (g - momentum[i])
        power[i] += np.float32(0.005) * (g * g - power[i])
        weights[i] = keep * weights[i] - step * momentum[i] / np.sqrt(power[i] + np.float32(1e-6))
