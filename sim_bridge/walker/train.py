"""SAC on BipedalWalker-v3, without dropout."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from sim_bridge.training import train

ENV_ID = "BipedalWalker-v3"
# Far from the small seeds that demos and evaluations use.
TRAINING_SEED = 1_000_000
VALIDATION_SEED = 2_000_000


def _validate(model: BaseAlgorithm, episodes: int) -> float:
    envs = make_vec_env(ENV_ID, n_envs=episodes, seed=VALIDATION_SEED)
    rewards, _ = evaluate_policy(model, envs, episodes, return_episode_rewards=True)
    return float(np.mean(rewards))


def train_walker(folder: Path, steps: int, seed: int, checkpoint_every: int = 20_000) -> Path:
    """Train or resume in `folder`. Returns the best stable-baselines3 checkpoint."""
    torch.set_num_threads(1)  # The layers are too small to gain from more.
    torch.set_flush_denormal(True)  # Adam's moments for dead units decay into slow denormals.
    # RL Baselines3 Zoo's walker settings on the default 256x256 network. One update for every two
    # steps halves the cost of a step.
    model = SAC(
        "MlpPolicy",
        make_vec_env(ENV_ID, n_envs=4),
        learning_rate=7.3e-4,
        gamma=0.98,
        tau=0.02,
        buffer_size=300_000,
        learning_starts=10_000,
        train_freq=32,
        gradient_steps=64,
        use_sde=True,
        policy_kwargs={"log_std_init": -3, "optimizer_kwargs": {"fused": True}},
        seed=TRAINING_SEED + seed,
        device="cpu",
    )
    return train(model, folder, steps, checkpoint_every, lambda trained: _validate(trained, 16))
