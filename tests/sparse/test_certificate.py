import itertools
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cs_recovery import SparseDecoder
from cs_recovery.sparse import pacing
from cs_recovery.sparse.certificate import Judge, grid_step
from cs_recovery.sparse.matrix import white_frame
from cs_recovery.sparse.selfplay import draw_signal

AMPLE = 60.0


def gaussian(m=12, n=30, seed=0):
    return np.random.default_rng(seed).standard_normal((m, n))


def exact_supports(A, y, most):
    """Every set of up to `most` columns that fits y, by brute force."""
    for size in range(1, most + 1):
        for support in itertools.combinations(range(A.shape[1]), size):
            columns = A[:, support]
            if np.linalg.norm(columns @ np.linalg.lstsq(columns, y, rcond=None)[0] - y) < 1e-9:
                yield list(support)


@pytest.mark.parametrize("nonnegative", [True, False])
@pytest.mark.parametrize("blend", [(1, 0, 0), (2.5, 0, 0), (1, 1, 0), (0.3, 0.7, 0.2)])
def test_a_column_that_could_stand_in_voids_the_certificate(blend, nonnegative):
    A = gaussian()
    A[:, -1] = A[:, :3] @ blend
    result = SparseDecoder(A, nonnegative).decode(A[:, :3] @ [0.81, 0.937, 0.55], AMPLE)
    assert result.residual < 1e-9 and not result.certified


def test_a_pair_that_could_stand_in_voids_the_certificate():
    A = gaussian()
    y = A[:, :2] @ [0.81, 0.937]
    A[:, 3] = y - A[:, 2]
    decoder = SparseDecoder(A)
    assert not decoder.decode(y, AMPLE).certified
    assert decoder.decode(A[:, :2] @ [0.81, 0.5], AMPLE).certified


def test_duplicates_zero_columns_and_repeated_rows_elsewhere_do_no_harm():
    A = gaussian()
    A[:, 20], A[:, 21], A[:, 22] = A[:, 23], -A[:, 23], 0
    A = np.vstack([A, A[0] + A[1], np.zeros(30)])
    x = np.append(draw_signal(np.random.default_rng(1), 20, 8, False), np.zeros(10))
    result = SparseDecoder(A).decode(A @ x, AMPLE)
    assert result.certified
    np.testing.assert_allclose(result.x, x, atol=1e-9)


def test_measurements_that_contradict_each_other_are_not_certified():
    A = np.vstack([gaussian(), gaussian()[0]])
    y = A[:, 4] + np.eye(13)[-1]
    assert not SparseDecoder(A).decode(y, 0.001).certified


@pytest.mark.parametrize("shape", [(3, 9), (7, 15), (10, 100)])
def test_a_dense_signal_is_never_certified(shape):
    ys = np.random.default_rng(1).standard_normal((30, shape[0]))
    results = SparseDecoder(gaussian(*shape)).decode(ys, 0.003)
    assert not results.certified.any()


def test_a_negative_entry_is_not_certified_as_nonnegative():
    A = gaussian()
    result = SparseDecoder(A, nonnegative=True).decode(A[:, 0] - 0.37 * A[:, 1], 0.003)
    assert not result.certified and result.x.min() >= 0


@given(st.integers(0, 10**6), st.sampled_from([0, -1]), st.booleans())
def test_a_certificate_on_whole_numbers_agrees_with_brute_force(seed, lowest, binary):
    random = np.random.default_rng(seed)
    A = random.integers(lowest, 2, (6, 11)).astype(float)
    x = draw_signal(random, 11, 1 + seed % 3, False)
    y = A @ ((x != 0) if binary else x)
    result = SparseDecoder(A).decode(y, 0.002)
    if result.certified and y.any():
        assert list(exact_supports(A, y, len(result.support))) == [result.support.tolist()]


def test_a_chance_fit_to_the_small_entries_is_not_convincing():
    A = gaussian(30, 80)
    target = A[:, :10].sum(axis=1) + 1e-3 * A[:, 10:29].sum(axis=1)
    target /= np.linalg.norm(target)
    judge, across = Judge(A, A, False), np.linalg.svd(A[:, :29])[0][:, -1]
    exact, close = (
        judge.fit(target + miss * across, np.arange(29), -np.arange(-29, 0), 1e3, 0.0)
        for miss in (0.0, 1e-10)
    )
    assert exact.convincing and close.log_chance < np.log(1e-5) and not close.convincing


def test_a_search_that_keeps_finding_doubtful_fits_still_ends():
    A = np.random.default_rng(0).choice([-1.0, 1.0], (7, 40))
    result = SparseDecoder(A).decode(A[:, :5].sum(axis=1), 0.05)
    assert result.residual < 1e-9 and not result.certified


@pytest.mark.parametrize("nonnegative", [True, False])
@pytest.mark.parametrize("m", [10, 30])
def test_rounding_adds_no_entries_where_the_columns_are_independent(m, nonnegative):
    A = gaussian(m, 10)
    y = (A[:, [2, 7]] @ [0.81, 0.937]).astype(np.float32)
    result = SparseDecoder(A, nonnegative).decode(y, AMPLE)
    assert result.certified and result.support.tolist() == [2, 7]


def test_columns_that_only_rounding_tells_apart_void_the_certificate():
    A = gaussian(30, 10)
    A[:, 0] = A[:, 1] + A[:, 2]
    decoder = SparseDecoder(A.astype(np.float32))
    ys = np.float32([A[:, pair] @ [0.81, 0.937] for pair in ([1, 2], [4, 5])])
    involved, apart = decoder.decode(ys, AMPLE)
    assert not involved.certified
    assert apart.certified and apart.support.tolist() == [4, 5]


@pytest.mark.parametrize("entries", [{18: 1, 22: 1}, {10: -1, 12: -1, 14: 1}])
def test_equal_amplitudes_on_a_symmetric_matrix_give_the_sparsest_fit(entries):
    A = np.vander(np.linspace(-1, 1, 30), 10, increasing=True).T
    result = SparseDecoder(A).decode(A[:, list(entries)] @ list(entries.values()), AMPLE)
    assert result.certified and result.support.tolist() == list(entries)


def test_a_row_of_rounding_error_is_no_measurement():
    frequencies = [32, 3, 7, 12, 17, 22, 26, 29]  # At 32, the imaginary part is sin(pi j).
    F = np.exp(-2j * np.pi * np.outer(frequencies, np.arange(64)) / 64)
    decoder = SparseDecoder(np.vstack([F.real, F.imag]))
    for k in (1, 2, 3):
        x = draw_signal(np.random.default_rng(k), 64, k, False)
        y = np.fft.fft(x)[frequencies]
        result = decoder.decode(np.append(y.real, y.imag), AMPLE)
        assert result.certified
        np.testing.assert_allclose(result.x, x, atol=1e-9)


def test_a_fit_to_the_few_rows_that_counts_reach_is_not_convincing():
    A = np.random.default_rng(0).random((24, 80)) < 0.15
    A[:, :7] = False
    A[:3, :3], A[3:6, :3] = np.eye(3), np.eye(3)  # Pairs of rows: 0+3, 1+4, 2+5.
    A[:3, 3], A[3:6, 4] = True, True  # The same six rows, by two columns.
    frame = white_frame(A.astype(float))
    y = A[:, :3].sum(axis=1).astype(float)
    target = frame.transform @ y
    judge, unit = Judge(frame.matrix, A, False), target / np.linalg.norm(target)
    fit = judge.fit(unit, np.arange(3), np.ones(3), A.size, grid_step(y))
    assert fit.residual < 1e-12 and not fit.convincing


@pytest.mark.parametrize("kind", ["blur", "low rank"])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_an_ill_conditioned_matrix_takes_rounded_data(monkeypatch, kind, precision):
    # The first search may use all of its half, so the budget is short, and load must not eat it.
    monkeypatch.setattr(pacing, "clock", time.thread_time)
    A = np.exp(-0.5 * (np.subtract.outer(np.arange(64), np.arange(64)) / 3) ** 2)
    if kind == "low rank":
        A = gaussian(64, 16, 1) @ gaussian(16, 64)
    decoder = SparseDecoder(A.astype(precision))
    for seed in range(6):
        x = draw_signal(np.random.default_rng(seed), 64, 1 + seed % 3, False)
        result = decoder.decode((A @ x).astype(precision), 0.1)
        assert result.certified and result.support.tolist() == np.flatnonzero(x).tolist()
        np.testing.assert_allclose(result.x, x, atol=1e-5)
