"""The standard types that are a fixed list of fields."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from cs_recovery.messages.fields import Field, FieldsCodec


class ImuCodec(FieldsCodec):
    FIELDS = tuple(
        Field(path, f"{path}_covariance")
        for path in ("orientation", "angular_velocity", "linear_acceleration")
    )

    def present(self, message: Any) -> list[str]:
        absent = [f.path for f in self.FIELDS if getattr(message, f.covariance)[0] == -1]
        return [path for path in super().present(message) if path.partition(".")[0] not in absent]


class MagneticFieldCodec(FieldsCodec):
    FIELDS = (Field("magnetic_field", "magnetic_field_covariance"),)


class OdometryCodec(FieldsCodec):
    FIELDS = (
        Field("pose.pose.position", "pose.covariance"),
        Field("pose.pose.orientation", "pose.covariance", 3),
        Field("twist.twist.linear", "twist.covariance"),
        Field("twist.twist.angular", "twist.covariance", 3),
    )

    @staticmethod
    def source_keys(message: Any) -> tuple[Hashable, ...]:
        return ((message.header.frame_id, message.child_frame_id),)
