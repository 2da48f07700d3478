"""What the benchmarks of the nodes share, with each other and with the tests."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

sys.path.append(str(Path(__file__).parents[1] / "tests"))


@contextmanager
def ros() -> Iterator[Any]:
    from ros_harness import Ros

    with tempfile.TemporaryDirectory() as folder, Ros(folder) as harness:
        yield harness


def megabytes(process: Any) -> float:
    return psutil.Process(process.pid).memory_info().rss / 1e6


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
