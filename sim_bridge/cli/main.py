"""Runs, trains and evaluates agents in BipedalWalker and ViZDoom under dropout."""

from __future__ import annotations

from collections.abc import Sequence

from cs_recovery.cli.dispatch import dispatch
from sim_bridge.cli import demo, evaluate, reproduce, train

COMMANDS = {"demo": demo, "train": train, "evaluate": evaluate, "reproduce": reproduce}


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch("cs-sim", __doc__, COMMANDS, argv)
