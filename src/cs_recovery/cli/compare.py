"""Describe a recording's dropouts, and rank the methods on it.

Hides known readings in patterns like the real losses, prints the node settings to use, and writes
one self-contained HTML report.
"""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path

from cs_recovery.cli import recording_options as options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_recording_arguments(parser)
    options.add_recovery_arguments(parser)
    add = parser.add_argument
    add("--report", type=Path, metavar="FILE", help="default: IN's name + .report.html, here")
    add("--dropout", type=float, metavar="SHARE", help="hide this share at random instead")
    add("--pattern", help="hide in this pattern instead: channels, bursts, messages, blocks...")
    add("--seed", type=int, default=0, help="the same seed hides the same readings")


def run(arguments: argparse.Namespace) -> int:
    from cs_recovery.faults import FaultSettings
    from cs_recovery.recordings.compare import compare
    from cs_recovery.recordings.output import check_target, publish, workspace
    from cs_recovery.recordings.recording import printable
    from cs_recovery.recordings.report import as_html, as_text

    inputs: list[Path] = arguments.inputs
    choices = options.choices_from(arguments)
    asked = {k: v for k in ("dropout", "pattern") if (v := getattr(arguments, k)) is not None}
    faults = FaultSettings(**asked, seed=arguments.seed)
    report = arguments.report or Path(f"{options.name_of(inputs[0])}.report.html")
    check_target(report, inputs, arguments.overwrite, is_bag=False)
    job = partial(compare, choices=choices, faults=faults if asked else None, seed=faults.seed)
    results = options.run_jobs(job, [options.as_job_path(p, arguments) for p in inputs], arguments)
    found = [pair for pair in zip(inputs, results, strict=True) if pair[1] is not None]
    if found:
        with workspace(report) as scratch:
            (scratch / "report").write_text(as_html(found), encoding="utf-8")
            publish({scratch / "report": report})
        print("\n\n".join(as_text(*pair) for pair in found))
        print(f"\nWrote {printable(report)}")
    return 2 if None in results else 0
