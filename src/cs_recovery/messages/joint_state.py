"""sensor_msgs/JointState. Channels are named like `elbow/position`."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np

from cs_recovery.messages.codec import Codec, Mask
from cs_recovery.messages.paths import writable
from cs_recovery.signals.history import Floats

INTERFACES = ("position", "velocity", "effort")


@lru_cache(maxsize=64)
def _channel_names(joints: tuple[str, ...], sizes: tuple[int, ...]) -> tuple[str, ...]:
    joints = joints or tuple(map(str, range(max(sizes))))
    if len(set(joints)) < len(joints):
        raise ValueError("The JointState names a joint twice.")
    for interface, size in zip(INTERFACES, sizes, strict=True):
        if size not in (0, len(joints)):
            raise ValueError(
                f"The JointState has {len(joints)} joints but {size} values of {interface}. Each "
                "array must be empty or have one value for each joint."
            )
    present = (interface for interface, size in zip(INTERFACES, sizes, strict=True) if size)
    return tuple(f"{joint}/{interface}" for interface in present for joint in joints)


class JointStateCodec(Codec):
    @staticmethod
    def source_keys(message: Any) -> tuple[Hashable, ...]:
        return tuple(message.name) or (None,)

    def read(self, message: Any) -> Floats:
        position, velocity, effort = message.position, message.velocity, message.effort
        layout = (tuple(message.name), (len(position), len(velocity), len(effort)))
        if layout != self.layout:
            self.names, self.layout = _channel_names(*layout), layout
        return self._numbers(np.frombuffer(b"".join((position, velocity, effort))))

    def write(self, message: Any, values: Floats, where: Mask, std: Floats | None = None) -> None:
        start = 0
        for interface in INTERFACES:
            target = writable(message, interface)
            end = start + len(target)
            np.putmask(target, where[start:end], values[start:end])
            start = end
