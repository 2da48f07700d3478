"""Interpolation that follows edges: a perceptron reads the texture and steers the relaxation."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cs_recovery.images import relaxation, texture
from cs_recovery.images.base import Floats
from cs_recovery.images.canvas import Canvas
from cs_recovery.images.network import layers_of, perceive

# Pixels along the side of a cell that shares one stencil. Small cells cost more and gain 0.1 dB.
CELL_SIDES = {"rough": 4, "fine": 2, "stream": 4}
_CELLS_IN_CACHE = 2048


def refine(planes: Floats, trust: Floats, weights: Mapping[str, Floats], network: str) -> None:
    """Improve `planes` in place, less where `trust` is high. The first plane steers them all."""
    cells, near, wide = texture.measure_scales(planes[0], trust, CELL_SIDES[network])
    rows, _, columns = cells.shape
    layers = layers_of(weights, network)
    stencil = np.empty((rows, relaxation.STENCIL_PLANES, trust.shape[1]), np.float32)
    strip_rows = max(_CELLS_IN_CACHE // columns, 1)
    for start in range(0, rows, strip_rows):
        strip = slice(start, start + strip_rows)
        features = texture.describe_cells(cells[strip], near[strip], wide[strip])
        relaxation.widen_stencil(perceive(layers, features), stencil[strip])
    steps = relaxation.step_sizes(stencil, trust)
    for plane in planes:
        relaxation.relax(plane, stencil, steps, weights[f"{network}_schedule"])


def first_guess(canvas: Canvas) -> Floats:
    guess = canvas.smooth * (1 - canvas.known)
    guess += canvas.samples
    return guess


def inpaint_quickly(canvas: Canvas, weights: Mapping[str, Floats]) -> Floats:
    """One coarse round, at a third of the cost of `inpaint`."""
    planes = first_guess(canvas)
    refine(planes, canvas.known, weights, "stream")
    return planes


def inpaint(canvas: Canvas, weights: Mapping[str, Floats]) -> Floats:
    """Estimate a frame from its own pixels. Colour is smoother than brightness: one round does."""
    planes = first_guess(canvas)
    refine(planes[:1], canvas.known, weights, "rough")
    refine(planes, canvas.known, weights, "fine")
    return planes
