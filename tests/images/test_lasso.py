import tracemalloc

import numpy as np
import pytest
import scipy.fft

from cs_recovery.images import ImageRecovery, devices
from cs_recovery.images.devices import CPU
from cs_recovery.images.lasso import solve_lasso


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_it_converges_to_the_objective_of_scikit_learn(grey, rng, share):
    linear_model = pytest.importorskip("sklearn.linear_model")
    frame, alpha = grey[100:120, 200:230].astype(float), 0.01
    known = rng.random(frame.shape) > share
    basis = np.kron(*(scipy.fft.idct(np.eye(n), axis=0, norm="ortho") for n in frame.shape))
    peer = linear_model.Lasso(alpha, tol=1e-8, max_iter=100_000)
    peer.fit(basis[known.ravel()], frame[known])

    def objective(fit):
        penalty = np.abs(basis.T @ fit.ravel())[1:].sum()
        return np.mean((fit.reshape(frame.shape) - frame)[known] ** 2) / 2 + alpha * penalty

    solution = solve_lasso(frame, known, CPU, alpha, tolerance=1e-3)
    assert solution.gap <= 1e-3
    assert objective(solution.images) == pytest.approx(objective(peer.predict(basis)), rel=1e-3)


def test_its_few_steps_give_a_better_picture_than_the_papers_objective(grey, psnr, rng):
    frame = grey[80:130, 170:270]
    known = rng.random(frame.shape) > 0.5
    paper = solve_lasso(frame, known, CPU, 1e-3, tolerance=1e-2).images
    out = ImageRecovery("lasso", "cpu").update(frame, ~known)
    assert psnr(out.values, frame) > psnr(np.where(known, frame, paper), frame)


def test_a_batch_of_frames_and_channels_is_solved_like_each_alone(rng):
    images, known = rng.random((2, 3, 20, 30), np.float32), rng.random((2, 1, 20, 30)) < 0.5
    together = solve_lasso(images, known, CPU).images
    alone = solve_lasso(images[1, 2], known[1, 0], CPU).images
    np.testing.assert_allclose(together[1, 2], alone, atol=1e-5)


@pytest.mark.parametrize(("size", "megabytes"), [((120, 160), 20), ((480, 640), 100)])
def test_its_memory_stays_small(rng, size, megabytes):
    frame, lost = rng.integers(0, 256, size, np.uint8), rng.random(size) < 0.5
    recovery = ImageRecovery("lasso", "cpu")
    recovery.update(frame[:8, :8], lost[:8, :8])  # Compiling is not working memory.
    tracemalloc.start()
    try:
        recovery.update(frame, lost)
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def test_cuda_without_a_gpu_is_a_clear_error():
    if devices._has_gpu():
        pytest.skip("this machine has a GPU")
    with pytest.raises(ValueError, match=r"needs an NVIDIA GPU.*device='cpu'"):
        ImageRecovery("lasso", "cuda")


def test_bad_problems_are_refused():
    images = np.ones((4, 4), np.float32)
    with pytest.raises(ValueError, match="positive"):
        solve_lasso(images, images > 0, CPU, alpha=0)
    with pytest.raises(ValueError, match="no known pixel"):
        solve_lasso(images, images < 0, CPU)


def test_a_mask_of_another_size_and_nan_are_refused():
    image, known = np.ones((6, 8), np.float32), np.ones((6, 8), bool)
    with pytest.raises(ValueError, match="a flag for each pixel"):
        solve_lasso(image, known[:1], CPU)
    with pytest.raises(ValueError, match="NaN"):
        solve_lasso(image * np.nan, known, CPU)
