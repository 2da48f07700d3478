"""The public recordings as topics, through the dropout and recovery nodes, beside the library."""

from __future__ import annotations

import argparse
from pathlib import Path

import harness
from public_recordings import RECORDINGS, replay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        print(f"Skipped: {arguments.data} is absent.")
        return
    rows = []
    for name in RECORDINGS:
        with harness.ros() as ros:
            result = replay(ros, arguments.data, name, 300 if arguments.quick else 3000)
        shares = (result.node, result.library, result.filled)
        rows.append([name, *(f"{share:.3f}" for share in shares), result.altered, result.invented])
    header = ["Recording", "Error over holding's: node", "Library", "Share filled"]
    harness.print_table([*header, "Values altered", "Blind values invented"], rows)


if __name__ == "__main__":
    main()
