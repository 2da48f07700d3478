import array
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rclpy")
from geometry_msgs.msg import Pose, PoseArray
from sensor_msgs.msg import BatteryState, JointState
from std_msgs.msg import Float32MultiArray, Int16MultiArray

from cs_recovery import SignalModel, SignalRecovery
from cs_recovery.messages.marks import ARRIVED, FILLED, MISSING
from cs_recovery.messages.table import CODECS
from samples import MAKERS, PERIOD, START, imu, joint_state, odometry, stamped
from stream_bench import JOINTS, Bench, channels, erased

IMU = "sensor_msgs/msg/Imu"
NAN = math.nan


def warmed(type_name, steps=40, **settings):
    bench = Bench(type_name, **settings)
    for step in range(steps):
        bench.send(MAKERS[type_name](step), START + step * PERIOD)
    return bench


@pytest.mark.parametrize("type_name", CODECS)
def test_every_codec_fills_and_marks_what_was_lost_and_keeps_the_rest(type_name):
    bench, make = warmed(type_name), MAKERS[type_name]
    assert [out.message for out in bench.outs] == [make(step) for step in range(40)]
    random = np.random.default_rng(0)
    for step in range(40, 70):
        truth = channels(type_name, make(step))
        lost = random.random(len(truth)) < 0.3
        out = bench.send(erased(type_name, make(step), lost), START + step * PERIOD)
        values = channels(type_name, out.message)
        assert values[~lost].tobytes() == truth[~lost].tobytes()
        np.testing.assert_allclose(values, truth, atol=0.3)
        np.testing.assert_array_equal(out.marks.state, np.where(lost, FILLED, ARRIVED))
        assert len(out.marks.names) in (0, len(truth))
        assert getattr(out.message, "header", None) == getattr(make(step), "header", None)


@pytest.mark.parametrize("type_name", CODECS)
def test_every_codec_stands_in_until_max_gap(type_name):
    bench = warmed(type_name, max_gap=0.055)
    bench.wait(START + 10**10)
    assert len(bench.stand_ins) == 5
    for step, out in enumerate(bench.stand_ins, 40):
        truth = channels(type_name, MAKERS[type_name](step))
        np.testing.assert_allclose(channels(type_name, out.message), truth, atol=0.3)
        assert (out.marks.state == FILLED).all()


@pytest.mark.parametrize("type_name", CODECS)
@given(data=st.data())
def test_no_value_crashes_a_codec_or_changes_on_the_way(type_name, data):
    bench = Bench(type_name)
    count = len(channels(type_name, MAKERS[type_name](0)))
    codec = CODECS[type_name](bench.stream.settings)
    for step in range(4):
        message, values = MAKERS[type_name](step), np.zeros(count)
        values[: min(count, 6)] = data.draw(st.lists(st.floats(width=32), min_size=6, max_size=6))[
            :count
        ]
        codec.read(message)
        codec.write(message, values, np.arange(count) < 6)
        sent = channels(type_name, message)
        out = bench.send(message, START + step * PERIOD)
        got, filled = channels(type_name, out.message), out.marks.filled
        np.testing.assert_array_equal(np.abs(got[~filled]), np.abs(sent[~filled]))
        assert np.isfinite(got[filled]).all()


def test_a_stream_gives_what_the_library_gives():
    bench, library = Bench(), SignalRecovery(21)
    random = np.random.default_rng(1)
    for step in range(200):
        message = erased(JOINTS, joint_state(step), (random.random(21) < 0.4) & (step > 0))
        expected = library.update(channels(JOINTS, message), step * PERIOD / 1e9)
        np.testing.assert_array_equal(
            channels(JOINTS, bench.send(message).message), expected.values
        )


def test_zero_is_a_value_unless_the_user_says_otherwise():
    def last(**settings):
        bench = Bench("std_msgs/msg/Float32MultiArray", method="hold", **settings)
        bench.send(Float32MultiArray(data=[1.0, 2.0]), START)
        return list(bench.send(Float32MultiArray(data=[0.0, -9.9]), START + PERIOD).message.data)

    assert last() == [0.0, np.float32(-9.9)]
    assert last(missing_value=0.0) == [1.0, np.float32(-9.9)]
    assert last(missing_value=-9.9) == [0.0, 2.0]


def joints(step, **positions):
    return stamped(JointState(name=list(positions), position=list(positions.values())), step)


def test_joints_are_known_by_name_in_any_order_and_subset():
    bench = Bench(method="hold")
    bench.send(joints(0, a=1.0, b=2.0))
    bench.send(joints(0.5, gripper=7.0))
    out = bench.send(joints(1, b=NAN, a=NAN))
    assert (out.message.name, list(out.message.position)) == (["b", "a"], [2.0, 1.0])
    assert out.marks.names == ("b/position", "a/position")
    assert not out.message.velocity
    assert list(bench.send(joints(1.5, gripper=NAN)).message.position) == [7.0]
    assert list(bench.send(joints(2, c=3.0, a=NAN)).message.position) == [3.0, 1.0]
    assert list(bench.send(joints(3, b=NAN)).message.position) == [2.0]


def test_an_absent_interface_stays_missing_and_a_dead_joint_looks_dead():
    bench = Bench(max_gap=0.1)
    for step in range(30):
        out = bench.send(joints(step, absent=NAN, dead=1.0 if step < 10 else NAN, alive=2.0))
    assert list(out.marks.state) == [MISSING, MISSING, ARRIVED]
    assert np.isnan(out.message.position[:2]).all()
    assert bench.stream.stale_channels(START + 30 * PERIOD) == ["dead/position"]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (JointState(name=["a", "b"], position=[1.0]), "2 joints but 1 values of position"),
        (JointState(name=["a", "a"], position=[1.0, 2.0]), "twice"),
    ],
)
def test_a_malformed_joint_state_is_refused_and_does_no_harm(message, cause):
    bench = Bench(method="hold")
    bench.send(joints(0, a=1.0, b=2.0))
    with pytest.raises(ValueError, match=cause):
        bench.send(stamped(message, 1))
    assert list(bench.send(joints(2, a=NAN, b=NAN)).message.position) == [1.0, 2.0]
    assert bench.statistics.malformed == 1


def test_an_empty_message_is_passed_on():
    bench = Bench()
    for step in range(20):
        assert bench.send(stamped(JointState(), step)).message == stamped(JointState(), step)
    bench.wait(START + 10**10)
    assert not bench.stand_ins


def quaternion(message):
    return np.array([getattr(message.orientation, axis) for axis in "xyzw"])


@pytest.mark.parametrize("lost", [[0], [1, 3], [0, 1, 2], [0, 1, 2, 3]])
def test_a_filled_quaternion_is_the_same_rotation_across_a_sign_flip(lost):
    bench, message = warmed(IMU), imu(40)
    truth = -quaternion(message)
    message.orientation.x, message.orientation.y, message.orientation.z, message.orientation.w = (
        truth
    )
    got = quaternion(bench.send(erased(IMU, message, lost)).message)
    assert np.linalg.norm(got) == pytest.approx(1, abs=1e-12)
    assert abs(got @ truth) > 0.9999
    np.testing.assert_array_equal(np.delete(got, lost), np.delete(truth, lost))


def test_a_fill_widens_its_own_variance_only():
    out = warmed(IMU).send(erased(IMU, imu(40), [5])).message
    widened = out.angular_velocity_covariance - imu(40).angular_velocity_covariance
    assert widened[4] > 0
    assert np.count_nonzero(widened) == 1
    assert (out.orientation_covariance == imu(40).orientation_covariance).all()
    kind = "nav_msgs/msg/Odometry"
    out = warmed(kind).send(erased(kind, odometry(40), [3, 12])).message
    assert list(np.flatnonzero(out.pose.covariance > 0.01)) == [21, 28, 35]
    assert list(np.flatnonzero(out.twist.covariance > 0.02)) == [35]


def test_an_unknown_covariance_stays_unknown_and_an_absent_field_absent():
    bench = Bench(IMU)
    for step in range(20):
        message = imu(step)
        message.orientation_covariance[0] = -1
        message.angular_velocity_covariance[:] = 0
        if step == 19:
            message.orientation.x = message.angular_velocity.x = NAN
        out = bench.send(message)
    assert math.isnan(out.message.orientation.x)
    assert math.isfinite(out.message.angular_velocity.x)
    assert not out.message.angular_velocity_covariance.any()
    assert not any(name.startswith("orientation") for name in out.marks.names)


def test_any_type_works_by_its_fields():
    bench = Bench("sensor_msgs/msg/BatteryState", fields=["voltage", "cell_voltage"], method="hold")
    bench.send(stamped(BatteryState(voltage=12.5, current=1.0, cell_voltage=[4.0, 4.25]), 0))
    out = bench.send(stamped(BatteryState(voltage=NAN, current=NAN, cell_voltage=[NAN, 4.5]), 1))
    assert (out.message.voltage, list(out.message.cell_voltage)) == (12.5, [4.0, 4.5])
    assert math.isnan(out.message.current)
    assert out.marks.names == ("voltage", "cell_voltage.0", "cell_voltage.1")


def test_fields_may_be_integers_or_lists_of_messages():
    bench = Bench("std_msgs/msg/Int16MultiArray", fields=["data"], missing_value=-1, method="hold")
    bench.send(Int16MultiArray(data=[5, 6]), START)
    assert bench.send(Int16MultiArray(data=[-1, 7]), START + 1).message.data == array.array(
        "h", [5, 7]
    )
    bench = Bench("geometry_msgs/msg/PoseArray", fields=["poses"], method="hold")
    first, second = PoseArray(poses=[Pose()]), PoseArray(poses=[Pose(), Pose()])
    first.poses[0].position.x, second.poses[0].position.x = 3.0, NAN
    bench.send(stamped(first, 0))
    assert bench.send(stamped(second, 1)).message.poses[0].position.x == 3.0


def test_a_type_or_field_that_is_not_known_names_the_cure():
    with pytest.raises(ValueError, match="List the numbers to recover in `fields`"):
        Bench("sensor_msgs/msg/BatteryState")
    with pytest.raises(ValueError, match=r"no field 'volts'.*voltage"):
        Bench("sensor_msgs/msg/BatteryState", fields=["volts"]).send(BatteryState())
    with pytest.raises(ValueError, match="median is for images"):
        Bench(method="median")


def test_a_model_is_bound_by_name_and_a_foreign_one_is_left_out(tmp_path):
    samples = np.array([channels(JOINTS, joint_state(step)) for step in range(200)])
    names = warmed(JOINTS, 1).outs[0].marks.names
    SignalModel.fit([samples[:, ::-1]], names=names[::-1]).save(tmp_path / "model.npz")
    bench = warmed(JOINTS, 3, model=str(tmp_path / "model.npz"))
    out = bench.send(erased(JOINTS, joint_state(3), [0]))
    assert out.message.position[0] == pytest.approx(samples[3, 0], abs=0.06)
    assert not bench.warnings
    bench = warmed(IMU, model=str(tmp_path / "model.npz"))
    assert len(bench.outs) == 40
    assert "without the model" in bench.warnings[0]


def test_a_command_that_changes_its_length_costs_no_message():
    bench = Bench()
    for step in range(10):
        bench.stream.command = np.ones(2 if step < 5 else 3)
        bench.send(erased(JOINTS, joint_state(step), [step] if step % 2 else []))
    assert len(bench.outs) == 10
    assert "Ignored the command" in bench.warnings[0]
