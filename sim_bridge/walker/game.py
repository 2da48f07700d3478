"""The walker, with NaN for each lost channel."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from cs_recovery.signals import SignalModel, SignalRecovery
from sim_bridge.game import Game, Picture
from sim_bridge.settings import WalkerSettings

ENV_ID = "BipedalWalker-v3"
CHANNELS = 24
_FALL_REWARD = -100


def _make_env() -> gymnasium.Env[Any, Any]:
    return gymnasium.make(ENV_ID, render_mode="rgb_array")


class Walker(Game):
    step_nanoseconds = 20_000_000
    idle_action = np.zeros(4, np.float32)

    def __init__(self, settings: WalkerSettings) -> None:
        super().__init__(_make_env(), settings)
        self._losable = np.isin(np.arange(CHANNELS), settings.channels or range(CHANNELS))

    def start(self, seed: int) -> None:
        # A reset keeps Box2D's world, whose order of contacts depends on the episodes before.
        self.close()
        self.env = _make_env()
        super().start(seed)

    def _damage(self, observation: NDArray[Any]) -> NDArray[Any]:
        if self.steps:  # The first is complete: a channel never seen could not be filled.
            observation[self._lost((CHANNELS,)) & self._losable] = np.nan
        return observation

    def _env_action(self) -> Any:
        return self.action

    def _ending(self, last_reward: float) -> str:
        return "fell" if last_reward == _FALL_REWARD else "reached the end"

    def recoverer(self, method: str, model: str) -> Callable[[], NDArray[Any]]:
        fitted = SignalModel.load(model) if model else None
        recovery = SignalRecovery(CHANNELS, method, max_gap=math.inf, model=fitted)

        def recover() -> NDArray[Any]:
            if not self.steps:
                recovery.reset()
            t = self.steps * self.step_nanoseconds / 1e9
            return recovery.update(self.observation, t, self.action).values

        return recover

    def picture(self, recovered: NDArray[Any] | None) -> Picture:
        return np.asarray(self.env.render())
