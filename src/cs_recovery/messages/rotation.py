"""Quaternions as channels: q and -q are one rotation, and its length is 1."""

from __future__ import annotations

import math

# Components this small can change sign by turning, so they say nothing about a flip.
_EVIDENCE = 0.01


class Rotation:
    """Four channels of a vector, given a sign that runs on from one message to the next."""

    def __init__(self, channels: list[int]) -> None:
        self.channels = channels
        self._sign = 1.0
        self._last = [0.0] * 4

    def align(self, values: list[float]) -> None:
        """Turn what a message holds into what the recovery sees."""
        known = [(i, values[c]) for i, c in enumerate(self.channels) if math.isfinite(values[c])]
        if self._sign * sum(value * self._last[i] for i, value in known) < -_EVIDENCE:
            self._sign = -self._sign
        for i, value in known:
            self._last[i] = values[self.channels[i]] = self._sign * value

    def restore(self, values: list[float], filled: list[bool]) -> None:
        """The reverse, with the filled components scaled so that the length is 1."""
        estimated = [c for c in self.channels if filled[c]]
        length = math.hypot(*(values[c] for c in estimated))
        arrived = math.hypot(*(values[c] for c in self.channels if not filled[c]))
        if not estimated or not math.isfinite(length + arrived):
            scale = 1.0
        elif length > 0:
            scale = math.sqrt(max(1 - arrived * arrived, 0.0)) / length
        elif arrived > 0:
            values[estimated[-1]], scale = math.sqrt(max(1 - arrived * arrived, 0.0)), 1.0
        else:
            scale = 1.0  # All zero: the sensor gives no orientation.
        for c in estimated:
            values[c] *= self._sign * scale
