"""Checks frames and masks, and moves pixels between their own type and float planes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cs_recovery.images.base import Mask
from cs_recovery.images.devices import Array, Backend

MAX_PIXELS = 1 << 25  # An 8K frame.
MAX_SIDE = 1 << 14
MAX_CHANNELS = 4
# The squares of larger values overflow float32, so they are passed on but guide no fill.
LARGEST_USABLE = 1e15

Pixels = NDArray[Any]  # (height, width, channels), of the caller's type.


def checked_pixels(frame: NDArray[Any]) -> Pixels:
    """View `frame` as (height, width, channels), or say what is wrong with it."""
    if frame.dtype.str[1:] not in ("u1", "i1", "u2", "i2", "f4", "f8"):
        raise TypeError(
            f"The frame's type is {frame.dtype}. Convert it with astype() to an 8 or 16 bit "
            "integer, float32 or float64."
        )
    pixels = frame[..., None] if frame.ndim == 2 else frame
    if pixels.ndim != 3 or pixels.size == 0 or pixels.shape[2] > MAX_CHANNELS:
        raise ValueError(
            f"The frame's shape is {frame.shape}. Give (height, width) or (height, width, "
            f"channels), not empty, with 1 to {MAX_CHANNELS} channels."
        )
    check_size(*pixels.shape[:2])
    return pixels


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise ValueError(
            f"The frame is {height}x{width}; the limit is {MAX_PIXELS:,} pixels and {MAX_SIDE:,} "
            "a side. Recover it in tiles, with an ImageRecovery for each."
        )


def checked_mask(missing: ArrayLike | None, pixels: Pixels) -> Mask:
    """A (height, width) copy of `missing`."""
    size = pixels.shape[:2]
    if missing is None:
        return np.zeros(size, bool)
    mask = np.asarray(missing)
    if mask.dtype != bool:
        raise TypeError(
            f"The mask's type is {mask.dtype}. Give booleans that are True where a pixel is "
            "missing, such as `mask != 0`."
        )
    if mask.shape not in (size, (*size, 1)):
        raise ValueError(
            f"The mask's shape is {mask.shape}. Give one flag for each pixel of the frame: {size}."
        )
    # A mask viewed from bytes may hold 255, which arithmetic would take at its word.
    return np.not_equal(mask.reshape(size).view(np.uint8), 0, order="C")


def any_channel(flags: Mask) -> Mask:
    """`flags.any(axis=2)`, which is slow along so short an axis."""
    found = flags[..., 0].copy()
    for channel in range(1, flags.shape[2]):
        found |= flags[..., channel]
    return found


def _bits(array: Array, backend: Backend) -> Array:
    return array.view(getattr(backend.xp, f"int{8 * array.itemsize}"))


def overwrite(pixels: Array, planes: Array, where: Array, backend: Backend) -> None:
    """`np.copyto` from planes, without branches, which a random mask makes ten times slower."""
    where = backend.xp.broadcast_to(where, pixels.shape)
    for channel, plane in enumerate(planes):
        bits = _bits(pixels[..., channel], backend)
        bits ^= (bits ^ _bits(plane, backend)) * where[..., channel]


def as_type(planes: Array, dtype: np.dtype[Any], backend: Backend) -> Array:
    """Convert, rounding to the nearest integer in place if need be."""
    return backend.cast(
        planes if dtype.kind == "f" else backend.xp.round(planes, out=planes), dtype
    )


def to_planes(pixels: Array, backend: Backend) -> Array:
    return backend.cast(backend.xp.moveaxis(pixels, 2, 0), np.float32)


def usable_planes(pixels: Array, arrived: Array, backend: Backend) -> tuple[Array, Array]:
    """Float planes that are zero outside the returned mask of pixels that can guide a fill."""
    planes = to_planes(pixels, backend)
    if pixels.itemsize > 2:  # Floats.
        arrived = arrived & (abs(planes) <= LARGEST_USABLE).all(axis=0)
    bits = _bits(planes, backend)
    bits *= arrived
    return planes, arrived


def known_range(planes: Array, known: Array, backend: Backend) -> tuple[Array, Array]:
    """The least and the greatest known value of each plane: (channels, 1, 1)."""
    far = backend.cast(~known, np.float32)
    far *= 2 * LARGEST_USABLE
    over = {"axis": (1, 2), "keepdims": True}
    return backend.xp.amin(planes + far, **over), backend.xp.amax(planes - far, **over)
