from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from cs_recovery.sparse import SparseDecoder
from cs_recovery.sparse.presets import PRESETS, Recipe
from cs_recovery.sparse.selfplay import draw_signal, is_recovered
from cs_recovery.sparse.training import Trainer, preset_matrix
from cs_recovery.workers import worker_pool

A = preset_matrix((5, 10))
SHORT = Recipe(iterations=3, games=60, simulations=20)
GENERAL = replace(PRESETS["any-nonnegative"].recipe, iterations=3, games=50)


def trained(recipe, matrix, checkpoint, map_jobs=map):
    trainer = Trainer(recipe, matrix, checkpoint)
    list(trainer.run(map_jobs))
    return trainer.network


def assert_same(one, other):
    assert all(map(np.array_equal, one.layers, other.layers))


@pytest.mark.parametrize(
    ("recipe", "matrix"),
    [(Recipe(iterations=8, games=200, simulations=60), A), (replace(GENERAL, games=400), None)],
)
def test_self_play_improves_the_policy(tmp_path, recipe, matrix):
    def rate(network):
        decoder, random = SparseDecoder(A, True, network), np.random.default_rng(0)
        xs = [draw_signal(random, 10, 2, True) for _ in range(100)]
        return np.mean([is_recovered(decoder.play(A @ x, 2), x) for x in xs])

    before = rate(Trainer(recipe, matrix, tmp_path / "unused").network)
    assert rate(trained(recipe, matrix, tmp_path / "checkpoint")) > before + 0.25


@pytest.mark.parametrize(("recipe", "matrix"), [(SHORT, A), (GENERAL, None)])
def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, recipe, matrix):
    list(islice(Trainer(recipe, matrix, tmp_path / "broken").run(), 2))
    assert Trainer(recipe, matrix, tmp_path / "broken").iteration == 2
    assert_same(*(trained(recipe, matrix, tmp_path / name) for name in ("broken", "whole")))


def test_the_number_of_workers_does_not_change_the_result(tmp_path):
    alone = trained(SHORT, A, tmp_path / "alone")
    with worker_pool(2) as map_jobs:
        assert_same(alone, trained(SHORT, A, tmp_path / "pooled", map_jobs))


def test_a_checkpoint_of_another_run_is_refused(tmp_path):
    trained(SHORT, A, tmp_path / "checkpoint")
    for recipe, matrix in ((replace(SHORT, seed=1), A), (SHORT, 2 * A)):
        with pytest.raises(ValueError, match="other settings or another matrix"):
            Trainer(recipe, matrix, tmp_path / "checkpoint")


@pytest.mark.parametrize(
    ("changes", "matrix", "cause"),
    [
        ({"depth": 1}, A, "counts the root"),
        ({}, np.ones((600, 600)), "too large for tree search"),
        ({}, None, "needs a matrix"),
        ({"simulations": 10**6}, np.ones((50, 100)), "simulations"),
        ({"games": 10**6}, np.ones((50, 100)), "memory"),
    ],
)
def test_impossible_training_is_refused_at_once(tmp_path, changes, matrix, cause):
    with pytest.raises(ValueError, match=cause):
        Trainer(replace(SHORT, **changes), matrix, tmp_path / "checkpoint")
