"""The ROS endpoints of one stream: its input, its output, its status and its command."""

from __future__ import annotations

import array
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from cs_msgs.msg import FillStatus
from rclpy.node import Node

from cs_recovery.messages.codec import Codec
from cs_recovery.messages.fields import FieldsCodec
from cs_recovery.messages.marks import Marks
from cs_recovery.messages.paths import NANOSECONDS, set_stamp, stamp_of
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.stream import Stream
from cs_recovery.messages.table import CODECS, IMAGE
from cs_recovery.nodes.diagnostics import ERROR, WARN, Report
from cs_recovery.nodes.frames import FrameGate
from cs_recovery.nodes.graph import DEPTH, Follower, advertise, resolve
from cs_recovery.nodes.health import Health
from cs_recovery.settings import setting

_LOG_SECONDS = 5.0
_SOONEST = NANOSECONDS // 2000


@dataclass(frozen=True)
class LinkSettings(StreamSettings):
    type: str = setting("", "The input's type. By default it is taken from its publisher.")
    command_topic: str = setting("", "The command that the robot follows. It helps method auto.")
    mask_topic: str = setting(
        "", "A mono8 image, nonzero where a pixel is lost. By default `<input>/mask`."
    )


class Link:
    def __init__(self, node: Node, source: str, target: str, settings: LinkSettings) -> None:
        self._node, self._target, self._settings = node, target, settings
        self._clock = node.get_clock()
        self._source = resolve(node, source)
        self._stream: Stream | None = None
        self._frames: FrameGate | None = None
        self._publishers: list[Any] = []
        self._health = Health()
        self._active = False
        self._sequence = self._backlog = 0
        self._quiet_until = 0.0
        self._status = FillStatus()
        self._arrived_at: float | None = None
        self._wake_at: int | None = None
        self._timer = node.create_timer(1.0, self._on_timer)
        self._timer.cancel()
        self._input = Follower(node, source, self._on_type, self._on_message, settings.type)
        self._followers = [self._input]
        if settings.command_topic:
            self._followers.append(
                Follower(node, settings.command_topic, self._on_command_type, self._on_command)
            )

    def _on_type(self, type_name: str) -> None:
        node = self._node
        stream = Stream(type_name, self._settings, self, self._log)
        self._output = advertise(node, type_name, self._target)
        status_topic = f"{self._output.topic_name}/status"
        self._status_output = node.create_publisher(FillStatus, status_topic, DEPTH)
        self._publishers = [self._output, self._status_output]
        if type_name == IMAGE:
            mask_topic = self._settings.mask_topic or f"{self._source}/mask"
            self._frames = FrameGate(node, mask_topic, self._receive, stream.statistics)
        self._stream = stream
        node.get_logger().info(f"{self._source} -> {self._output.topic_name} ({type_name})")

    def _on_command_type(self, type_name: str) -> None:
        self._command_codec: Codec = CODECS.get(type_name, FieldsCodec)(StreamSettings())

    def _on_command(self, message: Any) -> None:
        try:
            command = self._command_codec.read(message)
        except ValueError as error:
            self._log(f"Ignored a command: {error}")
        else:
            if self._stream is not None:
                self._stream.command = command

    def _log(self, text: str) -> None:
        # rclpy throttles by line of code, so one stream would silence the others.
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _LOG_SECONDS
            self._node.get_logger().warning(f"{self._source}: {text}")

    def _on_message(self, message: Any) -> None:
        if not self._active:
            return
        if self._frames is not None:
            self._frames.offer(message, self._input.take)
            return
        # Taking what is waiting is cheaper than a callback for each, and shows a backlog.
        for _ in range(DEPTH):
            self._receive(message)
            if (message := self._input.take()) is None:
                self._backlog = 0
                return
            self._backlog += 1
        self._receive(message)

    def _receive(self, message: Any, mask: Any = None) -> None:
        stream = self._stream
        if stream is None or not self._active:
            return
        self._arrived_at = time.perf_counter()
        self._now = self._clock.now().nanoseconds
        try:
            stream.receive(message, self._now, mask, overloaded=self._backlog > DEPTH // 2)
        except ValueError as error:
            self._log(f"Dropped a message. {error}")
        self._arrived_at = None
        self._schedule(stream)

    def publish(self, message: Any) -> None:
        self._output.publish(message)
        if self._arrived_at is not None:
            self._health.latencies.append(time.perf_counter() - self._arrived_at)

    def mark(self, message: Any, marks: Marks, stand_in: bool) -> None:
        self._sequence += 1
        if not self._status_output.get_subscription_count():
            return
        status = self._status
        status.header.frame_id = getattr(getattr(message, "header", None), "frame_id", "")
        set_stamp(status, stamp_of(message) if hasattr(message, "header") else self._now)
        status.sequence, status.stand_in, status.names = self._sequence - 1, stand_in, marks.names
        status.state = array.array("B", marks.state.tobytes())
        status.std = array.array("f", np.minimum(marks.std, 3e38).astype(np.float32).tobytes())
        self._status_output.publish(status)

    def _schedule(self, stream: Stream) -> None:
        """The timer is left alone while it fires early enough: moving it costs more than a wake."""
        deadline = stream.deadline()
        if deadline is not None and (self._wake_at is None or deadline < self._wake_at):
            self._wake_at = deadline
            self._timer.timer_period_ns = max(deadline - self._clock.now().nanoseconds, _SOONEST)
            self._timer.reset()

    def _on_timer(self) -> None:
        self._timer.cancel()
        self._wake_at = None
        stream = self._stream
        if stream is None or not self._active:
            return
        self._now = self._clock.now().nanoseconds
        deadline = stream.deadline()
        # It may be this process that was held up, with the message already here.
        if deadline is not None and deadline <= self._now:
            if (waiting := self._input.take()) is None:
                stream.stand_in_if_overdue(self._now)
            else:
                self._receive(waiting)
        self._schedule(stream)

    def configure(self, settings: LinkSettings) -> None:
        if self._stream is not None:
            self._stream.configure(settings)
        self._settings = settings

    def set_active(self, active: bool) -> None:
        self._active = active
        if self._stream is not None:
            self._stream.reset()

    def report(self) -> Report:
        if self._input.problem:
            return Report(self._source, ERROR, self._input.problem, {})
        if self._stream is None or not self._active:
            summary = "Waiting for a publisher" if self._active else "Inactive"
            return Report(self._source, WARN, summary, {})
        return self._health.report(self._source, self._stream, self._clock.now().nanoseconds)

    def destroy(self) -> None:
        self._node.destroy_timer(self._timer)
        for follower in self._followers:
            follower.destroy()
        if self._frames is not None:
            self._frames.destroy()
        for publisher in self._publishers:
            self._node.destroy_publisher(publisher)
