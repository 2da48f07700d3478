"""The walker demo. `ros2 launch cs_recovery walker.launch.py --show-args` lists its arguments."""

from launch import LaunchDescription

from sim_bridge.launching import demo_description


def generate_launch_description() -> LaunchDescription:
    return demo_description("walker")
