"""One matrix and one network, set up to play the game of choosing columns."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cs_recovery.sparse import pacing, tree
from cs_recovery.sparse.arrays import Floats, Indices, Singles
from cs_recovery.sparse.board import CENTROID, COEFFICIENTS, CORRELATION, Board
from cs_recovery.sparse.compiled import aligned_zeros, padded_width
from cs_recovery.sparse.matrix import Frame, unit_frame, white_frame
from cs_recovery.sparse.network import Network
from cs_recovery.sparse.policy import COLUMN_FEATURES, Brain
from cs_recovery.sparse.tree import Rules

_MAX_GRAM_WIDTH = 2100
_MAX_TREE_EDGES = 1 << 26
_MAX_TABLE_ENTRIES = 1 << 27


class Record(NamedTuple):
    """A game played with tree search."""

    features: Singles  # (moves, features, n)
    visits: Singles  # (moves, n + 1)
    depth: int
    reward: float


def check_tree_size(m: int, n: int, simulations: int) -> None:
    if m * m * n > _MAX_TABLE_ENTRIES:
        raise ValueError(
            f"A {m}x{n} matrix is too large for tree search, and so for training. "
            "Use `decode`, whose shipped network needs neither."
        )
    most = _MAX_TREE_EDGES // (m * (n + 1))
    if not 1 <= simulations <= most:
        raise ValueError(
            f"{simulations} simulations were asked for; a {m}x{n} matrix allows 1 to {most}."
        )


class Game:
    def __init__(self, matrix: Floats, network: Network, white: Frame | None = None) -> None:
        self._recipe = recipe = network.recipe
        self.frame = (white or white_frame(matrix)) if recipe.per_column else unit_frame(matrix)
        self.rows, n = self.frame.matrix.shape
        width = padded_width(n + 1)  # y is the last column.
        padded = np.zeros((self.rows, width))
        padded[:, :n] = self.frame.matrix
        self._centroid = padded.sum(axis=1)
        self._opening = np.stack([np.zeros(width), (padded**2).sum(0), self._centroid @ padded])
        self._board = Board(
            padded,
            padded.T @ padded if width <= _MAX_GRAM_WIDTH else np.empty((0, width)),
            aligned_zeros((1, COEFFICIENTS + self.rows, width)),
            np.zeros(self.rows, np.int64),
            np.empty(self.rows),
            n,
        )
        first, second, *head = network.layers
        self._brain = Brain(
            first,
            second,
            head[0] if head else np.empty((0, 0), np.float32),
            recipe.nonnegative,
            aligned_zeros((COLUMN_FEATURES if head else 2, width), np.float32),
            aligned_zeros((2, len(first), width) if head else (1, 1, first.shape[1]), np.float32),
            aligned_zeros((1, padded_width(width + 1)), np.float32),
        )
        self._tree: tree.Tree | None = None
        self.length = 0.0
        self.follow(Rules(0, 0.0, 0), 0, 0)  # Loads the compiled code.

    def start(self, y: Floats) -> None:
        """Begin a game on `y`. It is played on `y / length`, so that scale does not matter."""
        target = self.frame.transform @ y
        self.length = math.hypot(*target.tolist()) or 1.0
        target /= self.length
        state = self._board.tables[0]
        state[:COEFFICIENTS] = self._opening
        np.dot(target, self._board.matrix, out=state[CORRELATION])
        state[CORRELATION, -1] = target @ target
        state[CENTROID, -1] = target @ self._centroid

    def rules(self, max_columns: int, depth: int = 0) -> Rules:
        """The network's own rules for the game just started. `depth` is as in `Recipe`."""
        recipe = self._recipe
        scale = 1.0 if recipe.per_column else self.length  # The paper's epsilon is absolute.
        return Rules(
            max_columns=min(max_columns, self.rows),
            epsilon=min(recipe.epsilon / max(scale * scale, 1e-30), 0.5),
            guided_columns=depth - 1 if depth else self.rows,
            alpha=recipe.alpha,
            gamma=recipe.gamma,
            c_puct=recipe.c_puct,
            optimistic=not recipe.per_column,
        )

    def follow(self, rules: Rules, depth: int, until: int) -> int:
        return tree.follow(self._board, self._brain, rules, depth, until)

    def follow_until(self, deadline: float, most: int, epsilon: float, learned: bool) -> int:
        """Play a started game, never stopping by choice, until it is over or the time is up."""
        rules, depth = Rules(most, epsilon, most if learned else 0, may_stop=False), 0
        for steps in pacing.chunks(deadline, self.frame.matrix.size):
            until = depth + steps
            depth = self.follow(rules, depth, until)
            if depth < until:
                break
        return depth

    def search(self, rules: Rules, simulations: int) -> Record:
        n = self._board.size
        nodes = self._reserve(simulations)
        features = np.empty((self.rows, len(self._brain.features), n), np.float32)
        visits = np.empty((self.rows, n + 1), np.float32)
        moves, depth, reward = tree.search(
            self._board, self._brain, rules, nodes, simulations, features, visits
        )
        return Record(features[:moves], visits[:moves], depth, reward)

    def _reserve(self, simulations: int) -> tree.Tree:
        nodes, n = simulations * self.rows + 1, self._board.size
        check_tree_size(self.rows, n, simulations)
        if self._tree is None or len(self._tree.values) < nodes:
            # A search returns to earlier states, so it keeps a table for every depth.
            tables = aligned_zeros((self.rows + 1, *self._board.tables.shape[1:]))
            tables[0] = self._board.tables[0]
            self._board = self._board._replace(tables=tables)
            self._tree = tree.Tree(
                np.empty((nodes, n + 1), np.int64),
                np.empty((nodes, 3, n + 1), np.float32),
                np.empty(nodes),
                np.empty(nodes, np.int64),
                np.empty((self.rows + 1, 2), np.int64),
            )
        return self._tree

    def unexplained(self, depth: int) -> float:
        """The squared residual, relative to y's."""
        return self._state(depth)[CORRELATION, -1]

    def _state(self, depth: int) -> Floats:
        return self._board.tables[min(depth, len(self._board.tables) - 1)]

    def coefficients(self, depth: int) -> Floats:
        return self._state(depth)[COEFFICIENTS : COEFFICIENTS + depth, -1]

    def chosen(self, depth: int) -> Indices:
        return self._board.chosen[:depth]

    def solution(self, depth: int) -> Floats:
        """The least-squares x on the first `depth` columns chosen."""
        return self.frame.signal(self.chosen(depth), self.coefficients(depth) * self.length)
