"""Lets Fast DDS carry camera frames."""

from __future__ import annotations

import os
from importlib.metadata import version
from pathlib import Path

from ament_index_python import get_package_share_directory

# Fast DDS 2 (Humble to Jazzy) reads the first and Fast DDS 3 the second.
_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_JAZZY_RCLPY = 7
_DEFAULT_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")


def config_path(name: str) -> Path:
    return Path(get_package_share_directory("cs_recovery"), "config", name)


def use_large_messages() -> None:
    """Use the shipped profile, unless the user has one. Call it before `rclpy.init`."""
    if any(map(os.environ.get, _VARIABLES)) or any(Path(name).exists() for name in _DEFAULT_FILES):
        return
    variable = _VARIABLES[int(version("rclpy").partition(".")[0]) > _JAZZY_RCLPY]
    os.environ[variable] = str(config_path("fastdds_large_messages.xml"))
