"""Publishes a node's health on /diagnostics."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from cs_recovery.nodes.graph import steady_timer

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
_SECONDS = 1.0


class Report(NamedTuple):
    subject: str
    level: bytes
    summary: str
    values: Mapping[str, object]


def _text(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


class Diagnostics:
    def __init__(self, node: Node, reports: Callable[[], Iterable[Report]]) -> None:
        self._node, self._reports = node, reports
        self.publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        steady_timer(node, _SECONDS, self.publish)

    def publish(self) -> None:
        array = DiagnosticArray()
        array.header.stamp = self._node.get_clock().now().to_msg()
        array.status = [
            DiagnosticStatus(
                level=report.level,
                name=f"{self._node.get_name()}: {report.subject}",
                message=report.summary,
                hardware_id=report.subject,
                values=[KeyValue(key=k, value=_text(v)) for k, v in report.values.items()],
            )
            for report in self._reports()
        ]
        self.publisher.publish(array)
