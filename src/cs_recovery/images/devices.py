"""The arrays and the 2-D DCT of each device, so that the work on a frame is written once."""

from __future__ import annotations

import importlib.util
from collections.abc import Hashable
from functools import cache, lru_cache
from typing import Any, Protocol

import numpy as np
import scipy.fft
from numpy.typing import DTypeLike, NDArray

DEVICES = ("auto", "cpu", "cuda")
# Up to this height plus width, two matrix products are faster than an FFT.
_LARGEST_MATRIX_DCT = 400

Array = Any  # A NumPy array or a torch tensor.


class Backend(Hashable, Protocol):
    """What NumPy and torch spell differently. `xp` is the module, for all that they share.

    `upload` and `cast` give a new C-ordered array in the machine's byte order. `coarse` gives
    floats of the fastest type. `dct` and `idct` are orthonormal, over the last two axes.
    """

    xp: Any

    def upload(self, array: NDArray[Any]) -> Array: ...
    def download(self, array: Array) -> NDArray[Any]: ...
    def cast(self, array: Array, dtype: DTypeLike) -> Array: ...
    def coarse(self, array: Array) -> Array: ...
    def clip(self, array: Array, least: Array, greatest: Array) -> Array: ...
    def dct(self, images: Array) -> Array: ...
    def idct(self, coefficients: Array) -> Array: ...


@lru_cache(maxsize=8)
def _dct_matrices(size: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The matrix that transforms columns, and its transpose."""
    matrix = scipy.fft.dct(np.eye(size), axis=0, norm="ortho").astype(np.float32)
    return matrix, matrix.T.copy()


class NumpyBackend:
    xp: Any = np

    def upload(self, array: NDArray[Any]) -> Array:
        return self.cast(array, array.dtype)

    def download(self, array: Array) -> NDArray[Any]:
        return array

    def cast(self, array: Array, dtype: DTypeLike) -> Array:
        with np.errstate(over="ignore"):
            return array.astype(np.dtype(dtype).newbyteorder("="), order="C")

    def coarse(self, array: Array) -> Array:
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


CPU = NumpyBackend()


@lru_cache(maxsize=8)
def _torch_dct_matrix(size: int, device: str, dtype: Any) -> Array:
    import torch

    return torch.from_numpy(_dct_matrices(size)[0]).to(device, dtype)


class TorchBackend:
    """With `half`, coarse floats are float16, for a GPU's tensor cores."""

    def __init__(self, device: str, half: bool) -> None:
        import torch

        self.xp: Any = torch
        self._device = device
        self._coarse_type = torch.float16 if half else torch.float32

    def upload(self, array: NDArray[Any]) -> Array:
        # torch takes neither the other byte order nor negative strides.
        flat = array.astype(array.dtype.newbyteorder("="), copy=False).ravel()
        return self.xp.tensor(flat, device=self._device).reshape(array.shape)

    def download(self, array: Array) -> NDArray[Any]:
        return array.cpu().numpy()

    def cast(self, array: Array, dtype: DTypeLike) -> Array:
        torch_type = getattr(self.xp, np.dtype(dtype).name)
        return array.to(torch_type, copy=True, memory_format=self.xp.contiguous_format)

    def coarse(self, array: Array) -> Array:
        return array.to(self._coarse_type)

    def clip(self, array: Array, least: Array, greatest: Array) -> Array:
        return array.clamp(least, greatest)

    def dct(self, images: Array) -> Array:
        rows, columns = self._matrices(images)
        return rows @ images @ columns.T

    def idct(self, coefficients: Array) -> Array:
        rows, columns = self._matrices(coefficients)
        return rows.T @ coefficients @ columns

    def _matrices(self, array: Array) -> list[Array]:
        return [_torch_dct_matrix(n, self._device, array.dtype) for n in array.shape[-2:]]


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
    return CPU
