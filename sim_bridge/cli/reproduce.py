"""Repeat the experiments of the paper on compressed sensing for RL. Run it again to resume."""

from __future__ import annotations

import argparse
from pathlib import Path

from cs_recovery.cli.options import add_pool_arguments, positive

_EXPERIMENTS = ("walker", "doom", "doom-training", "timing")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--only", nargs="+", choices=_EXPERIMENTS, default=_EXPERIMENTS)
    add(
        "--quick",
        action="store_true",
        help="few episodes and little training: a check, not a result",
    )
    add(
        "--seeds",
        type=positive,
        default=1,
        help="agents for each setting. The paper has 5. Each beyond the shipped one is trained",
    )
    add("--output", type=Path, default=Path("runs/reproduce"), help="default: runs/reproduce")
    add_pool_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from cs_recovery.workers import worker_pool
    from sim_bridge.reproduction import Reproduction

    folder = arguments.output.absolute()
    with worker_pool(arguments.workers, arguments.cluster) as map_jobs:
        reproduction = Reproduction(folder, arguments.quick, arguments.seeds, map_jobs)
        for experiment in arguments.only:
            for name, result in getattr(reproduction, experiment.replace("-", "_"))():
                result.save(folder / name)
                print(result.table(), flush=True)
    print(f"Tables and plots: {folder}")
