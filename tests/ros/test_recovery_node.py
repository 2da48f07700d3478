import math
import signal
import time

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy")
from cs_msgs.msg import FillStatus
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import BatteryState, Image, JointState

from cs_recovery.messages.image import planes
from cs_recovery.messages.paths import set_stamp, stamp_of
from cs_recovery.nodes.diagnostics import ERROR
from ros_harness import TIMEOUT
from samples import MAKERS, PERIOD, START, image, joint_state
from stream_bench import JOINTS, channels, erased

REMAP = {"input": "/in", "output": "/out"}


class Ends:
    """The probe's two ends of one stream."""

    def __init__(self, ros, kind=JointState, source="/in", target="/out", qos=1000):
        self.ros, self.target = ros, target
        self.publisher = ros.publisher(kind, source, qos)
        self.outputs = ros.listen(kind, target, qos)
        self.statuses = ros.listen(FillStatus, f"{target}/status")

    def connect(self, first):
        """Send `first` until it comes through with its status."""

        def nudge():
            self.publisher.publish(first)
            self.ros.spin_for(0.1)

        self.ros.until(lambda: self.outputs and self.statuses, meanwhile=nudge)
        self.ros.spin_for(0.1)
        self.outputs.clear()
        self.statuses.clear()
        return self

    def send(self, message):
        count = len(self.outputs)
        self.publisher.publish(message)
        self.ros.until(lambda: min(len(self.outputs), len(self.statuses)) > count)
        return self.outputs[-1], self.statuses[-1]


def test_one_node_repairs_every_type_with_no_setting_but_its_topics(ros, tmp_path):
    topics = {name: f"/{name.rpartition('/')[2]}" for name in MAKERS}
    file = tmp_path / "streams.yaml"
    file.write_text(yaml.safe_dump({"streams": [{"input": topic} for topic in topics.values()]}))
    ros.start("cs_recovery", streams=file, stand_ins=False, max_gap=math.inf)
    for name, make in MAKERS.items():
        ends = Ends(ros, type(make(0)), topics[name], f"{topics[name]}/recovered").connect(make(0))
        for step in range(1, 10):
            assert ends.send(make(step))[0] == make(step)
        output, status = ends.send(erased(name, make(10), [0]))
        truth, values = channels(name, make(10)), channels(name, output)
        assert values[0] == pytest.approx(truth[0], abs=0.2)
        assert values[1:].tobytes() == truth[1:].tobytes()
        assert list(status.state) == [FillStatus.FILLED] + [FillStatus.ARRIVED] * (len(truth) - 1)
        assert status.header == getattr(output, "header", status.header)


def test_bad_messages_dead_channels_parameters_and_the_lifecycle(ros):
    node = ros.start("cs_recovery", REMAP, stand_ins=False, window=10)
    ends = Ends(ros).connect(joint_state(0))
    ends.publisher.publish(JointState(name=["a", "b"], position=[1.0]))
    for step in range(1, 20):
        output, status = ends.send(erased(JOINTS, joint_state(step), [0] if step > 5 else []))
    assert math.isnan(output.position[0])
    assert (status.state[0], status.names[0]) == (FillStatus.MISSING, "joint0/position")
    _, values = ros.diagnosis(
        lambda _, values: "joint0/position" in values.get("stale_channels", "")
    )
    assert values["malformed"] == "1"
    assert {"rate_hz", "share_filled", "longest_gap_s", "latency_ms", "error_vs_hold"} < set(values)
    assert "2 joints but 1 values" in node.output

    assert "one of auto" in ros.set_parameter("/cs_recovery", "method", "magic").reason
    assert "for images" in ros.set_parameter("/cs_recovery", "method", "median").reason
    assert not ros.set_parameter("/cs_recovery", "window", 1).successful
    assert ros.set_parameter("/cs_recovery", "method", "zero").successful
    ends.send(joint_state(20))
    assert ends.send(erased(JOINTS, joint_state(21), [1]))[0].position[1] == 0

    assert ros.transition("/cs_recovery", "deactivate")
    ends.publisher.publish(joint_state(22))
    ros.diagnosis(lambda status, _: status.message == "Inactive")
    assert stamp_of(ends.outputs[-1]) == stamp_of(joint_state(21))
    assert all(
        ros.transition("/cs_recovery", label) for label in ("cleanup", "configure", "activate")
    )
    ends.outputs.clear()
    ends.statuses.clear()
    assert ends.connect(joint_state(23)).send(joint_state(24))[0] == joint_state(24)
    assert node.stop(signal.SIGTERM) == 0


def test_best_effort_peers_work_on_both_sides_even_when_they_join_later(ros):
    ros.start("cs_recovery", REMAP, stand_ins=False)
    reliable = Ends(ros).connect(joint_state(0))
    ros.node.destroy_publisher(reliable.publisher)
    ends = Ends(ros, qos=qos_profile_sensor_data).connect(joint_state(1))
    assert ends.send(joint_state(2))[0] == joint_state(2)
    ros.node.destroy_publisher(ends.publisher)
    ros.publisher(JointState, "/in")
    ros.until(
        lambda: (
            [
                end.qos_profile.reliability.name
                for end in ros.node.get_subscriptions_info_by_topic("/in")
            ]
            == ["RELIABLE"]
        )
    )


def test_qos_can_be_overridden(ros):
    overrides = {
        "qos_overrides./in.subscription.reliability": "best_effort",
        "qos_overrides./out.publisher.reliability": "best_effort",
    }
    ros.start("cs_recovery", REMAP, type="sensor_msgs/JointState", **overrides)
    (publisher,) = ros.until(lambda: ros.node.get_publishers_info_by_topic("/out"))
    (subscriber,) = ros.until(lambda: ros.node.get_subscriptions_info_by_topic("/in"))
    assert {end.qos_profile.reliability.name for end in (publisher, subscriber)} == {"BEST_EFFORT"}


def test_stand_ins_come_on_their_own_and_stop_at_max_gap(ros):
    ros.start("cs_recovery", REMAP, max_gap=0.55, stand_ins=False)
    ends = Ends(ros).connect(joint_state(0))
    assert ros.set_parameter("/cs_recovery", "stand_ins", True).successful
    start = time.monotonic()
    for step in range(1, 15):
        ros.spin_for(start + 0.1 * step - time.monotonic())
        ends.publisher.publish(joint_state(10 * step))
    ros.until(lambda: ends.statuses and stamp_of(ends.statuses[-1]) == START + 190 * PERIOD)
    ros.diagnosis(lambda status, _: status.level == ERROR and "stopped" in status.message)
    assert [stamp_of(one) for one in ends.outputs[-5:]] == [
        START + s * PERIOD for s in range(150, 200, 10)
    ]
    assert all(status.stand_in for status in ends.statuses[-5:])
    assert np.isfinite(ends.outputs[-1].position).all()


def test_simulated_time_pauses_and_jumps_back(ros):
    ros.start("cs_recovery", REMAP, use_sim_time=True, period=0.01)
    clock = ros.publisher(Clock, "/clock")

    def tick(milliseconds):
        message = Clock()
        message.clock.sec, message.clock.nanosec = divmod(milliseconds * 10**6, 10**9)
        clock.publish(message)

    def at(milliseconds, message):
        set_stamp(message, milliseconds * 10**6)
        return message

    ros.until(clock.get_subscription_count)
    ros.diagnosis(lambda *_: True, meanwhile=lambda: tick(5000))
    ends = Ends(ros).connect(at(5000, joint_state(0)))
    ros.diagnosis(lambda *_: True)
    assert not ends.outputs
    tick(5045)
    ros.until(lambda: len(ends.statuses) == 3)
    assert [stamp_of(output) // 10**6 for output in ends.outputs] == [5010, 5020, 5030]
    ros.diagnosis(lambda *_: True, meanwhile=lambda: tick(100))
    output, _ = ends.send(at(100, erased(JOINTS, joint_state(1), [0])))
    assert math.isnan(output.position[0])


def test_an_unknown_type_says_what_to_do_and_works_once_told(ros):
    ros.start("cs_recovery", REMAP, stand_ins=False, max_gap=math.inf)
    ends = Ends(ros, BatteryState)
    ros.diagnosis(lambda status, _: status.level == ERROR and "`fields`" in status.message)
    assert ros.set_parameter("/cs_recovery", "fields", ["voltage"]).successful
    ends.connect(BatteryState(voltage=12.5))
    assert ends.send(BatteryState(voltage=math.nan))[0].voltage == 12.5


@pytest.mark.parametrize(
    ("remap", "parameters", "cause"),
    [
        ({"input": "/a", "output": "/a"}, {}, "both input and output"),
        (REMAP, {"window": 0}, "window must be from 2"),
        (REMAP, {"max_gapp": 0.1}, "Did you mean 'max_gap'"),
        (REMAP, {"model": "absent.npz"}, "absent.npz"),
        (REMAP, {"type": "nope/msg/Nope"}, "Cannot import"),
        (REMAP, {"qos_overrides./in.subscription.depth": "deep"}, "whole number"),
    ],
)
def test_a_bad_start_is_refused(ros, remap, parameters, cause):
    node = ros.start("cs_recovery", remap, **parameters)
    assert node.wait(TIMEOUT) == 2
    assert cause in node.output
    assert "Traceback" not in node.output


def test_the_dropout_node_loses_what_its_seed_and_channels_say(ros):
    runs = []
    for number in range(2):
        ros.start("dropout", {"input": f"/in{number}", "output": f"/out{number}"}, dropout=0)
        publisher, outputs = (
            ros.publisher(JointState, f"/in{number}"),
            ros.listen(JointState, f"/out{number}"),
        )
        ros.until(lambda o=outputs: o, meanwhile=lambda p=publisher: p.publish(joint_state(0)))
        ros.spin_for(0.2)
        for name, value in (("channels", ["joint1", "joint2/effort"]), ("dropout", 0.5)):
            assert ros.set_parameter("/dropout", name, value).successful
        outputs.clear()
        for step in range(40):
            publisher.publish(joint_state(step))
        ros.until(lambda o=outputs: len(o) == 40)
        runs.append(np.isnan([channels(JOINTS, output) for output in outputs]))
        assert ros.processes[-1].stop() == 0
    assert list(np.flatnonzero(runs[0].any(axis=0))) == [1, 8, 15, 16]
    assert (runs[0] == runs[1]).all()


def test_frames_are_repaired_by_their_mask_and_skipped_when_they_pile_up(ros):
    ros.start("dropout", {"input": "/camera", "output": "/in"}, pattern="pixels")
    node = ros.start("cs_recovery", REMAP)
    rows, columns = np.mgrid[:480, :640]
    picture = (128 + 100 * np.sin(rows / 40) * np.cos(columns / 50)).astype(np.uint8)
    ends, step = Ends(ros, Image, "/camera", qos=10), 0

    def film():
        nonlocal step
        step += 1
        ends.publisher.publish(image(step, picture, "mono8"))
        ros.spin_for(0.2)

    ros.until(
        lambda: ends.statuses and FillStatus.FILLED in ends.statuses[-1].state, meanwhile=film
    )
    assert np.abs(planes(ends.outputs[-1])[0].pixels[..., 0] - picture.astype(int)).mean() < 1
    node.send_signal(signal.SIGSTOP)
    for _ in range(4):
        film()
    node.send_signal(signal.SIGCONT)
    ros.diagnosis(lambda _, values: int(values.get("skipped", 0)))
    ros.until(lambda: stamp_of(ends.outputs[-1]) == START + step * PERIOD)
    assert len(ends.outputs) < step


def test_each_frame_waits_for_its_own_mask_and_one_with_none_is_reported(ros):
    ros.start("cs_recovery", REMAP, method="median", type="sensor_msgs/Image")
    picture = np.full((8, 8), 200, np.uint8)
    masks = ros.publisher(Image, "/in/mask", 10)
    ends = Ends(ros, Image, qos=10).connect(image(0, picture, "mono8"))
    ros.until(masks.get_subscription_count)
    assert ends.send(image(1, picture, "mono8"))[0] == image(1, picture, "mono8")
    ros.diagnosis(lambda _, values: int(values.get("without_mask", 0)))
    lost = np.eye(8, dtype=np.uint8)
    for step in (2, 3):
        masks.publish(image(step, lost, "mono8"))
    output, _ = ends.send(image(2, picture * (1 - lost), "mono8"))
    assert output == image(2, picture, "mono8")
