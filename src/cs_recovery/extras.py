"""Says how to install a library that the base install leaves out."""

from __future__ import annotations

_EXTRAS = {
    "torch": ("torch",),
    "onnx": ("onnxruntime",),
    "cluster": ("dask", "distributed"),
    "sim": ("gymnasium", "Box2D", "pygame", "imageio_ffmpeg", "stable_baselines3", "vizdoom"),
}
_ROS = ("rclpy", "cs_msgs", "rcl_interfaces")


def explain_missing(error: ModuleNotFoundError) -> str:
    module = (error.name or "").partition(".")[0]
    if module in _ROS:
        return (
            f"This needs ROS 2 with this package built ({module} is missing). Source your "
            "workspace, or use ./run in a checkout."
        )
    for extra, modules in _EXTRAS.items():
        if module in modules:
            return f"This needs {module}. Install it: pip install 'cs_recovery[{extra}]'"
    return f"{error}. Install it: pip install {module}" if module else str(error)
