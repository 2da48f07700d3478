"""The look-ahead filler, on arrays and on the public logs."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from cs_recovery.faults import FaultSettings
from cs_recovery.recordings.look_ahead import ScanFiller
from cs_recovery.signals.beams import Beams
from cs_recovery.signals.offline import fill_gaps, wrap_period

_spec = importlib.util.spec_from_file_location(
    "recordings_benchmark", Path(__file__).parents[2] / "benchmarks" / "recordings.py"
)
benchmark = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(benchmark)


def damaged(truth, share=0.3):
    lost = np.random.default_rng(0).random(truth.shape) < share
    lost[[0, -1]] = False
    return np.where(lost, np.nan, truth), lost


@given(
    arrays(np.float64, array_shapes(min_dims=2, max_dims=2, max_side=30), fill=st.just(np.nan)),
    st.sampled_from([0.0, 1.0, 4.0, np.inf]),
    st.sampled_from([1, 3, 100]),
)
def test_the_promises_hold_on_any_numbers(samples, max_gap, rows_per_stamp):
    times = (np.arange(len(samples)) // rows_per_stamp).astype(float)
    out, arrived = fill_gaps(times, samples, max_gap), ~np.isnan(samples)
    assert out.values[arrived].tobytes() == samples[arrived].tobytes()
    np.testing.assert_array_equal(out.filled, ~arrived & ~np.isnan(out.values))
    assert np.isfinite(out.values[out.filled]).all() and (out.std[out.filled] >= 0).all()
    for row, column in zip(*np.nonzero(out.filled), strict=True):
        assert np.abs(times[arrived[:, column]] - times[row]).min() <= max_gap
        readings = samples[np.abs(samples[:, column]) < 1e100, column]
        assert wrap_period(readings) or readings.min() <= out.values[row, column] <= readings.max()


@pytest.mark.parametrize(
    ("period", "start"), [(2 * np.pi, -np.pi), (2 * np.pi, 0), (360, -180), (360, 0), (4096, 0)]
)
def test_a_wrapping_angle_is_filled_the_short_way_round(period, start):
    truth = (np.arange(600)[:, None] * period / 47.3) % period + start
    truth = np.floor(truth) if period == 4096 else truth
    values = fill_gaps(np.arange(600.0), damaged(truth)[0]).values
    assert np.abs((values - truth + period / 2) % period - period / 2).max() < period / 500
    assert start <= values.min() and values.max() <= start + period


def test_switches_noise_and_waves_do_not_wrap():
    k = np.arange(500)
    noise = np.random.default_rng(0).uniform(-np.pi, np.pi, 500)
    for readings in (
        np.where(k // 20 % 2, 3.0, -3.0),
        noise,
        3.1 * np.sin(k / 9),
        k // 50 % 2 * 255,
    ):
        assert wrap_period(readings.astype(float)) == 0


def test_a_related_channel_shows_what_happened_in_the_gap():
    noise = np.random.default_rng(1).normal(size=(2000, 1))
    truth = np.hstack([noise, 5 - 2 * noise])
    samples = np.hstack([damaged(noise)[0], truth[:, 1:]])
    out = fill_gaps(np.arange(2000.0), samples)
    assert np.median(np.abs(out.values - truth)[out.filled]) < 0.05


def test_noise_is_averaged_and_std_tells_its_size():
    truth = np.random.default_rng(2).normal(size=(3000, 3))
    samples, lost = damaged(truth)
    out = fill_gaps(np.arange(3000.0), samples)
    error = np.sqrt(np.mean((out.values - truth)[lost] ** 2))
    assert error < 1.1  # A line between two readings has the root of 1.5.
    assert out.std[lost].mean() == pytest.approx(error, rel=0.1)


def without_scan(scans, row):
    """What is put in the place of one scan."""
    rows, beams = np.arange(len(scans)), Beams(scans.shape[1], 0.0, 0.01, 0.1, 10.0)
    samples = np.where((rows == row)[:, None], np.nan, scans)
    return ScanFiller().fill(beams, rows / 10, samples, rows == row, range(len(rows)), 2.0)[0][row]


@pytest.mark.parametrize("speed", [0, 4, 16])
def test_a_leg_is_put_halfway_in_a_lost_scan(speed):
    scans = np.full((9, 200), 5.0)
    for k, scan in enumerate(scans):
        scan[10 + speed * k :][:8] = 1.0
    np.testing.assert_allclose(without_scan(scans, 4), scans[4])


def test_two_things_are_never_blended_in_a_lost_scan():
    scans = np.full((9, 100), 5.0)
    scans[:4, 20:30], scans[5:, 24:34] = 1.3, 1.0
    assert set(without_scan(scans, 4).round(6)) == {1.0, 5.0}


def test_a_flickering_beam_takes_its_usual_surface_unless_a_nearer_is_on_both_sides():
    scans = np.full((49, 20), 5.0)
    scans[:, 5] = np.where(np.arange(49) % 3 == 2, 5.0, 1.0)
    scans[:, 15] = np.where(np.arange(49) % 4 == 0, 1.0, 5.0)
    scans[[23, 25], 5], scans[[23, 25], 15] = (5.0, 5.0), (1.0, 1.0)
    np.testing.assert_allclose(without_scan(scans, 24)[[5, 15]], 1.0)


def test_unsorted_times_are_refused():
    with pytest.raises(ValueError, match="sorted"):
        fill_gaps(np.array([1.0, 0.0]), np.zeros((2, 1)))


@pytest.mark.parametrize("log", benchmark.LOGS)
def test_error_is_at_or_below_linear_and_pchip_on_the_public_logs(log, shared_data, tmp_path):
    file, topic = benchmark.LOGS[log]
    filled, errors = benchmark.errors(shared_data / file, topic, FaultSettings(0.5), tmp_path)
    assert filled > 0.98
    for ours, linear, pchip in ((errors**2).mean(axis=1), np.abs(errors).mean(axis=1)):
        assert ours <= min(linear, pchip)
