"""Runs an `ImageRecovery` on each plane of one camera's messages."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cs_recovery.images import ImageRecovery
from cs_recovery.messages import image
from cs_recovery.messages.codec import Codec
from cs_recovery.messages.marks import Marks
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.signals.history import Floats

_FINGERPRINT_BYTES = 4096


def image_recovery(settings: StreamSettings, depth: bool) -> ImageRecovery:
    return ImageRecovery(settings.method, settings.device, depth, settings.max_gap or None)


class FrameSource(Codec):
    """Tells a `Track` what it needs to know of a camera. It reads no pixel."""

    @staticmethod
    def can_be_overdue(message: Any) -> bool:
        return False


class ImageRepairer:
    max_gap = math.inf  # Not used: frames have the limit of `ImageRecovery`.

    def __init__(self, settings: StreamSettings) -> None:
        self._settings = settings
        self._encoding = ""
        self._recoveries: list[ImageRecovery] = []
        self._time = -math.inf
        self._deferred = False

    def read(self, message: Any, mask: Any) -> bytes:
        self._planes = image.planes(message)
        self._lost = image.lost_pixels(message, self._planes, self._settings.missing_value, mask)
        data = np.asarray(message.data)
        return data[:: len(data) // _FINGERPRINT_BYTES | 1].tobytes()

    def repair(self, message: Any, t: float, command: Floats | None) -> None:
        if (message.encoding, len(self._planes)) != (self._encoding, len(self._recoveries)):
            depth = message.encoding in image.DEPTH_ENCODINGS
            self._recoveries = [image_recovery(self._settings, depth) for _ in self._planes]
            self._encoding = message.encoding
        if t - self._time > self._recoveries[0].max_gap:
            self.reset()
        self._time = t
        self._filled = self._lost.copy()
        self._deferred = not self._lost.any()
        if not self._deferred:
            self._recover()

    def _recover(self) -> None:
        for plane, recovery in zip(self._planes, self._recoveries, strict=True):
            pixels = plane.pixels
            native = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
            out = recovery.update(native, plane.share_of(self._lost), self._time)
            if self._deferred:
                continue
            if not out.missing.any():
                pixels[...] = out.values
                continue
            np.copyto(pixels, out.values, where=out.filled[..., None])
            if not plane.is_chroma:
                self._filled[plane.place] = out.filled

    def stand_in(self, last: Any, t: float, command: Floats | None) -> None:
        """A frame of which nothing arrived is not invented."""

    def finish(self) -> Marks:
        if self._deferred:
            self._recover()  # A whole frame is the best guide to the next damaged one.
            self._deferred = False
        return Marks((), self._lost.ravel(), self._filled.ravel(), np.empty(0))

    def reset(self) -> None:
        for recovery in self._recoveries:
            recovery.reset()

    def stale_channels(self) -> list[str]:
        return []

    def error_ratio(self) -> float:
        return math.nan
