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
# Motion by part of a pixel spreads real values over their neighbours, so those are worth keeping.
_KEPT_UNSUPPORTED = np.float32(0.7)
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
    kept: Floats,
) -> None:
    """Write the last three arguments, and add the new pixels to `history`."""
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
            patience = min(lines[REAL, x] * _PATIENCE, _ONE) if age[y, x] <= max_gap else _ZERO
            kept[y, x] = patience * (_KEPT_UNSUPPORTED + (_ONE - _KEPT_UNSUPPORTED) * support[y, x])
            support[y, x] = _ONE if known[y, x] else patience * support[y, x]
        for x in range(width):
            age[y, x] *= _ONE - known[y, x]
        for c in range(channels):
            for x in range(width):
                sample, base, lost = samples[c, y, x], smooth[c, y, x], _ONE - known[y, x]
                target = predicted[c, y, x] + lines[CORRECTION, x] * correction[c, y, x]
                predicted[c, y, x] = sample + lost * target
                guess[c, y, x] = sample + lost * (base + share[x] * (target - base))


@kernel
def _update_history(estimate: Floats, kept: Floats, planes: Floats) -> None:
    """An estimate hedges. The history stays sharper, or the hedging would compound."""
    for c in range(len(planes)):
        for y in range(len(kept)):
            for x in range(kept.shape[1]):
                hedged = estimate[c, y, x]
                planes[c, y, x] = hedged + kept[y, x] * (planes[c, y, x] - hedged)


def fuse(
    canvas: Canvas, evidence: Evidence, max_gap: float, weights: Mapping[str, Floats]
) -> Floats:
    """Estimate this frame, and bring `evidence.prediction` up to date with it."""
    history = evidence.prediction
    estimate = empty(*canvas.samples.shape)
    trust, kept = empty(2, *canvas.known.shape)
    _merge(
        (canvas.samples, canvas.smooth, evidence.correction),
        canvas.known,
        open_gates(evidence.features, weights, "motion"),
        np.float32(max_gap),
        (history.planes, history.support, history.age),
        empty(GATES + 1, trust.shape[1]),
        estimate,
        trust,
        kept,
    )
    refine(estimate, trust, weights, "stream")
    _update_history(estimate, kept, history.planes)
    return estimate
