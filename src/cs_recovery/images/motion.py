"""Finds where each tile of a frame was in the frame before, to a fraction of a pixel."""

from __future__ import annotations

import numpy as np

from cs_recovery.images.base import Floats, kernel
from cs_recovery.images.canvas import MARGIN, Canvas
from cs_recovery.images.pyramid import halve

TILE = 32

_SAMPLES = 48  # Known pixels that speak for a tile.
_COARSEST_SIDE = 48
_COARSEST_REACH = 4
# A freer motion must fit this much better than a plainer one, since it also fits the noise.
_CAMERA_MARGINS = (1.0, 1.0, 1.02, 1.05)  # None, whole pixels, any shift, affine.
_TILE_MARGINS = (1.0, 1.2, 1.5)  # The camera's, none, the tile's own.
# Under this share of tiles that resemble the frame before, the scene has changed.
_LEAST_FAMILIAR_SHARE = 0.1
_HALF = np.float32(0.5)


@kernel
def _search(current: Floats, padded: Floats, border: int, shifts: Floats, reach: int) -> None:
    """Move each of `shifts` by up to `reach` whole pixels, to match tiles of half of TILE."""
    height, width = current.shape
    side = TILE // 2
    for row in range(shifts.shape[0]):
        for column in range(shifts.shape[1]):
            top, left = (
                min(row * side, max(height - side, 0)),
                min(column * side, max(width - side, 0)),
            )
            rows, columns = min(side, height), min(side, width)
            first_y, first_x = int(shifts[row, column, 0]), int(shifts[row, column, 1])
            least = np.inf
            for dy in range(first_y - reach, first_y + reach + 1):
                for dx in range(first_x - reach, first_x + reach + 1):
                    y0, x0 = top + dy + border, left + dx + border
                    if min(y0, x0, len(padded) - rows - y0, padded.shape[1] - columns - x0) < 0:
                        continue
                    cost = np.float32(0)
                    for y in range(0, rows, 2):
                        here, there = current[top + y, left:], padded[y0 + y, x0:]
                        for x in range(columns):
                            cost += abs(here[x] - there[x])
                    # Flat tiles keep the shift that they came with.
                    score = (cost + 1e-20) * (1 + 0.02 * (abs(dy - first_y) + abs(dx - first_x)))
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
    border = 2 * _COARSEST_REACH
    _search(current[0], np.pad(previous[0], border, "edge"), border, shifts, reach)
    return 2 * shifts


@kernel
def _pick_samples(samples: Floats, known: Floats, rows: int, columns: int) -> Floats:
    """(tiles, _SAMPLES, 4): y, x, value, and 1 where a known pixel was found."""
    height, width = known.shape
    picked = np.zeros((rows * columns, _SAMPLES, 4), np.float32)
    for tile in range(rows * columns):
        count = 0
        for attempt in range(TILE * TILE):
            spot = attempt * 397 % (TILE * TILE)  # An odd stride visits all, evenly spread.
            y, x = tile // columns * TILE + spot // TILE, tile % columns * TILE + spot % TILE
            if y < height and x < width:
                slot = picked[tile, count]
                slot[0], slot[1], slot[2], slot[3] = y, x, samples[y, x], known[y, x]
                count += known[y, x] > 0
                if count == _SAMPLES:
                    break
    return picked


@kernel
def _cubic(a: np.float32, b: np.float32, c: np.float32, d: np.float32, t: np.float32) -> np.float32:
    """Catmull-Rom, from `b` at 0 to `c` at 1."""
    third = d - a + np.float32(3) * (b - c)
    return b + _HALF * t * (c - a + t * (a - b - b + c - third + t * third))


@kernel
def _fit_sums(picked: Floats, previous: Floats, shifts: Floats) -> Floats:
    """Per tile, the means of e e, e gy, e gx, gy gy, gx gx, gy gx for errors e and gradients g."""
    height, width = previous.shape
    sums = np.zeros((6, len(picked)), np.float32)
    for tile in range(len(picked)):
        whole_y, whole_x = np.floor(shifts[tile, 0]), np.floor(shifts[tile, 1])
        down, across = shifts[tile, 0] - whole_y, shifts[tile, 1] - whole_x
        count = ee = ey = ex = yy = xx = yx = np.float32(0)
        for index in range(_SAMPLES):
            y, x = int(picked[tile, index, 0] + whole_y), int(picked[tile, index, 1] + whole_x)
            if picked[tile, index, 3] == 0 or min(y, x, height - 1 - y, width - 1 - x) < MARGIN:
                continue
            p = previous[y - 1 :, x - 1 :]
            a = _cubic(p[0, 0], p[0, 1], p[0, 2], p[0, 3], across)
            b = _cubic(p[1, 0], p[1, 1], p[1, 2], p[1, 3], across)
            c = _cubic(p[2, 0], p[2, 1], p[2, 2], p[2, 3], across)
            d = _cubic(p[3, 0], p[3, 1], p[3, 2], p[3, 3], across)
            error = picked[tile, index, 2] - _cubic(a, b, c, d, down)
            near = 1 + int(down > _HALF)
            gy = _HALF * (c - a + down * (d - b - c + a))
            slope = p[near, 2] - p[near, 0]
            gx = _HALF * (slope + across * (p[near, 3] - p[near, 1] - slope))
            count += np.float32(1)
            ee, ey, ex = ee + error * error, ey + error * gy, ex + error * gx
            yy, xx, yx = yy + gy * gy, xx + gx * gx, yx + gy * gx
        for index, total in enumerate((ee, ey, ex, yy, xx, yx)):
            sums[index, tile] = total / count if count else np.nan
    return sums


def _polish(picked: Floats, previous: Floats, shifts: Floats) -> tuple[Floats, Floats]:
    """Gauss-Newton steps on (tiles, 2) `shifts`. Also says how firmly each one is pinned down."""
    for _ in range(3):
        ee, ey, ex, yy, xx, yx = np.nan_to_num(_fit_sums(picked, previous, shifts)).astype(float)
        damping = 0.02 * (yy + xx + ee) + 1e-40
        yy, xx = yy + damping, xx + damping
        determinant = yy * xx - yx * yx
        step = np.stack([xx * ey - yx * ex, yy * ex - yx * ey], axis=1) / determinant[:, None]
        shifts = (shifts + step.clip(-1, 1)).astype(np.float32)
    return shifts, determinant[:, None] / np.stack([xx, yy], axis=1) / (ee + damping + 1e-30)[
        :, None
    ]


def _camera_motions(shifts: Floats, firmness: Floats, columns: int) -> list[Floats]:
    """Motions of the whole picture that most tiles agree with, as in _CAMERA_MARGINS."""
    tiles = np.arange(len(shifts))
    basis = np.stack([np.ones(len(tiles)), tiles // columns, tiles % columns], axis=1)
    basis[:, 1:] -= basis[:, 1:].mean(axis=0)
    affine = np.broadcast_to(np.median(shifts, axis=0), shifts.shape)
    for tolerance in (2.0, 0.5, 0.2):
        distance = ((shifts - affine) ** 2).sum(axis=1, keepdims=True) / tolerance**2
        votes = (firmness / (1 + distance) ** 2).T[:, None] * basis.T
        terms = np.linalg.solve(votes @ basis + 1e-9 * np.eye(3), votes @ shifts.T[..., None])
        affine = basis @ terms[..., 0].T
    shift = (
        votes[:, 0, None] @ shifts.T[..., None] / (votes[:, 0].sum(axis=1) + 1e-30)[:, None, None]
    )
    pan = np.broadcast_to(shift.ravel(), shifts.shape)
    return [m.astype(np.float32, order="C") for m in (0 * pan, pan.round(), pan, affine)]


def find_motion(canvas: Canvas, previous: Floats) -> Floats | None:
    """(rows, columns, 2) steps in y and x from each tile back into `previous`; None after a cut."""
    whole = _whole_shifts(canvas.smooth[:1], previous[:1])
    rows, columns, _ = whole.shape
    picked = _pick_samples(canvas.samples[0], canvas.known, rows, columns)
    own, firmness = _polish(picked, previous[0], whole.reshape(-1, 2))
    motions = [*_camera_motions(own, firmness, columns), own]
    errors = np.array([_fit_sums(picked, previous[0], motion)[0] for motion in motions], float)

    values, found = picked[..., 2].astype(float), picked[..., 3]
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
