"""Decoding without noise where A has dependent columns: the policy, then the walk over bases."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from cs_recovery.sparse import pacing
from cs_recovery.sparse.arrays import Floats
from cs_recovery.sparse.certificate import EXACT, Estimate, Fit, Judge, grid_step
from cs_recovery.sparse.game import Game
from cs_recovery.sparse.matrix import Frame, has_pattern
from cs_recovery.sparse.tree import Rules
from cs_recovery.sparse.walk import Walk

_POLISH_COLUMNS = 3
_SECOND_STEPS = 20  # For each row of A.


class ExactSearch:
    def __init__(
        self, matrix: Floats, frame: Frame, game: Game, nonnegative: bool, learned: bool, seed: int
    ) -> None:
        self._frame, self._game, self._learned = frame, game, learned
        self._rank, self._work = len(frame.matrix), matrix.size
        self._patterned = has_pattern(matrix)
        self._judge = Judge(frame.matrix, matrix, nonnegative)
        self._walk = Walk(frame.matrix, nonnegative, seed)

    def solve(self, y: Floats, deadline: float) -> Estimate:
        frame, game, walk = self._frame, self._game, self._walk
        target = frame.transform @ y
        length = math.hypot(*target.tolist())
        if length == 0:
            return Estimate(np.zeros(len(frame.units)))
        target /= length
        grid = grid_step(y)
        game.start(y)
        depth = game.follow_until(deadline, self._rank, EXACT**2, self._learned)
        best = self._policy_fit(target, depth, grid)
        basis = None
        if not (best and best.convincing) and pacing.can_launch(deadline, self._work):
            walk.start(target, game.chosen(depth))
            for fit in self._walk_fits(target, grid, deadline):
                best = _better(best, fit)
                if best and best.convincing:
                    break
            basis = walk.cheapest
        if not best:
            return Estimate(frame.signal(*basis) * length if basis else game.solution(depth))
        convincing = unique = best.convincing
        if unique and self._patterned and 2 * len(best.columns) > self._rank:
            best, unique = self._second_look(target, best, grid, deadline)
        unique = unique and self._judge.is_unique(target, best)
        return Estimate(frame.signal(best.columns, best.values * length), convincing, unique)

    def _walk_fits(
        self, target: Floats, grid: float, deadline: float, most_steps: float = math.inf
    ) -> Iterator[Fit]:
        """The exact fits that a started walk comes upon."""
        walk = self._walk
        while True:
            for steps in pacing.chunks(deadline, self._work):
                if found := walk.advance(int(min(steps, most_steps - walk.steps))):
                    break
                if walk.steps >= most_steps:
                    return
            if not found:
                return
            tested = self._work + walk.supports_tested
            if fit := self._judge.fit(target, *walk.fit, tested, grid):
                yield fit
            if pacing.clock() > deadline:
                return

    def _second_look(
        self, target: Floats, best: Fit, grid: float, deadline: float
    ) -> tuple[Fit, bool]:
        """The sparsest fit after another short walk, and whether it still stands alone.

        On a symmetric matrix, equal amplitudes give exact fits by many columns that are no chance
        and yet not the sparsest.
        """
        if not pacing.can_launch(deadline, self._work):
            return best, False
        self._walk.start(target, np.empty(0, np.int64))
        alone = True
        for fit in self._walk_fits(target, grid, deadline, _SECOND_STEPS * self._rank):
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
            return self._judge.fit(target, chosen, values, self._work, grid)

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
