"""Gathers a policy's observation from the messages of several topics."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cs_recovery.messages import image
from cs_recovery.messages.codec import Codec
from cs_recovery.messages.fields import FieldsCodec
from cs_recovery.messages.joint_state import JointStateCodec
from cs_recovery.messages.paths import NANOSECONDS, leaves, lookup, normalized, stamp_of
from cs_recovery.messages.ranges import ScanCodec
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.table import CODECS, IMAGE
from cs_recovery.signals.history import Floats
from rl_agent.mapping import Term, per_value

_ALL = slice(None)
# A stamp further behind than this is on another clock, such as a bag's or a device's uptime.
_SAME_CLOCK = 3600 * NANOSECONDS


def whole_observation(message: Any, codec: Codec | None) -> NDArray[Any]:
    """A message that is the observation as it stands: an image, or a codec's channels."""
    return image.planes(message)[0].pixels if codec is None else codec.read(message)


def whole_codec(type_name: str) -> Codec | None:
    return None if type_name == IMAGE else CODECS.get(type_name, FieldsCodec)(StreamSettings())


def nearest_in_sectors(
    scan: Any, ranges: Floats, sectors: int, angles: tuple[float, ...]
) -> Floats:
    """No return reads as the scanner's greatest range. A sector with no reading at all is NaN."""
    beams = np.arange(len(ranges))
    places = beams * sectors // max(len(ranges), 1)
    if angles:
        turned = (scan.angle_min + scan.angle_increment * beams - angles[0]) % math.tau
        places = (turned * (sectors / (angles[1] - angles[0]))).astype(np.intp)
    nearest = np.full(sectors + 1, np.nan)
    np.fmin.at(nearest, np.minimum(places, sectors), ranges.clip(scan.range_min, scan.range_max))
    return nearest[:sectors]


class Part:
    """One term's newest values, and when each of them came."""

    def __init__(self, term: Term, action_size: int, timeout: float) -> None:
        self.term = term
        self.size = size = term.count(action_size)
        self._scale = per_value("scale", term.scale, size)
        self._offset = per_value("offset", term.offset, size)
        self._low = per_value("min", term.min, size, finite=False)
        self._high = per_value("max", term.max, size, finite=False)
        self._default = per_value("default", term.default, size) if term.default else None
        self._timeout = (term.timeout or timeout) * NANOSECONDS
        self._paths = [normalized(path) for path in term.fields]
        self._names = [f"{joint}/{field}" for field in term.fields for joint in term.joints]
        self._codec = (JointStateCodec if term.joints else ScanCodec)(StreamSettings())
        self._holds_ranges = all(
            path.partition(".")[0] in ("range", "ranges") for path in self._paths
        )
        self._layout: Any = None
        self._stamps = np.zeros(size, np.int64)
        self._delay = 0
        self.forget()

    def forget(self) -> None:
        self.values = np.full(self.size, 0.0 if self.term.last_action else np.nan)
        self._arrivals = np.full(self.size, -np.inf)

    def receive(self, message: Any, now: int) -> bool:
        """Returns whether the message held anything new for this term."""
        mine, values = self._read(message)
        stamp = stamp_of(message)
        # A driver that repeats its last message has stopped measuring.
        if not len(values) or (stamp and (self._stamps[mine] == stamp).all()):
            return False
        if not self._holds_ranges:  # Elsewhere Inf is no reading, and a limit must not hide it.
            values = np.where(np.isinf(values), np.nan, values)
        # A message that was held up on its way is as old as its stamp says.
        self._delay = now - stamp if stamp and 0 < now - stamp < _SAME_CLOCK else 0
        self.values[mine], self._stamps[mine] = values, stamp
        self._arrivals[mine] = now - self._delay
        return True

    def _read(self, message: Any) -> tuple[Any, Floats]:
        term = self.term
        if term.joints:
            values = self._codec.read(message)
            if self._codec.layout != self._layout:
                known = {name: index for index, name in enumerate(self._codec.names)}
                pairs = [(i, known[name]) for i, name in enumerate(self._names) if name in known]
                self._mine, self._theirs = np.array(pairs, np.intp).reshape(-1, 2).T
                self._layout = self._codec.layout
            return self._mine, values[self._theirs]
        if term.sectors:
            ranges = self._codec.read(message)
            nearest = nearest_in_sectors(message, ranges, term.sectors, term.angles)
            # One scan can lose a whole sector. That keeps its last reading until the timeout.
            seen = np.flatnonzero(~np.isnan(nearest))
            return seen, nearest[seen]
        found = [lookup(message, leaf) for path in self._paths for leaf, _ in leaves(message, path)]
        values = np.concatenate(found or [()], axis=None, dtype=np.float64)
        if len(values) != self.size:
            raise ValueError(
                f"{', '.join(term.fields)} holds {len(values)} values, but the mapping counts "
                f"{self.size}. Set `size: {len(values)}`."
            )
        if _absent(message, self._paths):
            values[:] = np.nan
        return _ALL, values

    def observe(self, now: int) -> Floats:
        """The scaled values. NaN where one is missing or stale, and has no default."""
        values = self.values
        if self.term.topic:
            age = now - self._arrivals
            values = np.where((age <= self._timeout) & (age < np.inf), values, np.nan)
        if self._default is not None:
            values = np.where(np.isnan(values), self._default, values)
        return np.minimum(np.maximum(values * self._scale + self._offset, self._low), self._high)

    def fault(self, now: int) -> str:
        """What keeps this term from being observed, or nothing."""
        bad = ~np.isfinite(self.observe(now))
        if not bad.any():
            return ""
        labels = self._names or (self._paths if len(self._paths) == self.size else range(self.size))
        named = ", ".join(str(labels[i]) for i in np.flatnonzero(bad)[:8])
        if np.isinf(self._arrivals[bad]).any():
            return f"{self.term.topic} has not sent {named}"
        if self._delay > self._timeout:
            return (
                f"{self.term.topic} arrives {self._delay / NANOSECONDS:.2f} s after its stamps. "
                "Synchronise the clocks, or raise its `timeout`"
            )
        if np.isfinite(self.values[bad]).any():
            return f"{self.term.topic} is stale ({named})"
        return f"{self.term.topic} has no finite value for {named}"


def _absent(message: Any, paths: list[str]) -> bool:
    """Whether an Imu says, by a covariance of -1, that it does not measure one of the fields."""
    names = (f"{path.partition('.')[0]}_covariance" for path in paths)
    return any(getattr(message, name, (0,))[0] == -1 for name in names)
