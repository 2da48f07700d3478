"""The layout that `auto` works in: brightness and colour differences, inside a margin."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cs_recovery.images.base import Floats, Mask
from cs_recovery.images.pyramid import smooth_fill

MARGIN = 2  # Of lost pixels, so that a frame's border needs no code of its own.
CELL = 4  # A canvas is a whole number of cells of this side.


@dataclass(frozen=True)
class Canvas:
    samples: Floats  # (channels, height, width), brightness first; zero where not known.
    known: Floats  # (height, width), 1 or 0.
    smooth: Floats  # A quick estimate of every pixel, known ones too.


def to_canvas(planes: Floats, known: Mask) -> Canvas:
    channels, height, width = planes.shape
    size = [-(-(side + 2 * MARGIN) // CELL) * CELL for side in (height, width)]
    layers = np.zeros((channels + 1, *size), np.float32)
    inside = layers[:, MARGIN : MARGIN + height, MARGIN : MARGIN + width]
    inside[:-1], inside[-1] = planes, known
    samples = layers[:-1]
    if channels >= 3:
        samples[0] += samples[1]
        samples[0] += samples[2]
        samples[0] /= 3
        samples[1:3] -= samples[0]
    return Canvas(samples, layers[-1], smooth_fill(samples, layers[-1:]))


def from_canvas(estimate: Floats, height: int, width: int) -> Floats:
    planes = estimate[:, MARGIN : MARGIN + height, MARGIN : MARGIN + width].copy()
    if len(planes) >= 3:
        differences = planes[1] + planes[2]
        planes[1:3] += planes[0]
        planes[0] -= differences
    return planes
