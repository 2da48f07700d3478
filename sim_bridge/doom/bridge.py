"""The `doom_bridge` node. For the window and the video it also listens to `recovered`."""

from __future__ import annotations

import array
from typing import Any

from numpy.typing import NDArray
from sensor_msgs.msg import Image

from cs_recovery.messages.image import planes
from cs_recovery.messages.paths import stamp_of
from cs_recovery.nodes import spin
from sim_bridge.bridge import Bridge
from sim_bridge.doom.game import Doom
from sim_bridge.settings import GameSettings

TOPICS = (
    ("observation", "publishes", "sensor_msgs/Image"),
    ("action", "subscribes", "cs_msgs/Action"),
    ("recovered", "subscribes, for the window and the video", "sensor_msgs/Image"),
)


class DoomBridge(Bridge):
    def __init__(self, **options: Any) -> None:
        super().__init__("doom_bridge", GameSettings, Doom, Image, **options)
        self._recovered: Any = None
        if self.screen.in_use:
            self._frames = self.create_subscription(Image, "recovered", self._on_recovered, 10)

    def message(self) -> Any:
        height, width, _ = self.game.observation.shape
        message = Image(encoding="mono8", height=height, width=width, step=width)
        message.data = array.array("B", self.game.observation.tobytes())
        return message

    def _on_recovered(self, message: Any) -> None:
        self._recovered = message
        self.advance_if_answered()

    def _has_recovered(self) -> bool:
        return self._recovered is not None and stamp_of(self._recovered) == self.stamp

    def can_advance(self) -> bool:
        if not self.screen.in_use or self._has_recovered():
            return True
        return not self.count_publishers(self._frames.topic_name)

    def recovered(self) -> NDArray[Any] | None:
        return planes(self._recovered)[0].pixels if self._has_recovered() else None


def main() -> int:
    return spin.run(DoomBridge)
