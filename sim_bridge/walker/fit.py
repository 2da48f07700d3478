"""Fits a signal model to the walker under one policy."""

from __future__ import annotations

import math

import gymnasium
import numpy as np

from cs_recovery.signals import SignalModel, SignalRecovery
from cs_recovery.signals.history import Floats
from rl_agent.policy import Actor
from sim_bridge.walker.game import CHANNELS, ENV_ID

# Far from the small seeds that demos and evaluations use.
_FIRST_SEED = 1_000_000
# Episodes take turns at these. Noise separates what an action does from the state that prompted it.
_ACTION_NOISE = (0.0, 0.15, 0.3)
_DROPOUT = 0.92

Episode = tuple[Floats, Floats]


def fit_walker_model(policy: Actor, episodes: int = 60, seed: int = 0) -> SignalModel:
    """Record `episodes` episodes and fit a model to their true observations.

    In the last two thirds the policy sees only what a first model recovers under heavy dropout, so
    that the final model knows the stumbles that dropout causes.
    """
    if episodes < 1 or seed < 0:
        raise ValueError(f"Give at least 1 episode and a seed from 0, not {episodes} and {seed}.")
    first = _FIRST_SEED + seed * episodes
    seeds, clean = range(first, first + episodes), math.ceil(episodes / 3)
    with gymnasium.make(ENV_ID) as env:
        recorded = [_record(env, policy, s, None) for s in seeds[:clean]]
        recovery = SignalRecovery(CHANNELS, max_gap=math.inf, model=_fit(recorded))
        recorded += [_record(env, policy, s, recovery) for s in seeds[clean:]]
    return _fit(recorded)


def _fit(recorded: list[Episode]) -> SignalModel:
    observations, actions = zip(*recorded, strict=True)
    return SignalModel.fit(observations, actions)


def _record(
    env: gymnasium.Env, policy: Actor, seed: int, recovery: SignalRecovery | None
) -> Episode:
    """One episode's observations, and the action before each."""
    rng = np.random.default_rng(seed)
    noise = _ACTION_NOISE[seed % len(_ACTION_NOISE)] if recovery is None else 0.0
    seen, _ = env.reset(seed=seed)
    observations, actions = [seen], [np.zeros(policy.action_shape)]
    over = False
    while not over:
        if recovery is not None:
            step = len(actions) - 1  # Going back to 0 starts a new episode.
            lost = rng.random(CHANNELS) < (_DROPOUT if step else 0.0)
            seen = recovery.update(np.where(lost, np.nan, seen), step, actions[-1]).values
        action = np.clip(policy(seen) + rng.normal(0, noise, policy.action_shape), -1, 1)
        seen, _, terminated, truncated, _ = env.step(action)
        observations.append(seen)
        actions.append(action)
        over = terminated or truncated
    return np.array(observations, np.float64), np.array(actions, np.float64)
