"""Options that several subcommands share."""

from __future__ import annotations

import argparse


def positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def add_pool_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds `workers` and `cluster`, the arguments of `worker_pool`."""
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=positive, help="local processes (default: every core)")
    where.add_argument("--cluster", metavar="ADDRESS", help="run on this Dask scheduler instead")
