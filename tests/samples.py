"""One moving example of each built-in message type, as real rclpy messages."""

import array
import math

import numpy as np
from cs_msgs.msg import Observation
from geometry_msgs.msg import PoseStamped, TwistStamped, WrenchStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image, Imu, JointState, LaserScan, MagneticField, Range
from std_msgs.msg import Float32MultiArray, Float64MultiArray

from cs_recovery.messages.paths import set_stamp
from rl_agent.policy import Dense, Policy

START = 1_700_000_000 * 10**9
PERIOD = 10_000_000


def stamped(message, step, period=PERIOD):
    if hasattr(message, "header"):
        set_stamp(message, START + round(step * period))
        message.header.frame_id = "sensor"
    return message


def single(value):
    return float(np.float32(value))


def wave(step, count):
    return [2 + math.sin(0.05 * step + channel) for channel in range(count)]


def _vectors(step, *vectors):
    for number, vector in enumerate(vectors):
        vector.x, vector.y, vector.z = wave(step + 20 * number, 3)


def _turn(step, quaternion):
    half = 0.3 + 0.01 * step
    quaternion.x, quaternion.y, quaternion.z = (math.sin(half) * axis for axis in (0.36, 0.48, 0.8))
    quaternion.w = math.cos(half)


def joint_state(step, size=7):
    names = [f"joint{i}" for i in range(size)]
    position, velocity, effort = (wave(step + shift, size) for shift in (0, 31, 63))
    return stamped(
        JointState(name=names, position=position, velocity=velocity, effort=effort), step
    )


def imu(step):
    message = Imu()
    _turn(step, message.orientation)
    _vectors(step, message.angular_velocity, message.linear_acceleration)
    for field in ("orientation", "angular_velocity", "linear_acceleration"):
        setattr(message, f"{field}_covariance", 0.01 * np.eye(3).ravel())
    return stamped(message, step)


def scan(step, size=360):
    ranges = 3 + 0.5 * np.sin(np.linspace(0, 3, size) + 0.005 * step)
    message = LaserScan(
        angle_min=single(-math.pi), angle_increment=single(math.tau / size), range_min=0.125
    )
    message.range_max, message.ranges = 10.0, array.array("f", ranges)
    return stamped(message, step)


def sonar(step):
    return stamped(Range(min_range=0.125, max_range=5.0, range=single(wave(step, 1)[0])), step)


def odometry(step):
    message = Odometry(child_frame_id="base")
    _turn(step, message.pose.pose.orientation)
    twist = message.twist.twist
    _vectors(step, message.pose.pose.position, twist.linear, twist.angular)
    message.pose.covariance = 0.01 * np.eye(6).ravel()
    message.twist.covariance = 0.02 * np.eye(6).ravel()
    return stamped(message, step)


def pose(step):
    message = PoseStamped()
    _turn(step, message.pose.orientation)
    _vectors(step, message.pose.position)
    return stamped(message, step)


def twist(step):
    message = TwistStamped()
    _vectors(step, message.twist.linear, message.twist.angular)
    return stamped(message, step)


def wrench(step):
    message = WrenchStamped()
    _vectors(step, message.wrench.force, message.wrench.torque)
    return stamped(message, step)


def magnetic_field(step):
    message = MagneticField()
    _vectors(step, message.magnetic_field)
    return stamped(message, step)


def image(step, pixels, encoding, padding=0, big_endian=False):
    rows = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<"))
    rows = np.pad(
        rows.reshape(len(rows), -1).view(np.uint8), [(0, 0), (0, padding)], constant_values=7
    )
    message = Image(height=pixels.shape[0], width=pixels.shape[1], encoding=encoding)
    message.step, message.is_bigendian = rows.shape[1], int(big_endian)
    message.data = array.array("B", rows.tobytes())
    return stamped(message, step)


MAKERS = {
    "cs_msgs/msg/Observation": lambda step, size=24: stamped(
        Observation(values=wave(step, size)), step
    ),
    "geometry_msgs/msg/PoseStamped": pose,
    "geometry_msgs/msg/TwistStamped": twist,
    "geometry_msgs/msg/WrenchStamped": wrench,
    "nav_msgs/msg/Odometry": odometry,
    "sensor_msgs/msg/Imu": imu,
    "sensor_msgs/msg/JointState": joint_state,
    "sensor_msgs/msg/LaserScan": scan,
    "sensor_msgs/msg/MagneticField": magnetic_field,
    "sensor_msgs/msg/Range": sonar,
    "std_msgs/msg/Float32MultiArray": lambda step, size=12: Float32MultiArray(
        data=wave(step, size)
    ),
    "std_msgs/msg/Float64MultiArray": lambda step, size=12: Float64MultiArray(
        data=wave(step, size)
    ),
}


def linear_policy(weights):
    """A policy whose action is `observation @ weights`."""
    weights = np.array(weights, np.float32)
    inputs, outputs = weights.shape
    return Policy(
        (inputs,),
        np.outer([0, 1, np.inf], np.ones(inputs)),
        [],
        [Dense(weights, np.zeros(outputs, np.float32), "Identity")],
        (outputs,),
        np.outer([0, 1, 0, -np.inf, np.inf], np.ones(outputs)),
    )
