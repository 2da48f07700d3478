"""The message types that are understood without being told their fields."""

from __future__ import annotations

from cs_recovery.messages.arrays import MultiArrayCodec, ObservationCodec
from cs_recovery.messages.codec import Codec
from cs_recovery.messages.fields import FieldsCodec
from cs_recovery.messages.joint_state import JointStateCodec
from cs_recovery.messages.ranges import RangeCodec, ScanCodec
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.standard import ImuCodec, MagneticFieldCodec, OdometryCodec

#: An image is planes of pixels, not a vector of channels: see `image.py`.
IMAGE = "sensor_msgs/msg/Image"
CODECS: dict[str, type[Codec]] = {
    "cs_msgs/msg/Observation": ObservationCodec,
    "geometry_msgs/msg/PoseStamped": FieldsCodec,
    "geometry_msgs/msg/TwistStamped": FieldsCodec,
    "geometry_msgs/msg/WrenchStamped": FieldsCodec,
    "nav_msgs/msg/Odometry": OdometryCodec,
    "sensor_msgs/msg/Imu": ImuCodec,
    "sensor_msgs/msg/JointState": JointStateCodec,
    "sensor_msgs/msg/LaserScan": ScanCodec,
    "sensor_msgs/msg/MagneticField": MagneticFieldCodec,
    "sensor_msgs/msg/Range": RangeCodec,
    "std_msgs/msg/Float32MultiArray": MultiArrayCodec,
    "std_msgs/msg/Float64MultiArray": MultiArrayCodec,
}


def full_type_name(name: str) -> str:
    """`sensor_msgs/Imu` as `sensor_msgs/msg/Imu`."""
    parts = name.split("/")
    if len(parts) not in (2, 3) or not all(part.isidentifier() for part in parts):
        raise ValueError(f"{name!r} is not a message type. Write it as sensor_msgs/msg/Imu.")
    return name if len(parts) == 3 else f"{parts[0]}/msg/{parts[1]}"


def codec_for(type_name: str, settings: StreamSettings) -> type[Codec]:
    codec = CODECS.get(type_name)
    if settings.fields:
        return codec if codec and issubclass(codec, FieldsCodec) else FieldsCodec
    if codec is None:
        raise ValueError(
            f"{type_name} is not a built-in type. List the numbers to recover in `fields`, such "
            "as fields:=[voltage, pose.position]."
        )
    return codec
