"""Finds the holes that are too large to fill."""

from __future__ import annotations

import numpy as np

from cs_recovery.images.base import Mask

_SAMPLES_A_SIDE = 16


def _combine_runs(mask: Mask, combine: np.ufunc, window: tuple[int, int]) -> Mask:
    """Combine each `window` that lies inside `mask`, by doubling the run along each axis."""
    for length in window:
        run = 1
        while run < length:
            step = min(run, length - run)
            mask = combine(mask[:-step], mask[step:])
            run += step
        mask = mask.T
    return mask


def large_holes(missing: Mask, max_hole: int) -> Mask:
    """The pixels of every wholly missing square with a side above `max_hole`.

    In a frame narrower than that, the square is cut to the frame.
    """
    height, width = (min(max_hole + 1, size) for size in missing.shape)
    # A hole covers a patch of any coarser grid too, so most frames are cleared by a sample.
    stride = min(height, width) // _SAMPLES_A_SIDE
    patch = (_SAMPLES_A_SIDE, _SAMPLES_A_SIDE)
    if stride > 1 and not _combine_runs(missing[::stride, ::stride], np.logical_and, patch).any():
        return np.zeros_like(missing)
    corners = _combine_runs(missing, np.logical_and, (height, width))
    if not corners.any():
        return np.zeros_like(missing)
    padded = np.pad(corners, ((height - 1,), (width - 1,)))
    return _combine_runs(padded, np.logical_or, (height, width))
