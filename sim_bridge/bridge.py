"""Publishes a game's observations on `observation` and takes cs_msgs/Action on `action`."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from typing import Any

import numpy as np
from cs_msgs.msg import Action
from numpy.typing import NDArray
from rclpy.node import Node

from cs_recovery.messages.paths import NANOSECONDS, set_stamp, stamp_of
from cs_recovery.nodes import spin
from cs_recovery.nodes.graph import steady_timer
from cs_recovery.nodes.parameters import declare
from sim_bridge.game import Game
from sim_bridge.screen import Screen
from sim_bridge.settings import GameSettings

# Longer than the time after which the recovery node answers a repeated message again.
_RESEND_SECONDS = 0.25
_QUIET_RESENDS = 120
# An image has no episode number. A pause in the stamps tells the recovery to forget.
_EPISODE_PAUSE = 10 * NANOSECONDS


class Bridge(Node):
    """In lockstep an observation is sent until it is answered, so nodes may start in any order."""

    def __init__(
        self,
        name: str,
        settings: type[GameSettings],
        game: Callable[[Any], Game],
        message_type: type,
        **options: Any,
    ) -> None:
        super().__init__(name, **options)
        self._settings = declare(self, settings, self._on_settings)
        self.game = game(self._settings)
        rate = NANOSECONDS / self.game.step_nanoseconds
        try:
            self.screen = Screen(self._settings.render, self._settings.video, rate)
        except ValueError:
            self.game.close()
            raise
        self.screen.callback(self.game.close)
        self.rewards: list[float] = []
        self.lockstep = not self._settings.realtime
        self.stamp = self.get_clock().now().nanoseconds
        self._publisher = self.create_publisher(message_type, "observation", 10)
        self.create_subscription(Action, "action", self._on_action, 10)
        self._resend_timer = steady_timer(self, _RESEND_SECONDS, self._resend)
        self._ticker: Any = None
        self._start_episode()

    def message(self) -> Any:
        """The game's current observation, without a stamp."""
        raise NotImplementedError

    def recovered(self) -> NDArray[Any] | None:
        """The recovered observation, for a game that shows it."""
        return None

    def can_advance(self) -> bool:
        return True

    def _on_settings(self, settings: GameSettings) -> None:
        self._settings = self.game.settings = settings  # From the next episode.

    def _start_episode(self) -> None:
        self.game.start(self._settings.seed + len(self.rewards))
        self._episode_start = self.stamp
        self._action: NDArray[Any] | None = None
        self._publish()

    def _publish(self) -> None:
        self._message = self.message()
        set_stamp(self._message, self.stamp)
        self._publisher.publish(self._message)
        self._waits = 0

    def _resend(self) -> None:
        self._waits += 1
        if self._waits > 1:
            self._publisher.publish(self._message)
        if self._waits % _QUIET_RESENDS == 0:
            self.get_logger().info(f"Waiting for an answer to {self._publisher.topic_name}")

    def _on_action(self, message: Any) -> None:
        if (
            not (self.stamp if self.lockstep else self._episode_start)
            <= stamp_of(message)
            <= self.stamp
        ):
            return
        action = np.array(message.values, np.float32)
        if not self.game.accepts(action):
            self.get_logger().warning(
                f"Ignored the action {action[:8]}: is the policy for this game?",
                throttle_duration_sec=5.0,
            )
            return
        self._action = action
        if not self.lockstep and self._ticker is None:  # The clock starts at the first answer.
            self._resend_timer.cancel()
            self._ticker = steady_timer(self, self.game.step_nanoseconds / 1e9, self._advance)
        self.advance_if_answered()

    def advance_if_answered(self) -> None:
        if self.lockstep and self._action is not None and self.can_advance():
            self._advance()

    def _advance(self) -> None:
        game = self.game
        if game.over:
            return
        if self.screen.in_use and not self.screen.show(
            game.picture(self.recovered()), self.lockstep
        ):
            spin.finish()
        game.step(game.action if self._action is None else self._action)
        self._action = None
        self.stamp += game.step_nanoseconds
        if not game.over:
            self._publish()
            return
        self.rewards.append(game.reward)
        episode = len(self.rewards)
        print(
            f"episode {episode}: reward {game.reward:.2f}, {game.outcome} after {game.steps} steps",
            flush=True,
        )
        if episode == self._settings.episodes:
            spin.finish()
            return
        self.stamp += _EPISODE_PAUSE
        self._start_episode()

    def destroy_node(self) -> None:
        self.screen.close()
        if self.rewards:
            print(f"mean reward: {statistics.fmean(self.rewards):.2f}", flush=True)
        super().destroy_node()
