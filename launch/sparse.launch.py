"""The sparse decoding service.

ros2 launch cs_recovery sparse.launch.py matrix:=A.npy nonnegative:=true
"""

import yaml
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from cs_recovery.nodes.sparse import SparseSettings
from cs_recovery.nodes.transport import config_path

_SPECS = SparseSettings.specs()


def _node(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    overrides = {
        name: ParameterValue(given[name], value_type=str)
        if isinstance(spec.default, str)
        else yaml.safe_load(given[name])
        for name, spec in _SPECS.items()
        if given[name]
    }
    return [
        Node(
            package="cs_recovery",
            executable="sparse_recovery",
            parameters=[given["config"], overrides],
            output="screen",
            on_exit=Shutdown(),
        )
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "config",
                default_value=str(config_path("sparse.yaml")),
                description="The parameter file. Any other argument that is given overrides it.",
            ),
            *(
                DeclareLaunchArgument(name, default_value="", description=spec.description)
                for name, spec in _SPECS.items()
            ),
            OpaqueFunction(function=_node),
        ]
    )
