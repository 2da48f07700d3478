"""Run the bridge, the recovery and the agent as ROS nodes in one process, on this host alone."""

from __future__ import annotations

import argparse
import os
from functools import partial

from sim_bridge.assets import GAMES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("game", choices=GAMES)
    parser.add_argument(
        "settings",
        nargs="*",
        metavar="NAME:=VALUE",
        help="such as dropout:=0.5 method:=auto model:=none episodes:=3 seed:=0 render:=true "
        "video:=FILE policy:=FILE",
    )


def run(arguments: argparse.Namespace) -> int:
    from rclpy.parameter import Parameter

    from cs_recovery.nodes import spin
    from cs_recovery.nodes.isolation import claim_domain, isolated_environment
    from cs_recovery.nodes.recovery import RecoveryNode
    from rl_agent.node import AgentNode
    from sim_bridge.demos import plan

    for text in arguments.settings:
        if ":=" not in text:
            raise ValueError(f"Write {text!r} as NAME:=VALUE, such as dropout:=0.5.")
    plans = plan(arguments.game, dict(text.split(":=", 1) for text in arguments.settings))
    if arguments.game == "walker":
        from sim_bridge.walker.bridge import WalkerBridge as bridge
    else:
        from sim_bridge.doom.bridge import DoomBridge as bridge  # type: ignore[assignment]
    os.environ.update(isolated_environment(claim_domain()))
    factories = [
        partial(
            node,
            cli_args=[
                "--ros-args",
                *(a for k, v in one.remappings.items() for a in ("-r", f"{k}:={v}")),
            ],
            parameter_overrides=[Parameter(name, value=v) for name, v in one.parameters.items()],
            use_global_arguments=False,
        )
        for node, one in zip((RecoveryNode, AgentNode, bridge), plans, strict=True)
    ]
    return spin.run(*factories, arguments=[])
