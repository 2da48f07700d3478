"""Interpolation that follows edges: a perceptron reads the texture and steers the relaxation."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cs_recovery.images import relaxation, texture
from cs_recovery.images.base import Floats
from cs_recovery.images.canvas import Canvas
from cs_recovery.images.network import layers_of, perceive

_CELLS_IN_CACHE = 2048


def refine(
    planes: Floats, targets: Floats, trust: Floats, weights: Mapping[str, Floats], network: str
) -> None:
    """Improve `planes` in place. The first plane's texture steers them all."""
    cells, near, wide = texture.measure_scales(planes[0], trust)
    rows, _, columns = cells.shape
    layers = layers_of(weights, network)
    stencil = np.empty((rows, relaxation.STENCIL_PLANES, 2 * columns), np.float32)
    strip_rows = max(_CELLS_IN_CACHE // columns, 1)
    for start in range(0, rows, strip_rows):
        strip = slice(start, start + strip_rows)
        features = texture.describe_cells(cells[strip], near[strip], wide[strip])
        relaxation.widen_stencil(perceive(layers, features), stencil[strip])
    steps = relaxation.step_sizes(stencil, trust)
    for plane, target in zip(planes, targets, strict=False):
        relaxation.relax(plane, target, trust, stencil, steps, weights[f"{network}_schedule"])


def first_guess(canvas: Canvas) -> Floats:
    guess = canvas.smooth * (1 - canvas.known)
    guess += canvas.samples
    return guess


def inpaint(canvas: Canvas, weights: Mapping[str, Floats]) -> Floats:
    """Estimate a frame from its own pixels. Colour is smoother than brightness: one round does."""
    planes = first_guess(canvas)
    refine(planes[:1], canvas.samples, canvas.known, weights, "rough")
    refine(planes, canvas.samples, canvas.known, weights, "fine")
    return planes
