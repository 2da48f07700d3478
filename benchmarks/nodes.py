"""Round trips through the nodes beside a bare rclpy relay, and the rates that they sustain."""

from __future__ import annotations

import argparse
import math
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
import yaml
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import Float64MultiArray

import harness
from cs_recovery.messages.image import erase
from cs_recovery.messages.paths import stamp_of
from cs_recovery.messages.table import IMAGE
from samples import MAKERS, image, joint_state
from sim_bridge.assets import POLICIES
from stream_bench import JOINTS, channels, erased

RELAY = Path(__file__).with_name("relay.py")
REMAP = {"input": "/in", "output": "/out"}
USUAL_SIZES = {"Observation": 24, "JointState": 7, "LaserScan": 360, "Float64MultiArray": 12}
USUAL_SIZES["Float32MultiArray"] = 12


class Way:
    """One way there and back."""

    def __init__(
        self, ros: Any, kind: type, source: str, target: str, answer: type | None = None
    ) -> None:
        self._ros = ros
        self.publisher, self.answers = (
            ros.publisher(kind, source),
            ros.listen(answer or kind, target),
        )
        ros.until(
            lambda: self.publisher.get_subscription_count() and ros.node.count_publishers(target)
        )

    def microseconds(self, message: Any) -> float:
        self.answers.clear()
        start = time.perf_counter()
        self.publisher.publish(message)
        while not self.answers and time.perf_counter() - start < 1:
            self._ros.executor.spin_once(timeout_sec=0.1)
        return 1e6 * (time.perf_counter() - start)


def race(node: Way, relay: Way, messages: list[Any], pause: float) -> list[str]:
    """Each message goes both ways in turn, so both meet the same machine."""
    times = []
    for message in messages:
        for way in (node, relay):
            time.sleep(pause)
            times.append(way.microseconds(message))
    ours, theirs = np.reshape(times, (-1, 2))[len(messages) // 5 :].T
    median, relayed = np.median(ours), np.median(theirs)
    return [
        f"{median:.0f}",
        f"{np.percentile(ours, 99):.0f}",
        f"{relayed:.0f}",
        f"{median / relayed:.2f}",
    ]


def damaged(name: str, make: Callable[[int], Any], count: int, dropout: float) -> list[Any]:
    random, size = np.random.default_rng(0), len(channels(name, make(0)))
    return [erased(name, make(k), (random.random(size) < dropout) & (k > 0)) for k in range(count)]


def round_trips(count: int, only: list[str]) -> None:
    rows = []
    for name, make in MAKERS.items():
        short, kind = name.rpartition("/")[2], type(make(0))
        if only and short not in only:
            continue
        usual = USUAL_SIZES.get(short)
        makers = [partial(make, size=size) for size in (usual, 10 * usual)] if usual else [make]
        with harness.ros() as ros:
            ros.run(sys.executable, RELAY, name, "/there", "/back")
            relay = Way(ros, kind, "/there", "/back")
            start = time.perf_counter()
            # Without stand-ins an answer is known to be to the message just sent.
            process = ros.start("cs_recovery", REMAP, stand_ins=False)
            node = Way(ros, kind, "/in", "/out")
            ready = time.perf_counter() - start
            ros.spin_for(0.3)
            for sized in makers:
                messages = damaged(name, sized, count, 0.5)
                first = node.microseconds(messages[0])
                size = len(channels(name, messages[0]))
                figures = race(node, relay, messages[1:], 0.002 + 1e-5 * min(size, 300))
                memory = f"{harness.megabytes(process):.0f}"
                rows.append([short, size, *figures, f"{first:.0f}", f"{ready:.1f}", memory])
    header = ["Message, half of it lost", "Channels", "Median µs", "99th", "Relay µs", "Ratio"]
    harness.print_table([*header, "First µs", "Start s", "MB"], rows)


def agent_round_trip(count: int) -> None:
    joints = joint_state(0, 12).name
    mapping = {
        "observation": [{"topic": "/in", "joints": joints, "fields": ["position", "velocity"]}],
        "action": {"topic": "/out", "kind": "effort", "min": -1, "max": 1},
    }
    with harness.ros() as ros, tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        yaml.safe_dump(mapping, file)
        ros.run(sys.executable, RELAY, JOINTS, "/there", "/back")
        process = ros.start("rl_agent", policy=POLICIES["walker"], mapping=file.name, timeout=9.0)
        node = Way(ros, JointState, "/in", "/out", Float64MultiArray)
        relay = Way(ros, JointState, "/there", "/back")
        ros.spin_for(0.3)
        figures = race(node, relay, [joint_state(k, 12) for k in range(count)], 0.002)
        row = ["12 joints to 4 efforts", *figures, f"{harness.megabytes(process):.0f}"]
    harness.print_table(["rl_agent", "Median µs", "99th", "Relay µs", "Ratio", "MB"], [row])


def sustain(label: str, messages: list[Any], rate: float, **parameters: Any) -> list[object]:
    """Publish by the clock, and see what comes back and how late."""
    kind, sent, delays = type(messages[0]), {}, {}
    with harness.ros() as ros:
        process = ros.start("cs_recovery", REMAP, **parameters)
        publisher = ros.publisher(kind, "/in", 100)

        def on_output(message: Any) -> None:
            if stamp_of(message) in sent:
                delays[stamp_of(message)] = time.perf_counter() - sent[stamp_of(message)]

        ros.node.create_subscription(kind, "/out", on_output, 100)
        ros.until(lambda: publisher.get_subscription_count() and ros.node.count_publishers("/out"))
        ros.spin_for(0.5)
        raw = [(stamp_of(message), serialize_message(message)) for message in messages]
        start = time.perf_counter()
        for number, (stamp, data) in enumerate(raw):
            while (left := start + number / rate - time.perf_counter()) > 0:
                ros.executor.spin_once(timeout_sec=left)
            sent[stamp] = time.perf_counter()
            publisher.publish(data)
        achieved = len(raw) / (time.perf_counter() - start)
        ros.spin_for(1.0)
        median, worst = 1e3 * np.percentile(list(delays.values()), [50, 99])
        memory = f"{harness.megabytes(process):.0f}"
    return [
        label,
        f"{achieved:.0f}",
        f"{len(delays)} of {len(raw)}",
        f"{median:.1f}",
        f"{worst:.1f}",
        memory,
    ]


def frames(count: int, scale: int = 1) -> list[Image]:
    """A photo that pans by a pixel a frame, with half of its pixels set to zero."""
    photo = np.pad(skimage.data.camera(), [(0, 0), (0, 128 + count)], "symmetric").clip(1)
    random, result = np.random.default_rng(0), []
    for k in range(count):
        pixels = np.ascontiguousarray(photo[:480:scale, k : k + 640 : scale])
        result.append(image(k * 10 / 3, pixels, "mono8"))
        erase(result[-1], random.random(pixels.shape) < 0.5)
    return result


def rates(seconds: float) -> None:
    count, rows = int(1000 * seconds), []
    for joints in (7, 12):
        messages = damaged(JOINTS, lambda k, n=joints: joint_state(k / 10, n), count, 0.5)
        rows.append(sustain(f"JointState, {joints} joints", messages, 1000))
    for scale, label in ((3, "214x160"), (1, "640x480")):
        pictures = frames(math.ceil(30 * seconds), scale)
        rows.append(sustain(f"Image, {label} mono", pictures, 30, missing_value=0, type=IMAGE))
    header = ["Stream, half of it lost", "Hz", "Came back", "Median ms", "99th", "MB"]
    harness.print_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", nargs="+", default=[], help="message types, agent or rates")
    arguments = parser.parse_args()
    count, only = 150 if arguments.quick else 500, arguments.only
    round_trips(count, only)
    if not only or "agent" in only:
        agent_round_trip(count)
    if not only or "rates" in only:
        rates(3 if arguments.quick else 10)


if __name__ == "__main__":
    main()
