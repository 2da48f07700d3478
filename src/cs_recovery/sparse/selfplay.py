"""Self-play: games with tree search, turned into training samples."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cs_recovery.sparse.arrays import Floats
from cs_recovery.sparse.game import Game
from cs_recovery.sparse.gradients import Batch
from cs_recovery.sparse.network import Network

GAMES_PER_JOB = 25
LARGEST_DRAWN = (40, 160)


@dataclass(frozen=True)
class Job:
    """Everything that some games depend on, so that any worker gives the same samples."""

    network: Network
    games: int
    position: tuple[int, int]  # The iteration, and the first game's number within it.


def draw_signal(random: np.random.Generator, n: int, k: int, nonnegative: bool) -> Floats:
    """k nonzeros at random places, from U[0, 1] or else N(0, 1)."""
    x = np.zeros(n)
    x[random.permutation(n)[:k]] = random.random(k) if nonnegative else random.standard_normal(k)
    return x


def is_recovered(estimate: Floats, x: Floats) -> bool:
    """The paper's test of success."""
    return bool(np.sum((estimate - x) ** 2) < 1e-3)


def joined(batches: Iterable[Batch]) -> Batch:
    return Batch(*(np.concatenate(parts) for parts in zip(*batches, strict=True)))


def _draw_matrix(random: np.random.Generator) -> Floats:
    m = int(5 * (LARGEST_DRAWN[0] / 5) ** (random.random() ** 1.5))
    n = min(int(m * 1.6 * 10 ** random.random()), LARGEST_DRAWN[1])
    return random.standard_normal((m, n))


def play_games(job: Job) -> tuple[Batch, int]:
    """The states that the games went through, and the number of games that found the true x."""
    recipe = job.network.recipe
    random = np.random.default_rng((recipe.seed, *job.position, 1))
    matrix = _draw_matrix(random) if job.network.matrix is None else job.network.matrix
    game, n = Game(matrix, job.network), matrix.shape[1]
    batches, solved = [], 0
    for _ in range(job.games):
        k = int(random.integers(1, max(min(game.rows, n), 2)))
        x = draw_signal(random, n, k, recipe.nonnegative)
        game.start(matrix @ x)
        # The column network serves `decode`, which is never told the sparsity.
        rules = game.rules(game.rows if recipe.per_column else k, recipe.depth)
        record = game.search(rules, recipe.simulations)
        solved += is_recovered(game.solution(record.depth), x)

        moves = len(record.visits)
        legal = np.ones((moves, n + 1), bool)
        for move, column in enumerate(game.chosen(record.depth)[:moves]):
            legal[move + 1 :, column] = False
        policies = record.visits / record.visits.sum(axis=1, keepdims=True)
        if recipe.hindsight:
            missing = legal * np.append(np.abs(x), 0.0)
            # Once the missing columns no longer fit, no move is better than another.
            winnable = np.count_nonzero(missing, axis=1) <= rules.max_columns - np.arange(moves)
            truth = missing * (winnable / np.maximum(missing.sum(axis=1), 1e-12))[:, None]
            policies += recipe.hindsight * (truth - policies)
        rewards = np.full(moves, record.reward, np.float32)
        batches.append(Batch(record.features, policies, rewards, legal))
    return joined(batches), solved
