"""`auto` on sequences: what it gains from earlier frames, and that they leave no ghosts."""

import math

import numpy as np
import pytest
from scipy import ndimage

from cs_recovery.images import ImageRecovery

SIZE = (144, 176)  # Too large for a scene memory.
SMALL = (48, 96)


def window(photo, size=SIZE, y=40, x=130):
    return photo[y : y + size[0], x : x + size[1]].copy()


def play(frames, share, rng, recovery=None):
    """The last output, and what that frame lost."""
    recovery = recovery or ImageRecovery()
    for frame in frames:
        lost = rng.random(frame.shape[:2]) < share
        out = recovery.update(frame, lost)
    return out.values, lost


@pytest.mark.parametrize("share", [0.5, 0.9])
@pytest.mark.parametrize("velocity", [(0, 0), (0, 1), (0.2, -0.4)])
def test_a_still_or_panning_camera_gains_6_db(grey, psnr, blur_psnr, rng, share, velocity):
    spline = ndimage.spline_filter(grey[10:220, 100:340].astype(float))
    moved = (ndimage.shift(spline, np.multiply(velocity, n), prefilter=False) for n in range(20))
    frames = [window(frame, y=30, x=30).clip(0, 255).round().astype(np.uint8) for frame in moved]
    out, lost = play(frames, share, rng)
    assert psnr(out, frames[-1]) > blur_psnr(frames[-1], lost) + 6


def test_a_fast_pan_is_followed(grey, psnr, rng):
    frames = [window(grey, y=40 + 5 * n, x=130 - 11 * n) for n in range(5)]
    out, lost = play(frames, 0.5, rng)
    assert (
        psnr(out, frames[-1])
        > psnr(ImageRecovery().update(frames[-1], lost).values, frames[-1]) + 3
    )


def test_a_change_of_exposure_keeps_the_history(grey, psnr, rng):
    frames = [window(grey) // 2] * 8 + [window(grey) // 2 + 12]
    out, lost = play(frames, 0.5, rng)
    assert (
        psnr(out, frames[-1])
        > psnr(ImageRecovery().update(frames[-1], lost).values, frames[-1]) + 2
    )


@pytest.mark.parametrize("size", [SIZE, SMALL])
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_a_cut_leaves_no_ghost(grey, psnr, rng, size, share):
    after = window(grey, size, y=300, x=100)
    out, lost = play([window(grey, size)] * 8 + [after], share, rng)
    assert psnr(out, after) > psnr(ImageRecovery().update(after, lost).values, after) - 0.5


@pytest.mark.parametrize("size", [SIZE, SMALL])
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_an_object_that_moves_leaves_no_ghost(grey, rng, size, share):
    before, after = window(grey, size) // 2, window(grey, size) // 2
    left, reached = np.s_[14:34, 10:30], np.s_[14:34, 60:80]
    before[left] = after[reached] = 255
    out, lost = play([before] * 10 + [after], share, rng)
    alone = ImageRecovery().update(after, lost).values
    for place in (left, reached):
        error, error_alone = (
            abs(a[place] - after[place].astype(float)).mean() for a in (out, alone)
        )
        assert error < 1.2 * error_alone + 2


def test_a_change_of_colour_alone_leaves_no_ghost(rng, grey):
    before = np.dstack([window(grey)] * 3)
    after = before.copy()
    before[40:80, 40:80], after[40:80, 40:80] = (200, 100, 0), (0, 100, 200)
    out, _ = play([before] * 5 + [after], 0.5, rng)
    assert abs(out[44:76, 44:76].astype(int) - (0, 100, 200)).max() < 12


@pytest.mark.parametrize("size", [SIZE, SMALL])
@pytest.mark.parametrize(("max_gap", "shown"), [(0, False), (0.5, False), (math.inf, True)])
def test_a_dead_region_shows_old_pixels_only_until_max_gap(grey, size, max_gap, shown):
    frame = window(grey, size) // 4
    frame[20:28, 40:48], frame[0, 0] = 255, 255
    lost = np.zeros(size, bool)
    lost[16:32, 36:52] = True
    recovery = ImageRecovery(max_gap=max_gap)
    recovery.update(frame, t=0.0)
    for step in range(1, 4):
        out = recovery.update(frame, lost, t=0.2 * step)
    assert (out.values[lost].max() > 128) == shown


def test_a_whole_frame_serves_the_next_damaged_one(grey, psnr, rng):
    frame, recovery = window(grey), ImageRecovery()
    buffer = frame.copy()
    recovery.update(buffer)
    buffer[:] = 0  # Drivers reuse their buffers.
    assert psnr(play([frame], 0.9, rng, recovery)[0], frame) > 38


@pytest.mark.parametrize("event", ["reset", "time goes back", "a long pause", "another shape"])
def test_the_history_ends(grey, rng, event):
    frame, lost = window(grey), rng.random(SIZE) < 0.5
    recovery = ImageRecovery()
    recovery.update(frame[:50] if event == "another shape" else frame, t=5.0)
    if event == "reset":
        recovery.reset()
    out = recovery.update(frame, lost, t={"time goes back": 4.9, "a long pause": 7}.get(event, 5.1))
    assert np.array_equal(out.values, ImageRecovery().update(frame, lost).values)


def test_a_small_camera_recalls_a_view_from_an_earlier_episode(rng, psnr):
    views = rng.integers(0, 256, (3, *SMALL), np.uint8)
    recovery = ImageRecovery()
    for _ in range(4):
        for frame in views:
            recovery.reset()
            out, lost = play([frame], 0.5, rng, recovery)
    assert psnr(out, frame) > psnr(ImageRecovery().update(frame, lost).values, frame) + 3


def test_a_long_look_at_one_wall_does_not_push_out_every_other_view(rng, psnr):
    view, wall = rng.integers(0, 256, (2, *SMALL), np.uint8)
    recovery = ImageRecovery()
    play([view] * 40 + [wall] * 140, 0.5, rng, recovery)
    recovery.reset()
    out, lost = play([view], 0.5, rng, recovery)
    assert psnr(out, view) > psnr(ImageRecovery().update(view, lost).values, view) + 3


@pytest.mark.usefixtures("benchmarks")
def test_vizdoom_gains_1_db(psnr, blur_psnr, rng):
    pytest.importorskip("vizdoom")
    from images_scenes import doom_episodes

    episodes = doom_episodes(60, seed=0)
    for share in (0.5, 0.9):
        recovery, gains = ImageRecovery(), []
        for episode in episodes:
            recovery.reset()
            for frame in episode:
                lost = rng.random(frame.shape) < share
                out = recovery.update(frame, lost, t=len(gains) * 4 / 35)
                gains.append(psnr(out.values, frame) - blur_psnr(frame, lost))
        assert np.mean(gains) > 1


def test_frames_with_one_stamp_still_age(grey):
    frame, lost = window(grey) // 4, np.zeros(SIZE, bool)
    frame[20:28, 40:48], frame[0, 0], lost[16:32, 36:52] = 255, 255, True
    recovery = ImageRecovery(max_gap=0.09)
    recovery.update(frame, t=0.0)
    shown = [recovery.update(frame, lost, t=0.0).values[lost].max() > 128 for _ in range(4)]
    assert shown == [True, True, False, False]
