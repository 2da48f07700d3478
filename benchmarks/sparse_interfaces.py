"""Times the decoding service and the `cs-recovery decode` command, each beside a bare peer."""

from __future__ import annotations

import array
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks import harness
from benchmarks.sparse_trials import SEED, print_table, unseen_matrices
from cs_recovery.sparse.selfplay import draw_signal

SIZES = {(15, 50): 4, (150, 500): 20}  # Each with its number of nonzeros.
_DISCOVERY_SECONDS = 1.0
_BARE_SERVICE = """
import array, sys, rclpy
from cs_msgs.srv import DecodeSparse
rclpy.init()
reply = DecodeSparse.Response(success=True, x=array.array("d", bytes(8 * int(sys.argv[1]))))
node = rclpy.create_node("bare")
node.create_service(DecodeSparse, "decode_sparse", lambda *_: reply)
rclpy.spin(node)
"""
_OMP_COMMAND = """
import sys, numpy as np
from sklearn.linear_model import orthogonal_mp
A, y = map(np.load, sys.argv[1:3])
norms = np.linalg.norm(A, axis=0)
print(*orthogonal_mp(A / norms, y, n_nonzero_coefs=int(sys.argv[3])) / norms, sep=",")
"""
# A child inherits its parent's peak memory, so the parent must be small.
_PEAK = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)
"""


def _spread(values: Sequence[float]) -> list[str]:
    return [f"{value:.2f}" for value in np.percentile(values, [50, 99])]


def _peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3


def _service(folder: Path, xs: np.ndarray, bare: bool) -> list[str]:
    from cs_msgs.srv import DecodeSparse

    own = np.load(folder / "A.npy")
    with harness.ros() as ros:
        started = perf_counter()
        if bare:
            process = ros.run(sys.executable, "-c", _BARE_SERVICE, own.shape[1])
        else:
            process = ros.start("sparse_recovery", matrix=folder / "A.npy")
        client = ros.node.create_client(DecodeSparse, "decode_sparse")
        ros.until(client.service_is_ready)
        start_up = perf_counter() - started
        # The client sees the server before the server sees it, and a reply waits for that.
        ros.spin_for(_DISCOVERY_SECONDS)

        def round_trip(x: np.ndarray, matrix: np.ndarray) -> float:
            request = DecodeSparse.Request(y=array.array("d", matrix @ x))
            if matrix is not own:
                request.matrix, request.rows = array.array("d", matrix.tobytes()), len(matrix)
            started = perf_counter()
            future = client.call_async(request)
            ros.until(future.done)
            if not future.result().success:
                raise RuntimeError(future.result().message)
            return 1e3 * (perf_counter() - started)

        first, *later = (round_trip(x, own) for x in xs)
        fresh = [round_trip(xs[0], A) for A in unseen_matrices(own.shape, len(xs) // 5)]
        times = [f"{first:.2f}", *_spread(later), f"{np.median(fresh):.2f}"]
        return [f"{start_up:.2f}", *times, f"{_peak_megabytes(process.pid):.0f}"]


def _command(command: Sequence[object], runs: int, **environment: str) -> list[str]:
    line = [sys.executable, "-c", _PEAK, *map(str, command)]
    outputs = (
        subprocess.run(line, check=True, capture_output=True, env=os.environ | environment).stdout
        for _ in range(runs)
    )
    seconds, megabytes = zip(*(map(float, output.split()) for output in outputs), strict=True)
    return [*_spread(seconds), f"{max(megabytes):.0f}"]


def time_interfaces(quick: bool) -> None:
    services, commands, runs = [], [], 1 if quick else 10
    with tempfile.TemporaryDirectory() as name:
        folder, random = Path(name), np.random.default_rng(SEED)
        files = folder / "A.npy", folder / "y.npy"
        ours = ["cs-recovery", "decode", *files]
        for (m, n), k in SIZES.items():
            xs = np.array([draw_signal(random, n, k, False) for _ in range(20 if quick else 500)])
            (matrix,) = unseen_matrices((m, n), 1)
            np.save(files[0], matrix)
            np.save(files[1], matrix @ xs[0])
            peer = [sys.executable, "-c", _OMP_COMMAND, *files, k]
            for label, command in (("`cs-recovery decode`", ours), ("scikit-learn's OMP", peer)):
                _command(command, 1)  # Fills the caches of bytecode and compiled code.
                commands.append([f"{m}x{n}", label, *_command(command, runs)])
            for label, bare in (("`sparse_recovery`", False), ("Bare rclpy service", True)):
                services.append([f"{m}x{n}", label, *_service(folder, xs, bare)])
        if not quick:
            cold = _command(ours, 1, NUMBA_CACHE_DIR=str(folder / "cache"))
            commands.append([f"{m}x{n}", "The first `decode`, which compiles", *cold])
    times = ["First request, ms", "Median, ms", "99%, ms", "With a new matrix, ms"]
    print_table("The service", ["Size", "", "Start-up, s", *times, "Peak MB"], services)
    print_table(
        "The command, start to exit", ["Size", "", "Median, s", "99%, s", "Peak MB"], commands
    )
