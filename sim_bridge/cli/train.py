"""Train SAC on the walker or PPO on Doom, or fit the walker's signal model. A rerun resumes."""

from __future__ import annotations

import argparse
from pathlib import Path

from cs_recovery.cli.options import positive
from sim_bridge.assets import GAMES, POLICIES, TRAINING_STEPS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=(*GAMES, "walker-model"))
    parser.add_argument("--output", type=Path, help="a folder (default: runs/WHAT-SEED)")
    parser.add_argument("--steps", type=positive, help="default: as for the shipped policy")
    parser.add_argument("--checkpoint-every", type=positive, metavar="STEPS")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dropout", type=float, default=0.0, help="for doom: train under this")
    parser.add_argument(
        "--plain", action="store_true", help="for doom: no degraded frames or varied starts"
    )
    parser.add_argument("--policy", default=POLICIES["walker"], help="for walker-model")
    parser.add_argument("--episodes", type=positive, default=60, help="for walker-model")


def run(arguments: argparse.Namespace) -> None:
    from rl_agent import load_policy

    what, seed, dropout, plain = arguments.what, arguments.seed, arguments.dropout, arguments.plain
    if (dropout or plain) and what != "doom":
        raise ValueError("Only doom takes --dropout and --plain.")
    name = f"{what}-{seed}" + (f"-{dropout}" if dropout else "") + ("-plain" if plain else "")
    folder = arguments.output or Path("runs", name)
    if what == "walker-model":
        from sim_bridge.walker.fit import fit_walker_model

        folder.mkdir(parents=True, exist_ok=True)
        result = folder / "model.npz"
        fit_walker_model(load_policy(arguments.policy), arguments.episodes, seed).save(result)
    else:
        from sim_bridge.agents import train_game

        steps = arguments.steps or TRAINING_STEPS[what]
        result = train_game(what, folder, steps, seed, arguments.checkpoint_every, dropout, plain)
    print(f"Wrote {result}")
