"""Checks a prediction from earlier frames against the pixels that arrived, cell by cell."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cs_recovery.images.base import Floats, empty, kernel, zeros
from cs_recovery.images.canvas import CELL, Canvas
from cs_recovery.images.cells import pool_row, with_blurs
from cs_recovery.images.network import layers_of, perceive
from cs_recovery.images.pyramid import smooth_fill
from cs_recovery.images.warping import Prediction

FEATURES = 32
GATES = 4

# Means over a cell. The first three are shares of its pixels; the rest are of squares.
_KNOWN, _SUPPORT, _OVERLAP = range(3)
_ERROR, _SUPPORTED_ERROR, _DETAIL_ERROR, _DETAIL, _CHANGE, _DETAIL_CHANGE = range(3, 9)
_MEASURES = 9


@dataclass(frozen=True)
class Evidence:
    prediction: Prediction
    correction: Floats  # The prediction's errors at known pixels, spread smoothly over the rest.
    features: Floats  # (FEATURES, rows, columns) of cells.


@kernel
def _measure_row(
    samples: Floats,
    known: Floats,
    smooth: Floats,
    planes: Floats,
    support: Floats,
    correction: Floats,
    top: int,
    sums: Floats,
) -> None:
    """Add the row of cells that starts at `top` to `sums`, column by column."""
    channels, _, width = samples.shape
    for y in range(top, top + CELL):
        for x in range(width):
            sums[_KNOWN, x] += known[y, x]
            sums[_SUPPORT, x] += support[y, x]
            sums[_OVERLAP, x] += known[y, x] * support[y, x]
        for c in range(channels):
            for x in range(width):
                error = known[y, x] * (samples[c, y, x] - planes[c, y, x])
                left_over = error - known[y, x] * correction[c, y, x]
                sums[_ERROR, x] += error * error
                sums[_SUPPORTED_ERROR, x] += support[y, x] * error * error
                sums[_DETAIL_ERROR, x] += left_over * left_over
            for x in range(width):
                detail = known[y, x] * (samples[c, y, x] - smooth[c, y, x])
                change = planes[c, y, x] - smooth[c, y, x]
                corrected = change + correction[c, y, x]
                sums[_DETAIL, x] += detail * detail
                sums[_CHANGE, x] += change * change
                sums[_DETAIL_CHANGE, x] += corrected * corrected


@kernel
def _share(part: np.float32, rest: np.float32) -> np.float32:
    """A root spreads out the small shares, where trust is decided."""
    return np.sqrt(part / (part + rest + np.float32(1e-30)))


@kernel
def _describe(cells: Floats, features: Floats) -> None:
    """Write eight features that do not depend on brightness or pixel type."""
    for y in range(len(cells)):
        row = cells[y]
        for count in (_KNOWN, _SUPPORT, _OVERLAP):
            for x in range(row.shape[1]):
                features[count, y, x] = np.sqrt(row[count, x])
        for index, (error, count) in enumerate(((_ERROR, _KNOWN), (_SUPPORTED_ERROR, _OVERLAP))):
            for x in range(row.shape[1]):
                change = row[_CHANGE, x] * row[count, x]
                features[3 + index, y, x] = _share(row[error, x], change)
        pairs = ((_ERROR, _DETAIL), (_DETAIL_ERROR, _DETAIL), (_DETAIL_CHANGE, _CHANGE))
        for index, (part, rest) in enumerate(pairs):
            for x in range(row.shape[1]):
                features[5 + index, y, x] = _share(row[part, x], row[rest, x])


def weigh(canvas: Canvas, prediction: Prediction) -> Evidence:
    errors = canvas.samples - prediction.planes
    errors *= canvas.known
    correction = smooth_fill(errors, canvas.known[None])
    layers = (canvas.samples, canvas.known, canvas.smooth, prediction.planes, prediction.support)
    height, width = canvas.known.shape
    cells, sums = empty(height // CELL, _MEASURES, width // CELL), zeros(_MEASURES, width)
    for row, pooled in enumerate(cells):
        _measure_row(*layers, correction, CELL * row, sums)
        pool_row(sums, pooled)
    features = empty(4, FEATURES // 4, len(cells), cells.shape[2])
    for scale, described in zip(with_blurs(cells), features, strict=False):
        _describe(scale, described)
    features[3] = features[2].mean(axis=(1, 2), keepdims=True)
    return Evidence(prediction, correction, features.reshape(FEATURES, *features.shape[2:]))


def open_gates(features: Floats, weights: Mapping[str, Floats], network: str) -> Floats:
    """(GATES, rows, columns) of cells, each from 0 to 1."""
    logits = perceive(layers_of(weights, network), features.reshape(len(features), -1))
    gates = (1 + np.tanh(logits / 2)) / 2  # A sigmoid that cannot overflow.
    return gates.astype(np.float32, copy=False).reshape(GATES, *features.shape[1:])
