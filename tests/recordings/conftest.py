"""Bags are written and read back with rosbags, whose container code shares nothing with ours."""

from pathlib import Path

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.typesys import Stores, get_typestore

from cs_recovery.cli.main import main
from cs_recovery.messages.paths import set_stamp

START, STEP, DELAY = 1_700_000_000 * 10**9, 10_000_000, 2_000_000
NEVER = QosTime(0, 0)
BEST_EFFORT = Qos(
    QosHistory.KEEP_LAST,
    7,
    QosReliability.BEST_EFFORT,
    QosDurability.TRANSIENT_LOCAL,
    QosTime(1, 5),
    NEVER,
    QosLiveliness.AUTOMATIC,
    NEVER,
    False,
)


class Bags:
    """Builds messages for one of mcap, sqlite and ros1. Step k is stamped k/100 s after START."""

    def __init__(self, folder, kind="mcap"):
        self.folder, self.kind = folder, kind
        self.store = get_typestore(Stores.ROS1_NOETIC if kind == "ros1" else Stores.ROS2_HUMBLE)

    def path(self, name):
        return self.folder / (name + ".bag" * (self.kind == "ros1"))

    def new(self, name, *fields):
        return self.store.types[name.replace("/", "/msg/")](*fields)

    def stamped(self, name, k, *fields, frame="base"):
        time = self.new("builtin_interfaces/Time", 0, 0)
        header = self.new("std_msgs/Header", *[k] * (self.kind == "ros1"), time, frame)
        message = self.new(name, header, *fields)
        set_stamp(message, START + k * STEP)
        return message

    def joints(self, k, position, names="ab"):
        arrays = np.array(position, float), np.zeros(0), np.zeros(0)
        return self.stamped("sensor_msgs/JointState", k, list(names), *arrays)

    def imu(self, k, quaternion, rates=(0.0, 0.0, 0.0), frame="base"):
        parts = [("Quaternion", quaternion), ("Vector3", rates), ("Vector3", (0.0, 0.0, 9.8))]
        fields = [
            field
            for name, values in parts
            for field in (self.new(f"geometry_msgs/{name}", *values), 1e-4 * np.eye(3).ravel())
        ]
        return self.stamped("sensor_msgs/Imu", k, *fields, frame=frame)

    def scan(self, k, ranges):
        geometry = -1.0, 1.0, 2 / len(ranges), 0.0, 0.01, 0.1, 10.0
        arrays = np.array(ranges, np.float32), np.zeros(0, np.float32)
        return self.stamped("sensor_msgs/LaserScan", k, *geometry, *arrays)

    def image(self, k, pixels, encoding):
        data = np.frombuffer(pixels.tobytes(), np.uint8)
        shape = pixels.shape[:2]
        return self.stamped("sensor_msgs/Image", k, *shape, encoding, 0, pixels[0].nbytes, data)

    def waves(self, steps=200, lost=(50, 51, 120), blank=(30, 90)):
        """Two joints with blanks and lost messages, beside a topic of text."""
        for k in range(steps):
            if k not in lost:
                yield "/joints", k, self.joints(k, [np.nan if k in blank else wave(k), -wave(k)])
            if k % 10 == 0:
                yield "/chat", k, self.new("std_msgs/String", f"step {k}")

    def write(self, entries, name="in", compression=None):
        """Entries are a topic, the step at which it is logged, and a message or raw bytes."""
        path, topics, extra = self.path(name), {}, {}
        if self.kind == "ros1":
            writer, serialize = rosbag1.Writer(path), self.store.serialize_ros1
            extra = {"callerid": "/driver", "latching": 1}
            if compression:
                writer.set_compression(writer.CompressionFormat[compression])
        else:
            plugin = rosbag2.StoragePlugin["MCAP" if self.kind == "mcap" else "SQLITE3"]
            writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
            serialize, extra = self.store.serialize_cdr, {"offered_qos_profiles": [BEST_EFFORT]}
            if compression:
                mode = rosbag2.CompressionMode[compression]
                writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
        with writer:
            for topic, k, message in entries:
                if topic not in topics:
                    kind = message.__msgtype__
                    topics[topic] = writer.add_connection(
                        topic, kind, typestore=self.store, **extra
                    )
                if not isinstance(message, bytes):
                    message = serialize(message, message.__msgtype__)
                writer.write(topics[topic], START + round(k * STEP) + DELAY, message)
        return path

    def raw(self, path):
        with AnyReader([Path(path)], default_typestore=self.store) as bag:
            return [(own.topic, logged, bytes(raw)) for own, logged, raw in bag.messages()]

    def read(self, path, topic):
        with AnyReader([Path(path)], default_typestore=self.store) as bag:
            own = bag.topics[topic].connections
            return [bag.deserialize(raw, c.msgtype) for c, _, raw in bag.messages(own)]

    def repair(self, entries, topic, *options):
        target = self.path("out")
        assert main(["repair", str(self.write(entries)), str(target), *options]) == 0
        return self.read(target, topic)


def wave(k):
    return np.sin(np.asarray(k) / 20)


@pytest.fixture
def bags(tmp_path, request):
    builder = Bags(tmp_path, getattr(request, "param", "mcap"))
    builder.wave = wave
    return builder


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `cs-recovery` and returns what it printed. With `fails`, that it must be refused."""
    monkeypatch.chdir(tmp_path)

    def run(*words, fails=False):
        status = main([str(word) for word in words])
        printed = capsys.readouterr()
        assert status == (2 if fails else 0), printed.err
        return printed.err if fails else printed.out

    return run


@pytest.fixture
def contents():
    """The bytes of a file, or of every file below a folder."""
    return lambda path: {
        file.relative_to(path): file.read_bytes()
        for file in (path, *path.rglob("*"))
        if file.is_file()
    }
