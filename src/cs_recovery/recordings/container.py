"""What the three bag file formats share.

They are read and written here, record by record, because the writers of rosbags re-encode QoS
profiles and drop publish times and attachments, and its ROS 1 index grows with the bag.
"""

from __future__ import annotations

import bz2
import os
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import lz4.frame

from cs_recovery.recordings.recording import Channel, Entry, Progress

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK_BYTES = 1 << 20
MAX_RECORD_BYTES = 1 << 30
# The only kind of frame that the roslz4 of ROS 1 reads.
_ROSLZ4 = {"block_linked": False, "content_checksum": True, "store_size": False}
_COMPRESSIONS: dict[str, tuple[Callable[[Any], bytes], Callable[[], Any]]] = {
    "zstd": (zstd.compress, zstd.ZstdDecompressor),
    "lz4": (partial(lz4.frame.compress, **_ROSLZ4), lz4.frame.LZ4FrameDecompressor),
    "bz2": (bz2.compress, bz2.BZ2Decompressor),
}


class Damaged(Exception):
    """The bytes are not what the format says. `Container.reading` adds the file and the cure."""


class Container:
    #: What mends a damaged file of this format.
    CURE = ""

    def __init__(self, path: Path, shown: Path) -> None:
        """`shown` is the name that the user knows: `path` may be an unpacked copy."""
        self.path, self.shown = path, shown
        self.channels: dict[int, Channel] = {}
        with self.reading():
            self.read_channels()

    def read_channels(self) -> None:
        raise NotImplementedError

    def entries(self, progress: Progress) -> Iterator[Entry]:
        raise NotImplementedError

    def write(self, target: Path, entries: Iterable[Entry], recount: Callable[[str], str]) -> None:
        """Write a file like this one. `recount` updates the rosbag2 metadata that is embedded."""
        raise NotImplementedError

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (Damaged, struct.error, LookupError, UnicodeDecodeError) as error:
            cause = error if isinstance(error, Damaged) else "a record is malformed"
            raise ValueError(
                f"{self.shown} is truncated or damaged: {cause}. {self.CURE}"
            ) from error
        except MemoryError:
            raise ValueError(
                f"{self.shown} has a record too large for the memory that is free. Allow more, or "
                "record the bag in smaller chunks."
            ) from None


def _check_size(size: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise Damaged(f"a record claims {size:,} bytes, and the limit is {MAX_RECORD_BYTES:,}")


def read_exactly(file: BinaryIO, size: int) -> bytes:
    _check_size(size)
    # `read` takes the memory first, and finds the end of the file afterwards.
    beyond = size > CHUNK_BYTES and file.tell() + size > os.fstat(file.fileno()).st_size
    data = b"" if beyond else file.read(size)
    if len(data) < size:
        raise Damaged("it ends in the middle of a record")
    return data


def compress(name: str, data: bytes) -> bytes:
    return _COMPRESSIONS[name][0](data) if name in _COMPRESSIONS else data


def decompress(name: str, data: bytes, size: int | None = None) -> bytes:
    """Unpack `data`, which must come to `size` bytes if that is given."""
    if name not in ("", "none"):
        if name not in _COMPRESSIONS:
            raise Damaged(f"its compression {name!r} is none of {', '.join(_COMPRESSIONS)}")
        limit = MAX_RECORD_BYTES if size is None else size
        _check_size(limit)
        try:
            data = _COMPRESSIONS[name][1]().decompress(data, limit + 1)
        except (OSError, RuntimeError, zstd.ZstdError) as error:
            raise Damaged(f"its {name} data cannot be unpacked") from error
    if size not in (None, len(data)):
        raise Damaged("a chunk has the wrong size")
    return data
