"""The promises that every method keeps."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba.core import event

from cs_recovery.signals import METHODS, SignalRecovery
from cs_recovery.signals.history import RANGE_MARGIN

pytestmark = pytest.mark.parametrize("method", METHODS)
NAN = math.nan


@given(
    samples=arrays(np.float64, (60, 3), elements=st.floats() | st.just(NAN) | st.floats(-2, 2)),
    intervals=arrays(np.float64, 60, elements=st.sampled_from([0.0, 1e-9, 0.01, 0.03, 50.0])),
    controls=arrays(np.float64, (60, 2), elements=st.floats()),
)
def test_readings_pass_and_fills_are_marked_finite_and_near_the_range(
    method, samples, intervals, controls
):
    recovery = SignalRecovery(3, method, max_gap=math.inf)
    low, high = np.full(3, NAN), np.full(3, NAN)
    for sample, t, control in zip(samples, np.cumsum(intervals), controls, strict=True):
        before = sample.tobytes()
        out = recovery.update(sample, t, control)
        assert sample.tobytes() == before
        arrived = ~np.isnan(sample)
        assert out.values[arrived].tobytes() == sample[arrived].tobytes()
        assert not out.std[arrived].any()
        assert (out.filled == (~arrived & ~np.isnan(low))).all()
        assert np.isnan(out.values[~arrived & ~out.filled]).all()
        for c in np.flatnonzero(out.filled):
            assert math.isfinite(out.values[c])
            assert 0 <= out.std[c] < math.inf
            margin = 1.001 * RANGE_MARGIN * (float(high[c]) - float(low[c]))
            assert method == "zero" or (
                float(low[c]) - margin <= out.values[c] <= float(high[c]) + margin
            )
        finite = np.where(np.isfinite(sample), sample, NAN)
        low, high = np.fmin(low, finite), np.fmax(high, finite)


def test_a_dead_sensor_looks_dead_after_one_window(method):
    recovery = SignalRecovery(3, method, window=10)
    for k in range(20):
        recovery.update([k, k, NAN], 0.1 * k)
    filled = []
    for k in range(20, 40):
        out = recovery.update([k, NAN, NAN], 0.1 * k)
        filled.append(out.filled[1])
        assert recovery.stale.tolist() == [False, not out.filled[1], False]
    assert filled == [True] * 9 + [False] * 11
    assert np.isnan(out.values[1:]).all()
    assert np.isnan(out.std[1:]).all()
    assert recovery.ages == pytest.approx([0.0, 2.0, math.inf])


def test_the_gap_limit_can_be_changed_while_running(method):
    recovery = SignalRecovery(1, method, max_gap=0.5)
    recovery.update([1.0], 0.0)
    assert not recovery.update([NAN], 1.0).filled[0]
    recovery.max_gap = 3
    assert recovery.update([NAN], 2.0).filled[0]
    with pytest.raises(ValueError, match="max_gap"):
        recovery.max_gap = NAN


def test_zero_is_a_value(method):
    recovery = SignalRecovery(1, method)
    recovery.update([5.0], 0.0)
    out = recovery.update([0.0], 1.0)
    assert (out.values[0], out.filled[0]) == (0.0, False)


@pytest.mark.parametrize("by_clock", [False, True])
def test_a_new_episode_forgets_the_history(method, by_clock):
    recovery = SignalRecovery(2, method, max_gap=math.inf)
    for k in range(5):
        recovery.update([k, k], 10.0 + k)
    if not by_clock:
        recovery.reset()
        assert np.isinf(recovery.ages).all()
        assert not recovery.stale.any()
    assert np.isnan(recovery.update([1.0, NAN], 0.0 if by_clock else 20.0).values[1])


def test_fill_alone_equals_update_and_outputs_are_never_rewritten(method, waves):
    samples = waves(150)
    samples[1:][np.random.default_rng(0).random((149, 4)) < 0.5] = NAN
    whole, halves = SignalRecovery(4, method), SignalRecovery(4, method)
    copies = [np.array(whole.update(sample, k)) for k, sample in enumerate(samples)]
    outputs = [halves.fill(sample, k) for k, sample in enumerate(samples)]
    np.testing.assert_array_equal(np.array(outputs), copies)


@pytest.mark.parametrize(
    ("values", "t", "cause"),
    [([1.0], 1.0, "Expected 2 values"), ([[1.0, 2.0]], 1.0, "shape"), ([1.0, 2.0], NAN, "t must")],
)
def test_a_bad_sample_is_refused_and_leaves_no_trace(method, values, t, cause):
    recovery = SignalRecovery(2, method)
    recovery.update([3.0, 4.0], 0.0)
    with pytest.raises(ValueError, match=cause):
        recovery.update(values, t)
    assert recovery.ages.tolist() == [0.0, 0.0]
    assert recovery.update([3.0, NAN], 1.0).filled[1]


@pytest.mark.parametrize(
    "setting", [{"channels": 0}, {"channels": 2.5}, {"window": 1}, {"max_gap": -1}, {"method": "x"}]
)
def test_a_bad_setting_is_refused_by_name(method, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        SignalRecovery(**{"channels": 2, "method": method, **setting})


def test_no_sample_waits_for_the_compiler(method, waves, model):
    recoveries = SignalRecovery(3, method), SignalRecovery(3, method, model=model)
    samples = waves(200, channels=3)
    samples[:, 0] = 0.2 * np.arange(200) % math.tau
    samples[1::2, 1:] = NAN
    with event.install_recorder("numba:compiler_lock") as compilations:
        for recovery in recoveries:
            for k, sample in enumerate(samples):
                recovery.update(sample, k + 5 * (k > 150), None if k < 20 else [k % 3])
            assert not recovery.stale.any()
    assert not compilations.buffer
