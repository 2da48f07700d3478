"""Accuracy of signal recovery, and coverage of its std, on the logs of two real robots."""

from __future__ import annotations

import argparse
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cs_recovery.signals import SignalRecovery
from cs_recovery.signals.history import Floats

Mask = NDArray[np.bool_]


class Log(NamedTuple):
    times: Floats
    samples: Floats


class Score(NamedTuple):
    #: For each channel, the RMSE on dropped samples over that of holding.
    ratios: Floats
    #: The share of dropped values within two std of their fill.
    coverage: float

    @property
    def mean_ratio(self) -> float:
        return math.exp(np.log(self.ratios).mean())


def read_tiago(data: Path) -> Log:
    """Position, velocity and effort of 8 joints: rows 1000 to 4000."""
    tables = [
        np.loadtxt(data / "joints" / f"tiago_{field}.csv", delimiter=",", skiprows=1)[1000:4000]
        for field in ("position", "velocity", "effort")
    ]
    return Log(tables[0][:, 0], np.hstack([table[:, 1:] for table in tables]))


def read_husky(data: Path) -> Log:
    """Gyro and accelerometer: messages 2000 to 5000."""
    from rosbags.highlevel import AnyReader

    rows = []
    with AnyReader([data / "imu" / "husky.bag"]) as reader:
        topic = [c for c in reader.connections if c.topic == "/imu/data"]
        for connection, _, raw in list(reader.messages(topic))[2000:5000]:
            imu = reader.deserialize(raw, connection.msgtype)
            stamp = imu.header.stamp.sec + imu.header.stamp.nanosec * 1e-9
            vectors = imu.angular_velocity, imu.linear_acceleration
            rows.append([stamp, *(getattr(vector, axis) for vector in vectors for axis in "xyz")])
    table = np.array(rows)
    return Log(table[:, 0], table[:, 1:])


def drop(shape: tuple[int, ...], rate: float, bursts: bool, seed: int) -> Mask:
    """Which values are lost, independently or in bursts of 5 to 15. The first sample arrives."""
    rng = np.random.default_rng(seed)
    lost = rng.random(shape) < (0.0 if bursts else rate)
    for column in lost.T if bursts else ():
        start = 0
        while start < len(column):
            start += rng.geometric(rate / (10 * (1 - rate)))
            length = rng.integers(5, 16)
            column[start : start + length] = True
            start += length
    lost[0] = False
    return lost


def recover(log: Log, lost: Mask, method: str) -> tuple[Floats, Floats]:
    recovery = SignalRecovery(log.samples.shape[1], method, max_gap=math.inf)
    damaged = np.where(lost, np.nan, log.samples)
    outputs = [recovery.update(sample, t) for sample, t in zip(damaged, log.times, strict=True)]
    return np.array([out.values for out in outputs]), np.array([out.std for out in outputs])


def score(log: Log, lost: Mask, method: str = "auto") -> Score:
    """Scores the dropped values after the first quarter."""
    values, std = recover(log, lost, method)
    held, _ = recover(log, lost, "hold")
    start = len(lost) // 4
    errors, hold_errors = (values - log.samples)[start:], (held - log.samples)[start:]
    covered = np.abs(errors) <= 2 * std[start:]
    ratios = np.sqrt((errors**2).sum(axis=0) / (hold_errors**2).sum(axis=0))
    return Score(ratios, float(covered[lost[start:]].mean()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--seeds", type=int, default=5, help="dropout patterns for each row")
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder. Point --data at the public recordings.")
    cases = [("auto", rate, bursts) for bursts in (False, True) for rate in (0.1, 0.3, 0.5, 0.8)]
    cases += [("lasso", 0.5, False), ("pchip", 0.5, False)]
    print("| Log | Method | Dropout | Geometric mean | Worst channel | Within ±2 std |")
    print("|---|---|---|---|---|---|")
    for name, log in (("TIAGo", read_tiago(options.data)), ("Husky", read_husky(options.data))):
        for method, rate, bursts in cases:
            scores = [
                score(log, drop(log.samples.shape, rate, bursts, seed), method)
                for seed in range(options.seeds)
            ]
            print(
                f"| {name} | `{method}` | {rate:.0%}{' in bursts' if bursts else ''} "
                f"| {np.mean([s.mean_ratio for s in scores]):.2f} "
                f"| {max(s.ratios.max() for s in scores):.2f} "
                f"| {np.mean([s.coverage for s in scores]):.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
