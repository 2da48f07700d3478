"""Describes the direction and roughness of an estimate in each cell of 2x2 pixels.

Every feature is a ratio, so neither brightness nor the pixel type changes it.
"""

from __future__ import annotations

import numpy as np

from cs_recovery.images.base import Floats, kernel

FEATURES = 32
# Slopes and curvatures in four directions, curvature at trusted pixels, and trust.
_MEASURES = 10
_TINY = np.float32(1e-25)
_QUARTER = np.float32(0.25)


@kernel
def _add_direction(before: Floats, row: Floats, after: Floats, sums: Floats) -> None:
    for x in range(len(row)):
        rise, fall = after[x] - row[x], row[x] - before[x]
        sums[0, x] += abs(rise) + abs(fall)
        sums[1, x] += abs(rise - fall)


@kernel
def _measure_cells(plane: Floats, trust: Floats) -> Floats:
    """(rows of cells, measures, columns of cells)."""
    height, width = plane.shape
    cells = np.empty((height // 2, _MEASURES, width // 2), np.float32)
    sums = np.zeros((_MEASURES, width), np.float32)
    for y in range(height):
        up, row, down = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)]
        inner = row[1:-1]
        _add_direction(row[0:], inner, row[2:], sums[0:])
        _add_direction(up[1:], inner, down[1:], sums[2:])
        _add_direction(up[0:], inner, down[2:], sums[4:])
        _add_direction(up[2:], inner, down[0:], sums[6:])
        for x in range(width - 2):
            around = _QUARTER * (row[x] + row[x + 2] + up[x + 1] + down[x + 1])
            sums[8, x] += trust[y, x + 1] * abs(around - inner[x])
            sums[9, x] += trust[y, x + 1]
        if y % 2:
            for measure in range(_MEASURES):
                # Sums start at the second pixel of a row.
                source, target = sums[measure, 1:], cells[y // 2, measure, 1:]
                for x in range(width // 2 - 1):
                    target[x] = source[2 * x] + source[2 * x + 1]
                cells[y // 2, measure, 0] = sums[measure, 0]
                for x in range(width):
                    sums[measure, x] = 0
    return cells


@kernel
def _blur_cells(cells: Floats, reach: int) -> Floats:
    """Average (rows, measures, columns) with the cells `reach` away, by weights 1, 2, 1."""
    height, measures, width = cells.shape
    blurred = np.empty((height, measures, width), np.float32)
    line = np.empty(width + 2 * reach, np.float32)
    middle, right = line[reach:], line[2 * reach :]
    for y in range(height):
        up, row, down = cells[max(y - reach, 0)], cells[y], cells[min(y + reach, height - 1)]
        for m in range(measures):
            for x in range(width):
                middle[x] = _QUARTER * (up[m, x] + row[m, x] + row[m, x] + down[m, x])
            for x in range(reach):
                line[x], middle[width + x] = middle[0], middle[width - 1]
            for x in range(width):
                blurred[y, m, x] = _QUARTER * (line[x] + middle[x] + middle[x] + right[x])
    return blurred


@kernel
def describe_cells(cells: Floats, near: Floats, wide: Floats) -> Floats:
    """(FEATURES, cells), from the measures and two ever wider blurs of them."""
    height, _, width = cells.shape
    features = np.empty((FEATURES, height, width), np.float32)
    slopes = np.empty((3, width), np.float32)
    scales = np.empty((3, width), np.float32)
    levels = (cells, near, wide)
    for y in range(height):
        for level in range(3):
            row = levels[level][y]
            for x in range(width):
                slopes[level, x] = (
                    _QUARTER * (row[0, x] + row[2, x] + row[4, x] + row[6, x]) + _TINY
                )
        for level in range(3):
            row, slope, scale = levels[level][y], slopes[max(level, 1)], scales[level]
            for x in range(width):
                scale[x] = np.float32(1) / slope[x]
            for measure in range(_MEASURES - 1):
                for x in range(width):
                    features[_MEASURES * level + measure, y, x] = row[measure, x] * scale[x]
            for x in range(width):
                features[_MEASURES * level + _MEASURES - 1, y, x] = _QUARTER * row[-1, x]
        for x in range(width):
            features[-2, y, x] = slopes[2, x] / (slopes[1, x] + slopes[2, x])
            features[-1, y, x] = np.sqrt(_QUARTER * wide[y, -1, x])
    return features.reshape(FEATURES, height * width)


def with_blurs(cells: Floats) -> tuple[Floats, Floats, Floats]:
    """`cells`, and their means over 3x3 and 7x7 cells."""
    near = _blur_cells(cells, 1)
    return cells, near, _blur_cells(near, 2)


def measure_scales(plane: Floats, trust: Floats) -> tuple[Floats, Floats, Floats]:
    return with_blurs(_measure_cells(plane, trust))
