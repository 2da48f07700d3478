"""Repairs recordings and decodes sparse signals, with no ROS install."""

from __future__ import annotations

from collections.abc import Sequence

from cs_recovery.cli import compare, decode, fit, repair, train_decoder
from cs_recovery.cli.dispatch import dispatch

COMMANDS = {
    "repair": repair,
    "compare": compare,
    "fit": fit,
    "decode": decode,
    "train-decoder": train_decoder,
}


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch("cs-recovery", __doc__, COMMANDS, argv)
