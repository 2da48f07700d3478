"""The default method."""

from __future__ import annotations

import numpy as np

from cs_recovery.images.base import DamagedFrame, Floats, Method
from cs_recovery.images.pyramid import smooth_fill


class Auto(Method):
    def estimate(self, frame: DamagedFrame) -> Floats:
        return smooth_fill(frame.planes, frame.known[None].astype(np.float32))
