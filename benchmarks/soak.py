"""One recovery node for a long time, with bad messages, clock jumps and peers that are killed."""

from __future__ import annotations

import argparse
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from rosgraph_msgs.msg import Clock

import harness
from cs_recovery.messages.paths import set_stamp, stamp_of
from samples import MAKERS, PERIOD, START
from stream_bench import JOINTS, channels, erased

RELAY = Path(__file__).with_name("relay.py")
TOPICS = {JOINTS: "/joints", "sensor_msgs/msg/Imu": "/imu", "sensor_msgs/msg/LaserScan": "/scan"}
_REMEMBERED = 2000


def spoil(message: Any, random: np.random.Generator) -> None:
    """Make a message malformed, or fill it with values that no sensor gives."""
    wild = float(random.choice([np.inf, -np.inf, 1e30, -1e30, 0.0]))
    if hasattr(message, "name"):
        message.position = message.position[: random.integers(6, 8)]
        message.effort[0] = wild
    elif hasattr(message, "ranges"):
        message.ranges = message.ranges[: random.integers(len(message.ranges))]
        message.angle_min = float(random.choice([message.angle_min, np.nan]))
    else:
        message.angular_velocity.x = message.orientation.w = wild


class Soak:
    def __init__(self, ros: Any, folder: Path) -> None:
        self.ros, self.counts = ros, Counter[str]()
        self.random = np.random.default_rng(0)
        self.sent: dict[str, dict[int, Any]] = {name: {} for name in TOPICS}
        streams = [
            {"input": f"{topic}/relayed", "output": f"{topic}/out"} for topic in TOPICS.values()
        ]
        (folder / "streams.yaml").write_text(yaml.safe_dump({"streams": streams}))
        self.node = ros.start("cs_recovery", streams=folder / "streams.yaml", use_sim_time=True)
        self.relays = {name: self.start_relay(name) for name in TOPICS}
        self.clock = ros.publisher(Clock, "/clock")
        self.publishers = {}
        for name, topic in TOPICS.items():
            kind = type(MAKERS[name](0))
            self.publishers[name] = ros.publisher(kind, topic)
            ros.node.create_subscription(
                kind, f"{topic}/out", lambda m, n=name: self.check(n, m), 100
            )

    def start_relay(self, name: str) -> Any:
        return self.ros.run(sys.executable, RELAY, name, TOPICS[name], f"{TOPICS[name]}/relayed")

    def check(self, name: str, message: Any) -> None:
        self.counts["outputs"] += 1
        # A stamp's last digits are scattered, so that no stand-in has the same.
        sent = self.sent[name].get(stamp_of(message))
        if sent is not None:
            got, arrived = channels(name, message), ~np.isnan(sent)
            self.counts["outputs checked"] += 1
            self.counts["values altered"] += int(np.count_nonzero(got[arrived] != sent[arrived]))

    def step(self, step: int, number: int) -> None:
        clock = Clock()
        clock.clock.sec, clock.clock.nanosec = divmod(START + step * PERIOD, 10**9)
        self.clock.publish(clock)
        for name, publisher in self.publishers.items():
            if self.random.random() < 0.1:
                continue
            message = MAKERS[name](number)
            erased(name, message, self.random.random(len(channels(name, message))) < 0.3)
            set_stamp(message, START + step * PERIOD + number * number % 99_991)
            if self.random.random() < 0.02:
                self.counts["bad messages"] += 1
                spoil(message, self.random)
            try:
                self.sent[name][stamp_of(message)] = channels(name, message)
            except ValueError:
                self.counts["of them malformed"] += 1
            if len(self.sent[name]) > _REMEMBERED:
                del self.sent[name][next(iter(self.sent[name]))]
            publisher.publish(message)

    def run(self, seconds: float) -> list[float]:
        """Returns the node's memory, once a second."""
        self.ros.diagnosis(lambda status, _: status.message == "No message yet")
        start, step, number, memory = time.monotonic(), 0, 0, []
        while time.monotonic() - start < seconds and self.node.poll() is None:
            step, number = step + 1, number + 1
            if number % 700 == 0:
                step += int(self.random.choice([-500, -5, 50, 100_000]))
                self.counts["clock jumps"] += 1
            if number % 1500 == 0:
                name = str(self.random.choice(list(TOPICS)))
                self.relays[name].stop(signal.SIGKILL)
                self.relays[name] = self.start_relay(name)
                self.counts["peers killed"] += 1
            if number % 100 == 0:
                memory.append(harness.megabytes(self.node))
            self.step(step, number)
            self.ros.spin_for(max(start + number * PERIOD / 1e9 - time.monotonic(), 0.002))
        return memory


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="half a minute instead of ten")
    seconds = 30 if parser.parse_args().quick else 600
    with harness.ros() as ros:
        soak = Soak(ros, ros.folder)
        memory = soak.run(seconds)
        alive = soak.node.poll() is None
        if not alive:
            print(soak.node.output)
    figures = {"seconds": seconds, "still running": alive, **soak.counts}
    figures["MB at a fifth, half and the end"] = ", ".join(
        f"{memory[int(share * (len(memory) - 1))]:.1f}" for share in (0.2, 0.5, 1)
    )
    harness.print_table(list(figures), [list(figures.values())])
    return int(not alive or soak.counts["values altered"] > 0)


if __name__ == "__main__":
    sys.exit(main())
