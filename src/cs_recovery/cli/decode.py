"""Find the sparse x for which y = Ax.

Prints each x as a line of CSV, and a summary on standard error.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

_MAX_VECTORS = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("matrix", type=Path, help="A, as .npy or CSV")
    parser.add_argument("y", type=Path, help="one vector of measurements, or one in each row")
    parser.add_argument("-o", "--output", type=Path, help="write x to this .npy or CSV file")
    parser.add_argument("--nonnegative", action="store_true", help="no entry of x is negative")
    parser.add_argument(
        "--noise", type=float, default=0.0, help="standard deviation of each measurement's error"
    )
    parser.add_argument(
        "--budget", type=float, default=0.1, help="seconds for each vector (default: %(default)s)"
    )
    parser.add_argument("--network", help="a decoder trained for A (default: one for any matrix)")


def run(arguments: argparse.Namespace) -> None:
    import numpy as np

    from cs_recovery.recordings.table import read_numbers
    from cs_recovery.sparse.files import (
        MAX_VALUES,
        check_array_path,
        csv_line,
        read_array,
        read_matrix,
        write_array,
    )

    if arguments.output:
        check_array_path(arguments.output)
    matrix = read_matrix(arguments.matrix, read_numbers)
    (m, n), y = matrix.shape, read_array(arguments.y, read_numbers)
    vectors = np.atleast_2d(y.T if y.ndim == 2 and y.shape[1] != m else y)
    if vectors.ndim != 2 or vectors.shape[1] != m or not vectors.size:
        raise ValueError(
            f"{arguments.y} has shape {y.shape}, but {arguments.matrix} is {m}x{n}, so each "
            f"vector must have {m} values. Check the order of the files, that A is not "
            "transposed, and that each first row was read as meant: as data or as a header."
        )
    most = min(MAX_VALUES // n, _MAX_VECTORS)
    if len(vectors) > most:
        raise ValueError(f"The result would be too large. Give at most {most:,} vectors.")

    # Only now, so that a mistake in the files is named without waiting for numba.
    from tqdm import tqdm

    from cs_recovery.sparse import DecodedBatch, SparseDecoder

    decoder = SparseDecoder(matrix, arguments.nonnegative, arguments.network)
    results = DecodedBatch()
    for vector in tqdm(vectors, unit="vector", delay=1, leave=False, disable=None):
        results += decoder.decode_rows(vector, arguments.budget, arguments.noise)
    if arguments.output:
        write_array(arguments.output, results.x[0] if y.ndim == 1 else results.x)
    else:
        for result in results:
            print(csv_line(result.x))
    doubtful = [str(number) for number, result in enumerate(results, 1) if not result.certified]
    summary = f"{len(results) - len(doubtful)} of {len(results)} certified."
    summary += f" Largest residual: {results.residual.max():.2g}."
    if doubtful and not arguments.noise:
        summary += (
            f" Not certified: vector {', '.join(doubtful[:10])}{' ...' * (len(doubtful) > 10)}."
        )
        summary += " Try a larger --budget, or --noise if y is not exact."
    print(summary, file=sys.stderr)
