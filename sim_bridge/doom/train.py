"""PPO with the default CNN on ViZDoom's BASIC scenario."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from scipy import ndimage
from stable_baselines3 import PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecEnv

from sim_bridge.doom.env import ACTIONS, DoomEnv, Frame
from sim_bridge.training import TRAINING_SEED, VALIDATION_SEED, train

GAMES = 8
VALIDATION_EPISODES = 96
_STRAYING_SHARE, _MOST_STRAY_STEPS = 0.33, 12
_DEGRADED_SHARE, _MOST_BLUR, _LEAST_CONTRAST, _MOST_NOISE = 0.67, 1.5, 0.35, 8.0


class _Varied(gymnasium.ObservationWrapper[Frame, Any, Frame]):
    """Some episodes start off to one side, and some frames are blurred, faded and noisy.

    Otherwise a policy overlooks a faint monster, and once that is out of view, never turns back.
    """

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Frame, dict[str, Any]]:
        frame, info = self.env.reset(seed=seed)
        if self.np_random.random() < _STRAYING_SHARE:
            side = ACTIONS.index(self.np_random.choice(["left", "right"]))
            for _ in range(self.np_random.integers(1, _MOST_STRAY_STEPS, endpoint=True)):
                frame = self.env.step(side)[0]
        return self.observation(frame), info

    def observation(self, observation: Frame) -> Frame:
        random = self.np_random
        if random.random() >= _DEGRADED_SHARE:
            return observation
        width = random.uniform(0, _MOST_BLUR)
        blurred = ndimage.gaussian_filter(observation, (width, width, 0), output=np.float32)
        rows = blurred.mean(axis=1, keepdims=True)
        faded = rows + random.uniform(_LEAST_CONTRAST, 1) * (blurred - rows)
        noise = random.normal(0, random.uniform(0, _MOST_NOISE), faded.shape)
        return (faded + noise).clip(0, 255).round().astype(np.uint8)


class _ZeroPixels(gymnasium.ObservationWrapper[Frame, Any, Frame]):
    def __init__(self, env: gymnasium.Env[Frame, Any], dropout: float) -> None:
        super().__init__(env)
        self._dropout = dropout

    def observation(self, observation: Frame) -> Frame:
        if self._dropout == 0:
            return observation
        return observation * (self.np_random.random(observation.shape) >= self._dropout)


def _start_games(dropout: float, plain: bool) -> VecEnv:
    return make_vec_env(
        lambda: _ZeroPixels(DoomEnv() if plain else _Varied(DoomEnv()), dropout), n_envs=GAMES
    )


def _validate(model: BaseAlgorithm, games: VecEnv) -> float:
    games.seed(VALIDATION_SEED)
    rewards, _ = evaluate_policy(model, games, VALIDATION_EPISODES, return_episode_rewards=True)
    return float(np.mean(rewards))


def train_doom(
    folder: Path, steps: int, seed: int, checkpoint_every: int, dropout: float, plain: bool
) -> Path:
    """Train or resume in `folder`. Returns the best stable-baselines3 checkpoint.

    `dropout` is the chance that a pixel is zeroed, in training and in validation. `plain` leaves
    starts and frames as they are otherwise, as in the paper.
    """
    if not 0 <= dropout < 1:
        raise ValueError(f"dropout is {dropout}. Give a probability from 0 up to, but not, 1.")
    with (
        closing(_start_games(dropout, plain)) as games,
        closing(_start_games(dropout, plain)) as unseen_games,
    ):
        # A good episode lasts about six steps, so short rollouts and a short horizon learn fastest.
        model = PPO(
            "CnnPolicy",
            games,
            learning_rate=3e-4,
            n_steps=64,
            batch_size=64,
            n_epochs=4,
            gamma=0.95,
            gae_lambda=0.9,
            ent_coef=0.02,
            policy_kwargs={"optimizer_kwargs": {"fused": True, "eps": 1e-5}},
            seed=TRAINING_SEED + seed,
            device="cpu",
        )
        return train(
            model, folder, steps, checkpoint_every, lambda trained: _validate(trained, unseen_games)
        )
