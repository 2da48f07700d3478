"""Holds a depth estimate to real surfaces, so that no fill hides an obstacle."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from cs_recovery.images.base import Floats, Mask, kernel

# Readings that differ by more than this share of the nearer one are on different surfaces.
SURFACE_TOLERANCE = np.float32(0.02)

_PIXEL = 1 << 32
_NOWHERE = 1 << 60


def _ordered(bits: NDArray[np.int32]) -> NDArray[np.int32]:
    """Map the bits of floats to integers in the same order, or back again."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@kernel
def _surrounding_range(
    depth: NDArray[np.int32],
    arrived: Mask,
    reach: int,
    keys: NDArray[np.int64],
    nearest: NDArray[np.int32],
    farthest: NDArray[np.int32],
) -> None:
    """The least and greatest of the closest readings in the four quadrants around each pixel.

    Beside a straight edge one quadrant lies wholly on the pixel's own surface, so it is among them.
    """
    height, width = depth.shape
    # A key is distance then depth, so the least key is the closest reading, the nearer on a tie.
    for quadrant in range(4):
        keys[:] = _NOWHERE
        for row in range(height):
            y = np.uint64(row if quadrant < 2 else height - 1 - row)
            beside = diagonal = _NOWHERE
            for column in range(width):
                x = np.uint64(column if quadrant % 2 else width - 1 - column)
                above = keys[x]
                own = depth[y, x] + 2**31 + _NOWHERE * (1 - arrived[y, x])
                beside = min(min(own, min(above, diagonal) + _PIXEL), beside + _PIXEL)
                keys[x], diagonal = beside, above
            for column in range(width):
                reading = np.int32(keys[column] % _PIXEL - 2**31)
                in_reach = keys[column] < (reach + 1) * _PIXEL
                nearest[y, column] = min(nearest[y, column], reading if in_reach else 2**31 - 1)
                farthest[y, column] = max(farthest[y, column], reading if in_reach else -(2**31))


@kernel
def _bound(estimate: Floats, nearest: Floats, farthest: Floats) -> None:
    for y in range(len(estimate)):
        for x in range(estimate.shape[1]):
            near, far, value = nearest[y, x], farthest[y, x], estimate[y, x]
            one_surface = far - near < SURFACE_TOLERANCE * abs(near)  # False for Inf and NaN.
            estimate[y, x] = min(value, far) if one_surface & (value > near) else near


def keep_to_surfaces(estimate: Floats, depth: Floats, arrived: Mask, reach: int) -> Floats:
    """Bound `estimate` by the readings around it, or take the nearest where they span an edge.

    All are (height, width), and `estimate` is changed in place. A pixel with no reading within
    `reach` pixels becomes NaN.
    """
    bounds = np.full(depth.shape, 2**31 - 1, np.int32), np.full(depth.shape, -(2**31), np.int32)
    keys = np.empty(depth.shape[1], np.int64)
    _surrounding_range(_ordered(depth.view(np.int32)), arrived, reach, keys, *bounds)
    nearest, farthest = (_ordered(bound).view(np.float32) for bound in bounds)
    _bound(estimate, nearest, farthest)
    return estimate
