"""The decoder: a learned policy first, then search for as long as the budget lasts."""

from __future__ import annotations

import math
import numbers
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cs_recovery.sparse import pacing
from cs_recovery.sparse.certificate import EXACT, Fit, Judge, grid_step
from cs_recovery.sparse.compiled import Floats
from cs_recovery.sparse.game import Game
from cs_recovery.sparse.inverse import Inverse
from cs_recovery.sparse.matrix import (
    checked_matrix,
    has_pattern,
    real_array,
    unconverted,
    white_frame,
)
from cs_recovery.sparse.network import Network, general_network
from cs_recovery.sparse.results import Decoded, DecodedBatch
from cs_recovery.sparse.sampler import Sampler
from cs_recovery.sparse.tree import Rules
from cs_recovery.sparse.walk import Walk
from cs_recovery.storage import StrPath

_LEAST_NOISE = 1e-4  # Relative to y. Below it the sampler's table would lose too many digits.
_POLISH_COLUMNS = 3
_SECOND_STEPS = 20  # For each row of A.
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
        self._patterned = has_pattern(matrix)
        self._solver: Walk | Inverse
        if self._rank < np.count_nonzero(matrix.any(axis=0)):
            self._solver = Walk(frame.matrix, nonnegative, seed)
            self._solver.advance(0)
        else:
            self._solver = Inverse(matrix, frame)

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
            x, unique = self._decode_exact(y, deadline)
        if self.nonnegative:
            np.maximum(x, 0.0, out=x)
        support = x.nonzero()[0]
        error = y - self.matrix @ x
        residual = math.sqrt(error @ error)
        if len(support) and not 0 < float(np.abs(x).max()) * size < math.inf:
            raise ValueError("x is too large or too small for floating point. Rescale A or y.")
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
        frame, game, walk = self._frame, self._game, self._solver
        if isinstance(walk, Inverse):
            return walk.solve(y, deadline)
        target = frame.transform @ y
        length = math.hypot(*target.tolist())
        if length == 0:
            return np.zeros(len(frame.units)), False
        target /= length
        grid = grid_step(y)
        game.start(y)
        depth = self._follow_policy(EXACT**2, deadline)
        best = self._policy_fit(target, depth, grid)
        basis = None
        if not (best and best.convincing) and self._has_time_to_search(deadline):
            walk.start(target, game.chosen(depth))
            for fit in self._walk_fits(walk, target, grid, deadline):
                best = _better(best, fit)
                if best and best.convincing:
                    break
            basis = walk.cheapest
        if not best:
            return (frame.signal(*basis) * length if basis else game.solution(depth)), False
        unique = best.convincing
        if unique and self._patterned and 2 * len(best.columns) > self._rank:
            best, unique = self._second_look(walk, target, best, grid, deadline)
        unique = unique and self._judge.is_unique(target, best)
        return frame.signal(best.columns, best.values * length), unique

    def _walk_fits(
        self, walk: Walk, target: Floats, grid: float, deadline: float, most_steps: float = math.inf
    ) -> Iterator[Fit]:
        """The exact fits that a started walk comes upon."""
        while True:
            for steps in pacing.chunks(deadline, self.matrix.size):
                if found := walk.advance(int(min(steps, most_steps - walk.steps))):
                    break
                if walk.steps >= most_steps:
                    return
            if not found:
                return
            tested = self.matrix.size + walk.supports_tested
            if fit := self._judge.fit(target, *walk.fit, tested, grid):
                yield fit
            if pacing.clock() > deadline:
                return

    def _second_look(
        self, walk: Walk, target: Floats, best: Fit, grid: float, deadline: float
    ) -> tuple[Fit, bool]:
        """The sparsest fit after another short walk, and whether it still stands alone.

        On a symmetric matrix, equal amplitudes give exact fits by many columns that are no chance
        and yet not the sparsest.
        """
        if not self._has_time_to_search(deadline):
            return best, False
        walk.start(target, np.empty(0, np.int64))
        alone = True
        for fit in self._walk_fits(walk, target, grid, deadline, _SECOND_STEPS * self._rank):
            if fit.residual > 10 * best.residual + 1e-12 or len(fit.columns) > len(best.columns):
                continue
            if len(fit.columns) < len(best.columns):
                best, alone = fit, fit.convincing
            elif set(fit.columns) != set(best.columns):
                alone = False
            if 2 * len(best.columns) <= self._rank:
                break
        return best, alone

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
