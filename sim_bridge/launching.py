"""A demo as a launch description."""

from __future__ import annotations

from typing import Any

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from cs_recovery.nodes.isolation import claim_domain, isolated_environment
from sim_bridge import demos

_FROM_CONFIG = "(config)"


def demo_description(game: str) -> Any:
    arguments = demos.arguments(game)

    def nodes(context: Any) -> list[Any]:
        given = {name: context.launch_configurations[name] for name in arguments}
        plans = demos.plan(game, {k: text for k, text in given.items() if text != _FROM_CONFIG})
        environment = isolated_environment(claim_domain())
        return [
            Node(
                package="cs_recovery",
                executable=plan.executable,
                remappings=list(plan.remappings.items()),
                parameters=[{name: _typed(value) for name, value in plan.parameters.items()}],
                additional_env=environment,
                output="screen",
                on_exit=Shutdown(),
            )
            for plan in plans
        ]

    declared = [
        DeclareLaunchArgument(name, default_value=_FROM_CONFIG, description=spec.description)
        for name, (_, spec) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])


def _typed(value: Any) -> Any:
    """launch_ros would read text as YAML."""
    return ParameterValue(value, value_type=str) if isinstance(value, str) else value
