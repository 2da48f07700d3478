"""sensor_msgs/Image as views of its planes. Samples of different colours are never mixed."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cs_recovery.images.pixels import any_channel
from cs_recovery.messages.codec import Mask
from cs_recovery.messages.paths import writable

DEPTH_ENCODINGS = ("16UC1", "32FC1")  # REP 118.
_CHANNELS = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}
# Which byte of each pixel is its luma. The other is U in even columns and V in odd ones.
_PACKED_LUMA = {"yuv422": 1, "uyvy": 1, "yuv422_yuy2": 0, "yuyv": 0}
# The side of the square of pixels that shares one pair of chroma bytes, stored after the luma.
_CHROMA_SIDE = {"nv12": 2, "nv21": 2, "nv24": 1}
_EVERY, _EVEN, _ODD = slice(None), slice(0, None, 2), slice(1, None, 2)


class Plane(NamedTuple):
    #: (rows, columns, channels): a view of the message's data.
    pixels: NDArray[Any]
    #: Where its samples lie in the image.
    place: tuple[slice, slice] = (_EVERY, _EVERY)
    #: Chroma is not a pixel's own: a sentinel is not looked for in it.
    is_chroma: bool = False

    def share_of(self, lost: Mask) -> Mask:
        """The samples of this plane that are lost, given the image's lost pixels."""
        mine = lost[self.place]
        if mine.shape == self.pixels.shape[:2]:
            return mine
        # A sample that four pixels share has arrived if any of them has.
        return lost[_EVEN, _EVEN] & lost[_EVEN, _ODD] & lost[_ODD, _EVEN] & lost[_ODD, _ODD]


def _sample_type(encoding: str) -> tuple[str, int]:
    """NumPy's code for one sample, and the number of samples in a pixel."""
    if found := re.fullmatch(r"(mono|rgba?|bgra?|bayer_(?:rggb|bggr|gbrg|grbg))(8|16)", encoding):
        return f"u{int(found[2]) // 8}", _CHANNELS.get(found[1], 1)
    if found := re.fullmatch(r"(8U|8S|16U|16S|32S|32F|64F)C([1-4]?)", encoding):
        kind = {"U": "u", "S": "i", "F": "f"}[found[1][-1]]
        return f"{kind}{int(found[1][:-1]) // 8}", int(found[2] or 1)
    if encoding in _PACKED_LUMA or encoding in _CHROMA_SIDE:
        return "u1", 2 if encoding in _PACKED_LUMA else 1
    raise ValueError(f"The encoding {encoding!r} is not one of sensor_msgs/image_encodings.")


def _view(
    data: NDArray[np.uint8], start: int, step: int, shape: tuple[int, int, int], dtype: np.dtype
) -> NDArray[Any]:
    rows, columns, channels = shape
    if step < columns * channels * dtype.itemsize or start + rows * step > len(data):
        raise ValueError(
            f"The image's {len(data)} bytes, in rows of {step}, do not hold {columns}x{rows} "
            f"pixels of {channels * dtype.itemsize} bytes. Check its step, size and encoding."
        )
    return np.ndarray(shape, dtype, data, start, (step, channels * dtype.itemsize, dtype.itemsize))


def planes(message: Any) -> list[Plane]:
    encoding, height, width, step = message.encoding, message.height, message.width, message.step
    code, channels = _sample_type(encoding)
    dtype = np.dtype((">" if message.is_bigendian else "<") + code)
    if height * width == 0:
        raise ValueError(f"The image is empty: {width}x{height} pixels.")
    data = writable(message, "data")
    pixels = _view(data, 0, step, (height, width, channels), dtype)
    if encoding.startswith("bayer"):
        places = [(rows, columns) for rows in (_EVEN, _ODD) for columns in (_EVEN, _ODD)]
        return [Plane(pixels[place], place) for place in places if pixels[place].size]
    if encoding in _PACKED_LUMA:
        luma = _PACKED_LUMA[encoding]
        chroma = [(_EVERY, columns) for columns in (_EVEN, _ODD)[:width]]
        return [
            Plane(pixels[..., luma, None]),
            *(Plane(pixels[place][..., 1 - luma, None], place, True) for place in chroma),
        ]
    if side := _CHROMA_SIDE.get(encoding):
        if height % side or width % side:
            raise ValueError(f"An {encoding} image needs even sides, not {width}x{height}.")
        shape = (height // side, width // side, 2)
        pairs = _view(data, height * step, step * 2 // side, shape, dtype)
        return [Plane(pixels), Plane(pairs, is_chroma=True)]
    return [Plane(pixels)]


def lost_pixels(message: Any, parts: list[Plane], sentinel: float, mask: Any = None) -> Mask:
    """(height, width): what the mask image, the sentinel and the depth conventions mark as lost."""
    shape = message.height, message.width
    lost = np.zeros(shape, np.bool_)
    if mask is not None:
        marks = planes(mask)[0].pixels
        if marks.shape != (*shape, 1):
            raise ValueError(
                f"The mask is {mask.width}x{mask.height} {mask.encoding}. It must be mono8 and "
                f"{message.width}x{message.height}, like its image."
            )
        lost |= marks[..., 0] != 0
    for plane in parts:
        pixels = plane.pixels
        if pixels.dtype.kind == "f":
            lost |= any_channel(np.isnan(pixels))
        elif message.encoding in DEPTH_ENCODINGS:
            lost |= pixels[..., 0] == 0
        if not math.isnan(sentinel) and not plane.is_chroma:
            whole = pixels.dtype.kind != "f" and sentinel.is_integer()
            colours = pixels[..., :3]  # Without alpha.
            lost[plane.place] |= ~any_channel(colours != (int(sentinel) if whole else sentinel))
    return lost


def erase(message: Any, lost: Mask) -> None:
    """Blank the lost pixels: NaN in a float image, and 0 in any other."""
    for plane in planes(message):
        pixels, where = plane.pixels, plane.share_of(lost)[..., None]
        if pixels.dtype.kind == "f":
            np.copyto(pixels, np.nan, where=where)
        else:
            pixels *= ~where
