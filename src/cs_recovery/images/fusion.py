"""Merges the last frame into this one, as far as the evidence allows."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cs_recovery.images.base import Floats, empty, kernel
from cs_recovery.images.canvas import CELL, Canvas
from cs_recovery.images.evidence import GATES, Evidence, open_gates
from cs_recovery.images.spatial import refine

# Trust in interpolated and in real pixels; the prediction's share of the first guess; and how
# much of the correction it takes.
INTERPOLATED, REAL, GUESS, CORRECTION = range(GATES)
# An old pixel is forgotten only once the trust in it falls below the inverse of this.
_PATIENCE = np.float32(2)
_ONE, _ZERO = np.float32(1), np.float32(0)


@kernel
def _merge(
    canvas: tuple[Floats, Floats, Floats],
    known: Floats,
    gates: Floats,
    max_gap: np.float32,
    history: tuple[Floats, Floats, Floats],
    lines: Floats,
    guess: Floats,
    trust: Floats,
) -> None:
    """Write a first guess and each pixel's trust, and add the new pixels to `history`."""
    samples, smooth, correction = canvas
    predicted, support, age = history
    channels, height, width = samples.shape
    share = lines[GATES]
    for y in range(height):
        if y % CELL == 0:
            for index in range(GATES):
                source, line = gates[index, y // CELL], lines[index]
                for x in range(width // CELL):
                    line[4 * x] = line[4 * x + 1] = line[4 * x + 2] = line[4 * x + 3] = source[x]
        for x in range(width):
            usable = _ONE if age[y, x] <= max_gap else _ZERO
            low, high = lines[INTERPOLATED, x], lines[REAL, x]
            earned = usable * (low + (high - low) * support[y, x])
            trust[y, x] = _ONE if known[y, x] else earned
            share[x] = earned + (usable - earned) * lines[GUESS, x]
        for x in range(width):
            kept = support[y, x] * min(lines[REAL, x] * _PATIENCE, _ONE)
            support[y, x] = _ONE if known[y, x] else kept if age[y, x] <= max_gap else _ZERO
            age[y, x] *= _ONE - known[y, x]
        for c in range(channels):
            for x in range(width):
                sample, base, lost = samples[c, y, x], smooth[c, y, x], _ONE - known[y, x]
                target = predicted[c, y, x] + lines[CORRECTION, x] * correction[c, y, x]
                predicted[c, y, x] = sample + lost * target
                guess[c, y, x] = sample + lost * (base + share[x] * (target - base))


@kernel
def _update_history(estimate: Floats, support: Floats, planes: Floats) -> None:
    """An estimate hedges. Real pixels are kept as they came, or the hedging would compound."""
    for c in range(len(planes)):
        for y in range(len(support)):
            for x in range(support.shape[1]):
                kept = support[y, x] * support[y, x]
                planes[c, y, x] = estimate[c, y, x] + kept * (planes[c, y, x] - estimate[c, y, x])


def fuse(
    canvas: Canvas, evidence: Evidence, max_gap: float, weights: Mapping[str, Floats]
) -> Floats:
    """Estimate this frame, and bring `evidence.prediction` up to date with it."""
    history = evidence.prediction
    estimate, trust = empty(*canvas.samples.shape), empty(*canvas.known.shape)
    _merge(
        (canvas.samples, canvas.smooth, evidence.correction),
        canvas.known,
        open_gates(evidence.features, weights, "motion"),
        np.float32(max_gap),
        (history.planes, history.support, history.age),
        empty(GATES + 1, trust.shape[1]),
        estimate,
        trust,
    )
    refine(estimate, trust, weights, "stream")
    _update_history(estimate, history.support, history.planes)
    return estimate
