"""The decoder: a learned policy first, then search for as long as the budget lasts."""

from __future__ import annotations

import math
import numbers
import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cs_recovery.sparse import pacing
from cs_recovery.sparse.arrays import Floats
from cs_recovery.sparse.certificate import EXACT, Estimate
from cs_recovery.sparse.exact import ExactSearch
from cs_recovery.sparse.game import Game
from cs_recovery.sparse.inverse import Inverse
from cs_recovery.sparse.matrix import (
    checked_matrix,
    coarse_frame,
    real_array,
    unconverted,
    white_frame,
)
from cs_recovery.sparse.network import Network, general_network
from cs_recovery.sparse.results import Decoded, DecodedBatch
from cs_recovery.sparse.sampler import Sampler
from cs_recovery.storage import StrPath

_LEAST_NOISE = 1e-4  # Relative to y. Below it the sampler's table would lose too many digits.
_UNROUNDED = 1e-13
# Seconds kept back for the sampler's estimate, and more for each column.
_AVERAGING_TIME, _COLUMN_TIME = 5e-5, 3e-8


def check_amount(name: str, value: Any, meaning: str) -> None:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} is {value!r}; it must be {meaning}, finite and not negative.")


class SparseDecoder:
    """Finds the x with few nonzeros for which y = Ax.

    `network` is a trained decoder: a file, or the name of a shipped one. By default it is the
    shipped network that suits any matrix. With `learned=False`, a greedy rule takes its place.
    Making a decoder factors A and loads the compiled code, so that `decode` waits for neither.
    """

    def __init__(
        self,
        A: ArrayLike,
        nonnegative: bool = False,
        network: Network | StrPath | None = None,
        *,
        learned: bool = True,
        seed: int = 0,
    ) -> None:
        self.matrix = matrix = checked_matrix(A)
        matrix.flags.writeable = False
        self.nonnegative = nonnegative = bool(nonnegative)
        if network is None:
            network = general_network(nonnegative)
        self.network = network if isinstance(network, Network) else Network.load(network)
        self.network.check_matrix(matrix)
        self._seed, self._learned = seed, learned
        self._lock = threading.Lock()  # The searches work in place.
        self._frame = frame = white_frame(matrix)
        self._rank = len(frame.matrix)
        self._game = Game(matrix, self.network, frame)
        self._noise_gain = math.hypot(*np.hypot.reduce(self._game.frame.transform, initial=0.0))
        self._sampler = Sampler(matrix * frame.units, self._rank, nonnegative, seed)
        self._solver: ExactSearch | Inverse
        if self._rank < np.count_nonzero(matrix.any(axis=0)):
            self._solver = ExactSearch(matrix, frame, self._game, nonnegative, learned, seed)
        else:
            self._solver = Inverse(matrix, frame)
        self._coarse = None
        if coarse := coarse_frame(matrix, frame):
            game = Game(matrix, general_network(nonnegative), coarse)
            self._coarse = ExactSearch(matrix, coarse, game, nonnegative, learned, seed)

    def __getstate__(self) -> dict[str, Any]:
        arguments = {"nonnegative": self.nonnegative, "learned": self._learned, "seed": self._seed}
        return {"A": self.matrix, "network": self.network, **arguments}

    def __setstate__(self, arguments: dict[str, Any]) -> None:
        SparseDecoder.__init__(self, **arguments)

    def decode(
        self, y: ArrayLike, budget: float = 0.01, noise: float = 0.0
    ) -> Decoded | DecodedBatch:
        """Decode y of shape (m,), or each row of y of shape (batch, m).

        `budget` is the seconds that each vector may take. `noise` is the standard deviation of the
        error in each measurement.
        """
        results = self.decode_rows(y, budget, noise)
        return results[0] if np.ndim(y) == 1 else results

    def decode_rows(self, y: ArrayLike, budget: float = 0.01, noise: float = 0.0) -> DecodedBatch:
        """As `decode`, but the result is a batch even for one vector."""
        started, results = pacing.clock(), DecodedBatch()
        check_amount("budget", budget, "a number of seconds")
        check_amount("noise", noise, "one standard deviation")
        with self._lock:
            for vector in np.atleast_2d(self._checked(y, most_dimensions=2)):
                results.append(self._decode(vector, started + float(budget), float(noise)))
                started = pacing.clock()
        return results

    def play(
        self, y: ArrayLike, sparsity: int | None = None, simulations: int = 0, depth: int = 0
    ) -> Floats:
        """The paper's decoder: x as the network chooses it, one column after another.

        Each choice follows `simulations` of tree search, or the policy alone if that is 0. Play
        ends on a fit, on the stop action or at `sparsity` columns. With a `depth`, which counts
        the root, a greedy rule chooses every column after the first `depth - 1`.
        """
        game = self._game
        most = game.rows if sparsity is None else sparsity
        for name, value in (("sparsity", most), ("simulations", simulations), ("depth", depth)):
            if not isinstance(value, int | np.integer) or value < 0:
                raise ValueError(f"{name} is {value!r}; it must be a whole number, not negative.")
        vector = self._checked(y, most_dimensions=1)
        with self._lock:
            game.start(vector)
            rules = game.rules(int(most), min(int(depth), game.rows + 1) if self._learned else 1)
            if simulations:
                return game.solution(game.search(rules, int(simulations)).depth)
            return game.solution(game.follow(rules, 0, game.rows))

    def _checked(self, y: ArrayLike, most_dimensions: int) -> Floats:
        vectors, m = unconverted(y, "y"), len(self.matrix)
        if not 1 <= vectors.ndim <= most_dimensions or vectors.shape[-1] != m or not vectors.size:
            batch = f", or (batch, {m}) with one vector in each row" * (most_dimensions == 2)
            raise ValueError(
                f"y has shape {vectors.shape} but A has {m} rows. It must be ({m},){batch}."
            )
        return real_array(vectors, "y")

    def _decode(self, y: Floats, deadline: float, noise: float) -> Decoded:
        size = float(np.abs(y).max())
        if size == 0:
            return Decoded(np.zeros(self.matrix.shape[1]), np.empty(0, np.int64), 0.0, not noise)
        y = y / size
        length = math.sqrt(y @ y)
        typical, noise = length / math.sqrt(len(y)), min(noise / size, 1e6)
        if noise > EXACT * typical:
            x, unique = self._decode_noisy(y, max(noise, _LEAST_NOISE * typical), deadline), False
        else:
            x, _, unique = self._decode_exact(y, deadline)
        if self.nonnegative:
            np.maximum(x, 0.0, out=x)
        support = x.nonzero()[0]
        error = y - self.matrix @ x
        residual = math.sqrt(error @ error)
        if len(support) and not 0 < float(np.abs(x).max()) * size < math.inf:
            raise ValueError("x is too large or too small for floating point. Rescale A or y.")
        return Decoded(x * size, support, residual * size, unique and residual < EXACT * length)

    def _decode_noisy(self, y: Floats, noise: float, deadline: float) -> Floats:
        game = self._game
        game.start(y)
        epsilon = min(noise * self._noise_gain / game.length, 1.0) ** 2
        depth = game.follow_until(deadline, self._rank, epsilon, self._learned)
        estimate = None
        deadline -= _COLUMN_TIME * self.matrix.shape[1]
        if pacing.can_launch(deadline, self.matrix.size):
            self._sampler.start(y, noise, game.chosen(depth))
            for steps in pacing.chunks(deadline - _AVERAGING_TIME, self.matrix.size):
                self._sampler.advance(steps)
            estimate = self._sampler.estimate
        return game.solution(depth) if estimate is None else estimate * self._frame.units

    def _decode_exact(self, y: Floats, deadline: float) -> Estimate:
        """An ill-conditioned A magnifies the rounding of y, which the coarse search cannot see."""
        if self._coarse is None:
            return self._solver.solve(y, deadline)
        fine = self._solver.solve(y, (pacing.clock() + deadline) / 2)
        if fine.unique and (isinstance(self._solver, Inverse) or self._is_unrounded(y, fine.x)):
            return fine
        if pacing.can_launch(deadline, self.matrix.size):
            coarse = self._coarse.solve(y, deadline)
            beaten = fine.convincing and np.count_nonzero(fine.x) < np.count_nonzero(coarse.x)
            fits = np.linalg.norm(y - self.matrix @ coarse.x) < EXACT * np.linalg.norm(y)
            if coarse.convincing and fits and not beaten:
                return coarse
        return Estimate(fine.x)

    def _is_unrounded(self, y: Floats, x: Floats) -> bool:
        """Whether the columns of x fit y to the last digits, which rounded data cannot do."""
        factors: Any = np.linalg.qr(np.column_stack([self.matrix[:, x != 0], y]), mode="r")
        return bool(abs(factors[-1, -1]) < _UNROUNDED * np.linalg.norm(y))
