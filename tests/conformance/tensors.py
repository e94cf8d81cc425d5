"""Test data, and the ways to lay it out in memory."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from .formats import FLOATS, INTEGERS, convert


@dataclass(frozen=True)
class Layout:
    transposed: bool = False  # the last two axes trade places in memory
    padding: int = 0  # unused elements after each row
    offset: int = 0  # elements past an aligned address
    step: int = 1  # between neighbours in a row
    reversed: bool = False  # strides are negative, where the device's tensors allow that
    channels_last: bool = False  # axis 1 goes after the others

    def strides(self, shape):
        axes = list(range(len(shape)))
        if self.channels_last:
            axes = axes[:1] + axes[2:] + axes[1:2]
        if self.transposed:
            axes[-2:] = axes[:-3:-1]
        strides, stride = [0] * len(shape), self.step
        for axis in axes[::-1]:
            strides[axis] = stride
            stride = stride * max(shape[axis], 1) + (self.padding if axis == axes[-1] else 0)
        return strides


DENSE = Layout()
TRANSPOSED = Layout(transposed=True)
CHANNELS_LAST = Layout(channels_last=True)


@dataclass(frozen=True, eq=False)
class Tensor:
    dtype: str
    values: np.ndarray  # an axis that is broadcast here has stride zero on the device too
    layout: Layout = DENSE

    def laid_out(self, layout):
        return replace(self, layout=layout)

    def broadcast_to(self, *shape):
        return replace(self, values=np.broadcast_to(self.values, shape))

    def __repr__(self):
        broadcast = [axis for axis, stride in enumerate(self.values.strides) if not stride]
        return f"{self.dtype}{list(self.values.shape)} {self.layout}" + f" broadcast on {broadcast}" * bool(
            broadcast
        )


def tensor(dtype, values):
    return Tensor(dtype, convert(values, dtype).copy())


def full(dtype, value, *shape):
    return tensor(dtype, np.full(shape, value))


class Data:
    """Makes tensors that differ from each other, and are the same on every run."""

    def __init__(self, seed):
        self.generator = np.random.default_rng(zlib.crc32(str(seed).encode()))

    def integers(self, dtype, *shape, limit=3):
        """So small that every order of summation is exact."""
        lowest = 0 if dtype in ("u8", "bool") else -limit
        return tensor(dtype, self.generator.integers(lowest, limit, shape, endpoint=True))

    def reals(self, dtype, *shape, mean=0.0, deviation=1.0):
        return tensor(dtype, self.generator.normal(mean, deviation, shape))

    def anything(self, dtype, *shape):
        """Floats of many magnitudes, or integers from the type's whole range."""
        if dtype in FLOATS:
            return tensor(
                dtype, self.generator.normal(size=shape) * 2.0 ** self.generator.integers(-6, 5, shape)
            )
        return tensor(dtype, self.generator.integers(*INTEGERS[dtype], shape, endpoint=True))
