"""What every entry of METHODS promises."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cs_recovery.images import METHODS, ImageRecovery

pytestmark = pytest.mark.parametrize("method", METHODS)
TYPES = ["u1", "i1", "u2", "i2", ">u2", "f4", ">f4", "f8"]


def random_frame(rng, shape, dtype):
    if np.dtype(dtype).kind == "f":
        return (rng.normal(size=shape) * 10.0 ** rng.integers(-6, 9)).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    size=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    channels=st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    dtype=st.sampled_from(TYPES),
    depth=st.sampled_from([None, False]),
    dropout=st.sampled_from([0.0, 0.1, 0.5, 0.97, 1.0]),
    seed=st.integers(0, 1000),
)
def test_any_frame_keeps_the_promises(method, size, channels, dtype, depth, dropout, seed):
    rng = np.random.default_rng(seed)
    recovery = ImageRecovery(method, "cpu", depth)
    frame = random_frame(rng, size + channels, dtype)
    frame.flags.writeable = False
    for _ in range(3):
        missing = rng.random(size) < dropout
        out = recovery.update(frame, missing)
        assert (out.values.dtype, out.values.shape) == (frame.dtype, frame.shape)
        assert out.values[~missing].tobytes() == frame[~missing].tobytes()
        assert np.array_equal(out.filled ^ out.missing, missing)
        assert not (out.filled & out.missing).any()
        fills = out.values[out.filled]
        slack = 1e-6 * np.abs(frame.astype(float)).max()
        assert ((fills >= frame.min() - slack) & (fills <= frame.max() + slack)).all()
        assert not np.nan_to_num(out.values[out.missing]).any()


def test_what_lies_under_the_mask_is_never_read(method):
    rng = np.random.default_rng(0)
    frame = rng.random((30, 40, 3), np.float32)
    missing = rng.random((30, 40)) < 0.5
    spoiled = np.where(missing[..., None], np.float32(np.inf), frame)
    first, second = (ImageRecovery(method, "cpu").update(f, missing) for f in (frame, spoiled))
    np.testing.assert_array_equal(first.values, second.values)


def test_a_frame_with_everything_missing_is_not_invented(method):
    recovery = ImageRecovery(method, "cpu", max_gap=math.inf)
    frame = np.full((20, 30), 200, np.uint8)
    recovery.update(frame)
    out = recovery.update(frame, np.ones((20, 30), bool))
    assert out.missing.all()
    assert not out.filled.any()
    assert not out.values.any()


def test_a_whole_frame_is_passed_on_as_a_copy(method):
    frame = np.zeros((20, 30), np.uint16)
    out = ImageRecovery(method, "cpu").update(frame)
    assert np.array_equal(out.values, frame)
    assert not np.shares_memory(out.values, frame)
    assert not (out.filled | out.missing).any()


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize("dropout", [0.5, 0.9])
def test_by_default_no_fill_hides_an_obstacle(method, dtype, dropout):
    rows, columns = np.mgrid[:60, :80]
    depth = np.where(columns + rows // 3 < 50, 1000, 3000).astype(dtype)
    missing = np.random.default_rng(1).random(depth.shape) < dropout
    missing[[0, -1]] = False
    out = ImageRecovery(method, "cpu").update(depth, missing)
    assert set(out.values[out.filled]) <= {1000, 3000}
    assert (out.values[out.filled] <= depth[out.filled]).all()
    assert out.missing.sum() == (missing.sum() if method == "zero" else 0)
