"""Replays a public recording through the dropout and recovery nodes at 50% dropout."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import JointState

from cs_recovery import SignalRecovery
from cs_recovery.messages.paths import set_stamp, stamp_of
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.table import CODECS
from cs_recovery.nodes.graph import message_class
from cs_recovery.signals.beams import Beams, RangeRecovery
from samples import START
from stream_bench import JOINTS


def _tiago(data, count):
    tables = [
        np.loadtxt(data / f"joints/tiago_{name}.csv", delimiter=",", skiprows=1001, max_rows=count)
        for name in ("position", "velocity", "effort")
    ]
    for position, velocity, effort in zip(*tables, strict=True):
        message = JointState(name=list("abcdefgh"), position=position[1:].tolist())
        message.velocity, message.effort = velocity[1:].tolist(), effort[1:].tolist()
        set_stamp(message, START + round(position[0] * 1e9))
        yield message


def _bag(path, type_name, first, count):
    store = get_typestore(Stores.ROS2_JAZZY)
    with AnyReader([path]) as reader:
        connection = next(one for one in reader.connections if one.msgtype == type_name)
        for *_, raw in islice(reader.messages([connection]), first, first + count):
            cdr = bytes(store.ros1_to_cdr(raw, type_name))
            yield deserialize_message(cdr, message_class(type_name))


IMU, SCAN = "sensor_msgs/msg/Imu", "sensor_msgs/msg/LaserScan"
RECORDINGS = {
    "TIAGo joints": (JOINTS, _tiago),
    "Husky IMU": (IMU, lambda data, count: _bag(data / "imu/husky.bag", IMU, 2000, count)),
    "Laser scanner": (SCAN, lambda data, count: _bag(data / "scan/two_lidars.bag", SCAN, 0, count)),
}


class Replayed(NamedTuple):
    #: The geometric mean, over channels, of the RMSE on filled values over that of holding.
    node: float
    library: float
    #: Of the values that were taken and had been seen before.
    filled: float
    altered: int
    invented: int


def _table(type_name, messages):
    codec = CODECS[type_name](StreamSettings())
    return np.array([codec.read(message) for message in messages])


def _offline(recovery, damaged, times):
    recovery.max_gap = math.inf
    return np.array([recovery.fill(row, t).values for row, t in zip(damaged, times, strict=True)])


def replay(ros, data, name, count):
    type_name, read = RECORDINGS[name]
    messages, kind = list(read(data, count)), message_class(type_name)
    ros.start("dropout", {"input": "/clean", "output": "/in"}, dropout=0.5, type=type_name)
    remap = {"input": "/in", "output": "/out"}
    ros.start("cs_recovery", remap, type=type_name, stand_ins=False, max_gap=math.inf)
    publisher = ros.publisher(kind, "/clean")
    inputs, outputs = ros.listen(kind, "/in"), ros.listen(kind, "/out")
    ros.diagnosis(lambda status, _: status.message == "No message yet")
    ros.until(lambda: publisher.get_subscription_count() and ros.node.count_publishers("/in"))
    ros.spin_for(1.0)
    for sent, message in enumerate(messages, 1):
        publisher.publish(message)
        ros.until(lambda sent=sent: min(len(inputs), len(outputs)) == sent)
    truth, damaged, repaired = (_table(type_name, part) for part in (messages, inputs, outputs))
    times = [(stamp_of(message) - stamp_of(messages[0])) / 1e9 for message in messages]
    size, first = truth.shape[1], messages[0]
    if type_name == SCAN:
        limits = first.range_min, first.range_max
        recovery = RangeRecovery(Beams(size, first.angle_min, first.angle_increment, *limits))
    else:
        recovery = SignalRecovery(size)
    library = _offline(recovery, damaged, times)
    held = _offline(SignalRecovery(size, "hold"), damaged, times)
    taken = np.isnan(damaged) & np.isfinite(truth + held)
    taken[: len(truth) // 4] = False
    scored = taken & np.isfinite(repaired + library)

    def over_holding(values):
        ours, holding = (np.sum(np.where(scored, v - truth, 0) ** 2, 0) for v in (values, held))
        moving = (holding > 0) & (ours > 0)
        return math.exp(np.mean(np.log(ours[moving] / holding[moving])) / 2)

    arrived, blind = ~np.isnan(damaged), np.isnan(truth).all(axis=0)
    return Replayed(
        over_holding(repaired),
        over_holding(library),
        scored.sum() / taken.sum(),
        np.count_nonzero(np.abs(repaired[arrived]) != np.abs(damaged[arrived])),
        np.count_nonzero(~np.isnan(repaired[:, blind])),
    )
