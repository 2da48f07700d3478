"""Tells depth from a picture, for frames whose type could be either. In doubt it says depth.

Surfaces are smooth between their edges, apart from the sensor's noise. Pictures have texture.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cs_recovery.images.base import Mask
from cs_recovery.images.pixels import LARGEST_USABLE

_READINGS_SAMPLED = 12_000
_LONGEST_TRIPLE = 6  # Pixels spanned by three readings in a line that are compared.
_FEWEST_TRIPLES = 12
_MOST_NEGATIVE_DISTANCES = 0.01
# A bump is a peak or dip of this height, as a share of its value. Higher ones are thin obstacles.
_BUMP_HEIGHTS = (0.004, 0.25)
_MOST_BUMPS_ON_SURFACES = 0.08
# White noise peaks at two readings in three, and its 85th percentile is 2.1 times its median.
_FEWEST_PEAKS_IN_NOISE = 0.6
_WIDEST_TAIL_OF_NOISE = 2.4
_STRONGEST_NOISE = 0.06


def _triples(plane: NDArray[Any], arrived: Mask, stride: int) -> NDArray[np.float64]:
    """(3, count) of close readings along some rows."""
    rows = plane[::stride]
    usable = arrived[::stride] & (rows != 0) & (np.abs(rows) <= np.float64(LARGEST_USABLE))
    y, x = np.nonzero(usable)
    values = rows[y, x].astype(float)
    close = (y[2:] == y[:-2]) & (x[2:] - x[:-2] <= _LONGEST_TRIPLE)
    return np.array([values[:-2][close], values[1:-1][close], values[2:][close]])


def looks_like_depth(plane: NDArray[Any], arrived: Mask) -> bool:
    stride = 1 + 2 * int(np.count_nonzero(arrived)) // _READINGS_SAMPLED
    before, middle, after = np.hstack(
        [_triples(plane, arrived, stride), _triples(plane.T, arrived.T, stride)]
    )
    if len(middle) < _FEWEST_TRIPLES:
        return True
    if np.mean(middle < 0) > _MOST_NEGATIVE_DISTANCES:
        return False
    size = np.maximum(np.abs(middle), 1 / LARGEST_USABLE)
    rise, fall = (middle - before) / size, (middle - after) / size
    peaks = rise * fall > 0
    heights = peaks * np.minimum(abs(rise), abs(fall))
    bumps = np.mean((heights > _BUMP_HEIGHTS[0]) & (heights < _BUMP_HEIGHTS[1]))
    doubt = len(middle) ** -0.5  # Two standard errors of a share, at most.
    if bumps - doubt / 2 < _MOST_BUMPS_ON_SURFACES:
        return True
    typical, large = np.percentile(abs(rise + fall), [50, 85])
    white = peaks.mean() + doubt > _FEWEST_PEAKS_IN_NOISE or large < _WIDEST_TAIL_OF_NOISE * typical
    return bool(white and typical < _STRONGEST_NOISE)
