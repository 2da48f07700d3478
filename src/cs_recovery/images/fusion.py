"""Merges the last frame into this one, as far as the evidence allows."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cs_recovery.images.base import Floats, kernel
from cs_recovery.images.canvas import CELL, Canvas
from cs_recovery.images.evidence import GATES, Evidence, open_gates
from cs_recovery.images.spatial import refine
from cs_recovery.images.warping import Prediction

# Trust in interpolated and in real pixels; the prediction's share of the first guess; and how
# much of the correction it takes.
INTERPOLATED, REAL, GUESS, CORRECTION = range(GATES)
_ONE, _ZERO = np.float32(1), np.float32(0)


@kernel
def _merge(
    samples: Floats,
    known: Floats,
    smooth: Floats,
    correction: Floats,
    gates: Floats,
    max_gap: np.float32,
    targets: Floats,
    support: Floats,
    age: Floats,
) -> tuple[Floats, Floats]:
    """Return a first guess and each pixel's trust. Updates the last three arguments in place."""
    channels, height, width = samples.shape
    guess = np.empty((channels, height, width), np.float32)
    trust = np.empty((height, width), np.float32)
    gate = np.empty((GATES, width), np.float32)
    share = np.empty(width, np.float32)
    for y in range(height):
        if y % CELL == 0:
            for index in range(GATES):
                for x in range(width):
                    gate[index, x] = gates[index, y // CELL, np.uint64(x) // np.uint64(CELL)]
        for x in range(width):
            usable = _ONE if age[y, x] <= max_gap else _ZERO
            low, high = gate[INTERPOLATED, x], gate[REAL, x]
            earned = usable * (low + (high - low) * support[y, x])
            trust[y, x] = _ONE if known[y, x] else earned
            share[x] = earned + (usable - earned) * gate[GUESS, x]
        for x in range(width):
            kept = support[y, x] * np.sqrt(gate[REAL, x]) if age[y, x] <= max_gap else _ZERO
            support[y, x] = _ONE if known[y, x] else kept
            age[y, x] *= _ONE - known[y, x]
        for c in range(channels):
            for x in range(width):
                sample, base = samples[c, y, x], smooth[c, y, x]
                target = targets[c, y, x] + gate[CORRECTION, x] * correction[c, y, x]
                blend = base + share[x] * (target - base)
                targets[c, y, x] = sample + (_ONE - known[y, x]) * target
                guess[c, y, x] = sample + (_ONE - known[y, x]) * blend
    return guess, trust


def fuse(
    canvas: Canvas, evidence: Evidence, max_gap: float, weights: Mapping[str, Floats]
) -> Prediction:
    """The estimate of this frame. It uses up `evidence.prediction`."""
    old = evidence.prediction
    guess, trust = _merge(
        canvas.samples,
        canvas.known,
        canvas.smooth,
        evidence.correction,
        open_gates(evidence.features, weights, "motion"),
        np.float32(max_gap),
        old.planes,
        old.support,
        old.age,
    )
    refine(guess, old.planes, trust, weights, "stream")
    return Prediction(guess, old.support, old.age)
