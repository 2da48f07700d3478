"""Fit a model of one topic's signals, for the node's `model` parameter.

The model is bound to its channels by name. Several inputs make one model.
"""

from __future__ import annotations

import argparse
import shlex
from functools import partial
from pathlib import Path

from cs_recovery.cli import recording_options as options

_NAMES_SHOWN = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_recording_arguments(parser)
    parser.add_argument("output", type=Path, metavar="MODEL", help="the .npz file to write")


def run(arguments: argparse.Namespace) -> int:
    from cs_recovery.recordings.fit import collect, fit
    from cs_recovery.recordings.output import check_target, publish, workspace
    from cs_recovery.recordings.recording import printable

    inputs, target = arguments.inputs, arguments.output
    choices = options.choices_from(arguments)
    check_target(target, inputs, arguments.overwrite, is_bag=False)
    job = partial(collect, choices=choices, share=1 / len(inputs))
    results = options.run_jobs(job, [options.as_job_path(p, arguments) for p in inputs], arguments)
    if None in results:
        return 2
    topics = sorted({topic for topic, _ in results})
    if len(topics) > 1:
        raise ValueError(f"A model is for one topic, but the inputs have {topics}. Use --topic.")
    excerpts = [excerpt for _, own in results for excerpt in own]
    rows = sum(len(excerpt.whole) for excerpt in excerpts)
    print(f"Fitting on {rows:,} samples of {printable(topics[0])}...", flush=True)
    model = fit(excerpts)
    with workspace(target) as scratch:
        model.save(scratch / "model")
        publish({scratch / "model": target})
    names = ", ".join(model.names[:_NAMES_SHOWN]) + ", ..." * (len(model.names) > _NAMES_SHOWN)
    print(printable(f"Wrote {target}: {model.channels} channels ({names or 'known by index'})"))
    words = ["-p", f"model:={target.absolute()}"]
    if arguments.command_topic:
        words += ["-p", f"command_topic:={arguments.command_topic}"]
    print(printable(f"Give the node: {shlex.join(words)}"))
    return 0
