"""The default method: edge-following interpolation, helped by earlier frames where they fit."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from cs_recovery.images import pixels as px
from cs_recovery.images.base import DamagedFrame, Floats, Method
from cs_recovery.images.canvas import Canvas, from_canvas, to_canvas
from cs_recovery.images.evidence import Evidence, open_gates, weigh
from cs_recovery.images.fusion import fuse
from cs_recovery.images.motion import find_motion
from cs_recovery.images.network import shipped_weights
from cs_recovery.images.scene import Scene, blend_recalled, keep_near
from cs_recovery.images.spatial import first_guess, inpaint, inpaint_quickly
from cs_recovery.images.warping import Prediction, warp

_LONGEST_GAP = 1e9  # Seconds; keeps ages finite and below `warping.NEVER`.


class Auto(Method):
    def __init__(
        self, device: str, max_gap: float, weights: Mapping[str, Floats] | None = None
    ) -> None:
        super().__init__(device, min(max_gap, _LONGEST_GAP))
        self._weights = shipped_weights() if weights is None else weights
        self._scene: Scene | None = None
        self.reset()

    def reset(self) -> None:
        self._last: Prediction | None = None
        self._whole_frame: px.Pixels | None = None
        if self._scene is not None:
            self._scene.reset()

    def remember(self, frame: NDArray[np.generic]) -> None:
        self._whole_frame = frame.copy()

    def estimate(self, frame: DamagedFrame) -> Floats:
        canvas = to_canvas(frame.planes, frame.known)
        if frame.depth:
            # An obstacle may have come since the last frame, so depth has no history. Its edges
            # are left to `keep_to_surfaces`.
            self.reset()
            planes = inpaint_quickly(canvas, self._weights)
        elif self.max_gap == 0:
            planes = inpaint(canvas, self._weights)
        else:
            planes = self._follow(canvas, min(frame.elapsed, 2 * _LONGEST_GAP))
        return from_canvas(planes, *frame.known.shape)

    def _follow(self, canvas: Canvas, elapsed: float) -> Floats:
        if self._scene is None and Scene.fits(canvas.samples.shape):
            self._scene = Scene(canvas.samples.shape)
        if self._whole_frame is not None:
            self._adopt(self._whole_frame)
            self._whole_frame = None

        tracked = self._track(canvas, elapsed)
        if tracked is None:
            estimate = inpaint(canvas, self._weights)
            self._last = _without_history(estimate, canvas)
        else:
            estimate = self._fuse(canvas, tracked)
            self._last = tracked.prediction
        if self._scene is not None:
            self._scene.listen(canvas.known, elapsed)
            recalled = self._scene.recall(canvas)
            if recalled is not None:
                evidence = weigh(canvas, recalled)
                rival = np.zeros_like(evidence.features) if tracked is None else tracked.features
                features = np.concatenate([evidence.features, rival])
                estimate = self._blend(canvas, estimate, self._last.support, evidence, features)
            self._scene.store(estimate, canvas.known)
        return estimate

    def _adopt(self, whole_frame: px.Pixels) -> None:
        """Take up the last frame that was passed through, now that a damaged one needs it."""
        arrived = np.ones(whole_frame.shape[:2], bool)
        planes, known = px.usable_planes(whole_frame, arrived, self.backend)
        if known.any():
            canvas = to_canvas(planes, known)
            self._last = _without_history(first_guess(canvas), canvas)
            if self._scene is not None:
                self._scene.listen(canvas.known, 0.0)
                self._scene.store(self._last.planes, canvas.known)
        else:
            self._last = None

    def _track(self, canvas: Canvas, elapsed: float) -> Evidence | None:
        if self._last is None or elapsed > self.max_gap:
            return None
        motion = find_motion(canvas, self._last.planes)
        return None if motion is None else weigh(canvas, warp(self._last, motion, elapsed))

    # Training overrides these two, to record what the gates see.

    def _fuse(self, canvas: Canvas, evidence: Evidence) -> Floats:
        return fuse(canvas, evidence, self.max_gap, self._weights)

    def _blend(
        self,
        canvas: Canvas,
        estimate: Floats,
        support: Floats,
        evidence: Evidence,
        features: Floats,
    ) -> Floats:
        recalled = evidence.prediction
        blended = blend_recalled(
            (estimate, support),
            (recalled.planes, recalled.support),
            evidence.correction,
            open_gates(features, self._weights, "scene"),
            (recalled.age <= self.max_gap) * (1 - canvas.known),
        )
        return keep_near(blended, estimate)


def _without_history(planes: Floats, canvas: Canvas) -> Prediction:
    return Prediction(planes, canvas.known, np.zeros_like(canvas.known))
