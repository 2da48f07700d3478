"""PPO with the default CNN on ViZDoom's BASIC scenario."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecEnv

from sim_bridge.doom.env import DoomEnv, Frame
from sim_bridge.training import TRAINING_SEED, VALIDATION_SEED, train

GAMES = 8
VALIDATION_EPISODES = 96


class _ZeroPixels(gymnasium.ObservationWrapper[Frame, Any, Frame]):
    def __init__(self, env: DoomEnv, dropout: float) -> None:
        super().__init__(env)
        self._dropout = dropout

    def observation(self, observation: Frame) -> Frame:
        if self._dropout == 0:
            return observation
        return observation * (self.np_random.random(observation.shape) >= self._dropout)


def _start_games(dropout: float) -> VecEnv:
    return make_vec_env(lambda: _ZeroPixels(DoomEnv(), dropout), n_envs=GAMES)


def _validate(model: BaseAlgorithm, games: VecEnv) -> float:
    games.seed(VALIDATION_SEED)
    rewards, _ = evaluate_policy(model, games, VALIDATION_EPISODES, return_episode_rewards=True)
    return float(np.mean(rewards))


def train_doom(folder: Path, steps: int, seed: int, checkpoint_every: int, dropout: float) -> Path:
    """Train or resume in `folder`. Returns the best stable-baselines3 checkpoint.

    `dropout` is the chance that a pixel is zeroed, in training and in validation.
    """
    if not 0 <= dropout < 1:
        raise ValueError(f"dropout is {dropout}. Give a probability from 0 up to, but not, 1.")
    with closing(_start_games(dropout)) as games, closing(_start_games(dropout)) as unseen_games:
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
