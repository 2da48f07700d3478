"""What `auto` learns with no model, and what it copes with."""

import math

import numpy as np
import pytest

from cs_recovery.signals import SignalRecovery


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_it_learns_each_channels_own_dynamics(run, waves):
    result = run(waves(1200))
    assert result.ratios().max() < 0.3
    assert result.recovery.error_ratio == pytest.approx(result.ratios().mean(), abs=0.1)


def test_it_learns_from_other_channels(run, rng):
    source = rng.normal(size=(1200, 1))
    lost = np.column_stack([np.zeros(1200, bool), rng.random(1200) < 0.5])
    lost[0] = False
    result = run(np.hstack([source, 3 - 2 * source]), lost=lost)
    assert result.ratios(600)[1] < 0.1


def test_it_learns_from_the_command(run, pendulum):
    truth, torques = pendulum(1500)
    assert run(truth, controls=torques).ratios()[1] < 0.3 * run(truth).ratios()[1]


def test_the_command_may_start_late_and_come_and_go(run, pendulum):
    truth, torques = pendulum(2000)
    controls = [None if k < 200 or k % 50 > 45 else u for k, u in enumerate(torques)]
    controls[700] = [math.nan]
    assert run(truth, controls=controls).ratios()[1] < 0.7 * run(truth).ratios()[1]


def test_a_command_of_another_length_is_refused():
    recovery = SignalRecovery(1)
    recovery.update([1.0], 0.0, [0.0, 0.0])
    with pytest.raises(ValueError, match="control has 3 values"):
        recovery.update([1.0], 1.0, [0.0, 0.0, 0.0])
    assert recovery.update([math.nan], 1.0, [0.0, 0.0]).filled[0]


@pytest.mark.parametrize("dropout", [0.1, 0.5, 0.8])
def test_it_is_no_worse_than_holding_where_holding_is_best(run, rng, dropout):
    walks = rng.normal(size=(2000, 3)).cumsum(axis=0)
    jumps = (rng.normal(size=(2000, 3)) * (rng.random((2000, 3)) < 0.05)).cumsum(axis=0)
    assert run(np.hstack([walks, jumps]), dropout).ratios().max() < 1.05


def test_units_and_offsets_do_not_matter(run, pendulum):
    truth, torques = pendulum(1000)
    plain = run(truth, controls=torques)
    converted = run(
        truth * [1e-9, 1e9, -3] + [0, 0, 1e6],
        times=1.7e9 + 60 * np.arange(1000),
        controls=torques * 1e5,
    )
    np.testing.assert_allclose(converted.ratios(), plain.ratios(), rtol=0.1)


def test_flags_stay_flags_and_constants_stay_constant(run, waves):
    wave = waves(1500, channels=1)
    result = run(np.hstack([wave, wave > 0, np.round(4 * wave), np.full_like(wave, 9.81)]))
    assert set(result.values[200:, 1]) == {0.0, 1.0}
    assert set(result.values[:, 3]) == {9.81}
    assert (result.ratios()[:3] <= [0.2, 1.0, 0.7]).all()


@pytest.mark.parametrize(("low", "period"), [(-math.pi, 2 * math.pi), (0, 360), (0, 4096)])
def test_an_angle_is_followed_through_its_wrap(run, rng, low, period):
    turns = np.cumsum(0.02 + 0.01 * np.sin(np.arange(1500) / 40)) + rng.normal(0, 1e-4, 1500)
    result = run((low + period * (turns % 1))[:, None])
    errors = ((result.values - result.truth) / period + 0.5) % 1 - 0.5
    assert np.abs(errors[750:]).mean() < 0.001  # Holding is 0.02 off.
    assert np.abs(errors[750:]).max() < 0.05
    assert low <= result.values[500:].min() <= result.values[500:].max() <= low + period


def test_a_swing_that_is_seldom_seen_is_not_taken_for_a_wrap(run, waves):
    assert run(waves(3000, channels=12), 0.9).ratios().max() < 1.0


def test_uneven_stamps_are_taken_as_they_are(run, rng):
    times = np.cumsum(rng.uniform(0.002, 0.04, 1500))
    assert run(np.sin(times[:, None] * [1.0, 2.0]), times=times).ratios().max() < 0.15


def test_equal_stamps_count_as_steps(run, waves):
    assert run(waves(1200), times=np.arange(1200) // 3).ratios().max() < 0.5


def test_bursts_are_bridged(run, waves):
    lost = (np.arange(1500)[:, None] + [0, 7, 20, 31]) % 45 >= 33
    lost[0] = False
    assert run(waves(1500), lost=lost).ratios().max() < 0.5


def test_a_sample_that_never_comes_counts_as_one_that_is_lost(run, waves, rng):
    truth = waves(2500)
    came = rng.random(2500) < 0.6
    lost = (rng.random(truth.shape) < 0.3) | ~came[:, None]
    came[0], lost[0] = True, False
    as_rows = run(truth, lost=lost)
    absent = run(truth[came], lost=lost[came], times=0.02 * np.flatnonzero(came))
    assert as_rows.ratios().max() < 0.3
    errors = np.abs(absent.values - absent.truth), np.abs(as_rows.values - truth)[came]
    assert errors[0][500:].mean() < 1.15 * errors[1][500:].mean()


def test_it_lets_go_of_an_old_regime_and_learns_the_new_one(run, waves, rng):
    before, after = waves(1000), 50 * waves(3000)[::3, ::-1]
    result = run(np.vstack([before, before[-1] + 0.1 * rng.normal(size=(500, 4)).cumsum(0), after]))
    assert result.ratios(1050, 1500).max() < 1.15
    assert result.ratios(2000).max() < 0.5


def test_a_robot_at_rest_is_learned_once_it_moves(run, waves):
    assert run(np.vstack([np.zeros((600, 4)), waves(900)])).ratios(1000).max() < 0.3


@pytest.mark.parametrize("glitch", [1e6, -1e300, math.inf])
def test_one_glitch_does_no_lasting_harm(run, waves, rng, glitch):
    truth = waves(1500)
    lost = rng.random(truth.shape) < 0.5
    lost[0] = lost[500] = False
    truth[500, 0] = glitch
    assert run(truth, lost=lost).ratios(520).max() < 0.25


def test_reset_keeps_what_was_learned(run, pendulum):
    truth, torques = pendulum(1000)
    recovery = run(truth, controls=torques).recovery
    recovery.reset()
    truth, torques = pendulum(60, seed=1)
    fresh, seasoned = run(truth, controls=torques), run(truth, controls=torques, recovery=recovery)
    assert seasoned.ratios(0).mean() < 0.5 * fresh.ratios(0).mean()


def test_a_long_outage_stays_bounded_and_is_recovered_from(run, waves, rng):
    truth = waves(3500)
    lost = rng.random(truth.shape) < 0.5
    lost[0], lost[600:2800, :2], lost[1000:2000] = False, True, True
    result = run(truth, lost=lost)
    assert np.abs(result.values).max() < 1.6
    assert result.ratios(3000).max() < 0.35


@pytest.mark.parametrize("dropout", [0.2, 0.5, 0.8])
def test_two_std_cover_most_errors(run, pendulum, dropout):
    truth, torques = pendulum(2000)
    assert 0.9 < run(truth, dropout, controls=torques).coverage() < 0.99


def test_many_channels_are_learned_in_blocks(run, waves):
    assert run(waves(500, channels=101)).ratios(250).max() < 0.4


def test_a_far_step_is_held_at_once_and_then_followed(run, waves):
    truth = waves(1200, channels=1)
    truth[600:] += 1000
    lost = np.random.default_rng(0).random(truth.shape) < 0.5
    lost[0], lost[600:603, 0] = False, [False, True, True]
    result = run(truth, lost=lost)
    assert (result.values[601:603] == truth[600]).all()
    assert result.ratios(620)[0] < 0.25
