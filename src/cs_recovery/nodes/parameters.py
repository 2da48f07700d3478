"""Declares a `Settings` dataclass as a node's parameters."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from cs_recovery.settings import Settings, Spec, refuse_unknown

S = TypeVar("S", bound=Settings)
_QOS_CHOICES = {
    "durability": ("volatile", "transient_local", "system_default"),
    "history": ("keep_last", "keep_all", "system_default"),
    "publisher.reliability": ("reliable", "best_effort", "system_default"),
    "subscription.reliability": ("auto", "reliable", "best_effort"),
}


def _check_qos_override(name: str, value: object) -> None:
    """rclpy looks at an override only when its topic is opened, which may be long after start."""
    if name.endswith(".depth") and not (type(value) is int and 0 < value <= 10**6):
        raise ValueError(f"{name} must be a whole number from 1 to 1,000,000, not {value!r}.")
    for policy, choices in _QOS_CHOICES.items():
        if name.endswith(f".{policy}") and value not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def _describe(spec: Spec) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=spec.description,
        additional_constraints=spec.constraint,
        read_only=not spec.live,
        dynamic_typing=True,  # So that `dropout:=0` need not be written `0.0`.
    )
    if spec.bounds and isinstance(spec.default, float):
        low, high = map(float, spec.bounds)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    elif spec.bounds and isinstance(spec.default, int):
        low, high = map(int, spec.bounds)
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
    return descriptor


def declare(node: Node, kind: type[S], on_change: Callable[[S], None] | None = None) -> S:
    """Declare each setting as a parameter and return their values. Bad ones raise ValueError.

    `on_change` receives the new settings when a live one is set, and may refuse them by raising
    ValueError or OSError.
    """
    specs = kind.specs()
    # ROS ignores a parameter that nobody declares. A near miss is a typo; any other name may be
    # meant for another node.
    for name, override in node._parameter_overrides.items():
        if name.startswith("qos_overrides."):
            _check_qos_override(name, override.value)
        elif name not in specs and difflib.get_close_matches(name, specs, cutoff=0.85):
            refuse_unknown([name], specs, "parameter")
    values = {}
    for name, spec in specs.items():
        default = (list(spec.default) or None) if spec.items else spec.default
        try:
            values[name] = node.declare_parameter(name, default, _describe(spec)).value
        except ParameterException as error:
            raise ValueError(f"{name} must be {spec.constraint}. {error}") from error
    current = kind(**values)

    def on_set(parameters: list[Parameter]) -> SetParametersResult:
        nonlocal current
        changes = {one.name: one.value for one in parameters if one.name in specs}
        try:
            changed = replace(current, **changes)
            if on_change and changed != current:
                on_change(changed)
        except (ValueError, OSError) as error:
            return SetParametersResult(successful=False, reason=str(error))
        current = changed
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)
    return current
