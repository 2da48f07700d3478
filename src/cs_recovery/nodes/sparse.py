"""The `sparse_recovery` node: the `decode_sparse` service."""

from __future__ import annotations

import array
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
from cs_msgs.srv import DecodeSparse
from rclpy.node import Node

from cs_recovery.nodes import spin
from cs_recovery.nodes.parameters import declare
from cs_recovery.nodes.transport import use_large_messages
from cs_recovery.recordings.table import read_numbers
from cs_recovery.settings import Settings, setting
from cs_recovery.sparse import Network, SparseDecoder
from cs_recovery.sparse.decoder import check_amount
from cs_recovery.sparse.files import read_matrix
from cs_recovery.sparse.matrix import MAX_ENTRIES

TOPICS = (("decode_sparse", "serves", "cs_msgs/DecodeSparse"),)


@dataclass(frozen=True)
class SparseSettings(Settings):
    matrix: str = setting("", "A .npy or CSV file with A, for requests that bring no matrix.")
    network: str = setting(
        "", "A trained decoder's file or name. Without `matrix`, its own matrix is used."
    )
    nonnegative: bool = setting(False, "Assume in every request that x has no negative entry.")
    budget: float = setting(
        0.01, "Seconds for each vector, where a request names none.", bounds=(0, 3600), live=True
    )
    max_budget: float = setting(
        1.0, "The most seconds that one request may take.", bounds=(0.001, 3600), live=True
    )
    max_batch: int = setting(256, "The most vectors in a request.", bounds=(1, 10**6), live=True)
    max_values: int = setting(
        1 << 18,
        "The most values in a request's matrix, its y, or the reply's x.",
        bounds=(1, MAX_ENTRIES),
        live=True,
    )


class SparseNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("sparse_recovery", **options)
        self._settings = settings = declare(self, SparseSettings, self._configure)
        network = Network.load(settings.network) if settings.network else None
        matrix = network.matrix if network else None
        if settings.matrix:
            matrix = read_matrix(settings.matrix, read_numbers)
        self._own: dict[bool, SparseDecoder] = {}
        for nonnegative in {True, settings.nonnegative}:
            if matrix is not None:
                self._own[nonnegative] = SparseDecoder(matrix, nonnegative, network)
            # Loads the compiled code and the general network, so that no request waits for them.
            self._latest = SparseDecoder([[1.0, 2.0, 3.0], [1.0, -1.0, 0.0]], nonnegative)
        self._general = network if network and network.matrix is None else None
        self._refused = 0
        self.create_service(DecodeSparse, "decode_sparse", self._serve)
        own = "" if matrix is None else " Its own matrix is {}x{}.".format(*matrix.shape)
        self.get_logger().info(f"Serving {self.resolve_service_name('decode_sparse')}.{own}")

    def _configure(self, settings: SparseSettings) -> None:
        self._settings = settings

    def _serve(self, request: Any, response: Any) -> Any:
        try:
            self._answer(request, response)
        except ValueError as error:
            self._refused += 1
            response.message = str(error)
            self.get_logger().warning(
                f"Refused a request ({self._refused} so far). {error}", throttle_duration_sec=5.0
            )
        return response

    def _check_size(self, name: str, size: int, parameter: str) -> None:
        limit = getattr(self._settings, parameter)
        if size > limit:
            raise ValueError(
                f"The size of {name} is {size:,} and the limit is {limit:,}. Split the request, or "
                f"raise the node's {parameter}."
            )

    def _decoder(self, request: Any) -> SparseDecoder:
        nonnegative = request.nonnegative or self._settings.nonnegative
        size, rows = len(request.matrix), request.rows
        if not size:
            if not self._own:
                raise ValueError(
                    "There is no matrix. Put one in the request, or set the node's `matrix`."
                )
            return self._own[nonnegative]
        self._check_size("matrix", size, "max_values")
        if not rows or size % rows:
            raise ValueError(
                f"matrix has {size} values, which do not fill {rows} rows. Set `rows` to the "
                "number of measurements."
            )
        matrix = np.asarray(request.matrix).reshape(rows, -1)
        if self._latest.nonnegative != nonnegative or not np.array_equal(
            self._latest.matrix, matrix
        ):
            self._latest = SparseDecoder(matrix, nonnegative, self._general)
        return self._latest

    def _answer(self, request: Any, response: Any) -> None:
        settings, batch = self._settings, request.batch or 1
        deadline = perf_counter() + settings.max_budget
        check_amount("budget", request.budget, "a number of seconds")
        self._check_size("the batch", batch, "max_batch")
        self._check_size("y", len(request.y), "max_values")
        decoder = self._decoder(request)
        m, n = decoder.matrix.shape
        if len(request.y) != batch * m:
            raise ValueError(
                f"y has {len(request.y)} values; a batch of {batch} for a matrix of {m} rows needs "
                f"{batch * m}. For several vectors, set `batch`."
            )
        self._check_size("x", batch * n, "max_values")
        wanted, share = request.budget or settings.budget, max(deadline - perf_counter(), 0) / batch
        vectors = np.asarray(request.y).reshape(batch, m)
        results = decoder.decode_rows(vectors, min(wanted, share), request.noise)
        x = results.x
        response.success = True
        if share < wanted:
            response.message = f"max_budget cut the budget to {share:.3g} s for each vector."
        response.x = array.array("d", x.tobytes())
        response.support = array.array("I", np.flatnonzero(x).tolist())
        response.residual = array.array("d", results.residual.tobytes())
        response.certified = results.certified.tolist()


def main() -> int:
    use_large_messages()
    return spin.run(SparseNode)
