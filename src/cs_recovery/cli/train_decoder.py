"""Train a sparse decoder by self-play, for a preset's matrix or your own.

A checkpoint is written beside the output after every iteration. The same command resumes from it.
"""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from cs_recovery.cli.options import add_pool_arguments
from cs_recovery.sparse.presets import PRESETS, Recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", type=Path, help="the decoder file to write, such as mine.npz")
    parser.add_argument(
        "--preset", choices=PRESETS, help="settings and matrix (with --matrix: any-nonnegative)"
    )
    parser.add_argument("--matrix", type=Path, help="train for this matrix, as .npy or CSV")
    add_pool_arguments(parser)
    changes = parser.add_argument_group("changes to the preset")
    for name, spec in Recipe.specs().items():
        changes.add_argument(
            f"--{name.replace('_', '-')}",
            type=type(spec.default),
            choices=spec.choices or None,
            help=spec.description,
        )


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    from cs_recovery.recordings.table import read_numbers
    from cs_recovery.sparse.files import check_writable, read_matrix
    from cs_recovery.sparse.training import Trainer, preset_matrix
    from cs_recovery.workers import worker_pool

    if not arguments.preset and not arguments.matrix:
        raise ValueError(f"Give --matrix FILE, or --preset with one of: {', '.join(PRESETS)}.")
    output, preset = arguments.output, PRESETS[arguments.preset or "any-nonnegative"]
    check_writable(output)
    given = {name: getattr(arguments, name) for name in Recipe.specs()}
    recipe = replace(preset.recipe, **{k: v for k, v in given.items() if v is not None})
    matrix = preset_matrix(preset.shape) if preset.shape else None
    if arguments.matrix:
        matrix = read_matrix(arguments.matrix, read_numbers)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    trainer = Trainer(recipe, matrix, checkpoint)
    if trainer.iteration:
        print(f"Resuming from {checkpoint} after iteration {trainer.iteration}.")
    with (
        worker_pool(arguments.workers, arguments.cluster) as map_jobs,
        tqdm(total=recipe.iterations, initial=trainer.iteration, unit="iteration") as progress,
    ):
        for solved in trainer.run(map_jobs):
            progress.set_postfix_str(f"{solved:.0%} of games solved", refresh=False)
            progress.update()
    trainer.network.save(output)
    checkpoint.unlink()
    print(f"Wrote {output}.")
