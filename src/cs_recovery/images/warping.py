"""Moves the last estimate, and what is known about it, to where the scene is now."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cs_recovery.images.base import Floats, empty, kernel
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
def _clamp(index: int, last: int) -> int:
    return min(max(index, 0), last)


@kernel
def _shift_tiles(source: Floats, whole: Floats, taps: Floats, line: Floats, target: Floats) -> None:
    """Filter each tile down, then across. The edge repeats."""
    height, width = source.shape
    last = height - 1
    for y in range(height):
        moves, filters = whole[y // TILE], taps[y // TILE]
        end = 0
        while end < len(moves):
            # Neighbours that move alike go in one run, since long loops are faster.
            first, end = end, end + 1
            while end < len(moves) and moves[end, 2]:
                end += 1
            count = min(end * TILE, width) - first * TILE
            top, left = y + int(moves[first, 0]) - 2, first * TILE + int(moves[first, 1]) - 2
            start = _clamp(left, width - 1)
            length = max(min(left + count + 5, width) - start, 1)
            skipped = _clamp(start - left, count + 5)
            a, b = source[_clamp(top, last), start:], source[_clamp(top + 1, last), start:]
            c, d = source[_clamp(top + 2, last), start:], source[_clamp(top + 3, last), start:]
            e, f = source[_clamp(top + 4, last), start:], source[_clamp(top + 5, last), start:]
            v, h = filters[first, 0], filters[first, 1]
            inside, out = line[skipped:], target[y, first * TILE :]
            w0, w1, w2, w3, w4, w5 = v[0], v[1], v[2], v[3], v[4], v[5]
            for x in range(length):
                inside[x] = w0 * a[x] + w1 * b[x] + w2 * c[x] + w3 * d[x] + w4 * e[x] + w5 * f[x]
            for x in range(skipped):
                line[x] = inside[0]
            for x in range(length, count + 5 - skipped):
                inside[x] = inside[length - 1]
            w0, w1, w2, w3, w4, w5 = h[0], h[1], h[2], h[3], h[4], h[5]
            for x in range(count):
                near = w0 * line[x] + w1 * line[x + 1] + w2 * line[x + 2]
                out[x] = near + w3 * line[x + 3] + w4 * line[x + 4] + w5 * line[x + 5]


def _shifted(source: Floats, motion: Floats, shape: Callable[[Floats], Floats]) -> Floats:
    """Resample (..., height, width) with a filter whose `shape` is a function of distance."""
    whole = np.floor(motion)
    taps = shape(((motion - whole)[..., None] - _TAPS).astype(np.float32))
    taps /= taps.sum(axis=-1, keepdims=True)
    as_before = (motion == np.roll(motion, 1, axis=1)).all(axis=2, keepdims=True)
    moves = np.concatenate([whole, as_before], axis=2)
    target, line = np.empty_like(source), empty(source.shape[-1] + 6)
    for index in np.ndindex(source.shape[:-2]):
        _shift_tiles(source[index], moves, taps, line, target[index])
    return target


def _lanczos(distance: Floats) -> Floats:
    """It keeps a picture sharp over many frames."""
    return (np.sinc(distance) * np.sinc(distance / 3)).astype(np.float32)


def _linear(distance: Floats) -> Floats:
    return np.maximum(1 - abs(distance), 0)


def warp(previous: Prediction, motion: Floats, elapsed: float) -> Prediction:
    """The prediction for a frame `elapsed` seconds on. It uses up `previous`."""
    for plane, nothing in ((previous.support, 0), (previous.age, NEVER)):
        plane[[0, -1]] = plane[:, [0, -1]] = nothing  # What comes into view has no history.
    moved = previous
    if motion.any():
        moved = Prediction(
            _shifted(previous.planes, motion, _lanczos),
            _shifted(previous.support, motion, _linear),
            _shifted(previous.age, motion.round(), _linear),
        )
    np.add(moved.age, np.float32(elapsed), out=moved.age)
    return moved
