import array

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("rclpy")
from cs_recovery.messages.marks import ARRIVED, FILLED, MISSING
from samples import scan, sonar
from stream_bench import Bench

SCAN = "sensor_msgs/msg/LaserScan"


def after(*scans):
    """The last output's ranges and states."""
    bench = Bench(SCAN)
    for step, ranges in enumerate(scans):
        message = scan(step, len(ranges))
        message.ranges = array.array("f", ranges)
        out = bench.send(message)
    return np.array(out.message.ranges), out.marks.state


def room(**objects):
    ranges = np.full(360, 5.0)
    for distance, beams in objects.values():
        ranges[beams] = distance
    return ranges


def test_infinities_are_readings_and_error_codes_are_not():
    last = room()
    last[[10, 20, 30, 40, 50]] = np.inf, -np.inf, 0.0, 0.02, np.nan
    ranges, state = after(room(), last)
    assert list(ranges[[10, 20, 30, 40, 50]]) == [np.inf, -np.inf, 5, 5, 5]
    assert list(state[[10, 20, 30, 40, 50]]) == [ARRIVED] * 2 + [FILLED] * 3


@given(start=st.integers(90, 115), width=st.integers(1, 12), moved=st.integers(0, 6))
def test_a_fill_is_a_real_surface_and_never_hides_an_obstacle_that_moves(start, width, moved):
    boxes = [room(box=(1.0, slice(60, 100 + step * moved))) for step in range(-4, 1)]
    last = boxes[-1].copy()
    last[start : start + width] = np.nan
    ranges, _ = after(*boxes[:-1], last)
    assert set(ranges) <= {1.0, 5.0}
    assert (ranges <= boxes[-1]).all()


def test_an_obstacle_that_appears_is_not_punched_through_by_old_readings():
    box = room(box=(1.0, slice(100, 140)))
    damaged = box.copy()
    damaged[[105, 120, 121, 139]] = np.nan
    np.testing.assert_array_equal(after(*[room()] * 5, *[damaged] * 5)[0], box)


def test_a_thin_pole_in_a_hole_is_kept():
    pole = room(pole=(1.0, 100))
    assert after(pole, room(hole=(np.nan, slice(98, 103))))[0][100] == 1.0


def test_large_holes_blind_sectors_and_open_space_stay_missing():
    first = room(blind=(np.nan, slice(0, 5)), door=(np.inf, slice(300, 310)))
    last = first.copy()
    last[100:160] = last[305] = np.nan
    ranges, state = after(first, last)
    np.testing.assert_array_equal(ranges, last.astype(np.float32))
    assert (state[np.isnan(last)] == MISSING).all()


def test_the_history_follows_a_change_of_beam_count():
    first = room(pole=(1.0, slice(180, 182)), blind=(np.nan, slice(0, 20)))
    last = np.full(720, 5.0)
    last[:39] = last[358:365] = np.nan
    ranges, _ = after(first, last)
    assert ranges[361] == 1.0
    assert np.isnan(ranges[:39]).all()


def test_a_single_range_is_held():
    bench = Bench("sensor_msgs/msg/Range")
    first = bench.send(sonar(0)).message.range
    message = sonar(1)
    message.range = 0.0
    assert bench.send(message).message.range == first
