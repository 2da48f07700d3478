import math
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rclpy")
from geometry_msgs.msg import Twist
from sensor_msgs.msg import JointState

from rl_agent.mapping import Mapping, Output, Term, read_mapping
from rl_agent.pilot import Pilot, State
from samples import START, imu, linear_policy, scan, stamped

SECOND = 10**9
CONFIG = Path(__file__).parents[2] / "config"
ARM = {"topic": "/joints", "joints": ["a", "b"], "fields": ["position"]}


class Rig:
    """A pilot whose policy hands the observation on as the action."""

    def __init__(self, *terms, size=2, weights=None, **output):
        self.commands = []
        output = Output(**{"topic": "/out", "kind": "velocity", "min": -99, "max": 99} | output)
        policy = linear_policy(np.eye(size) if weights is None else weights)
        mapping = Mapping([Term(**term) for term in terms], output)
        self.pilot = Pilot(
            policy, mapping, 0.5, lambda command: self.commands.append(list(command))
        )

    def feed(self, message, now=0, part=0):
        self.pilot.receive(self.pilot.parts[part], message, now)
        self.pilot.step(now)


def joints(**positions):
    return JointState(name=list(positions), position=list(positions.values()))


def test_nothing_is_sent_before_the_first_complete_observation():
    rig = Rig(ARM)
    rig.feed(joints(b=2.0, other=9.0))
    rig.feed(joints(a=math.nan))
    rig.pilot.watch(SECOND // 10)
    assert (rig.commands, rig.pilot.state) == ([], State.WAITING)
    rig.feed(joints(a=1.0), SECOND // 10)
    assert rig.commands == [[1, 2]]


def test_scale_offset_limits_and_the_last_action():
    term = ARM | {"scale": [2, 10], "offset": 1}
    weights = np.vstack([np.eye(2), np.eye(2)])
    rig = Rig(term, {"last_action": True}, weights=weights, scale=0.5, offset=[0, 1], max=[9, 12])
    rig.feed(joints(a=1.0, b=2.0))
    rig.feed(joints(a=1.0, b=2.0))
    assert rig.commands == [[1.5, 11.5], [3, 12]]


@pytest.mark.parametrize(
    ("kind", "safe"), [("velocity", [0, 0]), ("effort", [0, 0]), ("position", [1, 2])]
)
@pytest.mark.parametrize("fault", ["stale", "missing", "infinite", "clock"])
def test_a_fault_sends_the_safe_command_and_nothing_more_until_enabled(kind, safe, fault):
    rig = Rig(ARM, kind=kind)
    rig.feed(joints(a=1.0, b=2.0), SECOND)
    if fault in ("stale", "clock"):
        rig.pilot.watch(2 * SECOND if fault == "stale" else 0)
    else:
        rig.feed(joints(a=math.nan if fault == "missing" else math.inf), SECOND)
    rig.feed(joints(a=3.0, b=4.0), 3 * SECOND)
    assert rig.commands == [[1, 2], safe]
    assert ("clock" if fault == "clock" else "/joints") in rig.pilot.cause
    rig.pilot.enable()
    rig.pilot.step(3 * SECOND)
    rig.feed(joints(a=5.0, b=6.0), 3 * SECOND)
    assert rig.commands[2:] == [[5, 6]]


def test_a_driver_that_repeats_its_last_message_is_stale():
    rig = Rig(ARM)
    for tenth in range(8):
        rig.feed(stamped(joints(a=1.0, b=2.0), 0), tenth * SECOND // 10)
    assert rig.pilot.state is State.STOPPED


@given(st.lists(st.tuples(st.floats(), st.floats()), max_size=6))
def test_every_command_is_finite_and_within_its_limits(samples):
    rig = Rig(ARM, weights=[[1e30, -1], [-1e30, 1]], min=[-1, -2], max=[3, 4])
    for a, b in samples:
        rig.feed(joints(a=a, b=b))
        rig.pilot.enable()
    assert all(-1 <= a <= 3 and -2 <= b <= 4 for a, b in rig.commands)


def test_a_scan_becomes_the_nearest_range_of_each_sector():
    rig = Rig({"topic": "/scan", "sectors": 3, "angles": [-1.5, 1.5]}, size=3)
    message = scan(0)
    ranges = np.asarray(message.ranges)
    ranges[:] = np.inf
    ranges[[0, 110, 111, 180, 181]] = 0.5, 2, 3, np.nan, -np.inf
    rig.feed(message)
    np.testing.assert_allclose(rig.commands, [[2, 0.125, 10]])


def test_a_default_stands_for_a_silent_topic():
    goal = {"topic": "/goal", "fields": ["linear.x"], "default": 7}
    rig = Rig({"topic": "/imu", "fields": ["angular_velocity"], "size": 3}, goal, size=4)
    twist = Twist()
    twist.linear.x = 1.0
    rig.feed(imu(0))
    rig.feed(twist, part=1)
    rig.feed(imu(1), SECOND)
    assert [command[3] for command in rig.commands] == [7, 1, 7]


def test_an_absent_imu_field_is_not_an_observation():
    rig, message = Rig({"topic": "/imu", "fields": ["orientation"], "size": 4}, size=4), imu(0)
    message.orientation_covariance[0] = -1
    rig.feed(message)
    assert not rig.commands


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 3}, "observation has 2 values .* policy takes 3"),
        ({"joints": ["a", "b", "c"]}, "action has 3 values, but the policy's has 2"),
        ({"scale": [1, 2, 3]}, "scale has 3 numbers"),
        ({"min": 0.5}, "must include 0"),
        ({"max": math.inf}, "must be finite"),
        ({"max": []}, "needs .* limits"),
        ({"kind": ""}, "needs a `kind`"),
        ({"type": "Twist", "fields": ["linear.x", "angular.w"]}, "one of linear.x"),
    ],
)
def test_a_mapping_that_does_not_fit_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        Rig(ARM, **options)


@pytest.mark.parametrize(("robot", "sizes"), [("arm", (18, 6)), ("base", (31, 2))])
def test_the_example_mappings_have_the_sizes_that_they_say(robot, sizes):
    mapping = read_mapping(str(CONFIG / f"{robot}_agent.yaml"))
    pilot = Pilot(linear_policy(np.zeros(sizes)), mapping, 0.5, print)
    assert sum(part.size for part in pilot.parts) == sizes[0]


def test_a_misspelt_key_names_its_place_and_the_cure(tmp_path):
    file = tmp_path / "agent.yaml"
    file.write_text(yaml.safe_dump({"observation": [ARM, ARM | {"scal": 2}], "action": {}}))
    with pytest.raises(ValueError, match=r"observation 2: .*Did you mean 'scale'"):
        read_mapping(str(file))


def test_a_frozen_driver_does_not_restart_the_robot_when_it_is_enabled():
    rig = Rig(ARM)
    rig.feed(stamped(joints(a=1.0, b=2.0), 0))
    rig.pilot.watch(SECOND)
    rig.pilot.enable()
    rig.feed(stamped(joints(a=1.0, b=2.0), 0), SECOND)
    assert rig.commands == [[1, 2], [0, 0]]


def test_a_jump_back_stops_the_robot_even_if_a_message_shows_it_first():
    rig = Rig(ARM)
    rig.feed(joints(a=1.0, b=2.0), 5 * SECOND)
    rig.feed(joints(a=3.0, b=4.0), SECOND)
    assert rig.commands == [[1, 2], [0, 0]]


def test_a_message_that_was_held_up_is_as_old_as_its_stamp():
    rig = Rig(ARM)
    rig.feed(stamped(joints(a=1.0, b=2.0), 0), START)
    rig.feed(stamped(joints(a=3.0, b=4.0), 1), START + 2 * SECOND)
    assert rig.commands == [[1, 2], [0, 0]]
    assert "arrives 1.99 s after its stamps" in rig.pilot.cause


def test_limits_do_not_turn_an_infinite_joint_into_a_reading():
    rig = Rig(ARM | {"min": -3, "max": 3})
    rig.feed(joints(a=math.inf, b=2.0))
    assert not rig.commands


def test_a_lost_sector_keeps_its_reading_until_the_timeout():
    rig = Rig({"topic": "/scan", "sectors": 2})
    for tenth in range(8):
        message = scan(tenth)
        np.asarray(message.ranges)[:] = 2.0
        np.asarray(message.ranges)[: 200 * bool(tenth)] = np.nan
        rig.feed(message, tenth * SECOND // 10)
    assert rig.commands == [[2, 2]] * 6 + [[0, 0]]
