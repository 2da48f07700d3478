"""Connects a `Pilot` to the topics in its mapping."""

from __future__ import annotations

import array
import time
from functools import partial
from itertools import chain, islice
from typing import Any

from rclpy.duration import Duration
from rclpy.node import Node

from cs_recovery.messages.paths import set_stamp
from cs_recovery.nodes.diagnostics import ERROR, OK, WARN, Report
from cs_recovery.nodes.graph import DEPTH, Follower, message_class, resolve, steady_timer
from cs_recovery.signals.history import Floats
from rl_agent.mapping import Mapping
from rl_agent.observation import Part
from rl_agent.pilot import Pilot, State
from rl_agent.policy import Actor

_PACKAGES = {"Float64MultiArray": "std_msgs", "JointState": "sensor_msgs"}
_WATCH_SECONDS = 0.02
# A best-effort controller can lose a message, so a stop is repeated for a while. Not for ever:
# the operator may want to drive.
_REPEAT_SECONDS = 0.5


class RobotDriver:
    def __init__(
        self, node: Node, policy: Actor, mapping: Mapping, rate: float, timeout: float
    ) -> None:
        self._node, self._output = node, mapping.output
        self._clock = node.get_clock()
        self._pilot = Pilot(policy, mapping, timeout, self._send)
        self._pilot.stop("It is not active")
        kind = message_class(
            f"{_PACKAGES.get(self._output.type, 'geometry_msgs')}/{self._output.type}"
        )
        self._message = kind()
        resolve(node, self._output.topic)
        # Depth 1: a command that is delayed must not be followed by a queue of old ones.
        self._publisher = node.create_publisher(kind, self._output.topic, 1)
        self._commands = self._malformed = 0
        self._problem = ""
        self._running_at = -_REPEAT_SECONDS
        topics: dict[str, list[Part]] = {}
        for part in self._pilot.parts:
            if part.term.topic:
                topics.setdefault(part.term.topic, []).append(part)
        self._trigger = None if rate else next(p for p in self._pilot.parts if _is_required(p))
        self._followers = {
            topic: Follower(node, topic, lambda _: None, partial(self._on_message, parts))
            for topic, parts in topics.items()
        }
        self._timers = [steady_timer(node, _WATCH_SECONDS, self._watch)]
        if rate:
            self._timers.append(node.create_timer(1 / rate, self._step))

    def _on_message(self, parts: list[Part], message: Any) -> None:
        # After a delay, only the newest of the waiting messages may lead to a command.
        waiting = islice(iter(self._followers[parts[0].term.topic].take, None), DEPTH)
        fresh = [part for one in chain([message], waiting) for part in self._read(parts, one)]
        if self._trigger in fresh:
            self._step()

    def _read(self, parts: list[Part], message: Any) -> list[Part]:
        now = self._clock.now().nanoseconds
        try:
            return [part for part in parts if self._pilot.receive(part, message, now)]
        except ValueError as error:
            self._malformed += 1
            self._problem = f"{parts[0].term.topic}: {error}"
            self._node.get_logger().warning(self._problem, throttle_duration_sec=5.0)
            return []

    def _step(self) -> None:
        self._pilot.step(self._clock.now().nanoseconds)

    def _watch(self) -> None:
        self._pilot.watch(self._clock.now().nanoseconds)
        if time.monotonic() - self._running_at < _REPEAT_SECONDS:
            self._pilot.repeat_safe_command()

    def _send(self, command: Floats) -> None:
        message, output = self._message, self._output
        if output.type == "Float64MultiArray":
            message.data = array.array("d", command.tobytes())
        elif output.type == "JointState":
            message.name = output.joints
            setattr(message, output.kind, array.array("d", command.tobytes()))
        else:
            twist = getattr(message, "twist", message)
            for field, value in zip(output.fields, command.tolist(), strict=True):
                part, axis = field.split(".")
                setattr(getattr(twist, part), axis, value)
        if hasattr(message, "header"):
            message.header.frame_id = output.frame_id
            set_stamp(message, self._clock.now().nanoseconds)
        self._publisher.publish(message)
        if self._pilot.state is not State.STOPPED:
            self._commands += 1
            self._running_at, self._announced = time.monotonic(), False
        elif not self._announced:
            self._running_at, self._announced = time.monotonic(), True
            self._node.get_logger().error(self._stop_notice())

    def _stop_notice(self) -> str:
        service = f"{self._node.get_fully_qualified_name()}/enable"
        return f"Stopped: {self._pilot.cause.rstrip('.')}. Call {service} to go on."

    def enable(self) -> None:
        self._pilot.enable()

    def stop(self, cause: str) -> None:
        self._pilot.stop(cause)

    def report(self) -> Report:
        state, level = self._pilot.state, OK
        summary = state.value
        if state is State.STOPPED:
            level, summary = ERROR, self._stop_notice()
        elif state is State.WAITING:
            fault = self._problem or self._pilot.fault(self._clock.now().nanoseconds)
            level, summary = WARN, f"{summary}: {fault}"
        self._problem = ""
        values = {"state": state.name.lower(), "commands": self._commands}
        return Report(
            self._publisher.topic_name, level, summary, values | {"malformed": self._malformed}
        )

    def destroy(self) -> None:
        """Stop the robot, and wait until it has heard."""
        self.stop("The node is shutting down")
        if time.monotonic() - self._running_at < _REPEAT_SECONDS:
            for _ in range(3):
                time.sleep(_WATCH_SECONDS)
                self._pilot.repeat_safe_command()
            self._publisher.wait_for_all_acked(Duration(seconds=1))
        for timer in self._timers:
            self._node.destroy_timer(timer)
        for follower in self._followers.values():
            follower.destroy()
        self._node.destroy_publisher(self._publisher)


def _is_required(part: Part) -> bool:
    return bool(part.term.topic) and not part.term.default
