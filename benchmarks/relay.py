"""The peer of every node: the least that rclpy can do with a message. Usage: TYPE IN OUT."""

import contextlib
import sys

import rclpy
from rclpy.executors import ExternalShutdownException

from cs_recovery.nodes.graph import message_class

if __name__ == "__main__":
    kind = message_class(sys.argv[1])
    rclpy.init()
    node = rclpy.create_node("relay")
    node.create_subscription(
        kind, sys.argv[2], node.create_publisher(kind, sys.argv[3], 10).publish, 10
    )
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
