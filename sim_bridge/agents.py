"""Trains either game's agent and exports its actor."""

from __future__ import annotations

from pathlib import Path

from rl_agent import Policy, load_policy


def train_game(
    game: str, folder: Path, steps: int, seed: int, checkpoint_every: int | None, dropout: float
) -> Path:
    """Train or resume in `folder`. Returns the best actor, as a file that opens without torch."""
    if seed < 0:
        raise ValueError(f"The seed must be at least 0, not {seed}.")
    if game == "walker":
        from sim_bridge.walker.train import train_walker

        best = train_walker(folder, steps, seed, checkpoint_every or 20_000)
    else:
        from sim_bridge.doom.train import train_doom

        best = train_doom(folder, steps, seed, checkpoint_every or 10_240, dropout)
    policy = load_policy(best)
    assert isinstance(policy, Policy)
    policy.save(folder / "policy.npz")
    return folder / "policy.npz"
