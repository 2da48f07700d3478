"""Times the decoding service and the `cs-recovery decode` command."""

from __future__ import annotations

import array
import os
import subprocess
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.sparse_trials import SEED, print_table, unseen_matrices
from cs_recovery.sparse.selfplay import draw_signal


def _command_seconds(folder: Path, **environment: str) -> float:
    started = perf_counter()
    command = ["cs-recovery", "decode", folder / "A.npy", folder / "y.npy"]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return perf_counter() - started


def _service_rows(folder: Path, ys: np.ndarray) -> list[tuple[str, str]]:
    from cs_msgs.srv import DecodeSparse

    from tests.ros_harness import Ros

    with Ros(folder) as ros:
        ros.start("sparse_recovery", matrix=folder / "A.npy")
        client = ros.node.create_client(DecodeSparse, "decode_sparse")
        ros.until(client.service_is_ready)

        def round_trip(y: np.ndarray, matrix: np.ndarray | None = None) -> float:
            request = DecodeSparse.Request(y=array.array("d", y))
            if matrix is not None:
                request.matrix, request.rows = array.array("d", matrix.tobytes()), len(matrix)
            started = perf_counter()
            future = client.call_async(request)
            ros.until(future.done)
            if not future.result().success:
                raise RuntimeError(future.result().message)
            return 1e3 * (perf_counter() - started)

        own = [round_trip(y) for y in ys]
        x = draw_signal(np.random.default_rng(SEED), 50, 4, False)
        fresh = [round_trip(A @ x, A) for A in unseen_matrices((15, 50), len(ys))]
    return [
        ("Service, first request", f"{own[0]:.2f} ms"),
        ("Service, the node's matrix: median round trip", f"{np.median(own):.2f} ms"),
        ("Service, a new matrix in each request", f"{np.median(fresh):.2f} ms"),
    ]


def time_interfaces(quick: bool) -> None:
    (matrix,), random = unseen_matrices((15, 50), 1), np.random.default_rng(SEED)
    ys = np.array([matrix @ draw_signal(random, 50, 4, False) for _ in range(20 if quick else 200)])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "A.npy", matrix)
        np.save(folder / "y.npy", ys[0])
        rows = _service_rows(folder, ys)
        rows.append(("`cs-recovery decode`, start to exit", f"{_command_seconds(folder):.2f} s"))
        if not quick:
            cold = _command_seconds(folder, NUMBA_CACHE_DIR=str(folder / "cache"))
            rows.append(("The same on a fresh install, which compiles", f"{cold:.0f} s"))
    print_table("The service and the command, 15x50, k = 4", ["", "Time"], rows)
