"""Runs every benchmark in turn, on one thread. Prints Markdown."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

# Each with what makes it quick.
BENCHMARKS = {
    "signals": [],
    "signals_logs": ["--seeds", "1"],
    "images": ["--quick"],
    "sparse": ["--quick"],
    "recordings": ["--quick"],
    "policies": ["--quick"],
    "nodes": ["--quick"],
    "replay": ["--quick"],
    "commands": ["--quick"],
    "soak": ["--quick"],
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    parser.add_argument("--quick", action="store_true", help="fewer and smaller cases")
    arguments = parser.parse_args()
    # These two would hold OpenBLAS, and so the peers, to a slower kernel.
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    } | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    failed = []
    for name in arguments.only:
        print(f"## {name}\n", flush=True)
        options = BENCHMARKS[name] if arguments.quick else []
        command = [sys.executable, str(Path(__file__).with_name(f"{name}.py")), *options]
        start = time.monotonic()
        if subprocess.run(command, env=environment, check=False).returncode:
            failed.append(name)
        print(f"This took {time.monotonic() - start:.0f} s.\n", flush=True)
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
