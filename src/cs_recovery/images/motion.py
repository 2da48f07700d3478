"""Finds where each tile of a frame was in the frame before, to a fraction of a pixel."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cs_recovery.images.base import Floats, empty, kernel, zeros
from cs_recovery.images.canvas import MARGIN, Canvas
from cs_recovery.images.pyramid import halve

TILE = 32

_SAMPLES = 40  # Known pixels that speak for a tile.
_COARSEST_SIDE = 48
_COARSEST_REACH = 4
# A freer motion must fit this much better than a plainer one, since it also fits the noise.
_CAMERA_MARGINS = (1.0, 1.0, 1.02, 1.05)  # None, whole pixels, any shift, affine.
_TILE_MARGINS = (1.0, 1.2, 1.5)  # The camera's, none, the tile's own.
# Under this share of tiles that resemble the frame before, the scene has changed.
_LEAST_FAMILIAR_SHARE = 0.1
_HALF, _ONE = np.float32(0.5), np.float32(1)


@kernel
def _search(current: Floats, previous: Floats, shifts: Floats, reach: int) -> None:
    """Move each of `shifts` by up to `reach` whole pixels, to match tiles of half of TILE."""
    height, width = current.shape
    side = TILE // 2
    for row in range(shifts.shape[0]):
        for column in range(shifts.shape[1]):
            top = min(row * side, max(height - side, 0))
            left = min(column * side, max(width - side, 0))
            first_y, first_x = int(shifts[row, column, 0]), int(shifts[row, column, 1])
            least = np.float32(np.inf)
            for dy in range(first_y - reach, first_y + reach + 1):
                for dx in range(first_x - reach, first_x + reach + 1):
                    y0, y1 = max(top, -dy), min(top + side, height, height - dy)
                    x0, x1 = max(left, -dx), min(left + side, width, width - dx)
                    if y1 <= y0 or x1 <= x0:
                        continue
                    total = np.float32(0)
                    for y in range(y0, y1, 2):
                        here, there = current[y, x0:], previous[y + dy, x0 + dx :]
                        for x in range(x1 - x0):
                            total += abs(here[x] - there[x])
                    cost = total / ((y1 - y0 + 1) // 2 * (x1 - x0))
                    # Flat tiles keep the shift that they came with.
                    detour = abs(dy - first_y) + abs(dx - first_x)
                    score = np.float32((cost + 1e-20) * (1 + 0.02 * detour))
                    if score < least:
                        least = score
                        shifts[row, column, 0], shifts[row, column, 1] = dy, dx


def _whole_shifts(current: Floats, previous: Floats) -> Floats:
    """Match (1, height, width) planes from coarse to fine. Returns (rows, columns, 2) of tiles."""
    current, previous = halve(current), halve(previous)
    rows, columns = (-(-side // (TILE // 2)) for side in current.shape[1:])
    if min(current.shape[1:]) <= _COARSEST_SIDE:
        shifts, reach = np.zeros((rows, columns, 2), np.float32), _COARSEST_REACH
    else:
        coarse = _whole_shifts(current, previous)
        shifts, reach = coarse.repeat(2, 0).repeat(2, 1)[:rows, :columns].copy(), 1
    _search(current[0], previous[0], shifts, reach)
    return 2 * shifts


@kernel
def _pick_samples(samples: Floats, known: Floats, columns: int, picked: Floats) -> None:
    """Fill (tiles, 4, _SAMPLES) with y, x, value, and 1 where a known pixel was found."""
    height, width = known.shape
    for tile in range(len(picked)):
        top, left, slots, count = tile // columns * TILE, tile % columns * TILE, picked[tile], 0
        for attempt in range(TILE * TILE):
            spot = attempt * 397 % (TILE * TILE)  # An odd stride visits all, evenly spread.
            y, x = top + spot // TILE, left + spot % TILE
            if y < height and x < width:
                slots[0, count], slots[1, count] = y, x
                slots[2, count], slots[3, count] = samples[y, x], known[y, x]
                count += int(known[y, x])
                if count == _SAMPLES:
                    break


@kernel
def _cubic_weights(t: np.float32) -> tuple[np.float32, ...]:
    """Catmull-Rom, for the values at -1, 0, 1 and 2."""
    rest = _ONE - t
    first, last = -_HALF * t * rest * rest, -_HALF * t * t * rest
    return first, rest - first - first + last, t - last - last + first, last


@kernel
def _fit_means(picked: Floats, previous: Floats, shifts: Floats, means: Floats) -> None:
    """Per tile: e e, e gy, e gx, gy gy, gx gx and gy gx, for errors e and gradients g."""
    height, width = previous.shape
    for tile in range(len(picked)):
        whole_y, whole_x = np.floor(shifts[tile, 0]), np.floor(shifts[tile, 1])
        down, across = shifts[tile, 0] - whole_y, shifts[tile, 1] - whole_x
        v, h = _cubic_weights(down), _cubic_weights(across)
        slots = picked[tile]
        count = ee = ey = ex = yy = xx = yx = np.float32(0)
        for index in range(_SAMPLES):
            y, x = int(slots[0, index] + whole_y), int(slots[1, index] + whole_x)
            inside = MARGIN <= y < height - MARGIN and MARGIN <= x < width - MARGIN
            if not (inside and slots[3, index]):
                continue
            top, left = np.uint32(y - 1), np.uint32(x - 1)
            a = b = c = d = np.float32(0)
            for row in range(4):
                at = np.uint32(top + row)
                a += v[row] * previous[at, left]
                b += v[row] * previous[at, left + 1]
                c += v[row] * previous[at, left + 2]
                d += v[row] * previous[at, left + 3]
            error = slots[2, index] - (h[0] * a + h[1] * b + h[2] * c + h[3] * d)
            gx = _HALF * (c - a + across * (d - b - c + a))
            near = left + 1 + (across > _HALF)
            slope = previous[top + 2, near] - previous[top, near]
            next_slope = previous[top + 3, near] - previous[top + 1, near]
            gy = _HALF * (slope + down * (next_slope - slope))
            count += _ONE
            ee, ey, ex = ee + error * error, ey + error * gy, ex + error * gx
            yy, xx, yx = yy + gy * gy, xx + gx * gx, yx + gy * gx
        for index, total in enumerate((ee, ey, ex, yy, xx, yx)):
            means[index, tile] = total / count  # NaN with nothing to compare.


def _fit(picked: Floats, previous: Floats, shifts: Floats) -> NDArray[np.float64]:
    means = empty(6, len(picked))
    _fit_means(picked, previous, shifts, means)
    return means.astype(float)


def _polish(picked: Floats, previous: Floats, shifts: Floats) -> tuple[Floats, Floats]:
    """Gauss-Newton steps on (tiles, 2) `shifts`. Also says how firm each is, as (2, tiles)."""
    for _ in range(2):
        ee, ey, ex, yy, xx, yx = np.nan_to_num(_fit(picked, previous, shifts))
        damping = 0.02 * (yy + xx + ee) + 1e-40
        yy, xx = yy + damping, xx + damping
        determinant = yy * xx - yx * yx
        step = np.stack([xx * ey - yx * ex, yy * ex - yx * ey], axis=1) / determinant[:, None]
        shifts = (shifts + step.clip(-1, 1)).astype(np.float32)
    firmness = determinant / np.array([xx, yy]) / (ee + damping + 1e-30)
    return shifts, firmness


def _camera_motions(shifts: Floats, firmness: Floats, columns: int) -> list[Floats]:
    """Motions of the whole picture that most tiles agree with, as in _CAMERA_MARGINS."""
    tiles = np.arange(len(shifts))
    basis = np.stack([np.ones(len(tiles)), tiles // columns, tiles % columns], axis=1)
    basis[:, 1:] -= basis[:, 1:].mean(axis=0)
    affine: NDArray[Any] = np.median(shifts, axis=0)
    for tolerance in (2.0, 0.5, 0.2):
        distance = ((shifts - affine) ** 2).sum(axis=1) / tolerance**2
        votes = firmness / (1 + distance) ** 2
        weighted = votes[:, None] * basis.T
        terms = np.linalg.solve(weighted @ basis + 1e-3 * np.eye(3), weighted @ shifts.T[..., None])
        affine = basis @ terms[..., 0].T
    pan = np.broadcast_to(
        (votes * shifts.T).sum(axis=1) / (votes.sum(axis=1) + 1e-30), shifts.shape
    )
    return [m.astype(np.float32, order="C") for m in (0 * pan, pan.round(), pan, affine)]


def find_motion(canvas: Canvas, previous: Floats) -> Floats | None:
    """(rows, columns, 2) steps in y and x from each tile back into `previous`; None after a cut."""
    whole = _whole_shifts(canvas.smooth[:1], previous[:1])
    rows, columns, _ = whole.shape
    picked = zeros(rows * columns, 4, _SAMPLES)
    _pick_samples(canvas.samples[0], canvas.known, columns, picked)
    own, firmness = _polish(picked, previous[0], whole.reshape(-1, 2))
    motions = [*_camera_motions(own, firmness, columns), own]
    errors = np.array([_fit(picked, previous[0], motion)[0] for motion in motions])

    values, found = picked[:, 2].astype(float), picked[:, 3]
    count = found.sum(axis=1, keepdims=True)
    shares = found / np.maximum(count, 1)
    variance = (shares * (values - (shares * values).sum(axis=1, keepdims=True)) ** 2).sum(axis=1)
    familiar = np.fmin.reduce(errors) <= variance / 2
    if familiar.sum() < _LEAST_FAMILIAR_SHARE * np.count_nonzero(count):
        return None

    # A tile with nothing to compare under some motion does not vote, and follows the camera.
    errors[:, np.isnan(errors[:-1]).any(axis=0)] = 0
    errors[np.isnan(errors)] = np.inf
    camera = int(np.argmin(np.sqrt(errors[:-1]).sum(axis=1) ** 2 * _CAMERA_MARGINS))
    options = [camera, 0, len(motions) - 1]
    choice = np.argmin(errors[options].T * _TILE_MARGINS, axis=1)
    return np.array(motions)[options][choice, np.arange(len(choice))].reshape(whole.shape)
