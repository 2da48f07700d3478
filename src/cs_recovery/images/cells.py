"""Means over square cells of pixels, kept as (rows, measures, columns)."""

from __future__ import annotations

import numpy as np

from cs_recovery.images.base import Floats, empty, kernel

_QUARTER, _SIXTEENTH = np.float32(1 / 4), np.float32(1 / 16)


@kernel
def pool_row(sums: Floats, pooled: Floats) -> None:
    """Turn sums down the columns of a row of 2x2 or 4x4 cells into means, and clear them."""
    measures, columns = pooled.shape
    for measure in range(measures):
        line, target = sums[measure], pooled[measure]
        if len(line) == 2 * columns:
            for x in range(columns):
                target[x] = _QUARTER * (line[2 * x] + line[2 * x + 1])
        else:
            for x in range(columns):
                total = line[4 * x] + line[4 * x + 1] + line[4 * x + 2] + line[4 * x + 3]
                target[x] = _SIXTEENTH * total
        for x in range(len(line)):
            line[x] = 0


@kernel
def _blur(cells: Floats, reach: int, line: Floats, blurred: Floats) -> None:
    """Average with the cells `reach` away, by weights 1, 2, 1."""
    height, measures, width = cells.shape
    middle, right = line[reach:], line[2 * reach :]
    for y in range(height):
        up, row, down = cells[max(y - reach, 0)], cells[y], cells[min(y + reach, height - 1)]
        for m in range(measures):
            for x in range(width):
                middle[x] = up[m, x] + row[m, x] + row[m, x] + down[m, x]
            for x in range(reach):
                line[x], middle[width + x] = middle[0], middle[width - 1]
            for x in range(width):
                blurred[y, m, x] = _SIXTEENTH * (line[x] + middle[x] + middle[x] + right[x])


def with_blurs(cells: Floats) -> tuple[Floats, Floats, Floats]:
    """`cells`, and their means over 3x3 and 7x7 cells."""
    near, wide, line = empty(*cells.shape), empty(*cells.shape), empty(cells.shape[2] + 4)
    _blur(cells, 1, line, near)
    _blur(near, 2, line, wide)
    return cells, near, wide
