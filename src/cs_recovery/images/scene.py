"""Remembers the views of a small camera, and predicts each patch from its best matches in them.

This recovers texture too fine to interpolate or to track, once the camera has passed it before.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cs_recovery.images.base import Floats, kernel, zeros
from cs_recovery.images.canvas import CELL, Canvas
from cs_recovery.images.warping import NEVER, Prediction

# The search takes time in proportion to the pixels remembered, which limits views and their size.
_PIXELS_REMEMBERED = 750_000
_FEWEST_VIEWS, _MOST_VIEWS = 32, 128
# Ground robots mostly turn and slide sideways, so patches and the search are wide.
_PATCH_HEIGHT, _PATCH_WIDTH = 2, 12
_REACH_Y, _REACH_X = 1, 10
_SHIFTS_ACROSS = 2 * _REACH_X + 1
_SHIFTS = (2 * _REACH_Y + 1) * _SHIFTS_ACROSS
# The say of the next patch in a match.
_SAY_DOWN, _SAY_ACROSS = np.float32(0.65), np.float32(0.35)
_SHORTLIST, _MATCHES = 256, 24
_SOFTNESS = 0.06  # A match that costs this share more than the best weighs 1/e of it.
_INTERPOLATED_WEIGHT = np.float32(0.06)
_NEARBY, _SLACK = (7, 11), 0.1
_HEARD_WITHIN = 5  # A square of this side with no recent pixel is not filled from memory.


@kernel
def _lend(costs: Floats, first: int, step: Any, count: int, say: np.float32) -> None:
    """Along a run of patches and back, add to each the share `say` of the one before it."""
    for start, stride in ((first, step), (first + (count - 1) * step, -step)):
        for index in range(1, count):
            row, before = costs[start + index * stride], costs[start + (index - 1) * stride]
            for view in range(len(row)):
                row[view] += say * before[view]


@kernel
def _match(
    views: Floats,
    spots: NDArray[Any],
    values: Floats,
    columns: int,
    costs: Floats,
    least: Floats,
    best: NDArray[np.int32],
) -> None:
    """Shortlist matches for each patch: the best shift of each group of shifts, in each view."""
    patches, groups, count = least.shape
    rows = patches // columns
    for shift in range(_SHIFTS):
        for index in range(len(values)):
            y, x, value = spots[0, index], spots[1, index], values[index]
            seen = views[y + shift // _SHIFTS_ACROSS, x + shift % _SHIFTS_ACROSS]
            cost = costs[y // _PATCH_HEIGHT * columns + x // _PATCH_WIDTH]
            for view in range(count):
                cost[view] += abs(seen[view] - value)
        for row in range(rows):
            # numba would compile again for a literal 1.
            _lend(costs, row * columns, np.int64(1), columns, _SAY_ACROSS)
        for column in range(columns):
            _lend(costs, column, columns, rows, _SAY_DOWN)
        for patch in range(rows * columns):
            cost, record, holder = (
                costs[patch],
                least[patch, shift % groups],
                best[patch, shift % groups],
            )
            for view in range(count):
                better = cost[view] < record[view]
                holder[view] += better * (np.int32(shift) - holder[view])
                record[view] = cost[view] if better else record[view]
                cost[view] = 0


@kernel
def _average(
    views: Floats,
    real: Floats,
    which: NDArray[Any],
    shifts: NDArray[Any],
    says: Floats,
    out: Floats,
) -> None:
    """Write the weighted mean of the matches to `out`, then the share of real pixels in it."""
    channels, (_, height, width) = len(views), out.shape
    columns = -(-width // _PATCH_WIDTH)
    for y in range(height):
        for x in range(width):
            patch = y // _PATCH_HEIGHT * columns + x // _PATCH_WIDTH
            total = np.float32(0)
            for match in range(which.shape[1]):
                view, shift = which[patch, match], shifts[patch, match]
                at_y, at_x = y + shift // _SHIFTS_ACROSS, x + shift % _SHIFTS_ACROSS
                arrived = real[at_y, at_x, view]
                weight = says[patch, match] * (arrived + _INTERPOLATED_WEIGHT)
                total += weight
                out[channels, y, x] += weight * arrived
                for channel in range(channels):
                    out[channel, y, x] += weight * views[channel, at_y, at_x, view]
            for channel in range(channels + 1):
                out[channel, y, x] /= total


class Scene:
    """Past views. They outlive an episode, and count only where new pixels bear them out."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        channels, height, width = shape
        capacity = min(_PIXELS_REMEMBERED // (height * width), _MOST_VIEWS)
        size = (height + 2 * _REACH_Y, width + 2 * _REACH_X)
        self._layers = np.zeros((channels + 1, *size, capacity), np.float32)
        self._stored = 0
        self._chance = np.random.default_rng(0)
        self._silence = np.full((height, width), NEVER)

    @staticmethod
    def fits(shape: tuple[int, ...]) -> bool:
        return shape[1] * shape[2] * _FEWEST_VIEWS <= _PIXELS_REMEMBERED

    def reset(self) -> None:
        self._silence[:] = NEVER

    def listen(self, known: Floats, elapsed: float) -> None:
        """Note which parts of the picture still deliver pixels."""
        self._silence += np.float32(elapsed)
        self._silence *= 1 - ndimage.maximum_filter(known, _HEARD_WITHIN)

    def store(self, planes: Floats, known: Floats) -> None:
        border = ((0, 0), (_REACH_Y, _REACH_Y), (_REACH_X, _REACH_X))
        capacity = self._layers.shape[-1]
        # If the oldest always went, a long look at one wall would push out every other view.
        slot = self._stored if self._stored < capacity else self._chance.integers(capacity)
        self._layers[..., slot] = np.pad(np.concatenate([planes, known[None]]), border, "edge")
        self._stored += 1

    def recall(self, canvas: Canvas) -> Prediction | None:
        count = min(self._stored, self._layers.shape[-1])
        if count == 0:
            return None
        height, width = canvas.known.shape
        rows, columns = -(-height // _PATCH_HEIGHT), -(-width // _PATCH_WIDTH)
        spots = np.nonzero(canvas.known)
        shortlist = (rows * columns, min(_SHIFTS, _SHORTLIST // count), count)
        found = np.full(shortlist, np.inf, np.float32), np.zeros(shortlist, np.int32)
        values, scratch = canvas.samples[0][spots], zeros(rows * columns, count)
        _match(self._layers[0], np.array(spots), values, columns, scratch, *found)
        costs, shifts = (array.reshape(rows * columns, -1) for array in found)
        chosen = np.argpartition(costs, _MATCHES, axis=1)[:, :_MATCHES].copy()
        costs, shifts = (np.take_along_axis(array, chosen, 1) for array in (costs, shifts))
        least = costs.min(axis=1, keepdims=True)
        scale = _SOFTNESS * least + 1e-4 * costs.max(axis=1, keepdims=True) + 1e-30
        says = np.exp(np.maximum((least - costs) / scale, -30))
        out = np.zeros((len(self._layers), height, width), np.float32)
        _average(self._layers[:-1], self._layers[-1], chosen % count, shifts, says, out)
        return Prediction(out[:-1], out[-1], self._silence)


def keep_near(blended: Floats, estimate: Floats) -> Floats:
    """Clip to the range that `estimate` has nearby, with some slack.

    A wide search can slip a piece of an object that has left between the pixels that arrived.
    """
    window = (1, *_NEARBY)
    least = ndimage.minimum_filter(estimate, window)
    greatest = ndimage.maximum_filter(estimate, window)
    slack = _SLACK * (greatest - least)
    return blended.clip(least - slack, greatest + slack)


def blend_recalled(estimate: Any, recalled: Any, correction: Any, gates: Any, usable: Any) -> Any:
    """Move an estimate towards what was recalled. Training calls this with torch tensors.

    `estimate` and `recalled` are (planes, support); `gates` are (4, rows, columns) of cells.
    """
    (planes, support), (old_planes, old_support) = estimate, recalled
    rows, columns = (np.arange(side) // CELL for side in usable.shape)
    low, high, deference, corrected = gates[:, rows][:, :, columns]
    share = usable * (low + (high - low) * old_support) * (1 - deference * support)
    return planes + share * (old_planes + corrected * correction - planes)
