"""Budgets here are generous and the problems stop on an exact fit, so load changes no result."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cs_recovery import SparseDecoder
from cs_recovery.sparse import Network, pacing, sampler, tree, walk
from cs_recovery.sparse.selfplay import draw_signal

AMPLE = 60.0
seeds = st.integers(0, 10**6)


def problem(m, n, k, nonnegative=False, seed=0):
    random = np.random.default_rng(seed)
    return random.standard_normal((m, n)), draw_signal(random, n, k, nonnegative)


def assert_solved(result, x):
    assert result.certified
    assert result.support.tolist() == np.flatnonzero(x).tolist()
    np.testing.assert_allclose(result.x, x, rtol=1e-6, atol=1e-9 * np.abs(x).max())


@given(seeds, st.integers(2, 8), st.integers(1, 12), st.booleans(), st.booleans())
def test_any_small_problem_is_solved_without_its_sparsity(seed, m, extra, nonnegative, learned):
    A, x = problem(m, m + extra, 1 + seed % (m - 1), nonnegative, seed)
    assert_solved(SparseDecoder(A, nonnegative, learned=learned).decode(A @ x, AMPLE), x)


@pytest.mark.parametrize(("nonnegative", "k"), [(True, 12), (False, 10)])
def test_the_search_solves_what_the_policy_cannot(nonnegative, k):
    missed = 0
    for seed in range(8):
        A, x = problem(15, 50, k, nonnegative, seed)
        decoder = SparseDecoder(A, nonnegative)
        missed += not np.allclose(decoder.play(A @ x), x)
        assert_solved(decoder.decode(A @ x, AMPLE), x)
    assert missed >= 4


@given(st.integers(-140, 140), st.integers(-140, 140), st.booleans())
def test_scale_does_not_matter(matrix_power, signal_power, nonnegative):
    A, x = problem(10, 25, 6, nonnegative)
    A, x = A * 10.0**matrix_power, x * 10.0**signal_power
    assert_solved(SparseDecoder(A, nonnegative).decode(A @ x, AMPLE), x)


def test_rows_and_columns_may_have_units_of_their_own():
    A, x = problem(12, 30, 5)
    random = np.random.default_rng(1)
    columns, rows = 10.0 ** random.integers(-4, 5, 30), 10.0 ** random.integers(-4, 5, (12, 1))
    A, x = A * rows * columns, x / columns
    assert_solved(SparseDecoder(A).decode(A @ x, AMPLE), x)


def test_a_tiny_entry_is_found():
    A, x = problem(20, 50, 4)
    x[np.flatnonzero(x == 0)[0]] = 1e-7
    assert_solved(SparseDecoder(A).decode(A @ x, AMPLE), x)


@pytest.mark.parametrize("k", [4, 9])
def test_single_precision_counts_as_exact(k):
    A, x = problem(15, 50, k)
    result = SparseDecoder(A.astype(np.float32)).decode((A @ x).astype(np.float32), AMPLE)
    assert result.certified
    np.testing.assert_allclose(result.x, x, atol=1e-5)


@pytest.mark.parametrize("shape", [(256, 1024, 40), (30, 2500, 3)])
def test_large_problems(shape):
    A, x = problem(*shape)
    assert_solved(SparseDecoder(A).decode(A @ x, AMPLE), x)


@pytest.mark.parametrize("m", [6, 9])
def test_a_matrix_with_independent_columns_determines_x(m):
    A, x = problem(m, 6, 6)
    decoder = SparseDecoder(A)
    assert_solved(decoder.decode(A @ x), x)
    assert decoder.decode(A @ x + 0.1).certified == (m == 6)
    assert not SparseDecoder(A, nonnegative=True).decode(A @ -np.abs(x)).certified


def test_zero_measurements_give_zero():
    result = SparseDecoder(problem(5, 9, 1)[0]).decode(np.zeros(5))
    assert result.certified and not result.x.any() and not result.support.size


def test_a_batch_has_one_result_for_each_row():
    A = problem(8, 20, 1)[0]
    xs = np.array([problem(8, 20, k, seed=k)[1] for k in (1, 3, 5)])
    results = SparseDecoder(A).decode(xs @ A.T, AMPLE)
    np.testing.assert_allclose(results.x, xs, atol=1e-9)
    assert results.certified.tolist() == [True] * 3 and results.residual.max() < 1e-9
    assert [len(support) for support in results.support] == [1, 3, 5]
    assert_solved(results[1], xs[1])


@pytest.mark.parametrize("nonnegative", [True, False])
def test_noise_leaves_a_sparse_close_estimate_without_a_certificate(nonnegative):
    A, x = problem(20, 50, 3, nonnegative)
    x += np.sign(x)
    y = A @ x + 0.02 * np.random.default_rng(1).standard_normal(20)
    result = SparseDecoder(A, nonnegative).decode(y, 0.02, noise=0.02)
    assert not result.certified and len(result.support) < 8
    assert np.linalg.norm(result.x - x) < 0.05 * np.linalg.norm(x)


@given(seeds, st.integers(1, 9), st.integers(1, 12), st.booleans(), st.sampled_from([0, 1e-3, 9]))
def test_any_input_gives_a_consistent_result(seed, m, n, nonnegative, noise):
    random = np.random.default_rng(seed)
    A, y = random.integers(-1, 2, (m, n)), random.integers(-2, 3, m)
    A[0, 0] = 1
    result = SparseDecoder(A, nonnegative).decode(y, 0.001 * (seed % 3), noise)
    assert np.isfinite(result.x).all() and (not nonnegative or result.x.min() >= 0)
    assert result.residual == pytest.approx(np.linalg.norm(y - A @ result.x), abs=1e-9)
    assert result.support.tolist() == np.flatnonzero(result.x).tolist()
    assert not result.certified or result.residual < 1e-9


@pytest.mark.parametrize("step_time", [1e-7, 1e-6, 2e-4])
def test_chunks_fill_the_budget_and_keep_to_it_as_steps_slow_down(monkeypatch, step_time):
    clock = [0.0]
    monkeypatch.setattr(pacing, "clock", lambda: clock[0])
    for steps in pacing.chunks(0.01, step_work=int(step_time * 1e9)):
        clock[0] += steps * step_time * (1 + 100 * clock[0])
    assert 0.0095 < clock[0] < 0.0105


@pytest.mark.parametrize("noise", [0.0, 0.01])
def test_an_unsolved_problem_ends_at_the_deadline(monkeypatch, noise):
    ticks = itertools.count()
    monkeypatch.setattr(pacing, "clock", lambda: 1e-4 * next(ticks))
    A, x = problem(15, 50, 50)
    assert not SparseDecoder(A).decode(A @ x, 0.001, noise).certified
    assert 9 <= next(ticks) <= 13


def test_no_request_needs_code_that_making_a_decoder_has_not_compiled():
    SparseDecoder(problem(2, 3, 1)[0])
    entries = (tree.follow, walk._advance, sampler._advance)
    compiled = [len(entry.signatures) for entry in entries]
    for shape in ((1, 4), (5, 1), (9, 30), (2, 2200)):
        decoder = SparseDecoder(np.asfortranarray(problem(*shape, 1)[0], np.float32), True)
        for noise in (0, 1):
            decoder.decode(np.arange(1, 2 * shape[0] + 1)[::2], np.float32(0.002), noise)
    blur = np.exp(-np.square(np.subtract.outer(np.arange(30), np.arange(30)) / 4))
    paper = Network.load("7x15")
    for decoder in (SparseDecoder(blur, learned=False), SparseDecoder(paper.matrix, 1, paper)):
        for noise in (0, 1):
            decoder.decode(np.arange(len(decoder.matrix)), 0.002, noise)
    assert [len(entry.signatures) for entry in entries] == compiled and min(compiled) == 1


def test_a_decoder_can_be_shared_by_threads_and_pickled():
    A = problem(12, 40, 1)[0]
    xs = [problem(12, 40, 7, True, seed)[1] for seed in range(12)]
    decoder = pickle.loads(pickle.dumps(SparseDecoder(A, nonnegative=True)))
    with ThreadPoolExecutor(4) as pool:
        for result, x in zip(pool.map(lambda x: decoder.decode(A @ x, AMPLE), xs), xs, strict=True):
            assert_solved(result, x)


@pytest.mark.parametrize(
    ("A", "cause"),
    [
        ([1.0, 2.0], "shape"),
        ([[1.0, 2.0], [1.0]], "differ in length"),
        ([[1.0, np.nan]], r"NaN or infinity at index \[0, 1\]"),
        ([[1j, 2]], "real and imaginary"),
        ([["a"]], "real numbers"),
        (np.zeros((2, 3)), "all zeros"),
        (np.ones((3000, 1)), "limits"),
    ],
)
def test_a_bad_matrix_is_refused(A, cause):
    with pytest.raises(ValueError, match=cause):
        SparseDecoder(A)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": np.ones(4)}, "A has 3 rows"),
        ({"y": np.ones((3, 1))}, "each row"),
        ({"y": [1, np.inf, 1]}, "NaN or infinity"),
        ({"y": np.ones(3), "budget": -1}, "budget"),
        ({"y": np.ones(3), "budget": np.inf}, "budget"),
        ({"y": np.ones(3), "noise": np.nan}, "noise"),
        ({"y": np.ones(3), "noise": [1, 2, 3]}, "one standard deviation"),
    ],
)
def test_a_bad_request_is_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        SparseDecoder(problem(3, 6, 1)[0]).decode(**arguments)


@pytest.mark.parametrize(
    ("A", "y", "cause"),
    [
        (np.broadcast_to(np.float32(1), (10**6, 10**6)), [1], "the limits are"),
        (np.eye(2), np.broadcast_to(np.float32(1), (10**6, 10**6)), "A has 2 rows"),
        (np.eye(2), np.ma.masked_equal([1, 0], 0), "masked"),
        (np.eye(2) * 1e-320, [1, 0], "Rescale"),
        (np.eye(2) * 1e300, [1e-300, 0], "too small"),
    ],
)
def test_what_memory_or_floating_point_cannot_hold_is_refused(A, y, cause):
    with pytest.raises(ValueError, match=cause):
        SparseDecoder(A).decode(y)
