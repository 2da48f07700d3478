"""The YAML file that ties a policy's observation and action to a robot's topics."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cs_recovery.messages.joint_state import INTERFACES
from cs_recovery.settings import Settings, read_yaml, setting
from cs_recovery.signals.history import Floats
from cs_recovery.signals.recovery import MAX_CHANNELS

TWISTS = ("Twist", "TwistStamped")
TWIST_FIELDS = tuple(f"{part}.{axis}" for part in ("linear", "angular") for axis in "xyz")
_EACH = "One number, or one for each value."


def per_value(name: str, given: tuple[float, ...], size: int, finite: bool = True) -> Floats:
    if len(given) not in (1, size):
        raise ValueError(f"{name} has {len(given)} numbers. Give one, or one for each of {size}.")
    values = np.resize(np.array(given, np.float64), size)
    if np.isnan(values).any() or (finite and np.isinf(values).any()):
        raise ValueError(f"{name} must be finite, not {given}.")
    return values


@dataclass(frozen=True)
class Term(Settings):
    """One part of the observation: `value * scale + offset`, clipped to `min` and `max`."""

    topic: str = setting("", "Where the values come from.")
    joints: tuple[str, ...] = setting((), "Of a JointState, by name.", items=str)
    fields: tuple[str, ...] = setting(
        (), "With `joints`: position, velocity or effort. Otherwise dotted paths.", items=str
    )
    size: int = setting(
        0, "The number of values, where a field holds several.", bounds=(0, MAX_CHANNELS)
    )
    sectors: int = setting(
        0, "Of a LaserScan: the nearest range in each of this many sectors.", bounds=(0, 100_000)
    )
    angles: tuple[float, ...] = setting(
        (), "The first and last angle of the sectors. By default the whole scan.", items=float
    )
    last_action: bool = setting(False, "The policy's previous output, instead of a topic.")
    scale: tuple[float, ...] = setting((1.0,), _EACH, items=float)
    offset: tuple[float, ...] = setting((0.0,), _EACH, items=float)
    min: tuple[float, ...] = setting((-math.inf,), _EACH, items=float)
    max: tuple[float, ...] = setting((math.inf,), _EACH, items=float)
    default: tuple[float, ...] = setting(
        (),
        "Read in place of a missing or stale value, which otherwise stops the robot.",
        items=float,
    )
    timeout: float = setting(
        0.0, "Seconds until a value is stale. 0 takes the node's.", bounds=(0, math.inf)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        kinds = [self.last_action, bool(self.sectors), bool(self.fields)]
        if sum(kinds) != 1 or bool(self.topic) == self.last_action:
            raise ValueError("Give `last_action: true`, or a `topic` with `fields` or `sectors`.")
        if self.joints and not (self.fields and set(self.fields) <= set(INTERFACES)):
            raise ValueError(f"With `joints`, choose `fields` from: {', '.join(INTERFACES)}.")
        if self.angles and not (len(self.angles) == 2 and self.angles[0] < self.angles[1]):
            raise ValueError("`angles` must be the first and the last, in rising order.")

    def count(self, action_size: int) -> int:
        if self.last_action:
            return action_size
        return self.sectors or len(self.joints) * len(self.fields) or self.size or len(self.fields)


@dataclass(frozen=True)
class Output(Settings):
    """The command: `action * scale + offset`, clipped to `min` and `max`."""

    topic: str = setting("", "Where the command goes.")
    type: str = setting(
        "Float64MultiArray", "Its type.", choices=("Float64MultiArray", "JointState", *TWISTS)
    )
    kind: str = setting(
        "",
        "What is commanded: it decides how to stop. A twist is a velocity.",
        choices=("", *INTERFACES),
    )
    joints: tuple[str, ...] = setting((), "The joints, in the policy's order.", items=str)
    fields: tuple[str, ...] = setting(
        (), "Of a twist, in the policy's order.", items=str, choices=TWIST_FIELDS
    )
    frame_id: str = setting("", "For a type with a header.")
    scale: tuple[float, ...] = setting((1.0,), _EACH, items=float)
    offset: tuple[float, ...] = setting((0.0,), _EACH, items=float)
    min: tuple[float, ...] = setting((), f"Required. {_EACH}", items=float)
    max: tuple[float, ...] = setting((), f"Required. {_EACH}", items=float)

    def __post_init__(self) -> None:
        super().__post_init__()
        twist = self.type in TWISTS
        if not (self.topic and self.min and self.max):
            raise ValueError("It needs a `topic`, and limits as `min` and `max`.")
        if twist and (not self.fields or self.joints or self.kind not in ("", "velocity")):
            raise ValueError("A twist is a velocity with `fields`, such as [linear.x, angular.z].")
        if not twist and (not self.kind or self.fields):
            raise ValueError(
                f"A {self.type} has no `fields`, and needs a `kind`: {', '.join(INTERFACES)}. "
                "Zero stops a velocity but is a dangerous position."
            )
        if self.type == "JointState" and not self.joints:
            raise ValueError("A JointState needs `joints`.")
        names = self.joints or self.fields
        if len(set(names)) < len(names):
            raise ValueError("It names a joint or field twice.")


class Mapping(NamedTuple):
    terms: list[Term]
    output: Output


def read_mapping(path: str) -> Mapping:
    content = read_yaml(path, ("observation", "action"))
    entries = content.get("observation")
    if not isinstance(entries, list) or "action" not in content:
        raise ValueError(f"{path} needs a list under `observation`, and an `action` section.")
    terms = []
    try:
        for number, entry in enumerate(entries, 1):
            where = f"observation {number}"
            terms.append(Term.from_mapping(entry))
        where = "action"
        output = Output.from_mapping(content["action"])
    except ValueError as error:
        raise ValueError(f"{path}, {where}: {error}") from error
    if not any(term.topic and not term.default for term in terms):
        raise ValueError(f"{path}: the observation needs at least one topic without a `default`.")
    return Mapping(terms, output)
