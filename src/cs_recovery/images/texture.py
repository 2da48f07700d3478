"""Describes the direction and roughness of an estimate in each cell.

Every feature is a ratio, so neither brightness nor the pixel type changes it.
"""

from __future__ import annotations

import numpy as np

from cs_recovery.images.base import Floats, empty, kernel, zeros
from cs_recovery.images.cells import pool_row, with_blurs

FEATURES = 32
# Slopes and curvatures in four directions, curvature at trusted pixels, and trust.
_MEASURES = 10
_TINY = np.float32(1e-25)
_QUARTER = np.float32(0.25)


@kernel
def _add_direction(before: Floats, row: Floats, after: Floats, sums: Floats) -> None:
    for x in range(len(row)):
        rise, fall = after[x] - row[x], row[x] - before[x]
        sums[0, x + 1] += abs(rise) + abs(fall)
        sums[1, x + 1] += abs(rise - fall)


@kernel
def _measure_row(plane: Floats, trust: Floats, top: int, side: int, sums: Floats) -> None:
    """Add the row of cells that starts at `top` to `sums`, column by column."""
    height, width = plane.shape
    for y in range(top, top + side):
        up, row, down = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)]
        inner = row[1:-1]
        _add_direction(row[0:], inner, row[2:], sums[0:])
        _add_direction(up[1:], inner, down[1:], sums[2:])
        _add_direction(up[0:], inner, down[2:], sums[4:])
        _add_direction(up[2:], inner, down[0:], sums[6:])
        for x in range(width - 2):
            around = _QUARTER * (row[x] + row[x + 2] + up[x + 1] + down[x + 1])
            sums[8, x + 1] += trust[y, x + 1] * abs(around - inner[x])
            sums[9, x + 1] += trust[y, x + 1]


def measure_scales(plane: Floats, trust: Floats, side: int) -> tuple[Floats, Floats, Floats]:
    """(rows, measures, columns) of cells, and two ever wider blurs of that."""
    height, width = plane.shape
    cells, sums = empty(height // side, _MEASURES, width // side), zeros(_MEASURES, width)
    for row, pooled in enumerate(cells):
        _measure_row(plane, trust, side * row, side, sums)
        pool_row(sums, pooled)
    return with_blurs(cells)


@kernel
def _describe(scales: tuple[Floats, ...], lines: Floats, features: Floats) -> None:
    _, height, width = features.shape
    for y in range(height):
        for level in range(3):
            row = scales[level][y]
            for x in range(width):
                lines[level, x] = np.float32(4) / (
                    row[0, x] + row[2, x] + row[4, x] + row[6, x] + _TINY
                )
        for level in range(3):
            # One cell is too few pixels to set a scale.
            row, flatness = scales[level][y], lines[max(level, 1)]
            for measure in range(_MEASURES - 1):
                target = features[_MEASURES * level + measure, y]
                for x in range(width):
                    target[x] = row[measure, x] * flatness[x]
            target = features[_MEASURES * level + _MEASURES - 1, y]
            for x in range(width):
                target[x] = row[-1, x]
        for x in range(width):
            features[-2, y, x] = lines[1, x] / (lines[1, x] + lines[2, x])
            features[-1, y, x] = np.sqrt(row[-1, x])


def describe_cells(cells: Floats, near: Floats, wide: Floats) -> Floats:
    """(FEATURES, cells), from rows of `measure_scales`."""
    rows, _, columns = cells.shape
    features = empty(FEATURES, rows, columns)
    _describe((cells, near, wide), empty(3, columns), features)
    return features.reshape(FEATURES, -1)
