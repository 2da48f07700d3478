"""SAC on BipedalWalker-v3, without dropout."""

from __future__ import annotations

from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from stable_baselines3 import SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from sim_bridge.training import TRAINING_SEED, VALIDATION_SEED, train
from sim_bridge.walker.game import ENV_ID

# Enough to tell a policy that never falls from one that falls in one episode of ten.
VALIDATION_EPISODES = 64


class _KeepMoving(gymnasium.Wrapper):
    """For training only. With a fall costing 100, SAC learns to stand still and stays there."""

    FALL_REWARD = -10.0
    PATIENCE = 100

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self._stalled_steps = 0
        return self.env.reset(**arguments)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        forward_speed = observation[2]
        self._stalled_steps = 0 if forward_speed > 0.1 else self._stalled_steps + 1
        truncated |= self._stalled_steps > self.PATIENCE
        return observation, max(float(reward), self.FALL_REWARD), terminated, truncated, info


def _validate(model: BaseAlgorithm, episodes: int) -> float:
    envs = make_vec_env(ENV_ID, n_envs=episodes, seed=VALIDATION_SEED)
    rewards, _ = evaluate_policy(model, envs, episodes, return_episode_rewards=True)
    return float(np.mean(rewards))


def train_walker(folder: Path, steps: int, seed: int, checkpoint_every: int) -> Path:
    """Train or resume in `folder`. Returns the best stable-baselines3 checkpoint."""
    # Rates from RL Baselines3 Zoo, on the default 256x256 network. One update for every two steps
    # halves the cost of a step, and three-step returns make up for it.
    model = SAC(
        "MlpPolicy",
        make_vec_env(ENV_ID, n_envs=4, wrapper_class=_KeepMoving),
        learning_rate=7.3e-4,
        gamma=0.98,
        tau=0.02,
        buffer_size=300_000,
        learning_starts=10_000,
        train_freq=32,
        gradient_steps=64,
        n_steps=3,
        ent_coef="auto_0.1",
        policy_kwargs={"optimizer_kwargs": {"fused": True}},
        seed=TRAINING_SEED + seed,
        device="cpu",
    )
    return train(
        model,
        folder,
        steps,
        checkpoint_every,
        lambda trained: _validate(trained, VALIDATION_EPISODES),
    )
