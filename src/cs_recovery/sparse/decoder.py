"""The decoder: a learned policy first, then search for as long as the budget lasts."""

from __future__ import annotations

import math
import numbers
import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cs_recovery.sparse import pacing
from cs_recovery.sparse.certificate import EXACT, Fit, Judge, grid_step
from cs_recovery.sparse.compiled import Floats
from cs_recovery.sparse.game import Game
from cs_recovery.sparse.matrix import checked_matrix, real_array, white_frame
from cs_recovery.sparse.network import Network, general_network
from cs_recovery.sparse.results import Decoded, DecodedBatch
from cs_recovery.sparse.sampler import Sampler
from cs_recovery.sparse.tree import Rules
from cs_recovery.sparse.walk import Walk
from cs_recovery.storage import StrPath

_LEAST_NOISE = 1e-4  # Relative to y. Below it the sampler's table would lose too many digits.
_POLISH_COLUMNS = 3
_LAUNCH_TIME = 5e-9  # Seconds for each entry of A, before a search can first be stopped.
_AVERAGING_TIME = 5e-5  # Seconds kept back for the sampler's estimate.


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
        self._judge = Judge(frame.matrix, nonnegative)
        self._sampler = Sampler(matrix * frame.units, self._rank, nonnegative, seed)
        self._sampler.advance(0)
        self._game.follow(Rules(0, 0.0, 0), 0, 0)
        self._walk = None
        if self._rank < np.count_nonzero(matrix.any(axis=0)):
            self._walk = Walk(frame.matrix, nonnegative, seed)
            self._walk.advance(0)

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
        for name, value in (("sparsity", sparsity), ("simulations", simulations), ("depth", depth)):
            if value is not None and (not isinstance(value, int | np.integer) or value < 0):
                raise ValueError(f"{name} is {value!r}; it must be a whole number, not negative.")
        vector, game = self._checked(y, most_dimensions=1), self._game
        with self._lock:
            game.start(vector)
            most = game.rows if sparsity is None else int(sparsity)
            rules = game.rules(most, int(depth) if self._learned else 1)
            if simulations:
                return game.solution(game.search(rules, int(simulations)).depth)
            return game.solution(game.follow(rules, 0, game.rows))

    def _checked(self, y: ArrayLike, most_dimensions: int) -> Floats:
        vectors, m = real_array(y, "y"), len(self.matrix)
        if not 1 <= vectors.ndim <= most_dimensions or vectors.shape[-1] != m or not vectors.size:
            batch = f", or (batch, {m}) with one vector in each row" * (most_dimensions == 2)
            raise ValueError(
                f"y has shape {vectors.shape} but A has {m} rows. It must be ({m},){batch}."
            )
        return vectors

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
            x, unique = self._decode_exact(y, deadline)
        if self.nonnegative:
            np.maximum(x, 0.0, out=x)
        support = x.nonzero()[0]
        error = y - self.matrix @ x
        residual = math.sqrt(error @ error)
        if math.isinf(float(np.abs(x).max()) * size):
            raise ValueError("x is too large for floating point. Rescale A or y.")
        return Decoded(x * size, support, residual * size, unique and residual < EXACT * length)

    def _follow_policy(self, epsilon: float, deadline: float) -> int:
        game, depth = self._game, 0
        rules = Rules(self._rank, epsilon, self._rank if self._learned else 0, may_stop=False)
        for steps in pacing.chunks(deadline, self.matrix.size):
            until = depth + steps
            depth = game.follow(rules, depth, until)
            if depth < until:
                break
        return depth

    def _has_time_to_search(self, deadline: float) -> bool:
        return pacing.clock() + _LAUNCH_TIME * self.matrix.size < deadline

    def _decode_noisy(self, y: Floats, noise: float, deadline: float) -> Floats:
        game = self._game
        game.start(y)
        depth = self._follow_policy(min(noise * self._noise_gain / game.length, 1.0) ** 2, deadline)
        estimate = None
        if self._has_time_to_search(deadline):
            self._sampler.start(y, noise, game.chosen(depth))
            for steps in pacing.chunks(deadline - _AVERAGING_TIME, self.matrix.size):
                self._sampler.advance(steps)
            estimate = self._sampler.estimate
        return game.solution(depth) if estimate is None else estimate * self._frame.units

    def _decode_exact(self, y: Floats, deadline: float) -> tuple[Floats, bool]:
        """An estimate, and whether it is the unique sparsest fit to the part of y that A spans."""
        frame, game, walk = self._frame, self._game, self._walk
        target = frame.transform @ y
        length = math.hypot(*target.tolist())
        if walk is None or length == 0:  # Nothing to search: the least-squares x is the only one.
            n = self.matrix.shape[1]
            return frame.signal(np.arange(n), target @ frame.matrix * (self._rank / n)), not walk
        target /= length
        grid = grid_step(y)
        game.start(y)
        depth = self._follow_policy(EXACT**2, deadline)
        best = self._policy_fit(target, depth, grid)
        basis = None
        if not (best and best.convincing) and self._has_time_to_search(deadline):
            walk.start(target, game.chosen(depth))
            while any(map(walk.advance, pacing.chunks(deadline, self.matrix.size))):
                tested = self.matrix.size + walk.supports_tested
                best = _better(best, self._judge.fit(target, *walk.fit, tested, grid))
                if (best and best.convincing) or pacing.clock() > deadline:
                    break
            basis = walk.cheapest
        if best:
            unique = best.convincing and self._judge.is_unique(target, best)
            return frame.signal(best.columns, best.values * length), unique
        return (frame.signal(*basis) * length if basis else game.solution(depth)), False

    def _policy_fit(self, target: Floats, depth: int, grid: float) -> Fit | None:
        game = self._game

        def judged(depth: int) -> Fit | None:
            chosen, values = game.chosen(depth), game.coefficients(depth)
            return self._judge.fit(target, chosen, values, self.matrix.size, grid)

        # With all its columns the policy fits anything, so one of them must turn out needless.
        full = depth == self._rank
        if full and np.abs(game.coefficients(depth)).min() > 10 * EXACT:
            return None
        if not full and game.unexplained(depth) > EXACT**2:
            return None
        fit = judged(depth)
        if fit and fit.residual > 1e-12 and not full:  # A tiny entry of x may still be missing.
            further = game.follow(Rules(self._rank, -1.0, 0), depth, depth + _POLISH_COLUMNS)
            fit = _better(fit, judged(further))
        return fit


def _better(one: Fit | None, other: Fit | None) -> Fit | None:
    fits = (fit for fit in (one, other) if fit)
    return min(fits, key=lambda fit: (not fit.convincing, fit.log_chance), default=None)
