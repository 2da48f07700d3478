"""Holes in a scan that last for several scans, as real ones do."""

import numpy as np
import pytest

from cs_recovery.signals import Recovered
from cs_recovery.signals.beams import Beams, RangeRecovery

HOLE = slice(40, 55)


def wall(*boxes):
    ranges = np.full(100, 5.0)
    for distance, start, end in boxes:
        ranges[start:end] = distance
    return ranges


def fills(seen, holed):
    """The outputs for the scans `holed`, which lack `HOLE` and follow the whole scans `seen`."""
    recovery, scans = RangeRecovery(Beams(100, 0.0, 0.01, 0.1, 10.0)), np.array([*seen, *holed])
    scans[len(seen) :, HOLE] = np.nan
    return np.array([recovery.fill(s, k / 10).values for k, s in enumerate(scans)])[len(seen) :]


def test_an_edge_that_stands_still_is_not_spread_over_a_hole_with_a_flickering_beam():
    scene, flicker = wall((1.0, 30, 43)), wall((1.0, 30, 43), (7.0, 50, 51))
    np.testing.assert_array_equal(fills([scene, flicker] * 2 + [scene], [scene] * 5), [scene] * 5)


def test_a_passer_by_leaves_no_ghost_and_takes_no_pole_along():
    scene = wall((2.0, 47, 48))
    passing = wall((2.0, 47, 48), (1.0, 30, 40))
    out = fills([scene] * 3, [passing, scene, scene])
    assert (out[0, HOLE] == 1.0).all()
    np.testing.assert_array_equal(out[1:], [scene] * 2)


def test_an_obstacle_that_enters_a_hole_covers_it_for_as_long_as_it_stays():
    out = fills([wall()] * 3, [wall((1.0, 30, 48))] * 8)
    assert (out[:, HOLE] == 1.0).all()


def test_a_wall_that_creeps_nearer_is_followed_inside_a_hole():
    scans = [np.full(100, 3.0 - 0.02 * k) for k in range(25)]
    np.testing.assert_allclose(fills(scans[:3], scans[3:]), scans[3:], atol=0.03)


@pytest.mark.parametrize(("sideways", "forwards"), [(0.5, 0.0), (0.0, 0.04)])
@pytest.mark.parametrize("start", [6, 7])
def test_an_edge_that_moves_slowly_is_not_looked_past(sideways, forwards, start):
    scans = [wall((3.0, 30, 38 + int(sideways * k))) - forwards * k for k in range(16)]
    assert (fills(scans[:start], scans[start:]) < np.array(scans[start:]) + 0.15).all()


def test_a_flickering_neighbour_is_not_an_obstacle_that_advances():
    scans = [wall((1.0, 39, 39 + k % 2)) for k in range(20)]
    assert (fills(scans[:12], scans[12:])[:, HOLE] == 5.0).all()


def test_a_place_that_is_often_passed_still_sees_the_next_passer_by():
    passing = wall((1.0, 30, 48))
    assert (fills([*[wall()] * 60, passing] * 5 + [wall()] * 60, [passing])[0, HOLE] == 1.0).all()


def test_replay_gives_what_fill_and_predict_do():
    random, beams = np.random.default_rng(0), Beams(100, 0.0, 0.01, 0.1, 10.0)
    scans = np.array([wall((1.0, k, k + 20)) for k in range(60)]) + random.normal(0, 0.01, 100)
    times, whole = np.arange(60) / 10, random.random(60) < 0.2
    scans[(random.random(scans.shape) < 0.3) | whole[:, None]] = np.nan
    live = RangeRecovery(beams)
    steps = zip(scans, times, whole, strict=True)
    expected = [(live.predict(t) if lost else live.fill(s, t)).values for s, t, lost in steps]
    out = Recovered(scans.copy(), np.zeros(scans.shape, bool), np.zeros(scans.shape))
    RangeRecovery(beams).replay(times, whole, out)
    np.testing.assert_array_equal(out.values, expected)
