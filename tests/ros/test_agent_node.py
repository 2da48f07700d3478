import signal

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy")
from geometry_msgs.msg import Twist, TwistStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import SetBool

from cs_recovery.nodes.diagnostics import ERROR
from ros_harness import TIMEOUT
from samples import linear_policy

TWIST = {"fields": ["linear.x", "angular.z"]}
# The message type, its part of the mapping, how to read it, and the command that stops it.
OUTPUTS = {
    "position": (Float64MultiArray, {"kind": "position"}, lambda m: list(m.data), [0.25, 1.0]),
    "effort": (
        JointState,
        {"kind": "effort", "joints": ["a", "b"]},
        lambda m: list(m.effort),
        [0, 0],
    ),
    "twist": (Twist, TWIST, lambda m: [m.linear.x, m.angular.z], [0, 0]),
    "stamped": (TwistStamped, TWIST, lambda m: [m.twist.linear.x, m.twist.angular.z], [0, 0]),
}
MOVING = [0.25, 1.0]


class Robot:
    def __init__(self, ros, folder, output="twist", size=2, **parameters):
        self.ros = ros
        kind, action, self.read, self.safe = OUTPUTS[output]
        mapping = {
            "observation": [{"topic": "/joints", "joints": ["a", "b"], "fields": ["position"]}],
            "action": {"topic": "/command", "type": kind.__name__, "min": -1, "max": 1, **action},
        }
        (folder / "agent.yaml").write_text(yaml.safe_dump(mapping))
        linear_policy(np.eye(size, 2)).save(folder / "policy.npz")
        files = {"policy": folder / "policy.npz", "mapping": folder / "agent.yaml"}
        self.node = ros.start("rl_agent", **files, **{"timeout": 60.0} | parameters)
        self.sensor, self.commands = (
            ros.publisher(JointState, "/joints"),
            ros.listen(kind, "/command"),
        )

    def sense(self):
        self.sensor.publish(JointState(name=["b", "a"], position=[7.0, 0.25]))
        self.ros.spin_for(0.01)

    def drive(self):
        self.commands.clear()
        self.ros.until(lambda: self.commands and self.last == MOVING, meanwhile=self.sense)

    @property
    def last(self):
        return self.read(self.commands[-1])

    def stopped(self, cause, meanwhile=None):
        self.ros.diagnosis(lambda s, _: s.level == ERROR and cause in s.message, meanwhile)
        self.ros.until(lambda: self.last == self.safe)

    def enable(self, on=True):
        return self.ros.call(SetBool, "/rl_agent/enable", SetBool.Request(data=on)).success


@pytest.mark.parametrize(
    ("output", "how"),
    [("position", signal.SIGINT), ("effort", signal.SIGTERM), ("stamped", signal.SIGHUP)],
)
def test_each_kind_of_command_is_limited_and_made_safe_at_shutdown(ros, tmp_path, output, how):
    robot = Robot(ros, tmp_path, output)
    robot.drive()
    ros.spin_for(0.2)
    robot.commands.clear()
    assert robot.node.stop(how) == 0
    ros.until(lambda: robot.commands and robot.last == robot.safe)


def test_a_stale_input_stops_the_robot_until_it_is_enabled(ros, tmp_path):
    robot = Robot(ros, tmp_path, rate=50, timeout=1.5)
    ros.diagnosis(lambda status, _: "/joints has not sent a/position" in status.message)
    assert not robot.commands
    robot.drive()
    robot.stopped("/joints is stale")
    robot.commands.clear()
    ros.diagnosis(lambda *_: True, robot.sense)
    assert all(robot.read(command) == robot.safe for command in robot.commands)
    assert robot.enable()
    robot.drive()


def test_deactivating_or_disabling_stops_the_robot(ros, tmp_path):
    robot = Robot(ros, tmp_path)
    robot.drive()
    assert ros.transition("/rl_agent", "deactivate")
    robot.stopped("deactivated", robot.sense)
    assert not robot.enable()
    assert ros.transition("/rl_agent", "activate")
    robot.drive()
    assert robot.enable(False)
    robot.stopped("disabled", robot.sense)


def test_a_policy_of_another_size_is_refused_at_start(ros, tmp_path):
    node = Robot(ros, tmp_path, size=5).node
    assert node.wait(TIMEOUT) == 2
    assert "has 2 values (2), but the policy takes 5" in node.output
