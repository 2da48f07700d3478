"""The `rl_agent` node: runs a policy on a simulator or, given a mapping, on a robot."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from std_srvs.srv import SetBool

from cs_recovery.nodes import spin
from cs_recovery.nodes.diagnostics import Diagnostics
from cs_recovery.nodes.managed import ManagedNode, ManagedSettings
from cs_recovery.nodes.parameters import declare
from cs_recovery.settings import setting
from rl_agent.loading import load_policy
from rl_agent.mapping import read_mapping
from rl_agent.robot import RobotDriver
from rl_agent.simulator import SimulatorDriver

TOPICS = (
    ("observation", "subscribes, without a mapping", "a built-in type"),
    ("action", "publishes, without a mapping", "cs_msgs/Action"),
    ("~/enable", "serves", "std_srvs/SetBool"),
    ("/diagnostics", "publishes", "diagnostic_msgs/DiagnosticArray"),
)


@dataclass(frozen=True)
class AgentSettings(ManagedSettings):
    policy: str = setting("", "A stable-baselines3 .zip, an .onnx, or an exported .npz.")
    normalization: str = setting(
        "", "A VecNormalize file, or none. By default the one beside the policy."
    )
    mapping: str = setting(
        "", "A YAML file of a robot's topics. Without it, `observation` is answered on `action`."
    )
    rate: float = setting(
        0.0,
        "With a mapping: steps a second. 0 steps on each message of the first topic.",
        bounds=(0, 10_000),
    )
    timeout: float = setting(
        0.5, "With a mapping: seconds until an input is stale.", bounds=(0.001, math.inf)
    )


class AgentNode(ManagedNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("rl_agent", **options)
        self._settings = settings = declare(self, AgentSettings)
        if not settings.policy:
            raise ValueError("Give the policy file: --ros-args -p policy:=model.zip")
        self._policy = load_policy(settings.policy, settings.normalization or None)
        if self._policy.normalization:
            self.get_logger().info(f"Normalising with {self._policy.normalization}")
        self._mapping = read_mapping(settings.mapping) if settings.mapping else None
        self._driver: RobotDriver | SimulatorDriver | None = None
        self._active = False
        self._diagnostics = Diagnostics(
            self, lambda: [self._driver.report()] if self._driver else []
        )
        self.create_service(SetBool, "~/enable", self._on_enable)
        self.start(settings)

    def set_up(self) -> None:
        settings = self._settings
        if self._mapping is None:
            self._driver = SimulatorDriver(self, self._policy)
        else:
            self._driver = RobotDriver(
                self, self._policy, self._mapping, settings.rate, settings.timeout
            )

    def set_active(self, active: bool) -> None:
        self._active = active
        self._switch(active, "It was deactivated")

    def _on_enable(self, request: Any, response: Any) -> Any:
        response.success = self._active
        if self._active:
            self._switch(request.data, "It was disabled")
        else:
            response.message = "The node is not active. Activate it first."
        return response

    def _switch(self, on: bool, cause: str) -> None:
        if self._driver is not None and on:
            self._driver.enable()
        elif self._driver is not None:
            self._driver.stop(cause)
            self._diagnostics.publish()

    def tear_down(self) -> None:
        self._active = False
        self._switch(False, "The node is shutting down")
        if self._driver is not None:
            self._driver.destroy()
        self._driver = None


def main() -> int:
    return spin.run(AgentNode)
