"""The arrays and the 2-D DCT of each device, so that the LASSO solver is written once."""

from __future__ import annotations

import importlib.util
from collections.abc import Hashable
from functools import cache, lru_cache
from typing import Any, Protocol

import numpy as np
import scipy.fft
from numpy.typing import NDArray

DEVICES = ("auto", "cpu", "cuda")
# Up to this height plus width, two matrix products are faster than an FFT.
_LARGEST_MATRIX_DCT = 400

Array = Any  # A NumPy array or a torch tensor.


class Backend(Hashable, Protocol):
    """`dct` and `idct` are orthonormal, over the last two axes."""

    def upload(self, array: NDArray[Any]) -> Array: ...
    def download(self, array: Array) -> NDArray[Any]: ...
    def clip(self, array: Array, least: Array, greatest: Array) -> Array: ...
    def dct(self, images: Array) -> Array: ...
    def idct(self, coefficients: Array) -> Array: ...


@lru_cache(maxsize=8)
def _dct_matrices(size: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The matrix that transforms columns, and its transpose."""
    matrix = scipy.fft.dct(np.eye(size), axis=0, norm="ortho").astype(np.float32)
    return matrix, matrix.T.copy()


class NumpyBackend:
    def upload(self, array: NDArray[Any]) -> Array:
        return array.astype(np.float32, copy=False)

    def download(self, array: Array) -> NDArray[Any]:
        return array

    def clip(self, array: Array, least: Array, greatest: Array) -> Array:
        clipped = np.maximum(array, least)
        return np.minimum(clipped, greatest, out=clipped)

    def dct(self, images: Array) -> Array:
        height, width = images.shape[-2:]
        if height + width > _LARGEST_MATRIX_DCT:
            return scipy.fft.dctn(images, axes=(-2, -1), norm="ortho")
        return _dct_matrices(height)[0] @ images @ _dct_matrices(width)[1]

    def idct(self, coefficients: Array) -> Array:
        height, width = coefficients.shape[-2:]
        if height + width > _LARGEST_MATRIX_DCT:
            return scipy.fft.idctn(coefficients, axes=(-2, -1), norm="ortho")
        return _dct_matrices(height)[1] @ coefficients @ _dct_matrices(width)[0]


@lru_cache(maxsize=8)
def _torch_dct_matrix(size: int, device: str, dtype: Any) -> Array:
    import torch

    return torch.from_numpy(_dct_matrices(size)[0]).to(device, dtype)


class TorchBackend:
    """With `half`, the transforms run in float16, for a GPU's tensor cores. The rest is float32."""

    def __init__(self, device: str, half: bool) -> None:
        import torch

        self._torch = torch
        self._device = device
        self._product_type = torch.float16 if half else torch.float32

    def upload(self, array: NDArray[Any]) -> Array:
        return self._torch.tensor(array, device=self._device).float()

    def download(self, array: Array) -> NDArray[Any]:
        return array.cpu().numpy()

    def clip(self, array: Array, least: Array, greatest: Array) -> Array:
        return array.clamp(least, greatest)

    def dct(self, images: Array) -> Array:
        rows, columns = self._matrices(images)
        return (rows @ images.to(self._product_type) @ columns.T).float()

    def idct(self, coefficients: Array) -> Array:
        rows, columns = self._matrices(coefficients)
        return (rows.T @ coefficients.to(self._product_type) @ columns).float()

    def _matrices(self, array: Array) -> list[Array]:
        return [_torch_dct_matrix(n, self._device, self._product_type) for n in array.shape[-2:]]


def _has_gpu() -> bool:
    if importlib.util.find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise ValueError(f"There is no device {device!r}. Choose from {list(DEVICES)}.")


@cache
def backend_for(device: str) -> Backend:
    check_device(device)
    if device != "cpu" and _has_gpu():
        return TorchBackend("cuda", half=True)
    if device == "cuda":
        raise ValueError(
            "device='cuda' needs an NVIDIA GPU and a CUDA build of torch, and one of them is "
            "missing. Use device='cpu', or check that torch.cuda.is_available() is True."
        )
    return NumpyBackend()
