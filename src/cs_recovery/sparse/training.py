"""The training loop: self-play, a gradient update and a checkpoint, over and over."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cs_recovery.sparse.arrays import Floats, Singles
from cs_recovery.sparse.game import check_tree_size
from cs_recovery.sparse.gradients import Batch, loss_and_gradients
from cs_recovery.sparse.matrix import checked_matrix
from cs_recovery.sparse.network import Network, layer_shapes
from cs_recovery.sparse.presets import Recipe
from cs_recovery.sparse.selfplay import GAMES_PER_JOB, LARGEST_DRAWN, Job, joined, play_games
from cs_recovery.storage import StrPath, load_arrays, save_arrays
from cs_recovery.workers import MapJobs

_KIND, _VERSION = "sparse decoder checkpoint", 1
_BATCH = 64
_MAX_GRADIENT = 2.0
_MAX_SAMPLE_BYTES = 1 << 31


def preset_matrix(shape: tuple[int, int]) -> Floats:
    """The Gaussian matrix that the presets of this shape train for."""
    return np.random.default_rng(shape).standard_normal(shape)


class Trainer:
    """Trains for `matrix`, or across random matrices if it is None. Resumes from `checkpoint`."""

    def __init__(self, recipe: Recipe, matrix: ArrayLike | None, checkpoint: StrPath) -> None:
        if matrix is None and not recipe.per_column:
            raise ValueError("The paper's network needs a matrix. Give one, or use network=column.")
        self.recipe, self._checkpoint = recipe, Path(checkpoint)
        self._matrix = None if matrix is None else checked_matrix(matrix)
        m, n = LARGEST_DRAWN if self._matrix is None else self._matrix.shape
        check_tree_size(m, n, recipe.simulations)
        most_games = _MAX_SAMPLE_BYTES // (m * n * (40 if recipe.per_column else 8))
        if recipe.games > most_games:
            raise ValueError(
                f"The samples of {recipe.games} games on a {m}x{n} matrix would not fit in memory. "
                f"Use at most {most_games} games, and more iterations."
            )
        random = np.random.default_rng(recipe.seed)
        # For each layer: its weights, and Adam's running mean and mean square of their gradient.
        self._state = []
        for shape in layer_shapes(recipe.per_column, n):
            self._state.append(np.zeros((3, *shape), np.float32))
            self._state[-1][0] = random.normal(0, max(shape) ** -0.5, shape)
        self.iteration = self._steps = 0
        if self._checkpoint.exists():
            self._resume()

    @property
    def network(self) -> Network:
        layers = tuple(state[0].copy() for state in self._state)
        return Network(layers, self.recipe, self._matrix)

    def run(self, map_jobs: MapJobs = map) -> Iterator[float]:
        """Run the remaining iterations, yielding the share of games that each one solved."""
        recipe = self.recipe
        while self.iteration < recipe.iterations:
            network = self.network
            jobs = [
                Job(network, min(GAMES_PER_JOB, recipe.games - first), (self.iteration, first))
                for first in range(0, recipe.games, GAMES_PER_JOB)
            ]
            samples, solved = zip(*map_jobs(play_games, jobs), strict=True)
            # A batch has one matrix size.
            self._learn(list(samples) if self._matrix is None else [joined(samples)])
            self.iteration += 1
            self._save()
            yield sum(solved) / recipe.games

    def _learn(self, groups: list[Batch]) -> None:
        recipe = self.recipe
        random = np.random.default_rng((recipe.seed, self.iteration, 0, 2))
        decay = 0.5 + 0.5 * math.cos(math.pi * self.iteration / recipe.iterations)
        layers = [state[0] for state in self._state]
        for _ in range(recipe.epochs):
            batches = [
                (group, order[first : first + _BATCH])
                for group in groups
                for order in [random.permutation(len(group.rewards))]
                for first in range(0, len(order), _BATCH)
            ]
            for index in random.permutation(len(batches)):
                group, rows = batches[index]
                _, gradients = loss_and_gradients(layers, Batch(*(part[rows] for part in group)))
                self._adam_step(gradients, recipe.learning_rate * decay)

    def _adam_step(self, gradients: list[Singles], rate: float) -> None:
        self._steps += 1
        length = math.sqrt(sum(float(np.square(gradient).sum()) for gradient in gradients))
        scale = 1 / max(_BATCH, length / _MAX_GRADIENT)
        rate *= math.sqrt(1 - 0.999**self._steps) / (1 - 0.9**self._steps)
        for (weights, mean, square), summed in zip(self._state, gradients, strict=True):
            # The offset keeps a dead unit's averages from decaying into slow denormal numbers.
            gradient = np.multiply(summed, scale, order="C") + 1e-15
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient * gradient - square)
            weights -= rate * mean / (np.sqrt(square) + 1e-8)

    def _stored_matrix(self) -> Floats:
        return np.empty(0) if self._matrix is None else self._matrix

    def _save(self) -> None:
        arrays = {f"layer{index}": state for index, state in enumerate(self._state)}
        header = {"recipe": asdict(self.recipe), "iteration": self.iteration, "steps": self._steps}
        save_arrays(
            self._checkpoint, _KIND, _VERSION, header, {**arrays, "matrix": self._stored_matrix()}
        )

    def _resume(self) -> None:
        header, arrays = load_arrays(self._checkpoint, _KIND, _VERSION)
        if header.get("recipe") != asdict(self.recipe) or not np.array_equal(
            arrays.get("matrix", ()), self._stored_matrix()
        ):
            raise ValueError(
                f"{self._checkpoint} is from a run with other settings or another matrix. "
                "Repeat that run's command to resume it, or delete the file to start afresh."
            )
        try:
            self.iteration, self._steps = int(header["iteration"]), int(header["steps"])
            for index, state in enumerate(self._state):
                state[:] = arrays[f"layer{index}"].reshape(state.shape)
        except (KeyError, OverflowError, TypeError, ValueError) as error:
            raise ValueError(f"{self._checkpoint} is damaged ({error}). Delete it.") from error
