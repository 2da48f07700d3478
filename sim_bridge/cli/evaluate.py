"""Measure reward against dropout for every method, without ROS. Prints a table and saves a plot."""

from __future__ import annotations

import argparse
from pathlib import Path

from cs_recovery.cli.options import add_pool_arguments, positive
from sim_bridge.assets import GAMES

_EPISODES = {"walker": 20, "doom": 100}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("game", choices=GAMES)
    add("--methods", nargs="+", help="default: all. auto+model is auto with a fitted model")
    add("--dropout", nargs="+", type=float, default=[0, 0.3, 0.5, 0.7, 0.8, 0.9], metavar="SHARE")
    add("--episodes", type=positive, help="for each cell (default: 20 for walker, 100 for doom)")
    add("--seed", type=int, default=0, help="of the first episode")
    add("--practice", type=int, default=5, help="unscored episodes for auto first (default: 5)")
    add("--channels", nargs="+", type=int, default=[], help="the walker's that can be lost")
    add("--policy", type=Path, help="default: the shipped one")
    add("--normalization", default="", help="a VecNormalize file, or none")
    add("--model", type=Path, help="the walker's SignalModel (default: the shipped one)")
    add("--output", type=Path, default=Path("runs/evaluate"), help="default: runs/evaluate")
    add_pool_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from cs_recovery.workers import worker_pool
    from sim_bridge.evaluation import METHODS, Trial, reward_lines, sweep
    from sim_bridge.figures import reward_result

    game = arguments.game
    episodes = arguments.episodes or _EPISODES[game]
    policy, model = (str(f.absolute()) if f else "" for f in (arguments.policy, arguments.model))
    trials = [
        Trial(
            game,
            method,
            float(dropout),
            episodes,
            arguments.seed,
            max(arguments.practice, 0),
            tuple(arguments.channels),
            policy,
            model,
            arguments.normalization,
        )
        for method in arguments.methods or METHODS[game]
        for dropout in sorted(arguments.dropout)
    ]
    with worker_pool(arguments.workers, arguments.cluster) as map_jobs:
        scores = sweep(trials, arguments.output / "trials", map_jobs)
    title = f"{game}: mean reward and standard error over {episodes} episodes"
    result = reward_result(title, game, reward_lines(scores, lambda trial: trial.method))
    result.save(arguments.output / game)
    print(f"{result.table()}\nPlot: {arguments.output / game}.png")
