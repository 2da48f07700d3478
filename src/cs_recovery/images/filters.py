"""Baselines. As in the paper, the filters ignore the mask: lost pixels enter them as zeros."""

from __future__ import annotations

from scipy import ndimage

from cs_recovery.images.base import DamagedFrame, Floats, Method


class Zero(Method):
    """No recovery: lost pixels are blank and stay missing."""

    def estimate(self, frame: DamagedFrame) -> None:
        return None


class Lowpass(Method):
    """The mean of 9x9 pixels."""

    def estimate(self, frame: DamagedFrame) -> Floats:
        return ndimage.uniform_filter(frame.planes, size=(1, 9, 9))


class Gaussian(Method):
    """A Gaussian blur over 9x9 pixels."""

    def estimate(self, frame: DamagedFrame) -> Floats:
        return ndimage.gaussian_filter(frame.planes, sigma=(0, 1.7, 1.7), radius=4)


class Median(Method):
    """The median of 5x5 pixels."""

    def estimate(self, frame: DamagedFrame) -> Floats:
        return ndimage.median_filter(frame.planes, size=(1, 5, 5))
