"""`ImageRecovery`: runs a method on each frame and keeps the promises that hold for all of them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from cs_recovery.images import pixels as px
from cs_recovery.images.base import DamagedFrame, Mask
from cs_recovery.images.depth import keep_to_surfaces
from cs_recovery.images.devices import CPU, Array, check_device
from cs_recovery.images.guess import looks_like_depth
from cs_recovery.images.holes import large_holes
from cs_recovery.images.methods import METHODS

DEFAULT_MAX_GAP = 1.0
UNSTAMPED_FRAME_SECONDS = 1 / 30
MAX_DEPTH_HOLE = 10
MAX_PICTURE_HOLE = 128
_LARGEST_REUSED_BLOCK = 31 << 20


@dataclass(frozen=True)
class RecoveredImage:
    values: NDArray[Any]  # The frame's type and shape. Pixels that arrived are unchanged.
    filled: Mask  # (height, width): lost, and now estimated.
    missing: Mask  # (height, width): lost, and not estimated.


class ImageRecovery:
    """Fills the lost pixels of one camera's frames.

    Args:
        method: a name in `METHODS`.
        device: "auto", "cpu" or "cuda". Only `lasso` runs on a GPU.
        depth: True for depth, in which an integer 0 is missing and no fill blends two surfaces.
            False for pictures. None tells the two apart by their texture, in one-channel uint16
            and float frames; it passes every 0 on, and lets none guide a fill of depth.
        max_gap: seconds for which a pixel of an earlier frame stands in for a lost one. None
            is 1; with 0, every frame is recovered on its own.
        max_hole: a wholly lost square with a longer side, in pixels, stays missing. None is 10 for
            depth and 128 for pictures.
    """

    def __init__(
        self,
        method: str = "auto",
        device: str = "auto",
        depth: bool | None = None,
        max_gap: float | None = None,
        max_hole: int | None = None,
    ) -> None:
        if method not in METHODS:
            raise ValueError(f"There is no image method {method!r}. Choose from {list(METHODS)}.")
        check_device(device)
        if device == "cuda" and not METHODS[method].uses_gpu:
            on_gpu = [name for name, entry in METHODS.items() if entry.uses_gpu]
            raise ValueError(
                f"Method {method!r} does not run on a CUDA GPU. Use device='cpu', or a method "
                f"from {on_gpu}."
            )
        if depth not in (None, True, False):
            raise ValueError(f"depth is {depth!r}. Give True, False or None.")
        if max_gap is not None and not (isinstance(max_gap, Real) and max_gap >= 0):
            raise ValueError(f"max_gap is {max_gap!r}. Give seconds, from 0 to math.inf.")
        if max_hole is not None and not (isinstance(max_hole, Integral) and max_hole >= 1):
            raise ValueError(f"max_hole is {max_hole!r}. Give a whole number of pixels, from 1.")
        self.method = method
        self.device = device
        self.depth = depth
        self.max_gap = DEFAULT_MAX_GAP if max_gap is None else float(max_gap)
        self.max_hole = None if max_hole is None else min(int(max_hole), px.MAX_SIDE)
        self._method = METHODS[method](device, self.max_gap)
        self._layout: tuple[Any, ...] = ()
        self.reset()
        # Freeing one large block stops glibc from handing memory back after every frame.
        # Faulting it in again would take `auto` 12 ms at 640x480.
        np.empty(_LARGEST_REUSED_BLOCK, np.uint8)

    def reset(self) -> None:
        """Start a new episode: forget the last frames, and keep what was learned of the scene."""
        self._method.reset()
        self._time: float | None = None
        self._elapsed = 0.0
        self._shown_range: tuple[Array, Array] | None = None

    def warm_up(self, shape: tuple[int, ...] = (48, 64), dtype: DTypeLike = np.uint8) -> None:
        """Compile all that a frame of any shape and type needs. The history is untouched.

        Giving the real shape and type also prepares the transforms of `lasso` for it.
        """
        pixels = px.checked_pixels(np.broadcast_to(np.ones((), dtype), shape))
        # A small scene that moves takes every path of `auto`.
        scene = np.sin(np.arange(40)[:, None] / 3) * np.sin(np.arange(50) / 4) + 2
        clip = [scene[:, :48], scene[:, 2:]]
        for depth, frames in ((False, clip), (True, clip[:1]), (False, [pixels])):
            rehearsal = ImageRecovery(self.method, self.device, depth)
            for frame in frames:
                missing = np.zeros(frame.shape[:2], bool)
                missing[::2, 1::2] = True
                rehearsal.update(frame, missing)

    def update(
        self, frame: ArrayLike, missing: ArrayLike | None = None, t: float | None = None
    ) -> RecoveredImage:
        """Recover one frame.

        Args:
            frame: (height, width) or (height, width, 1 to 4 channels). NaN is missing, and so
                are the masked values of a masked array.
            missing: (height, width), True where a pixel was lost.
            t: seconds. A step back starts a new episode. Without it, frames are 1/30 s apart.
        """
        own_mask = np.ma.getmask(frame)
        frame = np.asarray(frame)
        pixels = px.checked_pixels(frame)
        masked = px.checked_mask(missing, pixels)
        if self.depth and pixels.shape[2] > 1:
            raise ValueError(
                f"A depth frame has one channel and this has {pixels.shape[2]}. Use depth=False."
            )
        self._advance(pixels, t)

        lost_values = masked[..., None]
        if own_mask is not np.ma.nomask:
            lost_values = lost_values | own_mask.reshape(pixels.shape)
        if pixels.dtype.kind == "f":
            lost_values = lost_values | np.isnan(pixels)
        elif self.depth:
            lost_values = lost_values | (pixels == 0)
        lost = px.any_channel(lost_values)
        if not lost.any():
            self._pass_through(pixels)
            return RecoveredImage(frame.copy(), lost, lost.copy())

        arrived = ~lost
        depth = self._is_depth(pixels, arrived)
        blank = math.nan if pixels.dtype.kind == "f" else 0.0
        if depth and (no_return := arrived & (pixels[..., 0] == 0)).any():
            # As the nearest surface, a hole that is marked by zeros would spread.
            arrived ^= no_return
            blank = 0.0
        max_hole = self.max_hole or (MAX_DEPTH_HOLE if depth else MAX_PICTURE_HOLE)
        # Only pixels of the frame's own type and masks travel to a GPU and back.
        backend = self._method.backend
        values = backend.upload(pixels)
        estimate = self._estimate(values, arrived, depth, max_hole)
        if estimate is None:
            holes, estimate = lost, backend.xp.full_like(px.to_planes(values, backend), blank)
        elif (holes := large_holes(~arrived, max_hole)).any():
            estimate = backend.xp.where(backend.upload(holes), blank, estimate)
        filled, unfilled = lost & ~holes, lost & holes
        fills = px.as_type(estimate, pixels.dtype, backend)
        px.overwrite(values, fills, backend.upload(lost_values), backend)
        recovered = backend.download(values).astype(frame.dtype, copy=False)
        return RecoveredImage(recovered.reshape(frame.shape), filled, unfilled)

    def _is_depth(self, pixels: px.Pixels, arrived: Mask) -> bool:
        if self.depth is not None:
            return bool(self.depth)
        could_be = pixels.shape[2] == 1 and pixels.dtype.str[1:] in ("u2", "f4", "f8")
        return could_be and looks_like_depth(pixels[..., 0], arrived)

    def _advance(self, pixels: px.Pixels, t: float | None) -> None:
        """Move the clock, and start afresh if the time or the kind of frame has jumped."""
        if t is None:
            t = (self._time or 0.0) + UNSTAMPED_FRAME_SECONDS
        elif not (isinstance(t, Real) and math.isfinite(t)):
            raise ValueError(f"t is {t!r}. Give the frame's time in seconds, or None.")
        layout = (pixels.shape, pixels.dtype)
        if self._layout not in ((), layout):
            self._method = METHODS[self.method](self.device, self.max_gap)
            self.reset()
        elif self._time is not None and t < self._time:
            self.reset()
        # Frames with one stamp still age, or a stuck clock would keep old pixels for ever.
        step = 0.0 if self._time is None else float(t) - self._time
        self._elapsed += step or UNSTAMPED_FRAME_SECONDS
        self._layout, self._time = layout, float(t)

    def _pass_through(self, pixels: px.Pixels) -> None:
        if not self.depth:
            self._method.remember(pixels)
            self._elapsed = 0.0

    def _estimate(self, pixels: Array, arrived: Mask, depth: bool, max_hole: int) -> Array | None:
        """The method's planes, held to real surfaces or to the range each channel has shown."""
        if not arrived.any():
            return None
        backend = self._method.backend
        planes, known = px.usable_planes(pixels, backend.upload(arrived), backend)
        if known.any():
            estimate = self._method.estimate(DamagedFrame(planes, known, depth, self._elapsed))
            self._elapsed = 0.0
        else:
            estimate = planes if depth else None  # Depth that is all Inf still has surfaces.
        if estimate is None:
            return None
        if depth:
            readings = px.to_planes(backend.download(pixels), CPU)[0]
            surfaces = keep_to_surfaces(backend.download(estimate)[0], readings, arrived, max_hole)
            return backend.upload(surfaces[None])
        least, greatest = px.known_range(planes, known, backend)
        if self._shown_range is not None:
            least = backend.xp.minimum(least, self._shown_range[0])
            greatest = backend.xp.maximum(greatest, self._shown_range[1])
        self._shown_range = least, greatest
        return backend.clip(estimate, least, greatest)
