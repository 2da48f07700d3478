"""The nodes of a demo and their parameters, for `./run` and `ros2 launch` alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import yaml

from cs_recovery import images, signals
from cs_recovery.nodes.recovery import RecoverySettings
from cs_recovery.nodes.transport import config_path
from cs_recovery.settings import Spec, refuse_unknown
from rl_agent.node import AgentSettings
from sim_bridge.assets import POLICIES, WALKER_MODEL
from sim_bridge.settings import SETTINGS

_RECOVERY_ARGUMENTS = {
    "walker": ("method", "model", "window", "max_gap"),
    "doom": ("method", "device", "max_gap"),
}
_METHODS: dict[str, Mapping[str, Any]] = {"walker": signals.METHODS, "doom": images.METHODS}


class NodePlan(NamedTuple):
    #: Also the node's name.
    executable: str
    remappings: dict[str, str]
    parameters: dict[str, Any]


def arguments(game: str) -> dict[str, tuple[str, Spec]]:
    """Each argument of a demo, with the node that takes it."""
    recovery, agent = RecoverySettings.specs(), AgentSettings.specs()
    return {
        **{name: (f"{game}_bridge", spec) for name, spec in SETTINGS[game].specs().items()},
        **{name: ("cs_recovery", recovery[name]) for name in _RECOVERY_ARGUMENTS[game]},
        **{name: ("rl_agent", agent[name]) for name in ("policy", "normalization")},
    }


def _parse(name: str, spec: Spec, text: str) -> Any:
    if isinstance(spec.default, str):
        return spec.check(name, text)
    try:
        value = yaml.safe_load(f"[{text.strip('[]')}]" if spec.items else text)
    except yaml.YAMLError:
        value = text
    value = spec.check(name, value)
    return list(value) if spec.items else value


def plan(game: str, given: Mapping[str, str]) -> list[NodePlan]:
    """The bridge comes last. `given` overrides config/GAME.yaml; `model:=none` runs without one."""
    known = arguments(game)
    refuse_unknown(given, known, "argument")
    config = yaml.safe_load(config_path(f"{game}.yaml").read_bytes())
    parameters = {node: section["ros__parameters"] for node, section in config.items()}
    parameters.setdefault("rl_agent", {}).setdefault("policy", str(POLICIES[game]))
    recovery = parameters["cs_recovery"]
    if game == "walker":
        recovery.setdefault("model", str(WALKER_MODEL))
    for name, text in given.items():
        node, spec = known[name]
        parameters[node][name] = _parse(name, spec, text)
    if recovery.get("model", "").lower() == "none":
        recovery["model"] = ""
    refuse_unknown([recovery["method"]], _METHODS[game], f"method for {game}:")
    damaged, recovered, action = (f"/{game}/{name}" for name in ("damaged", "recovered", "action"))
    remappings = {
        "cs_recovery": {"input": damaged, "output": recovered},
        "rl_agent": {"observation": recovered, "action": action},
        f"{game}_bridge": {"observation": damaged, "recovered": recovered, "action": action},
    }
    return [
        NodePlan(node, topics, {k: v for k, v in parameters[node].items() if v != []})
        for node, topics in remappings.items()
    ]
