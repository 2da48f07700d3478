"""Subscribes to a topic whose type and QoS are learned from its publishers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.validate_topic_name import validate_topic_name

from cs_recovery.messages.table import IMAGE, full_type_name

# Enough for a burst at 1 kHz. Of frames, only the newest matter.
DEPTH, IMAGE_DEPTH = 100, 5
_SEARCH_SECONDS, _WATCH_SECONDS = 0.02, 0.25
_POLICIES = (QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.DURABILITY)


def message_class(type_name: str) -> Any:
    package, folder, name = full_type_name(type_name).split("/")
    try:
        return getattr(import_module(f"{package}.{folder}"), name)
    except (ImportError, AttributeError) as error:
        raise ValueError(
            f"Cannot import {type_name} ({error}). Source the workspace that builds it."
        ) from error


def resolve(node: Node, topic: str) -> str:
    try:
        validate_topic_name(topic)
    except InvalidTopicNameException as error:
        raise ValueError(str(error)) from error
    return node.resolve_topic_name(topic)


def refuse_loops(node: Node, routes: Iterable[tuple[str, str]]) -> None:
    """Refuse pairs of input and output topics by which a node would hear itself."""
    resolved = [(resolve(node, source), resolve(node, target)) for source, target in routes]
    for number, (_, target) in enumerate(resolved):
        if any(target == source for source, _ in resolved):
            raise ValueError(
                f"{target} is both input and output, so each message would go round for ever. "
                f"Remap the output, such as output:={target}/recovered."
            )
        if any(target == other for _, other in resolved[:number]):
            raise ValueError(f"Two streams have the output {target}. Give each its own.")


def steady_timer(node: Node, seconds: float, callback: Callable[[], None]) -> Any:
    """A timer that runs on while simulated time is paused."""
    return node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def _depth(type_name: str) -> int:
    return IMAGE_DEPTH if type_name == IMAGE else DEPTH


def _with_overrides(create: Callable[..., Any], *arguments: Any, reliability: bool) -> Any:
    policies = (*_POLICIES, QoSPolicyKind.RELIABILITY) if reliability else _POLICIES
    try:
        return create(*arguments, qos_overriding_options=QoSOverridingOptions(policies))
    except RuntimeError as error:
        raise ValueError(f"Cannot open {arguments[1]}: {error}") from error


def advertise(node: Node, type_name: str, topic: str) -> Any:
    """A reliable publisher, which reaches both kinds of subscriber."""
    arguments = message_class(type_name), topic, QoSProfile(depth=_depth(type_name))
    return _with_overrides(node.create_publisher, *arguments, reliability=True)


class Follower:
    """Waits for a publisher of `topic`, calls `on_type` once, then `on_message` for each message.

    If `on_type` raises ValueError, that is logged and it is tried again later.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        on_type: Callable[[str], None],
        on_message: Callable[[Any], None],
        type_name: str = "",
    ) -> None:
        self._node, self._topic, self._on_type, self._on_message = node, topic, on_type, on_message
        self.topic = resolve(node, topic)
        self.type_name = type_name and full_type_name(type_name)
        #: Why there is no subscription although there is a publisher.
        self.problem = ""
        self._subscription: Any = None
        self._reliable, self._announced = True, False
        self._wanted = self._declare_reliability()
        self._timer = steady_timer(node, _SEARCH_SECONDS, self._poll)
        if self.type_name:
            self._connect()

    def _declare_reliability(self) -> str:
        # The usual parameter, declared here since rclpy's own would fix the first choice for good.
        name = f"qos_overrides.{self.topic}.subscription.reliability"
        if not self._node.has_parameter(name):
            text = "auto is reliable while every publisher is."
            self._node.declare_parameter(
                name, "auto", ParameterDescriptor(description=text, read_only=True)
            )
        return self._node.get_parameter(name).value

    @property
    def connected(self) -> bool:
        return self._subscription is not None

    def _poll(self) -> None:
        try:
            self._connect()
        except ValueError as error:
            if str(error) != self.problem:
                self._node.get_logger().error(f"{self.topic}: {error}")
            self.problem = str(error)
            self._timer.timer_period_ns = int(_WATCH_SECONDS * 1e9)

    def _connect(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        types = sorted({publisher.topic_type for publisher in publishers})
        if not self.type_name and len(types) > 1:
            raise ValueError(f"It is published as {' and '.join(types)}. Choose one with `type`.")
        type_name = self.type_name or next(iter(types), "")
        offers = [one.qos_profile for one in publishers if one.topic_type == type_name]
        # A reliable subscriber hears no best-effort publisher, and nobody is told.
        reliable = all(offer.reliability != ReliabilityPolicy.BEST_EFFORT for offer in offers)
        reliable = reliable if offers else self._reliable
        reliable = reliable if self._wanted == "auto" else self._wanted == "reliable"
        if not type_name or (self.connected and reliable == self._reliable):
            return
        kind = message_class(type_name)
        if self.connected:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
        if not self._announced:
            self._on_type(type_name)
            self._announced = True
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=_depth(type_name), reliability=policy)
        self._subscription = _with_overrides(
            self._node.create_subscription,
            *(kind, self._topic, self._on_message, qos),
            reliability=False,
        )
        self.type_name, self._reliable, self.problem = type_name, reliable, ""
        self._timer.timer_period_ns = int(_WATCH_SECONDS * 1e9)

    def take(self) -> Any:
        """The oldest message that is waiting for its callback, or None."""
        subscription = self._subscription
        if subscription is None:
            return None
        with subscription.handle:  # As rclpy's executors do. There is no public call for it.
            taken = subscription.handle.take_message(subscription.msg_type, False)
        return None if taken is None else taken[0]

    def destroy(self) -> None:
        self._node.destroy_timer(self._timer)
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
