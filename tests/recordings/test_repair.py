"""What `repair` puts into a bag, and what it leaves alone."""

import base64
import json
import tracemalloc

import numpy as np
import pytest

from cs_recovery.messages.paths import stamp_of
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.stream import Stream

both_ways = pytest.mark.parametrize("options", [(), ("--causal",)], ids=["ahead", "causal"])
NAN = np.nan


def record_of(bags):
    lines = (bags.folder / "out.filled.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def steps(messages):
    return [round(stamp_of(message) % 10**11 / 10**7) for message in messages]


@both_ways
def test_the_record_lists_every_fill(bags, options):
    stamps = [stamp_of(m) for m in bags.repair(bags.waves(), "/joints", *options)]
    listed = [(stamps.index(e["stamp"]), e["action"], e["channels"]) for e in record_of(bags)]
    one, both = ["a/position"], ["a/position", "b/position"]
    assert listed == [
        (30, "filled", one),
        (50, "stand-in", both),
        (51, "stand-in", both),
        (90, "filled", one),
        (120, "stand-in", both),
    ]


def test_causal_gives_what_the_stream_of_the_node_does(bags):
    class Sink(list):
        publish = list.append

        def mark(self, *_):
            pass

    stream = Stream("sensor_msgs/msg/JointState", StreamSettings(), sent := Sink())
    arrivals = {k: message for topic, k, message in bags.waves() if topic == "/joints"}
    start = stamp_of(arrivals[0])
    for tick in range(1991):
        stream.stand_in_if_overdue(start + (tick + 2) * 10**6)
        if tick % 10 == 0 and tick // 10 in arrivals:
            stream.receive(arrivals[tick // 10], start + (tick + 2) * 10**6)
    repaired = bags.repair(bags.waves(), "/joints", "--causal")
    assert list(map(stamp_of, repaired)) == list(map(stamp_of, sent))
    np.testing.assert_array_equal([m.position for m in repaired], [m.position for m in sent])


@both_ways
def test_a_dead_channel_looks_dead_and_an_unseen_one_stays_missing(bags, options):
    rows = ([NAN if 50 <= k < 150 else 0.0, NAN, np.inf] for k in range(200))
    entries = [("/j", k, bags.joints(k, row, "abc")) for k, row in enumerate(rows)]
    values = np.array([message.position for message in bags.repair(entries, "/j", *options)])
    assert np.flatnonzero(np.isnan(values[:, 0])).tolist() == list(range(74, 150))
    assert np.isnan(values[:, 1]).all() and np.isinf(values[:, 2]).all()


@pytest.mark.parametrize(
    ("options", "count"), [((), 101), (("--max-gap", "inf"), 200), (("--no-stand-ins",), 100)]
)
def test_a_long_silence_stays_silent_unless_the_limit_is_lifted(bags, options, count):
    assert len(bags.repair(bags.waves(lost=(20, *range(51, 150))), "/joints", *options)) == count


def test_a_dead_channel_looks_dead_under_a_frozen_stamp(bags):
    entries = [("/j", k, bags.joints(0, [NAN if k > 9 else 1, k])) for k in range(60)]
    assert sum(message.position[0] == 1 for message in bags.repair(entries, "/j")) == 34


def test_a_quaternion_is_filled_across_a_change_of_sign(bags):
    angles = np.linspace(0.3, 2.5, 300)
    truth = np.column_stack([0 * angles, 0 * angles, np.sin(angles), np.cos(angles)])
    truth[100:200] *= -1
    damaged = truth.copy()
    damaged[[99, 100, 250]], damaged[150, 3] = NAN, NAN
    entries = [("/imu", k, bags.imu(k, q)) for k, q in enumerate(damaged) if k not in (199, 200)]
    repaired = bags.repair(entries, "/imu")
    got = np.array([[getattr(m.orientation, axis) for axis in "xyzw"] for m in repaired])
    np.testing.assert_allclose(np.linalg.norm(got, axis=1), 1)
    np.testing.assert_allclose(np.abs((got * truth).sum(axis=1)), 1, atol=1e-6)
    widened = [k for k, m in enumerate(repaired) if m.orientation_covariance[0] > 1e-4]
    assert widened == [99, 100, 150, 199, 200, 250]


def test_joints_go_by_name_and_publishers_are_kept_apart(bags):
    def entries():
        for k in range(60):
            values = {"a": NAN if k % 7 == 3 else k, "b": -k}
            order = "ab" if k % 2 else "ba"
            yield "/j", k, bags.joints(k, [values[name] for name in order], order)
            if k != 30:
                yield "/j", k + 0.1, bags.joints(k, [100 + k], "g")

    repaired = bags.repair(entries(), "/j")
    assert len(repaired) == 120
    for k, message in zip(steps(repaired), repaired, strict=True):
        expected = {"a": k, "b": -k, "g": 100 + k}
        assert list(message.position) == pytest.approx([expected[n] for n in message.name], abs=1.1)
        assert k == 59 or message.position[0] == pytest.approx(expected[message.name[0]])


def test_late_repeated_and_bunched_messages_are_not_losses(bags):
    order = [*range(40), 41, 40, 42, 42, *range(43, 100)]
    entries = [("/j", i, bags.joints(k, [k, k])) for i, k in enumerate(order)]
    layout = bags.new("std_msgs/MultiArrayLayout", [], 0)
    arrivals = [*range(50), *(54 + k / 100 for k in range(5)), *range(55, 100)]
    entries += [
        ("/array", k, bags.new("std_msgs/Float64MultiArray", layout, np.ones(2))) for k in arrivals
    ]
    assert steps(bags.repair(sorted(entries, key=lambda entry: entry[1]), "/j")) == order
    assert record_of(bags) == []


def test_causal_drops_and_records_a_repeat_as_the_node_does(bags):
    entries = [("/j", i, bags.joints(k, [k, k])) for i, k in enumerate([0, 1, 2, 2, 3])]
    assert steps(bags.repair(entries, "/j", "--causal")) == [0, 1, 2, 3]
    assert [entry["action"] for entry in record_of(bags)] == ["dropped"]


def test_nothing_is_carried_across_a_jump_back_in_time(bags):
    first = [("/j", k, bags.joints(500 + k, [NAN if k == 49 else 1, 0])) for k in range(50)]
    second = [("/j", 50 + k, bags.joints(k, [NAN if k == 0 else 9, 0])) for k in range(50)]
    assert [m.position[0] for m in bags.repair(first + second, "/j")] == [1] * 50 + [9] * 50


def test_gaps_on_the_borders_of_blocks_are_filled_from_both_sides(bags):
    entries = (
        ("/j", k, bags.joints(k, [NAN if k % 9 else k, k])) for k in range(6500) if k % 9 < 7
    )
    positions = np.array([message.position for message in bags.repair(entries, "/j")])
    np.testing.assert_allclose(positions[:6490].T, [range(6490)] * 2, atol=1e-6)


@both_ways
def test_a_scan_keeps_its_obstacles_its_blind_sector_and_its_large_holes(bags, options):
    scene = np.full(200, 5.0)
    scene[:10], scene[50], scene[80:90], scene[190:] = 0.0, 1.0, 2.0, np.inf
    scans = np.tile(scene, (40, 1))
    scans[20, [30, 50, 79, 80, 89, 90]] = scans[25, 110:170] = NAN
    entries = [("/scan", k, bags.scan(k, scan)) for k, scan in enumerate(scans) if k != 30]
    got = np.array([message.ranges for message in bags.repair(entries, "/scan", *options)])
    assert np.isnan(got[25, 110:170]).all()
    assert (got[20] <= scene).all() and set(got[20].round(4)) == set(scene)
    np.testing.assert_allclose(got[30, 10:190], scene[10:190], rtol=1e-6)
    assert not (got[:, :10] > 0).any()


def test_scans_whose_count_of_beams_varies(bags):
    def entries():
        for k in range(30):
            ranges = np.full(100 + k % 3, 3.0)
            ranges[40] = NAN if k % 5 == 4 else 3.0
            yield "/scan", k, bags.scan(k, ranges)

    assert all(np.allclose(message.ranges, 3) for message in bags.repair(entries(), "/scan"))


def test_depth_is_filled_and_a_picture_goes_by_its_mask(bags):
    depth, picture = np.full((24, 32), 1500, np.uint16), np.full((24, 32, 3), 80, np.uint8)
    mask = np.zeros((24, 32), np.uint8)
    depth[5, 7], picture[9, 9], picture[2, 2], mask[9, 9] = 0, 0, 0, 255
    frames = ("/depth", depth, "16UC1"), ("/rgb", picture, "rgb8"), ("/rgb/mask", mask, "mono8")
    entries = [(name, k, bags.image(k, *frame)) for k in range(2) for name, *frame in frames]
    assert all((m.data.view(np.uint16) == 1500).all() for m in bags.repair(entries, "/depth"))
    got = bags.read(bags.path("out"), "/rgb")[1].data.reshape(picture.shape)
    assert abs(int(got[9, 9, 0]) - 80) < 3 and not got[2, 2].any()
    bits = np.frombuffer(base64.b64decode(record_of(bags)[-1]["pixels"]), np.uint8)
    np.testing.assert_array_equal(np.unpackbits(bits).reshape(mask.shape), mask > 0)


def test_any_type_by_its_fields_and_a_sentinel(bags, cli):
    values = [-1.0 if k == 5 else 20.0 + k for k in range(12)]
    entries = [
        ("/heat", k, bags.stamped("sensor_msgs/Temperature", k, value, -1.0))
        for k, value in enumerate(values)
    ]
    asked = "--topic", "/heat", "--fields", "temperature", "--missing-value", "-1"
    filled = bags.repair(entries, "/heat", *asked)[5]
    assert (filled.temperature, filled.variance) == (pytest.approx(25), -1)
    words = "repair", bags.path("in"), "other"
    assert "temperature" in cli(*words, "--topic", "/heat", "--fields", "heat", fails=True)
    assert "Did you mean '/heat'" in cli(*words, "--topic", "/hat", fails=True)
    assert "needs --topic" in cli(*words, "--fields", "temperature", fails=True)
    assert "Add --causal" in cli(*words, "--method", "hold", fails=True)


@pytest.mark.parametrize("options", [(), ("--causal",)])
def test_a_malformed_message_is_copied_and_counted(bags, cli, options):
    entries = [
        *bags.waves(40),
        ("/joints", 40, b"\0\1\0\0junk"),
        ("/joints", 41, bags.joints(41, [1])),
    ]
    source = bags.write(entries)
    assert "2 malformed" in cli("repair", source, "out", *options)
    assert set(bags.raw(source)[-2:]) <= set(bags.raw("out"))


def test_memory_does_not_grow_with_the_bag(bags, cli):
    layout, peaks = bags.new("std_msgs/MultiArrayLayout", [], 0), []
    for count in (30, 800, 1800):  # The first loads the compiled code.
        rows = (np.where(np.arange(2000) == k % 20, NAN, 1.0) for k in range(count))
        arrays = (bags.new("std_msgs/Float64MultiArray", layout, row) for row in rows)
        source = bags.write((("/a", k, array) for k, array in enumerate(arrays)), f"in{count}")
        tracemalloc.start()
        cli("repair", source, f"out{count}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
