"""Hold, zero, PCHIP and LASSO, the last two against independent solvers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import idct
from scipy.interpolate import PchipInterpolator

from cs_recovery.signals import SignalRecovery, lasso, pchip


def test_hold_repeats_the_last_reading(run, waves):
    result = run(waves(100), method="hold")
    np.testing.assert_array_equal(result.values, result.held)
    assert result.recovery.error_ratio == 1.0


def test_zero_reads_a_lost_value_as_zero(run, waves):
    result = run(waves(100) + 5, method="zero")
    assert not result.values[result.lost].any()
    assert math.isnan(result.recovery.error_ratio)


@given(st.lists(st.tuples(st.floats(0.01, 5), st.integers(-50, 50)), min_size=2, max_size=25))
def test_pchip_equals_scipy_inside_the_window(knots):
    intervals, values = np.array(knots).T
    times = np.cumsum(intervals)
    at = np.linspace(times[0], times[-1], 101)
    expected = PchipInterpolator(times, values)(at)
    np.testing.assert_allclose(pchip.interpolate(times, values, at), expected, atol=1e-9)


def test_pchip_fills_with_scipys_curve_clipped_to_the_window(run, waves):
    result = run(waves(80), method="pchip")
    for k, c in np.argwhere(result.lost[25:]) + np.array([25, 0]):
        known = k - 24 + np.flatnonzero(~result.lost[k - 24 : k + 1, c])
        readings = result.truth[known, c]
        expected = np.clip(PchipInterpolator(known, readings)(k), readings.min(), readings.max())
        assert result.values[k, c] == pytest.approx(expected)


def test_pchip_refuses_unsorted_times():
    with pytest.raises(ValueError, match="sorted"):
        pchip.interpolate([1, 0], [1, 2], [0.5])


@pytest.mark.filterwarnings("ignore:Objective did not converge")
@pytest.mark.parametrize("dropout", [0.1, 0.5, 0.8])
@pytest.mark.parametrize("scale", [0.05, 1.0, 30.0])
def test_lasso_minimises_scikit_learns_objective(run, waves, dropout, scale):
    linear_model = pytest.importorskip("sklearn.linear_model")
    truth = scale * waves(25, channels=8, noise=0.1)
    lost = np.random.default_rng(0).random(truth.shape) < dropout
    lost[0], lost[-1] = False, True
    solutions = run(truth, lost=lost, method="lasso").recovery.method.coefficients
    basis = idct(np.eye(25), norm="ortho", axis=0)[:, 1:]

    def objective(c, intercept, weights):
        residual = (truth[:, c] - basis @ weights - intercept)[~lost[:, c]]
        return np.mean(residual**2) / 2 + lasso.ALPHA * np.abs(weights).sum()

    for c, ours in enumerate(solutions):
        peer = linear_model.Lasso(lasso.ALPHA, tol=1e-10, max_iter=20_000)
        peer.fit(basis[~lost[:, c]], truth[~lost[:, c], c])
        best = objective(c, peer.intercept_, peer.coef_)
        assert objective(c, ours[0], ours[1:]) <= best * (1 + 1e-6)


def test_lasso_refuses_a_window_too_long_to_solve_in_time():
    with pytest.raises(ValueError, match="at most 256"):
        SignalRecovery(1, "lasso", window=257)
