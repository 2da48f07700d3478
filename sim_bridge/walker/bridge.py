"""The `walker_bridge` node."""

from __future__ import annotations

import array
from typing import Any

from cs_msgs.msg import Observation

from cs_recovery.nodes import spin
from sim_bridge.bridge import Bridge
from sim_bridge.settings import WalkerSettings
from sim_bridge.walker.game import Walker

TOPICS = (
    ("observation", "publishes", "cs_msgs/Observation"),
    ("action", "subscribes", "cs_msgs/Action"),
)


class WalkerBridge(Bridge):
    def __init__(self, **options: Any) -> None:
        super().__init__("walker_bridge", WalkerSettings, Walker, Observation, **options)

    def message(self) -> Any:
        message = Observation(episode=len(self.rewards), lockstep=self.lockstep)
        message.values = array.array("f", self.game.observation.tobytes())
        message.command = array.array("f", self.game.action.tobytes())
        return message


def main() -> int:
    return spin.run(WalkerBridge)
