"""Compiled forward passes, in single precision like the networks that they run."""

from __future__ import annotations

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

Singles = NDArray[np.float32]

#: The torch.nn activations that are supported, each with its default arguments.
ACTIVATIONS = (
    "Identity",
    "ReLU",
    "Tanh",
    "ELU",
    "LeakyReLU",
    "SiLU",
    "GELU",
    "Sigmoid",
    "Softplus",
    "Mish",
    "SELU",
    "ReLU6",
)
(
    _IDENTITY,
    _RELU,
    _TANH,
    _ELU,
    _LEAKY_RELU,
    _SILU,
    _GELU,
    _SIGMOID,
    _SOFTPLUS,
    _MISH,
    _SELU,
    _RELU6,
) = range(len(ACTIVATIONS))
_REORDER = {"reassoc", "contract"}


@njit(cache=True, error_model="numpy", inline="always")
def _activate(x: float, kind: int) -> float:
    if kind == _TANH:
        return 1 - 2 / (math.exp(2.0 * x) + 1)  # Several times faster than libm's tanh.
    if kind == _ELU:
        return x if x > 0 else math.expm1(x)
    if kind == _LEAKY_RELU:
        return x if x > 0 else 0.01 * x
    if kind == _SILU:
        return x / (1 + math.exp(-x))
    if kind == _GELU:
        return 0.5 * x * (1 + math.erf(x / math.sqrt(2)))
    if kind == _SIGMOID:
        return 1 / (1 + math.exp(-x))
    if kind in (_SOFTPLUS, _MISH):
        softplus = x if x > 20 else math.log1p(math.exp(x))
        return softplus if kind == _SOFTPLUS else x * math.tanh(softplus)
    if kind == _SELU:
        return 1.0507009873554805 * (x if x > 0 else 1.6732632423543772 * math.expm1(x))
    if kind == _RELU6:
        return min(max(x, 0.0), 6.0)
    return x


@njit(cache=True, error_model="numpy")
def normalize(observation: Singles, statistics: NDArray[np.float64], out: Singles) -> bool:
    """Rows of `statistics`: mean, scale, limit. Returns whether every value was finite."""
    finite = True
    for i in range(len(observation)):
        finite &= math.isfinite(observation[i])
        value = (observation[i] - statistics[0, i]) * statistics[1, i]
        out[i] = min(max(value, -statistics[2, i]), statistics[2, i])
    return finite


@njit(cache=True, error_model="numpy", fastmath=_REORDER, inline="always")
def _add_products(x: Singles, matrix: Singles, y: Singles) -> None:
    """y += x @ matrix, without the rows whose input is zero."""
    active, count = np.empty(len(x), np.uint32), 0
    for i in range(len(x)):
        active[count] = i
        count += x[i] != 0
    for k in range(0, count - 3, 4):  # Four rows for each load and store of y.
        a, b, c, d = active[k], active[k + 1], active[k + 2], active[k + 3]
        xa, xb, xc, xd = x[a], x[b], x[c], x[d]
        for j in range(len(y)):
            y[j] += xa * matrix[a, j] + xb * matrix[b, j] + xc * matrix[c, j] + xd * matrix[d, j]
    for i in active[count - count % 4 : count]:
        value = x[i]
        for j in range(len(y)):
            y[j] += value * matrix[i, j]


@njit(cache=True, error_model="numpy", fastmath=_REORDER)
def dense(x: Singles, weights: Singles, layout: NDArray[np.int64]) -> Singles:
    """Run layers whose `layout` rows are (outputs, activation).

    Each layer's weights are stored one input at a time, then its bias, so that an input which a
    ReLU has zeroed costs nothing.
    """
    start = 0
    for layer in range(len(layout)):
        size, inputs = layout[layer, 0], len(x)
        matrix = weights[start : start + (inputs + 1) * size].reshape(inputs + 1, size)
        start += matrix.size
        y = matrix[inputs].copy()
        _add_products(x, matrix, y)
        kind = layout[layer, 1]
        if kind == _RELU:  # On its own, this loop is vectorised.
            for j in range(size):
                y[j] = max(y[j], np.float32(0))
        else:
            for j in range(size):
                y[j] = _activate(y[j], kind)
        x = y
    return x


@njit(cache=True, error_model="numpy")
def scale_action(output: Singles, scaling: NDArray[np.float64]) -> bool:
    """Rows of `scaling`: limit, scale, offset, low, high. Returns whether all stayed finite."""
    finite = True
    for i in range(len(output)):
        finite &= math.isfinite(output[i])
        value = float(output[i])
        if scaling[0, i] > 0:
            value = math.tanh(min(max(value, -scaling[0, i]), scaling[0, i]))
        value = value * scaling[1, i] + scaling[2, i]
        output[i] = min(max(value, scaling[3, i]), scaling[4, i])
    return finite


@njit(cache=True)
def convolve(image: Singles, kernel: Singles, bias: Singles, stride: int) -> Singles:
    """An unpadded convolution and a ReLU. Channels come last in `image` and in the result.

    `kernel` has the shape (rows, columns, channels in, channels out).
    """
    rows, columns, channels, outputs = kernel.shape
    height = (image.shape[0] - rows) // stride + 1
    width = (image.shape[1] - columns) // stride + 1
    lines = image.reshape(len(image), -1)
    run = columns * channels
    patches = np.empty((height * width, rows * run), np.float32)
    for position in range(height * width):
        top, left = position // width * stride, position % width * stride * channels
        for row in range(rows):
            source, target = lines[top + row, left:], patches[position, row * run :]
            for k in range(run):
                target[k] = source[k]
    result = np.dot(patches, kernel.reshape(-1, outputs))
    for position in range(height * width):
        for k in range(outputs):
            result[position, k] = max(result[position, k] + bias[k], np.float32(0))
    return result.reshape(height, width, outputs)
