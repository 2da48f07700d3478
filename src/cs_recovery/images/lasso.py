"""The paper's method: the sparsest DCT coefficients that explain the known pixels."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cs_recovery.images.base import DamagedFrame, Floats, Mask, Method
from cs_recovery.images.devices import Array, Backend

_FRAME_AXES = (-2, -1)
# Thresholds, in standard deviations of the known pixels. Starting high fills wide gaps fast.
_FIRST_THRESHOLD = 8.0
_LAST_THRESHOLD = 0.25
_RAMP_MOMENTUM = 0.75
_STEPS_BETWEEN_CHECKS = 50


@dataclass(frozen=True)
class LassoSolution:
    images: Floats  # The inverse DCT of the coefficients, at the known pixels too.
    iterations: int
    gap: float  # The largest duality gap, as a share of its objective. NaN without a tolerance.


@lru_cache(maxsize=4)
def _penalty_weights(backend: Backend, height: int, width: int, weighted: bool) -> Array:
    frequency = np.hypot(np.arange(height)[:, None] / height, np.arange(width) / width)
    weights = frequency if weighted else np.ones_like(frequency)
    weights[0, 0] = 0  # The mean is an intercept.
    return backend.upload(weights.astype(np.float32))


def _frame_sums(array: Array) -> Array:
    return array.sum(axis=_FRAME_AXES, keepdims=True)


def _duality_gap(
    backend: Backend, target: Array, known: Array, fit: Array, coefficients: Array, penalty: Array
) -> float:
    residual = known * (target - fit)
    primal = _frame_sums(residual * residual / 2 + penalty * abs(coefficients))
    residual -= known * (_frame_sums(residual) / _frame_sums(known))
    excess = backend.download(abs(backend.dct(residual)) / (penalty + 1e-20))
    excess[..., 0, 0] = 1  # The intercept's constraint was met by centring.
    feasible = residual / backend.upload(excess.max(axis=_FRAME_AXES, keepdims=True))
    dual = _frame_sums(feasible * (target - feasible / 2))
    return float(((primal - dual) / (primal + 1e-20)).max())


def solve_lasso(
    images: Floats,
    known: Mask,
    backend: Backend,
    alpha: float | None = None,
    tolerance: float | None = None,
    max_iterations: int = 10_000,
) -> LassoSolution:
    """Fit the DCT coefficients of each image by FISTA, under a falling threshold.

    Args:
        images: (..., height, width), finite. Leading axes (frames, channels) are a batch.
        known: (..., height, width), broadcast over the batch. Each image has a known pixel.
        alpha: minimise scikit-learn's `Lasso(alpha)` objective, with its intercept. None weights
            the penalty by frequency and scales it to each image, which gives a better picture.
        tolerance: go on until the relative duality gap is below this, or for `max_iterations`.
            None stops after 6 to 16 steps, by which the picture has settled.
    """
    if alpha is not None and not 0 < alpha < math.inf:
        raise ValueError(f"alpha is {alpha}. Give a positive number, or None.")
    if known.shape[-2:] != images.shape[-2:]:
        raise ValueError(
            f"known has shape {known.shape}. Give a flag for each pixel: {images.shape[-2:]}."
        )
    if not known.any(axis=_FRAME_AXES).all():
        raise ValueError("An image has no known pixel. Leave it out of the batch.")
    if not np.isfinite(images).all():
        raise ValueError("An image has NaN or infinity. Set those pixels to 0, and to not known.")
    problem = backend.upload(images), backend.upload(known)
    fit, iterations, gap = _fista(*problem, backend, alpha, tolerance, max_iterations)
    return LassoSolution(backend.download(fit), iterations, gap)


def _fista(
    images: Array,
    known: Array,
    backend: Backend,
    alpha: float | None = None,
    tolerance: float | None = None,
    max_iterations: int = 0,
) -> tuple[Array, int, float]:
    height, width = images.shape[-2:]
    mask, target = backend.cast(known, np.float32), backend.cast(images, np.float32)
    count = _frame_sums(mask)
    mean = _frame_sums(target * mask) / count
    target = (target - mean) * mask
    # At unit variance the coefficients fit in half precision.
    scale = (_frame_sums(target * target) / count) ** 0.5 + 1e-20
    target /= scale
    weights, unknown = _penalty_weights(backend, height, width, alpha is None), 1 - mask
    if tolerance is None:  # Half precision is enough for a picture, but closes no duality gap.
        target, weights, unknown = map(backend.coarse, (target, weights, unknown))
    last_threshold = _LAST_THRESHOLD if alpha is None else alpha * count / scale

    ramp = min(max((height + width) // 25, 6), 16)
    fit = earlier_fit = target * 0
    gap = math.nan
    for step in range(1, (ramp if tolerance is None else max(ramp, max_iterations)) + 1):
        if step <= ramp:
            progress = (step - 1) / (ramp - 1)
            penalty = _FIRST_THRESHOLD ** (1 - progress) * last_threshold**progress * weights
        momentum = _RAMP_MOMENTUM if step <= ramp else (step - ramp) / (step - ramp + 3)
        # The DCT is orthonormal, so a gradient step just puts the known pixels back.
        guess = fit - earlier_fit
        guess *= momentum
        guess += fit
        guess *= unknown
        guess += target
        coefficients = backend.dct(guess)
        coefficients -= backend.clip(coefficients, -penalty, penalty)
        earlier_fit, fit = fit, backend.idct(coefficients)
        if tolerance is not None and step % _STEPS_BETWEEN_CHECKS == 0:
            gap = _duality_gap(backend, target, mask, fit, coefficients, penalty)
            if gap <= tolerance:
                break
    return fit * scale + mean, step, gap


class Lasso(Method):
    uses_gpu = True

    def estimate(self, frame: DamagedFrame) -> Floats:
        return _fista(frame.planes, frame.known, self.backend)[0]
