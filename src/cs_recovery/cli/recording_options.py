"""What `compare`, `repair` and `fit` share: their options, and a job for each input."""

from __future__ import annotations

import argparse
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cs_recovery.cli.options import add_pool_arguments

if TYPE_CHECKING:
    from cs_recovery.recordings.topics import Choices


def add_recording_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="IN", help="a ROS 2 or ROS 1 bag, or a CSV file")
    add("--topic", action="append", default=[], help="only this topic; may be repeated")
    add(
        "--fields",
        type=lambda text: tuple(name.strip() for name in text.split(",")),
        metavar="A,B",
        help="the numeric fields of --topic, such as voltage,pose.position; or columns of a CSV",
    )
    add("--missing-value", type=float, metavar="X", help="a value that also means missing")
    add("--period", type=float, metavar="SECONDS", help="between messages (default: from stamps)")
    add("--time-column", default="", metavar="NAME", help="of a CSV (default: t, time, stamp...)")
    add(
        "--source-column",
        action="append",
        metavar="NAME",
        help="of a CSV whose rows take turns: names the sensor or joint (default: found; '': none)",
    )
    add("--command-topic", default="", metavar="TOPIC", help="the command the robot followed")
    add("--overwrite", action="store_true", help="replace an output that exists")
    add_pool_arguments(parser)


def add_recovery_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--window", type=int, help="samples of history (default: 25)")
    add(
        "--max-gap",
        type=float,
        metavar="SECONDS",
        help="fill this long after a reading (default, or 0: one window; inf lifts the limit)",
    )
    add("--model", metavar="FILE", help="a model from `fit`, for the node's method auto")


def choices_from(arguments: argparse.Namespace) -> Choices:
    from cs_recovery.messages.settings import StreamSettings
    from cs_recovery.recordings.bag import is_bag
    from cs_recovery.recordings.topics import Choices

    if absent := [path for path in arguments.inputs if not path.exists()]:
        raise ValueError(f"{absent[0]} does not exist.")
    if arguments.fields and not arguments.topic and any(map(is_bag, arguments.inputs)):
        raise ValueError("--fields needs --topic, to say whose fields they are.")
    given = {name: getattr(arguments, name, None) for name in StreamSettings.specs()}
    if given["model"]:
        given["model"] = str(Path(given["model"]).expanduser().absolute())
    return Choices(
        StreamSettings(**{name: value for name, value in given.items() if value is not None}),
        tuple(arguments.topic),
        arguments.command_topic,
        arguments.time_column,
        arguments.source_column and tuple(filter(None, arguments.source_column)),
        show_progress=len(arguments.inputs) == 1 and not arguments.cluster,
    )


def name_of(path: Path) -> str:
    """Also of `.`; and a link's own name, since its target may be named by a hash."""
    return (path if path.is_symlink() else path.resolve()).name


def as_job_path(path: Path, arguments: argparse.Namespace) -> Path:
    """A cluster's workers have a working directory of their own."""
    return path.absolute() if arguments.cluster else path


def _attempt(function: Callable[[Any], Any], job: Any) -> Any:
    try:
        return function(job)
    except (ValueError, OSError) as error:
        return error
    except MemoryError:
        return ValueError("Out of memory. Choose fewer topics with --topic, or fewer --workers.")


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def run_jobs(
    function: Callable[[Any], Any], jobs: Sequence[Any], arguments: argparse.Namespace
) -> list[Any]:
    """Each job's result, or None if it failed: one bad input does not stop the others."""
    from tqdm import tqdm

    from cs_recovery.recordings.recording import printable
    from cs_recovery.workers import available_cores, worker_pool

    workers = min(arguments.workers or available_cores(), len(jobs))
    results = []
    with _unwinding_on_sigterm(), worker_pool(workers, arguments.cluster) as map_jobs:
        outcomes = map_jobs(partial(_attempt, function), jobs)
        hidden = True if len(jobs) == 1 else None
        for outcome in tqdm(outcomes, total=len(jobs), unit="input", leave=False, disable=hidden):
            if isinstance(outcome, Exception):
                tqdm.write(f"cs-recovery: {printable(outcome)}", sys.stderr)
            results.append(None if isinstance(outcome, Exception) else outcome)
    return results
