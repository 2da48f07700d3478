"""A simulator with seeded dropout. The bridges and the evaluations play the same one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from cs_recovery.faults import Faults
from sim_bridge.settings import GameSettings

Picture = NDArray[np.uint8]


class Game:
    step_nanoseconds: int
    #: The action before the first one.
    idle_action: NDArray[np.float32]

    def __init__(self, env: gymnasium.Env, settings: GameSettings) -> None:
        self.env, self.settings = env, settings

    def start(self, seed: int) -> None:
        self._faults = Faults(replace(self.settings, seed=seed))
        self.steps, self.reward, self.over, self.outcome = 0, 0.0, False, ""
        self.action = self.idle_action
        self.observation = self._damage(self.env.reset(seed=seed)[0])

    def step(self, action: NDArray[Any]) -> None:
        self.action = np.asarray(action, np.float32).ravel()
        observation, reward, terminated, truncated, _ = self.env.step(self._env_action())
        self.steps += 1
        self.reward += float(reward)
        self.over = terminated or truncated
        if self.over:
            self.outcome = self._ending(float(reward)) if terminated else "ran out of time"
        self.observation = self._damage(observation)

    def close(self) -> None:
        self.env.close()

    def _lost(self, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        return self._faults.lost_values(shape) | self._faults.loses_message()

    def _damage(self, observation: NDArray[Any]) -> NDArray[Any]:
        raise NotImplementedError

    def _env_action(self) -> Any:
        raise NotImplementedError

    def _ending(self, last_reward: float) -> str:
        raise NotImplementedError

    def accepts(self, action: NDArray[Any]) -> bool:
        return action.shape == self.idle_action.shape and bool(np.isfinite(action).all())

    def recoverer(self, method: str, model: str) -> Callable[[], NDArray[Any]]:
        """What the recovery node does to the current observation in the demo, without ROS."""
        raise NotImplementedError

    def picture(self, recovered: NDArray[Any] | None) -> Picture:
        """(height, width, 3), for the window and the video."""
        raise NotImplementedError
