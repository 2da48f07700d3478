"""The doom demo. `ros2 launch cs_recovery doom.launch.py --show-args` lists its arguments."""

from launch import LaunchDescription

from sim_bridge.launching import demo_description


def generate_launch_description() -> LaunchDescription:
    return demo_description("doom")
