"""ViZDoom with lost pixels set to zero, as in the paper."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cs_recovery.images import ImageRecovery
from sim_bridge.doom.env import ACTIONS, STEP_SECONDS, DoomEnv
from sim_bridge.game import Game, Picture
from sim_bridge.settings import GameSettings

_ZOOM = 4


class Doom(Game):
    step_nanoseconds = round(STEP_SECONDS * 1e9)
    idle_action = np.zeros(1, np.float32)

    def __init__(self, settings: GameSettings) -> None:
        super().__init__(DoomEnv(), settings)

    def _damage(self, observation: NDArray[Any]) -> NDArray[Any]:
        return observation * ~self._lost(observation.shape[:2])[..., None]

    def _env_action(self) -> Any:
        return int(self.action[0])

    def _ending(self, last_reward: float) -> str:
        return "shot the monster"

    def accepts(self, action: NDArray[Any]) -> bool:
        return super().accepts(action) and action[0] in range(len(ACTIONS))

    def recoverer(self, method: str, model: str) -> Callable[[], NDArray[Any]]:
        recovery = ImageRecovery(method, depth=False)

        def recover() -> NDArray[Any]:
            if not self.steps:
                recovery.reset()
            t = self.steps * self.step_nanoseconds / 1e9
            return recovery.update(self.observation, self.observation[..., 0] == 0, t).values

        return recover

    def picture(self, recovered: NDArray[Any] | None) -> Picture:
        """The damaged frame beside the recovered one."""
        right = np.zeros_like(self.observation) if recovered is None else recovered
        pair = np.hstack([self.observation, np.full_like(right[:, :2], 255), right])
        return pair.repeat(_ZOOM, 0).repeat(_ZOOM, 1).repeat(3, 2)
