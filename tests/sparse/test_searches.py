"""The two searches, run for a number of steps, against plain linear algebra."""

import numpy as np
import pytest

from cs_recovery.sparse.sampler import Sampler
from cs_recovery.sparse.selfplay import draw_signal
from cs_recovery.sparse.walk import Walk


def test_one_probe_finds_two_missing_columns():
    A = np.random.default_rng(0).standard_normal((10, 100))
    x = np.zeros(100)
    x[:7], x[50], x[70] = 1.0, 0.001, -0.002
    walk = Walk(A, False, seed=0)
    walk.start(A @ x, np.arange(10))
    assert not walk.advance(10)  # It loads the basis.
    assert walk.advance(1)
    columns, values = walk.fit
    np.testing.assert_allclose(values, x[columns], atol=1e-9)
    assert {50, 70} < set(columns)


def test_the_walk_reaches_a_feasible_basis_and_keeps_its_accuracy():
    random = np.random.default_rng(0)
    A = random.standard_normal((20, 80))
    y = A @ random.random(80)
    walk = Walk(A, True, seed=0)
    walk.start(y / np.linalg.norm(y), np.arange(3))
    assert walk.cheapest is None
    for _ in range(10):
        walk.advance(2000)
    columns, values = walk.cheapest
    assert values.min() >= 0
    np.testing.assert_allclose(A[:, columns] @ values, y / np.linalg.norm(y), atol=1e-9)


@pytest.mark.parametrize(("nonnegative", "k"), [(True, 8), (False, 6)])
def test_the_sampler_finds_noisy_supports_from_a_wrong_start(nonnegative, k):
    random = np.random.default_rng(0)
    A, found = random.standard_normal((15, 50)), 0
    sampler = Sampler(A, 15, nonnegative, seed=0)
    for _ in range(10):
        x = draw_signal(random, 50, k, nonnegative)
        y = A @ x + 0.005 * random.standard_normal(15)
        sampler.start(y, 0.005, np.arange(12))
        sampler.advance(5000)
        support = np.flatnonzero(sampler.estimate)
        fitted = np.linalg.lstsq(A[:, support], y, rcond=None)[0]
        np.testing.assert_allclose(sampler.estimate[support], fitted, atol=0.03)
        found += np.linalg.norm(sampler.estimate - x) < 0.05 * np.linalg.norm(x)
    assert found >= 9
