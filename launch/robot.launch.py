"""Recovery and a policy on a real robot.

    ros2 launch cs_recovery robot.launch.py streams:=streams.yaml mapping:=agent.yaml policy:=FILE

Without `policy` it starts the recovery alone. config/ has examples for an arm and a mobile base.
"""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from cs_recovery.nodes.recovery import RecoverySettings
from rl_agent.node import AgentSettings

_SPECS = {
    "cs_recovery": {name: RecoverySettings.specs()[name] for name in ("streams", "autostart")},
    "rl_agent": AgentSettings.specs(),
}


def _nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    if not given["streams"] or (given["policy"] and not given["mapping"]):
        raise ValueError("Give streams:=FILE, and with policy:=FILE also mapping:=FILE.")
    return [
        Node(
            package="cs_recovery",
            executable=executable,
            parameters=[
                {
                    name: ParameterValue(given[name], value_type=str)
                    if isinstance(spec.default, str)
                    else LaunchConfiguration(name)
                    for name, spec in specs.items()
                },
                {"use_sim_time": LaunchConfiguration("use_sim_time")},
            ],
            output="screen",
            on_exit=Shutdown(),  # The agent then stops the robot.
        )
        for executable, specs in _SPECS.items()
        if executable == "cs_recovery" or given["policy"]
    ]


def generate_launch_description() -> LaunchDescription:
    specs = _SPECS["cs_recovery"] | _SPECS["rl_agent"]
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(
                    name, default_value=str(spec.default), description=spec.description
                )
                for name, spec in specs.items()
            ),
            DeclareLaunchArgument(
                "use_sim_time", default_value="false", description="Follow /clock."
            ),
            OpaqueFunction(function=_nodes),
        ]
    )
