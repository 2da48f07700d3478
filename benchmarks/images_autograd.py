"""`auto`'s arithmetic with gradients, for images_training.py. A test holds the two together."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cs_recovery.images import texture
from cs_recovery.images.base import Floats
from cs_recovery.images.canvas import CELL
from cs_recovery.images.relaxation import LEAST_STIFFNESS

# As in relaxation.py: across, down, falling, rising.
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


@numba.njit(cache=True, fastmath=True)
def _differences(plane: Floats) -> Floats:
    height, width = plane.shape
    result = np.zeros((4, height, width), np.float32)
    for index, (dy, dx) in enumerate(_DIRECTIONS):
        for y in range(1, height - 1):
            before, row, after = plane[y - dy, 1 - dx :], plane[y, 1:], plane[y + dy, 1 + dx :]
            for x in range(width - 2):
                result[index, y, x + 1] = before[x] + after[x] - row[x] - row[x]
    return result


@numba.njit(cache=True, fastmath=True)
def _spread(weights: Floats, bend: Floats) -> Floats:
    """The transpose of a weighted sum of `_differences`."""
    height, width = bend.shape
    result = np.zeros((height, width), np.float32)
    for index, (dy, dx) in enumerate(_DIRECTIONS):
        for y in range(1, height - 1):
            weight, row = weights[index, y, 1:], bend[y, 1:]
            for side in (-1, 0, 1):
                target = result[y + side * dy, 1 + side * dx :]
                factor = np.float32(1 if side else -2)
                for x in range(width - 2):
                    target[x] += factor * weight[x] * row[x]
    return result


class _Force(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, plane: Tensor, weights: Tensor, tension: Tensor) -> Tensor:
        a, tau = weights.detach().numpy(), tension.detach().numpy()
        differences = _differences(plane.detach().numpy())
        bend = np.einsum("kyx,kyx->yx", a, differences)
        context.kept = a, tau, differences, bend
        return torch.from_numpy(_spread(a, bend) - tau * bend)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        a, tau, differences, bend = context.kept
        outer = gradient.contiguous().numpy()
        outer_differences = _differences(outer)
        inner = np.einsum("kyx,kyx->yx", a, outer_differences) - tau * outer
        outer_differences *= bend
        outer_differences += differences * inner
        return tuple(map(torch.from_numpy, (_spread(a, inner), outer_differences, -outer * bend)))


def perceive(layers: list[Tensor], features: Floats) -> Tensor:
    values = torch.from_numpy(features)
    for index, layer in enumerate(layers):
        values = torch.addmm(layer[:, -1:], layer[:, :-1], values.relu() if index else values)
    return values


def refine(
    plane: Tensor, trust: Tensor, side: int, layers: list[Tensor], schedule: Tensor
) -> Tensor:
    """One round of `spatial.refine`. No gradient flows back through the texture features."""
    height, width = plane.shape
    scales = texture.measure_scales(plane.detach().numpy(), trust.detach().numpy(), side)
    features = texture.describe_cells(*scales)
    stencil = perceive(layers, features).view(5, height // side, 1, width // side, 1)
    stencil = stencil.expand(-1, -1, side, -1, side).reshape(5, height, width)
    weights, tension = stencil[:4], stencil[4].abs()

    sizes = weights.abs()
    total = 4 * sizes.sum(0)
    stiffness = float(LEAST_STIFFNESS) + total * (total / 2 + tension)
    for load, (dy, dx) in zip(sizes * total, _DIRECTIONS, strict=True):
        stiffness = stiffness + load.roll((dy, dx), (0, 1)) + load.roll((-dy, -dx), (0, 1))
    inside = functional.pad(torch.ones(height - 2, width - 2), (1, 1, 1, 1))
    steps = inside * (1 - trust) / stiffness

    velocity = torch.zeros_like(plane)
    for rate, momentum in schedule:
        force = steps * _Force.apply(plane, weights, tension)
        velocity = momentum * velocity - rate * force
        plane = plane + velocity
    return plane


def open_gates(features: Floats, layers: list[Tensor]) -> Tensor:
    logits = perceive(layers, features.reshape(len(features), -1))
    return logits.sigmoid().view(-1, *features.shape[1:])


def merge(layers: Tensor, gates: Tensor) -> tuple[Tensor, Tensor]:
    """The guess and trust of `fusion._merge`, for one channel."""
    samples, known, smooth, correction, predicted, support, usable = layers
    low, high, guess, corrected = gates.repeat_interleave(CELL, 1).repeat_interleave(CELL, 2)
    earned = usable * (low + (high - low) * support)
    target = predicted + corrected * correction
    blend = smooth + (earned + (usable - earned) * guess) * (target - smooth)
    lost = 1 - known
    return samples + lost * blend, known + lost * earned
