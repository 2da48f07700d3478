"""Pairs camera frames with their masks, and keeps only the newest when they pile up."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from cs_recovery.messages.paths import stamp_of
from cs_recovery.messages.table import IMAGE
from cs_recovery.nodes.graph import IMAGE_DEPTH, Follower, steady_timer

_MASK_WAIT_SECONDS = 0.1


class FrameGate:
    """Calls `deliver(frame, mask)`. A frame waits for a mask only while masks are published."""

    def __init__(
        self,
        node: Node,
        mask_topic: str,
        deliver: Callable[[Any, Any], None],
        on_skip: Callable[[], None],
    ) -> None:
        self._node, self._deliver, self._on_skip = node, deliver, on_skip
        self._masks: deque[Any] = deque(maxlen=2 * IMAGE_DEPTH)
        self._waiting: Any = None
        self._follower = Follower(node, mask_topic, lambda _: None, self._on_mask, IMAGE)
        self._timer = steady_timer(node, _MASK_WAIT_SECONDS, self._release)
        self._timer.cancel()

    def offer(self, frame: Any, take: Callable[[], Any]) -> None:
        self._masks.extend(iter(self._follower.take, None))
        self._release()
        for newer in iter(take, None):
            frame = newer
            self._on_skip()
        self._masks.extend(iter(self._follower.take, None))
        self._waiting = frame
        if self._mask() is None and self._node.count_publishers(self._follower.topic):
            self._timer.reset()
        else:
            self._release()

    def _on_mask(self, mask: Any) -> None:
        self._masks.append(mask)
        if self._waiting is not None and self._mask() is not None:
            self._release()

    def _mask(self) -> Any:
        stamp = stamp_of(self._waiting)
        return next((mask for mask in reversed(self._masks) if stamp_of(mask) == stamp), None)

    def _release(self) -> None:
        self._timer.cancel()
        if self._waiting is not None:
            frame, mask, self._waiting = self._waiting, self._mask(), None
            self._deliver(frame, mask)

    def destroy(self) -> None:
        self._follower.destroy()
        self._node.destroy_timer(self._timer)
