"""ViZDoom's BASIC scenario as a gymnasium environment, with clean 50x100 grey frames."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import vizdoom
from numpy.typing import NDArray

ACTIONS = ("left", "right", "shoot")  # The order of the buttons in basic.cfg.
FRAME_SHAPE = (50, 100, 1)
FRAME_SKIP = 4
REWARD_SCALE = 0.01
STEP_SECONDS = FRAME_SKIP / vizdoom.DEFAULT_TICRATE
# Of the 120x160 screen: the far wall, without the weapon and most of the floor and ceiling.
_CROP = np.s_[30:80, 30:130, None]

Frame = NDArray[np.uint8]


def _start_game(folder: Path) -> vizdoom.DoomGame:
    game = vizdoom.DoomGame()
    game.load_config(str(Path(vizdoom.scenarios_path) / "basic.cfg"))
    game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
    game.set_screen_format(vizdoom.ScreenFormat.GRAY8)
    game.set_window_visible(False)
    # The engine writes _vizdoom/ and _vizdoom.ini where it starts, and no option moves the first.
    working_directory = Path.cwd()
    os.chdir(folder)
    try:
        game.init()
    finally:
        os.chdir(working_directory)
    return game


class DoomEnv(gymnasium.Env[Frame, Any]):
    """One step holds an action of `ACTIONS` for `FRAME_SKIP` tics; an episode has at most 300 tics.

    The engine gives no picture once an episode is over, so the last step repeats the frame before.
    """

    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(0, 255, FRAME_SHAPE, np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(ACTIONS))
        self._folder = tempfile.TemporaryDirectory(prefix="cs-doom-")
        self._game = _start_game(Path(self._folder.name))
        self._frame = np.zeros(FRAME_SHAPE, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Frame, dict[str, Any]]:
        super().reset(seed=seed)
        self._game.set_seed(int(self.np_random.integers(2**31)))
        self._game.new_episode()
        return self._observe(), {}

    def step(self, action: int) -> tuple[Frame, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise ValueError(f"The action is {action!r}. Give an integer index into {ACTIONS}.")
        buttons = [index == action for index in range(len(ACTIONS))]
        reward = REWARD_SCALE * self._game.make_action(buttons, FRAME_SKIP)
        truncated = self._game.is_episode_timeout_reached()
        terminated = self._game.is_episode_finished() and not truncated
        return self._observe(), reward, terminated, truncated, {}

    def close(self) -> None:
        self._game.close()
        self._folder.cleanup()

    def _observe(self) -> Frame:
        state = self._game.get_state()
        if state is not None:
            self._frame = state.screen_buffer[_CROP]
        return self._frame.copy()
