"""Moves the last estimate, and what is known about it, to where the scene is now."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cs_recovery.images.base import Floats, kernel
from cs_recovery.images.motion import TILE

NEVER = np.float32(1e30)  # The age of a pixel that has no history.
_TAPS = np.arange(-2, 4)


@dataclass(frozen=True)
class Prediction:
    planes: Floats  # (channels, height, width), as on a canvas.
    support: (
        Floats  # (height, width): 1 for a pixel that really arrived, 0 for an interpolated one.
    )
    age: Floats  # (height, width): seconds since it did, or since it was first interpolated.


@kernel
def _shift_tiles(
    source: Floats, whole: Floats, taps: Floats, outside: float, target: Floats
) -> None:
    """Filter each tile down, then across. `outside` lies beyond the edge; NaN repeats the edge."""
    height, width = source.shape
    line = np.empty(TILE + 5, np.float32)
    patch = np.empty((TILE + 5, TILE + 5), np.float32)
    for row in range(whole.shape[0]):
        for column in range(whole.shape[1]):
            top, left = row * TILE, column * TILE
            rows, columns = min(TILE, height - top), min(TILE, width - left)
            y0, x0 = top + int(whole[row, column, 0]) - 2, left + int(whole[row, column, 1]) - 2
            pixels = source
            if min(y0, x0, height - 5 - rows - y0, width - 5 - columns - x0) < 0:
                for y in range(rows + 5):
                    for x in range(columns + 5):
                        at_y, at_x = min(max(y0 + y, 0), height - 1), min(max(x0 + x, 0), width - 1)
                        real = np.isnan(outside) or (at_y == y0 + y and at_x == x0 + x)
                        patch[y, x] = source[at_y, at_x] if real else outside
                pixels, y0, x0 = patch, 0, 0
            v, h = taps[row, column, 0], taps[row, column, 1]
            for y in range(rows):
                p, out = pixels[y0 + y :], target[top + y, left:]
                if v[2] == 1 and h[2] == 1:
                    for x in range(columns):
                        out[x] = p[2, np.uint64(x0 + x + 2)]
                    continue
                for x in range(columns + 5):
                    at = np.uint64(x0 + x)
                    upper = v[0] * p[0, at] + v[1] * p[1, at] + v[2] * p[2, at]
                    line[x] = upper + v[3] * p[3, at] + v[4] * p[4, at] + v[5] * p[5, at]
                for x in range(columns):
                    first = h[0] * line[x] + h[1] * line[x + 1] + h[2] * line[x + 2]
                    out[x] = first + h[3] * line[x + 3] + h[4] * line[x + 4] + h[5] * line[x + 5]


def warp(previous: Prediction, motion: Floats, elapsed: float) -> Prediction:
    """Planes move by Lanczos filters, which keep them sharp over many frames."""
    whole = np.floor(motion)
    distance = (motion - whole)[..., None] - _TAPS
    lanczos = np.sinc(distance) * np.sinc(distance / 3)
    lanczos = (lanczos / lanczos.sum(axis=-1, keepdims=True)).astype(np.float32)
    linear = np.maximum(1 - abs(distance), 0).astype(np.float32)
    unfiltered = np.broadcast_to(_TAPS == 0, distance.shape).astype(np.float32, order="C")

    moved = Prediction(*map(np.empty_like, (previous.planes, previous.support, previous.age)))
    for source, target in zip(previous.planes, moved.planes, strict=True):
        _shift_tiles(source, whole, lanczos, np.nan, target)
    _shift_tiles(previous.support, whole, linear, 0.0, moved.support)
    _shift_tiles(previous.age, motion.round(), unfiltered, float(NEVER), moved.age)
    np.add(moved.age, np.float32(elapsed), out=moved.age)
    return moved
