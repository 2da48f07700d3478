"""Runs nodes until one finishes or the process is told to stop."""

from __future__ import annotations

import gc
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress

import rclpy
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from cs_recovery.extras import explain_missing

try:
    from rclpy.experimental import EventsExecutor as Executor
except ImportError:  # Humble lacks it. It takes a fifth off a round trip.
    from rclpy.executors import SingleThreadedExecutor as Executor


_stopping = False


def finish() -> None:
    """End `run` after the current callback."""
    global _stopping
    _stopping = True


def run(*factories: Callable[[], Node], arguments: list[str] | None = None) -> int:
    """Make the nodes, spin them in this thread and destroy them. Returns the exit status."""
    starting = True

    def on_signal(*_: object) -> None:
        interrupt = starting and not _stopping
        finish()
        if interrupt:
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As by nohup.
            signal.signal(number, on_signal)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        # rclpy's own handlers would shut the context down before a node could say a last word.
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.try_shutdown)
        nodes = []
        try:
            for factory in factories:
                nodes.append(factory())
                stack.callback(nodes[-1].destroy_node)
        except (ValueError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
        except ModuleNotFoundError as error:
            print(f"error: {explain_missing(error)}", file=sys.stderr)
            return 2
        starting = False
        executor = Executor()
        stack.callback(executor.shutdown)
        for node in nodes:
            executor.add_node(node)
        gc.freeze()  # A full collection over numba's objects would stall a callback for 50 ms.
        while not _stopping:
            executor.spin_once(timeout_sec=0.1)  # EventsExecutor.spin() runs nothing on the wheels.
    return 0
