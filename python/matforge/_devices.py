"""CuPy's and PyTorch's arrays on NVIDIA cards. Neither library is imported before the caller has done so."""

from __future__ import annotations

import functools
import mmap
import sys
from typing import Any, Protocol

import numpy as np

Array = np.ndarray[Any, Any]

MIRRORED = 1 << 38
"""More bytes than a card has. Its addresses are mirrored modulo this."""
MAP_NORESERVE = 0x4000


class Library(Protocol):
    """What a call needs of an array's library."""

    def card(self, array: Any) -> int: ...
    def address(self, array: Any) -> int: ...
    def layout(self, array: Any) -> tuple[np.dtype[Any], tuple[int, ...]]:
        """The element type, and the strides in bytes."""

    def stream(self, card: int) -> int: ...
    def empty(self, card: int, shape: list[int], dtype: np.dtype[Any]) -> Any: ...
    def upload(self, card: int, array: Array) -> Any: ...
    def note_write(self, array: Any) -> None: ...


class CuPy:
    def __init__(self) -> None:
        self.cupy = sys.modules["cupy"]

    def card(self, array: Any) -> int:
        return int(array.device.id)

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def layout(self, array: Any) -> tuple[np.dtype[Any], tuple[int, ...]]:
        return array.dtype, array.strides

    def stream(self, card: int) -> int:
        return int(self.cupy.cuda.get_current_stream(card).ptr)

    def empty(self, card: int, shape: list[int], dtype: np.dtype[Any]) -> Any:
        with self.cupy.cuda.Device(card):
            return self.cupy.empty(shape, dtype)

    def upload(self, card: int, array: Array) -> Any:
        with self.cupy.cuda.Device(card):
            return self.cupy.asarray(array)

    def note_write(self, array: Any) -> None:
        pass


class PyTorch:
    def __init__(self) -> None:
        self.torch = sys.modules["torch"]

    def card(self, array: Any) -> int:
        return int(array.get_device())

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def layout(self, array: Any) -> tuple[np.dtype[Any], tuple[int, ...]]:
        if array.requires_grad and self.torch.is_grad_enabled():
            raise TypeError(
                "matforge computes no gradients: detach the tensor, or call under torch.no_grad()"
            )
        if array.is_conj() or array.is_neg():
            raise TypeError("a tensor is a lazy view: call its resolve_conj() and resolve_neg() first")
        dtype = _numpy_dtype(array.dtype)
        return dtype, tuple(stride * dtype.itemsize for stride in array.stride())

    def stream(self, card: int) -> int:
        return int(self.torch.cuda.current_stream(card).cuda_stream)

    def empty(self, card: int, shape: list[int], dtype: np.dtype[Any]) -> Any:
        return self.torch.empty(shape, dtype=_torch_dtype(dtype), device=card)

    def upload(self, card: int, array: Array) -> Any:
        return self.torch.from_numpy(array).cuda(card)

    def note_write(self, array: Any) -> None:
        """Lets autograd notice that a tensor which it has saved is no longer what it was."""
        self.torch.autograd.graph.increment_version(array)


@functools.cache
def _numpy_dtype(dtype: Any) -> np.dtype[Any]:
    name = str(dtype).removeprefix("torch.")
    return np.dtype(__import__("ml_dtypes").bfloat16 if name == "bfloat16" else name)


@functools.cache
def _torch_dtype(dtype: np.dtype[Any]) -> Any:
    return getattr(sys.modules["torch"], dtype.name)


def library_of(value: Any) -> Library | None:
    """None unless the value is an array on a card."""
    cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
    if cupy and isinstance(value, cupy.ndarray):
        return CuPy()
    return PyTorch() if torch and isinstance(value, torch.Tensor) and value.is_cuda else None


@functools.cache
def _mirror_space() -> mmap.mmap:
    """Addresses that cost no memory, since nothing touches them. There is room for strides of either sign."""
    return mmap.mmap(-1, 3 * MIRRORED, flags=mmap.MAP_PRIVATE | MAP_NORESERVE)


def mirror(value: Any) -> Array | None:
    """A NumPy array that is laid out, and overlaps others, as one on a card does. Its values mean nothing.

    The tracer and its guards look at this in place of the array.
    """
    library = library_of(value)
    if library is None:
        return None
    dtype, strides = library.layout(value)
    return np.ndarray(
        value.shape, dtype, _mirror_space(), MIRRORED + library.address(value) % MIRRORED, strides
    )
