"""Runs a kernel for the host on a GPU's tensors, by copying them there and back."""

import ctypes
import functools
import itertools
from collections.abc import Iterator, Sequence
from ctypes import c_size_t, c_void_p
from typing import Any

import numpy as np

from ._contract import Kernel, Problem
from ._types import BYTES
from ._view import View, span_of


def on_host(problem: Problem, kernel: Kernel) -> Kernel:
    outputs = {node.source for node in problem.nodes if node.op == "store"}

    def run(tensors: Sequence[Any], stream: int) -> None:
        _refuse_capture(stream)
        mirrors = {index: Mirror(tensor) for index, tensor in enumerate(tensors) if isinstance(tensor, View)}
        for index in mirrors.keys() - outputs:
            _copy(mirrors[index].view, tensors[index], stream)
        kernel([mirrors[i].view if i in mirrors else number for i, number in enumerate(tensors)], 0)
        for index in outputs:
            _copy(tensors[index], mirrors[index].view, stream)

    return run


class Mirror:
    """Host memory with the layout of a GPU's tensor."""

    def __init__(self, tensor: View) -> None:
        low, high = span_of(tensor)
        self.memory = np.empty(high - low, np.uint8)
        self.view = tensor._replace(address=self.memory.ctypes.data - low, gpu=None)


def _runs_of(view: View) -> Iterator[tuple[int, int]]:
    """The offset and length in bytes of each stretch of adjacent elements. The gaps are not ours to touch."""
    size, start = BYTES[view.type], span_of(view)[0]
    axes = sorted(
        (abs(stride) * size, n) for n, stride in zip(view.shape, view.strides, strict=True) if stride
    )
    length = size
    while axes and axes[0][0] == length:
        length *= axes.pop(0)[1]
    for offsets in itertools.product(*(range(0, step * n, step) for step, n in axes)):
        yield start + sum(offsets), length


def _copy(to: View, source: View, stream: int) -> None:
    for offset, length in _runs_of(to):
        ends = c_void_p(to.address + offset), c_void_p(source.address + offset)
        _call("cuMemcpyAsync", *ends, c_size_t(length), c_void_p(stream))
    _call("cuStreamSynchronize", c_void_p(stream))


def _refuse_capture(stream: int) -> None:
    state = ctypes.c_int()
    _call("cuStreamIsCapturing", c_void_p(stream), ctypes.byref(state))
    if state.value:
        raise RuntimeError("it computes on the host, so a CUDA graph cannot capture it")


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: object) -> None:
    if status := getattr(_driver(), function)(*arguments):
        raise RuntimeError(f"{function} failed with CUDA error {status}")
