"""Trains either game's agent and exports its actor."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from rl_agent import Policy, load_policy


@contextmanager
def _fast_arithmetic() -> Iterator[None]:
    """Both settings reach beyond torch's work, so they end with the training."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # The layers are too small to gain from more.
    torch.set_flush_denormal(True)  # Adam's moments for dead units decay into slow denormals.
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


@_fast_arithmetic()
def train_game(
    game: str,
    folder: Path,
    steps: int,
    seed: int,
    checkpoint_every: int | None,
    dropout: float,
    plain: bool,
) -> Path:
    """Train or resume in `folder`. Returns the best actor, as a file that opens without torch."""
    if seed < 0:
        raise ValueError(f"The seed must be at least 0, not {seed}.")
    if game == "walker":
        from sim_bridge.walker.train import train_walker

        best = train_walker(folder, steps, seed, checkpoint_every or 20_000)
    else:
        from sim_bridge.doom.train import train_doom

        best = train_doom(folder, steps, seed, checkpoint_every or 10_240, dropout, plain)
    policy = load_policy(best)
    assert isinstance(policy, Policy)
    policy.save(folder / "policy.npz")
    return folder / "policy.npz"
