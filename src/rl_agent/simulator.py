"""Answers each message on `observation` with a cs_msgs/Action, as the simulator bridges expect."""

from __future__ import annotations

import array
import math
from typing import Any

import numpy as np
from cs_msgs.msg import Action
from rclpy.node import Node

from cs_recovery.nodes.diagnostics import ERROR, OK, WARN, Report
from cs_recovery.nodes.graph import DEPTH, Follower
from rl_agent.observation import whole_codec, whole_observation
from rl_agent.policy import Actor


class SimulatorDriver:
    """A bad observation gets a zero action: the simulator waits for one, and nobody gets hurt."""

    def __init__(self, node: Node, policy: Actor) -> None:
        self._node, self._policy = node, policy
        self._enabled = False
        self._actions = 0
        self._problem = ""
        self._action = Action()
        self._publisher = node.create_publisher(Action, "action", DEPTH)
        self._follower = Follower(node, "observation", self._on_type, self._on_message)

    def _on_type(self, type_name: str) -> None:
        self._codec = whole_codec(type_name)

    def _on_message(self, message: Any) -> None:
        if not self._enabled:
            return
        try:
            values = self._policy(whole_observation(message, self._codec))
        except ValueError as error:
            self._problem = str(error)
            self._node.get_logger().warning(self._problem, throttle_duration_sec=5.0)
            if not self._actions:
                return
            values = np.zeros(math.prod(self._policy.action_shape))
        action = self._action
        action.header = getattr(message, "header", action.header)
        action.episode = getattr(message, "episode", 0)
        action.values = array.array("f", values.astype(np.float32).tobytes())
        self._publisher.publish(action)
        self._actions += 1

    def enable(self) -> None:
        self._enabled = True

    def stop(self, cause: str) -> None:
        self._enabled = False

    def report(self) -> Report:
        problem, self._problem = self._problem or self._follower.problem, ""
        level, summary = (ERROR, problem) if problem else (OK, "Running")
        if not problem and not (self._enabled and self._actions):
            level, summary = WARN, "Waiting for an observation" if self._enabled else "Stopped"
        return Report(self._publisher.topic_name, level, summary, {"commands": self._actions})

    def destroy(self) -> None:
        self._follower.destroy()
        self._node.destroy_publisher(self._publisher)
