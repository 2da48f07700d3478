"""The checks and the bookkeeping around every method."""

import sys

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

from cs_recovery.images import ImageRecovery

FRAME = np.ones((6, 8), np.uint8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "best"}, "Choose from"),
        ({"device": "gpu"}, "Choose from"),
        ({"device": "cuda"}, "does not run on a CUDA GPU"),
        ({"depth": "yes"}, "True, False or None"),
        ({"max_gap": float("nan")}, "Give seconds"),
        ({"max_hole": 0}, "whole number"),
    ],
)
def test_a_bad_setting_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ImageRecovery(**options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FRAME.astype(np.int64),), "astype"),
        ((FRAME[0],), "height, width"),
        ((FRAME[:0],), "not empty"),
        ((np.ones((3, 6, 8), np.uint8),), "1 to 4 channels"),
        ((np.broadcast_to(np.uint8(0), (10**5, 10**5)),), "in tiles"),
        ((FRAME, FRAME), "mask != 0"),
        ((FRAME, FRAME.T > 0), "one flag for each pixel"),
        ((FRAME, None, float("inf")), "in seconds"),
        ((np.ones((6, 8, 3), np.uint16),), "depth=False"),
    ],
)
def test_bad_input_names_the_cure(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ImageRecovery(depth=True).update(*arguments)


def test_nan_in_one_channel_loses_only_that_value(rng):
    frame = rng.random((6, 8, 3))
    frame[2, 3, 1] = np.nan
    out = ImageRecovery().update(frame)
    assert np.argwhere(out.values != frame).tolist() == [[2, 3, 1]]
    assert np.isfinite(out.values).all()
    assert np.argwhere(out.filled).tolist() == [[2, 3]]


def test_the_mask_of_a_masked_array_marks_lost_pixels(rng):
    lost = rng.random((20, 30)) < 0.5
    out = ImageRecovery().update(np.ma.masked_equal(np.uint8(90) * ~lost, 0))
    assert np.array_equal(out.filled, lost)
    assert (out.values == 90).all()


@pytest.mark.parametrize(("max_hole", "stays"), [(7, True), (8, False), (None, False)])
def test_a_hole_above_max_hole_stays_missing(max_hole, stays):
    lost = np.zeros((20, 20), bool)
    lost[4:12, 4:12] = True
    out = ImageRecovery(max_hole=max_hole).update(np.full((20, 20), 9, np.uint8), lost)
    assert np.array_equal(out.missing, lost & stays)
    assert (out.values[lost] == (0 if stays else 9)).all()


@pytest.mark.parametrize("method", ["lowpass", "gaussian", "median"])
def test_the_papers_filters_take_lost_pixels_for_zeros(rng, method):
    frame = np.full((40, 40), 200, np.uint8)
    frame[0, :8] = 0
    out = ImageRecovery(method).update(frame, rng.random((40, 40)) < 0.7)
    assert out.values[out.filled].mean() < 100


def test_nothing_is_left_to_compile_after_warm_up(photo, rng):
    ImageRecovery().warm_up()
    read_only = np.broadcast_to(np.float32(1), (200, 200))
    for size in ((1, 1), (5, 70), (33, 9), (150, 170)):
        for kind in (photo, photo[..., 0].T, photo[..., 0].astype(">u2"), read_only):
            recovery = ImageRecovery()
            for step, share in enumerate((0, 0.5, 0.5)):
                recovery.update(kind[step:, step:][: size[0], : size[1]], rng.random(size) < share)
    modules = [module for name, module in sys.modules.items() if name.startswith("cs_recovery.im")]
    kernels = {k for module in modules for k in vars(module).values() if isinstance(k, Dispatcher)}
    assert kernels
    assert [kernel for kernel in kernels if len(kernel.signatures) > 1] == []
