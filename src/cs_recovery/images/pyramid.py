"""A quick, smooth fill of holes of any size: weighted means, from coarse to fine."""

from __future__ import annotations

import numpy as np

from cs_recovery.images.base import Floats, empty, kernel, zeros

_SIDE_WEIGHT = np.float32(0.35)  # Of a neighbour, against 1 for the pixel itself.
_COARSE_WEIGHT = np.float32(0.06)


@kernel
def _add_blocks(planes: Floats, halved: Floats) -> None:
    channels, height, width = planes.shape
    for channel in range(channels):
        for y in range(height):
            source, target = planes[channel, y], halved[channel, y // 2]
            for x in range(width // 2):
                target[x] += source[2 * x] + source[2 * x + 1]
            if width % 2:
                target[-1] += source[-1]


def halve(planes: Floats) -> Floats:
    """Sum each 2x2 block."""
    channels, height, width = planes.shape
    halved = zeros(channels, (height + 1) // 2, (width + 1) // 2)
    _add_blocks(planes, halved)
    return halved


@kernel
def _refine(sums: Floats, weights: Floats, coarse: Floats, lines: Floats, fine: Floats) -> None:
    """The weighted mean of each 3x3 patch, in which `coarse`, enlarged, has a small say."""
    channels, height, width = sums.shape
    _, coarse_height, coarse_width = coarse.shape
    column_sums, column_weights, between, enlarged = lines[0], lines[1], lines[2], lines[3]
    near, far = np.float32(0.75), np.float32(0.25)
    for y in range(height):
        up, down = max(y - 1, 0), min(y + 1, height - 1)
        other = min(max(y // 2 + 2 * (y % 2) - 1, 0), coarse_height - 1)
        for x in range(width):
            beside = weights[0, up, x] + weights[0, down, x]
            column_weights[x + 1] = weights[0, y, x] + _SIDE_WEIGHT * beside
        for channel in range(channels):
            for x in range(coarse_width):
                between[x + 1] = near * coarse[channel, y // 2, x] + far * coarse[channel, other, x]
            between[0], between[coarse_width + 1] = between[1], between[coarse_width]
            for x in range(coarse_width):
                enlarged[2 * x] = near * between[x + 1] + far * between[x]
                enlarged[2 * x + 1] = near * between[x + 1] + far * between[x + 2]
            for x in range(width):
                beside = sums[channel, up, x] + sums[channel, down, x]
                column_sums[x + 1] = sums[channel, y, x] + _SIDE_WEIGHT * beside
            for x in range(width):
                total = column_sums[x + 1] + _SIDE_WEIGHT * (column_sums[x] + column_sums[x + 2])
                beside = column_weights[x] + column_weights[x + 2]
                weight = column_weights[x + 1] + _SIDE_WEIGHT * beside + _COARSE_WEIGHT
                fine[channel, y, x] = (total + _COARSE_WEIGHT * enlarged[x]) / weight


def smooth_fill(sums: Floats, weights: Floats) -> Floats:
    """Estimate every pixel from samples, of which at least one has weight.

    `sums` is (channels, height, width), the samples times their (1, height, width) `weights`.
    """
    if weights.size == 1:
        return sums / weights
    coarse, fine = smooth_fill(halve(sums), halve(weights)), empty(*sums.shape)
    _refine(sums, weights, coarse, zeros(4, sums.shape[2] + 3), fine)
    return fine
