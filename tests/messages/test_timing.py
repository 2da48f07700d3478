from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rclpy")
from sensor_msgs.msg import JointState

from cs_recovery.messages.cadence import find_period
from cs_recovery.messages.paths import set_stamp
from samples import MAKERS, PERIOD, START, joint_state, stamped
from stream_bench import Bench

STEPS = np.arange(400)
NOISE = np.random.default_rng(0).uniform(-1, 1, (2, len(STEPS)))
# Stamps and arrivals, in periods.
HEALTHY = {
    "regular": (STEPS, STEPS),
    "late and uneven delivery": (STEPS, STEPS + 5 + 0.45 * NOISE[0]),
    "uneven stamps": (STEPS + 0.3 * NOISE[0], STEPS + 0.3 * NOISE[0]),
    "very uneven stamps": (STEPS + 0.45 * NOISE[1], STEPS + 0.45 * NOISE[1]),
    "delivered in bursts": (STEPS, STEPS // 10 * 10 + 10 + STEPS % 10 / 100),
    "stamped in bursts": (STEPS // 4 * 4 + STEPS % 4 / 50,) * 2,
    "a bag at half speed": (STEPS, 2 * STEPS),
    "a bag at double speed": (STEPS, STEPS / 2),
    "a clock that drifts": (STEPS, 1.01 * STEPS),
}


def joint(stamp):
    return joint_state(stamp, 1)


def play(bench, stamps, arrivals):
    for stamp, arrival in zip(stamps, arrivals, strict=True):
        bench.send(joint(float(stamp)), START + round(float(arrival) * PERIOD))
    return bench


def slots(outs):
    stamps = (out.message.header.stamp for out in outs)
    return [round((stamp.sec * 10**9 + stamp.nanosec - START) / PERIOD) for stamp in stamps]


@pytest.mark.parametrize("kind", HEALTHY)
def test_a_healthy_stream_is_passed_on_whole_with_no_stand_ins(kind):
    bench = play(Bench(method="hold"), *HEALTHY[kind])
    assert (len(bench.outs), len(bench.stand_ins)) == (len(STEPS), 0)


@pytest.mark.parametrize("kind", ["regular", "late and uneven delivery", "delivered in bursts"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.7])
def test_each_lost_message_gets_one_stand_in(kind, share):
    kept = np.random.default_rng(1).random(len(STEPS)) > share
    kept[-1] = True
    bench = play(Bench(method="hold"), *(times[kept] for times in HEALTHY[kind]))
    assert [slot for slot in slots(bench.outs) if slot >= 100] == list(range(100, 400))
    assert [s for s in slots(bench.stand_ins) if s >= 100] == [s for s in STEPS[~kept] if s >= 100]


@pytest.mark.parametrize("jitter", [0, 0.05, 0.1])
@pytest.mark.parametrize("share", [0, 0.3, 0.6, 0.8])
def test_the_period_is_found_through_losses(share, jitter):
    stamps = (STEPS + jitter * NOISE[0])[NOISE[1] > 2 * share - 1]
    assert find_period(np.diff(stamps))[0] == pytest.approx(1, rel=0.03)


def test_a_stand_in_comes_when_it_is_overdue_and_not_before():
    bench = play(Bench(method="hold"), 10 * STEPS[:100], 10 * STEPS[:100])
    bench.wait(START + 1005 * PERIOD)
    assert not bench.stand_ins
    bench.wait(START + 1007 * PERIOD)
    assert slots(bench.stand_ins) == [1000]


def test_stand_ins_last_one_window_and_then_the_sensor_looks_dead():
    bench = play(Bench(method="hold"), STEPS[:50], STEPS[:50])
    bench.wait(START + 10**11)
    assert slots(bench.stand_ins) == list(range(50, 74))
    assert "joint0/position" in bench.stream.stale_channels(START + 10**11)


def test_a_period_that_is_told_works_from_the_first_message():
    bench = play(Bench(period=0.01, max_gap=0.035), [0], [0])
    bench.wait(START + 10**10)
    assert slots(bench.stand_ins) == [1, 2, 3]


def test_stand_ins_can_be_turned_off_without_losing_the_history():
    bench = play(Bench(method="hold"), STEPS[:50], STEPS[:50])
    track = bench.stream.tracks[0]
    bench.stream.configure(replace(bench.stream.settings, stand_ins=False))
    assert not play(bench, [55], [55]).stand_ins
    assert bench.stream.tracks == [track]


def test_duplicates_and_late_arrivals_are_dropped_and_counted():
    order = [*range(20), 19, 21, 20, 22, 22, 18, 23]
    bench = play(Bench(stand_ins=False), order, range(len(order)))
    assert slots(bench.outs) == [*range(20), 21, 22, 23]
    assert (bench.statistics.duplicates, bench.statistics.late) == (2, 2)


def test_new_values_under_an_old_stamp_are_passed_on():
    bench = Bench()
    for step in range(20):
        bench.send(stamped(joint(step), step // 4), START + step * PERIOD)
    assert len(bench.outs) - len(bench.stand_ins) == 20


def test_messages_without_a_stamp_go_by_arrival():
    bench = Bench(method="hold")
    for step in range(30):
        message = joint(step)
        set_stamp(message, 0)
        bench.send(message, START + step * PERIOD)
    bench.wait(START + 33 * PERIOD)
    assert bench.stand_ins
    assert set(bench.stamps) == {0}


@pytest.mark.parametrize(("first", "dropped"), [(0, 0), (190, 7)])
def test_a_looping_bag_or_restarted_publisher_starts_afresh(first, dropped):
    bench = play(Bench(method="hold"), STEPS[:200], STEPS[:200])
    play(bench, first + STEPS[:50], 200 + STEPS[:50])
    real = [out for out in bench.outs[200:] if not out.stand_in]
    assert slots(real) == list(range(first + dropped, first + 50))
    assert bench.statistics.restarts == 1


def test_a_jump_back_of_the_clock_clears_the_history():
    bench = play(Bench(method="hold"), STEPS[:50], 100 + STEPS[:50])
    message = joint(50)
    message.position[0] = np.nan
    assert np.isnan(bench.send(message, START).message.position[0])


def test_a_jump_ahead_of_the_clock_makes_no_flood():
    bench = play(Bench(method="hold"), STEPS[:50], STEPS[:50])
    bench.stream.stand_in_if_overdue(START + 10**13)
    assert not play(bench, [10**6], [10**6]).stand_ins


@pytest.mark.parametrize("pause", [5, 500])
def test_after_a_pause_the_output_goes_on_in_order(pause):
    bench = play(Bench(method="hold"), STEPS, STEPS + pause * (STEPS >= 100))
    assert np.diff(bench.stamps).min() >= 0
    assert slots(bench.outs[-270:]) == list(range(130, 400))
    assert not any(out.stand_in for out in bench.outs[-270:])


def test_a_sender_in_lockstep_is_never_overdue_and_is_answered_again():
    bench = Bench("cs_msgs/msg/Observation")
    for step in [*range(30), 29]:
        message = MAKERS["cs_msgs/msg/Observation"](step)
        message.lockstep = True
        bench.send(message, START + (step if len(bench.outs) < 30 else 1000) * PERIOD)
    assert slots(bench.outs) == [*range(30), 29]
    assert bench.outs[-1].message == bench.outs[-2].message


@given(st.lists(st.tuples(st.integers(-2, 6), st.floats(0, 6)), max_size=40))
def test_output_stamps_never_run_backwards(events):
    bench = play(Bench(method="hold"), STEPS[:20], STEPS[:20])
    newest = now = 19
    for ahead, wait in events:
        now += wait
        play(bench, [newest + ahead], [now])
        newest = max(newest, newest + ahead)
    assert bench.statistics.restarts or np.diff(bench.stamps).min() >= 0


def test_an_overloaded_node_does_not_stand_in_for_what_its_own_queue_lost():
    bench = play(Bench(method="hold"), STEPS[:50], STEPS[:50])
    bench.stream.receive(joint(53), START + 50 * PERIOD, overloaded=True)
    assert not bench.stand_ins


def some_joints(stamp, *names):
    return stamped(JointState(name=names, position=[float(stamp)] * len(names)), stamp)


def test_a_batch_of_late_messages_is_no_restart():
    order = [*range(40), *range(50, 60), *range(40, 50), 60]
    arrivals = [*range(50), *[49.5] * 10, 50]
    bench = play(Bench(stand_ins=False), order, arrivals)
    assert slots(bench.outs) == [*range(40), *range(50, 61)]
    assert (bench.statistics.restarts, bench.statistics.late) == (0, 10)


def test_a_driver_with_a_frozen_stamp_is_passed_on_even_at_rest():
    bench = Bench()
    for step in range(40):
        bench.send(stamped(joint(min(step, 5)), 0), START + step * PERIOD)
    assert (len(bench.outs), len(bench.stand_ins)) == (40, 0)


def test_publishers_that_share_a_joint_are_both_passed_on():
    bench = Bench(method="hold")
    for step in range(10, 60):
        bench.send(some_joints(step, "arm", "torso"))
        bench.send(some_joints(step - 2.5, "head", "torso"), START + step * PERIOD + 1)
    assert (len(bench.outs), len(bench.stand_ins)) == (100, 0)


def test_joints_that_move_to_one_publisher_are_not_stood_in_for():
    bench = Bench(method="hold")
    for step in range(30):
        bench.send(some_joints(step, "a"))
        bench.send(some_joints(step, "b"))
    for step in range(30, 90):
        bench.send(some_joints(step, "a", "b"))
    assert not bench.stand_ins
    assert bench.stream.stale_channels(START + 90 * PERIOD) == []


def test_a_pause_after_the_first_message_does_not_keep_a_channel_alive_for_minutes():
    bench = play(Bench(method="hold"), [0, 1000], [0, 1000])
    message = joint(3000)
    message.position[0] = np.nan
    assert np.isnan(bench.send(message).message.position[0])


def test_a_source_that_dies_as_the_clock_jumps_back_looks_dead():
    bench = play(Bench(method="hold"), STEPS[:50], 10**5 + STEPS[:50])
    bench.stream.stand_in_if_overdue(START)
    assert bench.stream.tracks[0].is_silent(START + 100 * PERIOD)


def test_a_stand_in_keeps_a_whole_number_within_its_type():
    from sensor_msgs.msg import NavSatFix

    bench = Bench("sensor_msgs/msg/NavSatFix", fields=("position_covariance_type",))
    for step in range(64):
        bench.send(stamped(NavSatFix(position_covariance_type=4 * step + 3), step))
    bench.wait(START + 80 * PERIOD)
    assert {out.message.position_covariance_type for out in bench.stand_ins} == {255}
