"""The `dropout` node: `input` to `output`, with seeded faults."""

from __future__ import annotations

import array
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import Image

from cs_recovery.faults import FaultSettings
from cs_recovery.messages.damage import Damage
from cs_recovery.messages.table import IMAGE
from cs_recovery.nodes import spin
from cs_recovery.nodes.graph import Follower, advertise, refuse_loops
from cs_recovery.nodes.parameters import declare
from cs_recovery.nodes.transport import use_large_messages
from cs_recovery.settings import setting

TOPICS = (
    ("input", "subscribes", "a built-in type, or any with `fields` or a pattern of messages"),
    ("output", "publishes", "that of `input`"),
    ("<output>/mask", "publishes, for images", "sensor_msgs/Image"),
)


@dataclass(frozen=True)
class DropoutSettings(FaultSettings):
    channels: tuple[str, ...] = setting(
        (),
        "Lose only these: indices, joints, fields or full channel names. By default all.",
        items=str,
        live=True,
    )
    fields: tuple[str, ...] = setting((), "As in the recovery node.", items=str, live=True)
    type: str = setting("", "The input's type. By default it is taken from its publisher.")


class DropoutNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("dropout", **options)
        self._type_name = ""
        self._settings = declare(self, DropoutSettings, self._configure)
        refuse_loops(self, [("input", "output")])
        Follower(self, "input", self._on_type, self._on_message, self._settings.type)

    def _configure(self, settings: DropoutSettings) -> None:
        if self._type_name:
            self._damage = Damage(self._type_name, settings, settings.channels, settings.fields)
        self._settings = settings

    def _on_type(self, type_name: str) -> None:
        settings = self._settings
        self._damage = Damage(type_name, settings, settings.channels, settings.fields)
        self._type_name = type_name
        self._output = advertise(self, type_name, "output")
        if type_name == IMAGE:
            self._masks = advertise(self, IMAGE, f"{self._output.topic_name}/mask")

    def _on_message(self, message: Any) -> None:
        try:
            lost = self._damage.apply(message)
        except ValueError as error:
            self.get_logger().warning(f"Dropped a message. {error}", throttle_duration_sec=5.0)
            return
        if lost is None:
            return
        if self._type_name == IMAGE:
            height, width = message.height, message.width
            mask = Image(header=message.header, encoding="mono8", height=height, width=width)
            marks = (lost.view("u1") * 255).tobytes() or bytes(height * width)
            mask.step, mask.data = width, array.array("B", marks)
            self._masks.publish(mask)  # First, so that the frame need not wait for it.
        self._output.publish(message)


def main() -> int:
    use_large_messages()
    return spin.run(DropoutNode)
