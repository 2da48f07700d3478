"""Measures `cs-recovery` on recordings: accuracy, speed and memory, each beside its peers."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from scipy.interpolate import PchipInterpolator

from cs_recovery.faults import Faults, FaultSettings
from cs_recovery.messages.paths import NANOSECONDS, set_stamp, stamp_of
from cs_recovery.messages.settings import StreamSettings
from cs_recovery.messages.table import CODECS
from cs_recovery.recordings.repair import RepairJob, repair
from cs_recovery.recordings.topics import Choices
from cs_recovery.signals.history import Floats

DATA = Path(__file__).parents[2] / "shared" / "data"
LOGS = {
    "TIAGo position": ("joints/tiago_position.csv", ""),
    "TIAGo velocity": ("joints/tiago_velocity.csv", ""),
    "TIAGo effort": ("joints/tiago_effort.csv", ""),
    "Husky IMU": ("imu/husky.bag", "/imu/data"),
    "Husky odometry": ("imu/husky.bag", "/husky_velocity_controller/odom"),
    "Front laser": ("scan/two_lidars.bag", "/front_scan"),
    "Rear laser": ("scan/two_lidars.bag", "/rear_scan"),
}
PATTERNS = (("channels", 0.1), ("channels", 0.5), ("bursts", 0.3), ("messages", 0.3))
FORMATS = {"MCAP": "mcap", "SQLite": "sqlite", "ROS 1": "ros1.bag"}
JOINTS, IMU = "sensor_msgs/msg/JointState", "sensor_msgs/msg/Imu"
# getrusage would also count the memory of the process that started this one.
_PEAK = """import sys
from cs_recovery.cli.main import main
assert main(sys.argv[1:]) == 0
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))"""


def print_table(title: str, heads: Sequence[str], rows: Iterator[Sequence[str]]) -> None:
    print(f"\n{title}\n\n| {' | '.join(heads)} |\n{'|---' * len(heads)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def open_writer(path: Path) -> Any:
    if path.suffix == ".bag":
        return rosbag1.Writer(path)
    plugins = rosbag2.StoragePlugin
    plugin = plugins.MCAP if "mcap" in path.name else plugins.SQLITE3
    return rosbag2.Writer(path, version=9, storage_plugin=plugin)


def read_log(path: Path, topic: str) -> tuple[Floats, Floats]:
    """Seconds, and the channels as the node sees them: a quaternion keeps its sign."""
    if not topic:
        table = np.genfromtxt(path, delimiter=",", skip_header=1)
        return table[:, 0], table[:, 1:]
    with AnyReader([path]) as bag:
        own = bag.topics[topic]
        codec = CODECS[str(own.msgtype)](StreamSettings())
        messages = [bag.deserialize(raw, c.msgtype) for c, _, raw in bag.messages(own.connections)]
    stamps = np.array([stamp_of(message) for message in messages])
    return (stamps - stamps[0]) / NANOSECONDS, np.array([codec.read(m) for m in messages])


def write_damaged(path: Path, topic: str, target: Path, lost: Any, whole: Any) -> None:
    if not topic:
        header, table = path.read_text().partition("\n")[0], np.column_stack(read_log(path, ""))
        table[:, 1:][lost] = np.nan
        np.savetxt(target, table[~whole], "%.17g", ",", header=header, comments="")
        return
    with AnyReader([path]) as bag, open_writer(target) as writer:
        (own,) = bag.topics[topic].connections
        copy = writer.add_connection(topic, own.msgtype, typestore=bag.typestore)
        codec = CODECS[own.msgtype](StreamSettings())
        for row, (_, logged, raw) in enumerate(bag.messages([own])):
            message = bag.deserialize(raw, own.msgtype)
            codec.write(message, np.full_like(codec.read(message), np.nan), lost[row])
            if not whole[row]:
                writer.write(copy, logged, bag.typestore.serialize_ros1(message, own.msgtype))


def errors(path: Path, topic: str, faults: FaultSettings, folder: Path) -> tuple[float, Floats]:
    """The share of the hidden values that `repair` filled, and on those its errors, then those of
    linear and of PCHIP interpolation, as rows."""
    times, truth = read_log(path, topic)
    lost, whole, draw = np.zeros(truth.shape, bool), np.zeros(len(truth), bool), Faults(faults)
    for row in range(1, len(truth) - 1):
        whole[row] = draw.loses_message()
        lost[row] = draw.lost_values(truth.shape[1:]) | whole[row]
    damaged, repaired = folder / f"damaged{path.suffix}", folder / f"repaired{path.suffix}"
    damaged.unlink(missing_ok=True)
    write_damaged(path, topic, damaged, lost, whole)
    repair(RepairJob(damaged, repaired, Choices(), overwrite=True))
    fills = np.full((3, *truth.shape), np.nan)
    at, values = read_log(repaired, topic)
    rows = np.searchsorted((times[1:] + times[:-1]) / 2, at)
    fills[0, rows] = values
    # The peers are asked for the times that `repair` had to guess, not given the lost stamps.
    asked = times.copy()
    asked[rows] = at
    for column, known in enumerate((~lost & np.isfinite(truth)).T):
        if known.sum() > 1:
            x, y = times[known], truth[known, column]
            fills[1, :, column] = np.interp(asked, x, y)
            fills[2, :, column] = PchipInterpolator(x, y)(asked.clip(x[0], x[-1]))
    hidden = lost & np.isfinite(truth)
    scored = hidden & np.isfinite(fills).all(axis=0)
    return scored.sum() / hidden.sum(), (fills - truth)[:, scored]


def accuracy(folder: Path, quick: bool) -> Iterator[list[str]]:
    for name, (file, topic) in list(LOGS.items())[:: 3 if quick else 1]:
        for pattern, share in PATTERNS[1:2] if quick else PATTERNS:
            filled, misses = errors(DATA / file, topic, FaultSettings(share, pattern), folder)
            rms, mean = np.sqrt((misses**2).mean(axis=1)), np.abs(misses).mean(axis=1)
            ratios = (*(rms[0] / rms[1:]), *(mean[0] / mean[1:]))
            yield [name, f"{share:.0%} {pattern}", f"{filled:.1%}", *(f"{r:.2f}" for r in ratios)]


def write_signals(path: Path, seconds: float, damaged: float, camera: int = 0) -> int:
    """Twelve joints and an IMU at 100 Hz, with `camera` bytes of another topic at each step.

    A `damaged` share of the messages lacks a value, and a tenth of that share is lost whole.
    """
    is_ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr

    def new(name: str, *fields: Any) -> Any:
        return store.types[name.replace("/", "/msg/")](*fields)

    header = new("std_msgs/Header", *[0] * is_ros1, new("builtin_interfaces/Time", 0, 0), "base")
    names, covariance = [f"joint_{i}" for i in range(12)], np.eye(3).ravel()
    random, count = np.random.default_rng(0), 0
    rates = random.uniform(0.5, 5, 46)
    picture = new("sensor_msgs/CompressedImage", header, "jpeg", np.ones(camera, np.uint8))
    with open_writer(path) as writer:
        add = partial(writer.add_connection, typestore=store)
        topics = add("/joint_states", JOINTS), add("/imu", IMU), add("/camera", picture.__msgtype__)
        for step in range(round(100 * seconds)):
            stamp = 1_700_000_000 * NANOSECONDS + step * 10_000_000
            set_stamp(picture, stamp)
            v = np.sin(rates * step / 100) + random.normal(0, 0.01, 46)
            v[36:40] /= np.linalg.norm(v[36:40])
            v[random.integers((0, 36), (36, 46))[random.random(2) < damaged]] = np.nan
            parts = [("Quaternion", v[36:40]), ("Vector3", v[40:43]), ("Vector3", v[43:])]
            imu = [f for k, x in parts for f in (new(f"geometry_msgs/{k}", *x), covariance)]
            joints = new("sensor_msgs/JointState", header, names, v[:12], v[12:24], v[24:36])
            messages = joints, new("sensor_msgs/Imu", header, *imu), picture
            for topic, message in zip(topics[: 3 if camera else 2], messages, strict=False):
                if random.random() >= damaged / 10:
                    writer.write(topic, stamp + 1_000_000, serialize(message, topic.msgtype))
                    count += 1
    return count


def rewrite(source: Path, target: Path) -> None:
    """The peer: rosbags deserialises every message, serialises it and writes it."""
    with AnyReader([source]) as bag, open_writer(target) as writer:
        store = bag.typestore
        serialize = store.serialize_cdr if bag.is2 else store.serialize_ros1
        copies = {
            own.id: writer.add_connection(own.topic, own.msgtype, typestore=store)
            for own in bag.connections
        }
        for own, logged, raw in bag.messages():
            message = bag.deserialize(raw, own.msgtype)
            writer.write(copies[own.id], logged, serialize(message, own.msgtype))


def clear(folder: Path) -> None:
    shutil.rmtree(folder)
    folder.mkdir()


def race(source: Path) -> list[str]:
    """The best of three rounds each. The first also loads the compiled code."""
    seconds = np.empty((3, 2))
    for attempt, row in enumerate(seconds):
        start = time.process_time()
        rewrite(source, source.with_name(f"peer{attempt}_{source.name}"))
        middle = time.process_time()
        repair(RepairJob(source, source.with_name(f"ours{attempt}_{source.name}"), Choices()))
        row[:] = middle - start, time.process_time() - middle
    with AnyReader([source]) as bag:
        peer, ours = seconds.min(axis=0) / bag.message_count * 1e6
    return [f"{peer:.0f} µs", f"{ours:.0f} µs", f"{ours / peer:.2f}"]


def speed(folder: Path, quick: bool) -> Iterator[list[str]]:
    cases = [(name, 0.1) for name in FORMATS] + [("MCAP", share) for share in (0.0, 0.5, 1.0)]
    for name, damaged in cases[:1] if quick else cases:
        clear(folder)
        write_signals(folder / FORMATS[name], 10 if quick else 60, damaged)
        yield [f"{name}, {damaged:.0%} of messages damaged", *race(folder / FORMATS[name])]
    for log in () if quick else sorted(DATA.glob("*/*.bag")):
        rewrite(log, folder / log.name)  # Without its compression, which the peer would not keep.
        yield [f"{log.name}, as recorded", *race(folder / log.name)]


def peak_megabytes(*words: object) -> str:
    command = [sys.executable, "-c", _PEAK, *map(str, words)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return f"{int(output.split()[-1]) / 1000:.0f} MB"


def memory(folder: Path, quick: bool) -> Iterator[list[str]]:
    for name, file in list(FORMATS.items())[: 1 if quick else None]:
        for megabytes in (5,) if quick else (100, 1000):
            clear(folder)
            source = folder / file
            count = write_signals(source, megabytes / 0.85, 0.1, camera=7500)
            peaks = [peak_megabytes("repair", source, folder / f"repaired_{file}"), "", ""]
            if name == "MCAP":  # The three commands read a bag with the same code.
                peaks[1] = peak_megabytes("compare", source, "--report", folder / "report.html")
                peaks[2] = peak_megabytes("fit", source, folder / "model.npz", "--topic", "/imu")
            size = sum(path.stat().st_size for path in (source, *source.glob("*")))
            yield [name, f"{size / 1e6:,.0f} MB", f"{count:,}", *peaks]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few small cases")
    parser.add_argument("--only", choices=("accuracy", "speed", "memory"))
    arguments = parser.parse_args(argv)
    ratios = [f"{kind} / {peer}" for kind in ("RMS", "Mean") for peer in ("linear", "PCHIP")]
    tables = (
        (accuracy, "Error of `repair` over that of its peers", ["Log", "Lost", "Filled", *ratios]),
        (speed, "Processor time for each message", ["Bag", "rosbags", "`repair`", "Ratio"]),
        (memory, "Peak memory", ["Format", "Bag", "Messages", "`repair`", "`compare`", "`fit`"]),
    )
    with tempfile.TemporaryDirectory() as folder:
        for measure, title, heads in tables:
            if measure is accuracy and not DATA.is_dir():
                print(f"Accuracy is not measured: the public logs in {DATA} are absent.")
            elif arguments.only in (None, measure.__name__):
                print_table(title, heads, measure(Path(folder), arguments.quick))


if __name__ == "__main__":
    main()
