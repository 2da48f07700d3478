"""Pairs camera frames with their masks, and keeps only the newest when they pile up."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from cs_recovery.messages.paths import stamp_of
from cs_recovery.messages.statistics import Statistics
from cs_recovery.messages.table import IMAGE
from cs_recovery.nodes.graph import Follower, steady_timer

_MASK_WAIT_SECONDS = 0.1
_MOST_MASKS = 16


class FrameGate:
    """Calls `deliver(frame, mask)`. A frame waits for a mask only while masks are published."""

    def __init__(
        self,
        node: Node,
        mask_topic: str,
        deliver: Callable[[Any, Any], None],
        statistics: Statistics,
    ) -> None:
        self._node, self._deliver, self._statistics = node, deliver, statistics
        self._masks: deque[Any] = deque(maxlen=_MOST_MASKS)
        #: Each frame with the time at which it stops waiting.
        self._waiting: deque[tuple[Any, float]] = deque()
        self._follower = Follower(node, mask_topic, lambda _: None, self._on_mask, IMAGE)
        self._timer = steady_timer(node, _MASK_WAIT_SECONDS / 4, self._release)
        self._timer.cancel()

    def offer(self, frame: Any, take: Callable[[], Any]) -> None:
        for newer in iter(take, None):
            frame = newer
            self._statistics.skipped += 1
        self._waiting.append((frame, time.monotonic() + _MASK_WAIT_SECONDS))
        self._release()

    def _on_mask(self, mask: Any) -> None:
        self._masks.append(mask)
        self._release()

    def _release(self) -> None:
        self._masks.extend(iter(self._follower.take, None))
        masks = {stamp_of(mask): mask for mask in self._masks}
        while self._waiting:
            frame, limit = self._waiting[0]
            mask = masks.get(stamp_of(frame))
            if mask is None and self._node.count_publishers(self._follower.topic):
                if time.monotonic() < limit:
                    break
                self._statistics.without_mask += 1
            self._waiting.popleft()
            self._deliver(frame, mask)
        if not self._waiting:
            self._timer.cancel()
        elif self._timer.is_canceled():
            self._timer.reset()

    def destroy(self) -> None:
        self._follower.destroy()
        self._node.destroy_timer(self._timer)
