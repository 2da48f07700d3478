"""The peers, test pictures and measures of the image benchmark."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import Any

import cv2
import numpy as np
import skimage.data
import sklearn.datasets
from skimage.restoration import inpaint_biharmonic

from cs_recovery.images import ImageRecovery
from cs_recovery.images.base import Mask
from images_scenes import Image, view

VGA = (480, 640)


def psnr(estimate: Image, truth: Image) -> float:
    """At most 60 dB, so that one exact frame does not swamp a mean."""
    error = np.mean((estimate.astype(np.float32) - truth) ** 2)
    return float(10 * np.log10(255**2 / max(error, 255**2 / 1e6)))


def timed(
    calls: Iterable[Callable[[], Any]], clock: Callable[[], float] = time.process_time
) -> tuple[list[Any], list[float]]:
    """Results and milliseconds. Processor time leaves out what else the machine is doing."""
    results, times = [], []
    for call in calls:
        start = clock()
        results.append(call())
        times.append(1e3 * (clock() - start))
    return results, times


def spread(times: list[float]) -> str:
    return "{:.3g} / {:.3g}".format(*np.percentile(times, [50, 99]))


def alone(frame: Image, lost: Mask, method: str = "auto", device: str = "cpu") -> Image:
    return ImageRecovery(method, device).update(frame, lost).values


def blur_psnr(frame: Image, lost: Mask) -> float:
    """A Gaussian blur over the blurred mask, at whichever width suits this frame best."""
    known = (~lost).astype(np.float32)
    scores = []
    for sigma in (0.5, 0.7, 1.0, 1.4, 2.0, 3.0):
        total, weight = (cv2.GaussianBlur(a, (0, 0), sigma) for a in (frame * known, known))
        scores.append(psnr(np.where(lost, total / (weight + 1e-30), frame), frame))
    return max(scores)


def opencv(frame: Image, lost: Mask) -> Image:
    return cv2.inpaint(frame, lost.view(np.uint8), 3, cv2.INPAINT_NS)


def biharmonic(frame: Image, lost: Mask) -> Image:
    return 255 * inpaint_biharmonic(frame, lost, channel_axis=2 if frame.ndim == 3 else None)


def damaged(frame: Image, lost: Mask) -> Image:
    frame = frame.copy()
    frame[lost] = 0
    return frame


def grey(photo: Image) -> Image:
    return photo if photo.ndim == 2 else cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)


def unseen_photos() -> dict[str, Image]:
    """None of these was trained or tuned on."""
    names = ("astronaut", "camera", "chelsea", "coffee", "rocket")
    return {
        "motorcycle": skimage.data.stereo_motorcycle()[0],
        **{name: getattr(skimage.data, name)() for name in names},
        **{name: sklearn.datasets.load_sample_image(f"{name}.jpg") for name in ("china", "flower")},
    }


def motorcycle_depth() -> Image:
    """Millimetres, with sharp edges; 0 where unknown."""
    return np.nan_to_num(192_000 / (skimage.data.stereo_motorcycle()[2] + 31)).astype(np.uint16)


def middle(photo: Image) -> Image:
    return view(photo, (min(len(photo), VGA[0]), min(photo.shape[1], VGA[1])), (0, 0))
