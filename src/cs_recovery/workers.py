"""The one place that maps a function over jobs, on local cores or on a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

MapJobs = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
CONNECT_SECONDS = 10


def available_cores() -> int:
    """The cores that this process may use, which `taskset` or a container can narrow."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to report, once.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


@contextmanager
def _cluster_pool(address: str) -> Iterator[MapJobs]:
    from distributed import Client

    def map_jobs(function: Callable[[Any], Any], jobs: Iterable[Any]) -> Iterator[Any]:
        # Wrapped, since Dask would look inside a job's tuples and lists for tasks of its own.
        futures = deque(client.submit(_call, partial(function, job), pure=False) for job in jobs)
        # The scheduler runs a lost worker's jobs again. A result is released once it is read.
        return (futures.popleft().result() for _ in range(len(futures)))

    with Client(address, timeout=CONNECT_SECONDS, set_as_default=False) as client:
        yield map_jobs


def _call(job: Callable[[], Any]) -> Any:
    return job()


@contextmanager
def worker_pool(workers: int | None = None, cluster: str | None = None) -> Iterator[MapJobs]:
    """Yield a `map` that runs on `workers` processes (default: every core) and keeps job order.

    With `cluster`, the address of a Dask scheduler, it runs there instead. The function and the
    jobs must be picklable, and a job must carry its own seed.
    """
    if cluster:
        with _cluster_pool(cluster) as map_jobs:
            yield map_jobs
        return
    count = available_cores() if workers is None else workers
    if count < 1:
        raise ValueError(f"The number of workers is {count}; it must be at least 1.")
    if count == 1:
        yield map
        return
    # A forked child would inherit locks held by torch's and OpenBLAS's threads.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)
    others = set(multiprocessing.active_children())
    try:
        yield pool.map
    except KeyboardInterrupt:  # A running job can take an hour.
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
