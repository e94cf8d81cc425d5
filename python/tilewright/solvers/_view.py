"""The memory that a kernel is given."""

from typing import Any, NamedTuple

from .. import _core
from .._libraries import NOT_IN_NUMPY, TYPES
from ._types import BYTES


class View(NamedTuple):
    """One of a problem's tensors, with its address. It is valid only during the kernel's call."""

    address: int  # of its first element
    type: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    gpu: int | None  # None: in host memory

    def numpy(self) -> Any:
        """An array on the same host memory. bf16 and fp8 come as their bits, in unsigned integers."""
        import ctypes

        import numpy

        if self.gpu is not None:
            raise ValueError(f"NumPy cannot reach memory on cuda:{self.gpu}")
        size, (low, high) = BYTES[self.type], span_of(self)
        memory: Any = (ctypes.c_char * (high - low)).from_address(self.address + low)
        dtype = f"u{size}" if self.type in NOT_IN_NUMPY else TYPES[self.type]
        return numpy.ndarray(self.shape, dtype, memory, -low, [stride * size for stride in self.strides])

    def torch(self) -> Any:
        """A PyTorch tensor on the same memory."""
        import torch
        from torch.utils.dlpack import from_dlpack

        low, high = span_of(self)
        if low < 0:
            raise ValueError("PyTorch has no negative strides")
        memory = from_dlpack(_core.lend_bytes(self.address, high, self.gpu is not None, self.gpu or 0))
        return memory.view(getattr(torch, TYPES[self.type])).as_strided(self.shape, self.strides)


def span_of(view: View) -> tuple[int, int]:
    """Where its memory starts and ends, in bytes from its first element."""
    reaches = [(size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True)]
    low, high = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + 1
    return low * BYTES[view.type], high * BYTES[view.type]
