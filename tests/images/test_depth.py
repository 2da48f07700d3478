"""No fill hides an obstacle, and large holes stay holes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from cs_recovery.images import ImageRecovery
from cs_recovery.images.holes import large_holes

ROWS, COLUMNS = np.mgrid[:60, :80]
STEP = np.where(COLUMNS < 40, 1000, 3000)


@pytest.mark.parametrize("depth", [None, True])
@pytest.mark.parametrize("noise", [0, 0.002, 0.01])
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_an_edge_is_never_blended(rng, depth, noise, share):
    frame = (STEP * (1 + noise * rng.normal(size=STEP.shape))).astype(np.uint16)
    out = ImageRecovery(depth=depth).update(frame, rng.random(STEP.shape) < share)
    assert not ((out.values > 1100) & (out.values < 2800)).any()
    assert (out.values[2:-2, :40] < 1100).all()


@pytest.mark.parametrize("depth", [None, True])
@pytest.mark.parametrize(("dtype", "marker"), [("u2", 0), ("f4", np.nan), ("f4", 0)])
@pytest.mark.parametrize("masked", [False, True])
def test_a_large_hole_stays_and_does_not_spread(rng, depth, dtype, marker, masked):
    hole = (abs(ROWS - 30) < 12) & (abs(COLUMNS - 40) < 12)
    lost = (rng.random(STEP.shape) < 0.3) | (hole & masked)
    out = ImageRecovery(depth=depth).update(np.where(hole, marker, STEP).astype(dtype), lost)
    assert not out.filled[hole].any()
    assert not np.nan_to_num(out.values[hole]).any()
    assert set(out.values[out.filled]) == {1000, 3000}


@pytest.mark.parametrize(("depth", "value"), [(True, 1000), (None, 0), (False, 0)])
def test_zero_is_missing_only_in_declared_depth(depth, value):
    frame = STEP.astype(np.uint16)
    frame[10, 10] = 0
    out = ImageRecovery(depth=depth).update(frame)
    assert (out.values[10, 10], out.filled.sum()) == (value, value > 0)


def test_infinite_readings_are_surfaces(rng):
    frame = np.select([COLUMNS < 20, COLUMNS < 50], [-np.inf, 2.0], np.inf).astype(np.float32)
    out = ImageRecovery().update(frame, rng.random(frame.shape) < 0.5)
    assert set(out.values[out.filled]) == {-np.inf, 2.0, np.inf}
    assert (out.values <= frame)[2:-2].all()


def test_a_new_obstacle_is_not_filled_from_the_last_frame(rng):
    recovery, frame = ImageRecovery(), np.full(STEP.shape, 3000, np.uint16)
    recovery.update(frame)
    frame[10:50, 20:60] = 500
    out = recovery.update(frame, rng.random(frame.shape) < 0.8)
    assert (out.values[16:44, 26:54] == 500).all()


def test_a_slope_is_interpolated(rng):
    frame = (2000 + 3 * COLUMNS + 2 * ROWS).astype(np.uint16)
    out = ImageRecovery().update(frame, rng.random(frame.shape) < 0.5)
    assert abs(out.values.astype(int) - frame).mean() < 0.3


@pytest.mark.parametrize("name", ["d435_080", "d435_123"])
@pytest.mark.parametrize("metres", [False, True])
def test_real_frames_keep_the_promise_by_default(shared_data, rng, name, metres):
    cv2 = pytest.importorskip("cv2")
    truth = cv2.imread(str(shared_data / "depth" / f"{name}_depth_mm.png"), cv2.IMREAD_UNCHANGED)
    truth = truth[100:500, 300:900]
    lost = (rng.random(truth.shape) < 0.9) | (truth == 0)
    frame = np.where(lost, np.nan, truth / 1000).astype(np.float32) if metres else truth * ~lost
    out = ImageRecovery().update(frame, lost)
    np.testing.assert_array_equal(out.values, ImageRecovery(depth=True).update(frame).values)
    scored = out.filled & (truth > 0)
    errors = out.values[scored] * (1000.0 if metres else 1.0) / truth[scored] - 1
    assert np.mean(errors > 0.02) < 1e-3
    assert np.median(abs(errors)) < 2e-3
    assert out.missing[ndimage.minimum_filter(truth == 0, 11, mode="constant")].all()


@given(st.integers(0, 1000), st.integers(1, 6))
def test_large_holes_are_a_morphological_opening(seed, max_hole):
    missing = np.random.default_rng(seed).random((20, 25)) < 0.93
    expected = ndimage.binary_opening(missing, np.ones((max_hole + 1, max_hole + 1)))
    assert np.array_equal(large_holes(missing, max_hole), expected)
