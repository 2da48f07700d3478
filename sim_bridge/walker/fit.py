"""Fits a signal model to the walker under one policy."""

from __future__ import annotations

import gymnasium
import numpy as np

from cs_recovery.signals import SignalModel
from cs_recovery.signals.history import Floats
from rl_agent.policy import Policy

# Far from the small seeds that demos and evaluations use.
_FIRST_SEED = 1_000_000
# Episodes take turns at these. Noise separates what an action does from the state that prompted
# it, and shows the stumbles that dropout will cause.
_ACTION_NOISE = (0.0, 0.15, 0.3)


def fit_walker_model(policy: Policy, episodes: int = 60, seed: int = 0) -> SignalModel:
    """Record `episodes` episodes without dropout, and fit a model to them."""
    if episodes < 1 or seed < 0:
        raise ValueError(f"Give at least 1 episode and a seed from 0, not {episodes} and {seed}.")
    first = _FIRST_SEED + seed * episodes
    with gymnasium.make("BipedalWalker-v3") as env:
        recordings = [
            _record(env, policy, first + i, _ACTION_NOISE[i % len(_ACTION_NOISE)])
            for i in range(episodes)
        ]
    observations, actions = zip(*recordings, strict=True)
    return SignalModel.fit(observations, actions)


def _record(env: gymnasium.Env, policy: Policy, seed: int, noise: float) -> tuple[Floats, Floats]:
    """One episode's observations, and the action before each."""
    rng = np.random.default_rng(seed)
    observation, _ = env.reset(seed=seed)
    observations, actions = [observation], [np.zeros(policy.action_shape)]
    over = False
    while not over:
        action = np.clip(policy(observation) + rng.normal(0, noise, policy.action_shape), -1, 1)
        observation, _, terminated, truncated, _ = env.step(action)
        observations.append(observation)
        actions.append(action)
        over = terminated or truncated
    return np.array(observations, np.float64), np.array(actions, np.float64)
