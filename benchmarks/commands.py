"""How long the commands take to answer, and how much memory they use."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

import harness

RUN = str(Path(__file__).parents[1] / "run")
COMMANDS = {
    "./run true": [RUN, "true"],
    "cs-recovery --help": ["cs-recovery", "--help"],
    "cs-sim --help": ["cs-sim", "--help"],
    "./run walker episodes:=1": [RUN, "walker", "episodes:=1"],
    "./run walker episodes:=10": [RUN, "walker", "episodes:=10"],
    "./run doom episodes:=3": [RUN, "doom", "episodes:=3"],
    "./run doom episodes:=30": [RUN, "doom", "episodes:=30"],
}


def measure(command: Sequence[str]) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return time.perf_counter() - start, usage.ru_maxrss / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    repeats, rows = 1 if parser.parse_args().quick else 3, []
    for label, command in COMMANDS.items():
        seconds, megabytes = zip(*(measure(command) for _ in range(repeats)), strict=True)
        rows.append([f"`{label}`", f"{statistics.median(seconds):.2f}", f"{max(megabytes):.0f}"])
    harness.print_table(["Command", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
