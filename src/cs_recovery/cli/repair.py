"""Write a repaired copy of a bag or CSV file.

OUT.filled.jsonl lists what was filled. With several inputs, OUT is a folder for their copies.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from cs_recovery.cli import recording_options as options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_recording_arguments(parser)
    options.add_recovery_arguments(parser)
    add = parser.add_argument
    add("output", type=Path, metavar="OUT", help="the copy, which has the format of IN")
    add("--causal", action="store_true", help="give what the node would: do not look ahead")
    add("--method", help="the node's method, for --causal (default: auto)")
    add(
        "--no-stand-ins",
        dest="stand_ins",
        action="store_false",
        help="add no message or row for one that was lost whole",
    )


def run(arguments: argparse.Namespace) -> int:
    from cs_recovery.recordings.recording import printable
    from cs_recovery.recordings.repair import RepairJob, repair

    inputs: list[Path] = arguments.inputs
    if not arguments.causal and (arguments.method or arguments.model or arguments.command_topic):
        raise ValueError("--method, --model and --command-topic are the node's. Add --causal.")
    choices, targets = options.choices_from(arguments), [arguments.output]
    if len(inputs) > 1:
        targets = [arguments.output / options.name_of(path) for path in inputs]
        if len(set(targets)) < len(targets):
            raise ValueError("Two inputs have the same name. Repair them into separate folders.")
        if arguments.output.is_file() or (arguments.output / "metadata.yaml").exists():
            raise ValueError(f"With several inputs, {arguments.output} must be a plain folder.")
    jobs = []
    for pair in zip(inputs, targets, strict=True):
        source, target = (options.as_job_path(path, arguments) for path in pair)
        job = RepairJob(source, target, choices, arguments.causal, arguments.overwrite)
        job.check(inputs)
        # A cluster runs a job again if its worker is lost, even just after it has finished.
        jobs.append(replace(job, overwrite=True) if arguments.cluster else job)
    results = options.run_jobs(repair, jobs, arguments)
    for job, result in zip(jobs, results, strict=True):
        if result is None:
            continue
        print(printable(f"Wrote {job.target} and {job.record.name}"))
        for topic, counts in result.counts.items():
            dropped = f", {counts.dropped:,} dropped as late or repeated" if counts.dropped else ""
            print(
                f"  {printable(topic)}: {counts.messages:,} messages, {counts.stand_ins:,} added"
                f"{dropped}; {counts.filled_values:,} values filled, {counts.missing_values:,} "
                "left missing"
            )
        for note in result.notes:
            print(f"  {printable(note)}")
    return 2 if None in results else 0
