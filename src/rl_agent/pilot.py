"""Decides what a robot is told to do, and when it is told to stop. No ROS in here."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cs_recovery.signals.history import Floats
from rl_agent.mapping import Mapping, per_value
from rl_agent.observation import Part
from rl_agent.policy import Actor


class State(enum.Enum):
    WAITING = "Waiting for a complete observation"
    RUNNING = "Running"
    STOPPED = "Stopped"


class Pilot:
    """Times are whole nanoseconds. `send` gets each command: finite, and within the limits."""

    def __init__(
        self, policy: Actor, mapping: Mapping, timeout: float, send: Callable[[Floats], None]
    ) -> None:
        self._policy, self._send, self._output = policy, send, mapping.output
        output, size = mapping.output, math.prod(policy.action_shape)
        named = len(output.joints or output.fields)
        if named not in (0, size):
            raise ValueError(
                f"The mapping's action has {named} values, but the policy's has {size}."
            )
        self.parts = [Part(term, size, timeout) for term in mapping.terms]
        sizes, wanted = [part.size for part in self.parts], math.prod(policy.observation_shape)
        if sum(sizes) != wanted:
            terms = " + ".join(map(str, sizes))
            raise ValueError(
                f"The mapping's observation has {sum(sizes)} values ({terms}), "
                f"but the policy takes {wanted}. A field that holds several values needs `size`."
            )
        self._scale, self._offset, self._low, self._high = (
            per_value(f"The action's {name}", getattr(output, name), size)
            for name in ("scale", "offset", "min", "max")
        )
        if (self._low > self._high).any():
            raise ValueError("The action's min must not be above its max.")
        if output.kind != "position" and ((self._low > 0) | (self._high < 0)).any():
            raise ValueError("The action's limits must include 0, the command that stops it.")
        self.state = State.WAITING
        #: Why it is stopped.
        self.cause = ""
        self._safe_command: Floats | None = None
        self._now = 0

    def receive(self, part: Part, message: Any, now: int) -> bool:
        """Returns whether the message held something new. Raises ValueError if it is malformed."""
        self._follow_clock(now)
        try:
            return part.receive(message, now)
        except AttributeError as error:
            raise ValueError(f"Its type does not fit the mapping: {error}.") from error

    def _follow_clock(self, now: int) -> None:
        if now < self._now:
            if self.state is State.RUNNING:
                self.stop("The clock jumped back")
            for part in self.parts:
                part.forget()
        self._now = now

    def fault(self, now: int) -> str:
        return "; ".join(filter(None, (part.fault(now) for part in self.parts)))

    def step(self, now: int) -> None:
        self._follow_clock(now)
        if self.state is State.STOPPED:
            return
        observation = np.concatenate([part.observe(now) for part in self.parts])
        if not np.isfinite(observation).all():
            self.watch(now)
            return
        try:
            with np.errstate(over="ignore"):
                action = self._policy(observation).ravel()
        except ValueError as error:
            self.stop(str(error))
            return
        command = np.minimum(np.maximum(action * self._scale + self._offset, self._low), self._high)
        self._send(command)
        self.state = State.RUNNING
        self._safe_command = command if self._output.kind == "position" else np.zeros_like(command)
        for part in self.parts:
            if part.term.last_action:
                part.values[:] = action

    def watch(self, now: int) -> None:
        """Stop if the input has gone stale or missing."""
        self._follow_clock(now)
        if self.state is State.RUNNING and (fault := self.fault(now)):
            self.stop(fault)

    def stop(self, cause: str) -> None:
        """Send the safe command, and no other until `enable`."""
        if self.state is not State.STOPPED:
            running = self.state is State.RUNNING
            self.state, self.cause = State.STOPPED, cause
            if running:
                self.repeat_safe_command()
            else:  # Someone else may be driving, and an old position would be a jump.
                self._safe_command = None

    def repeat_safe_command(self) -> None:
        if self.state is State.STOPPED and self._safe_command is not None:
            self._send(self._safe_command)

    def enable(self) -> None:
        """Run again, from the first complete observation that arrives after this."""
        if self.state is State.STOPPED:
            self.state, self.cause = State.WAITING, ""
            for part in self.parts:
                part.forget()
