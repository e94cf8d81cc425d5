"""The type of a result: the library's against the model's, and the model's against PyTorch's."""

import itertools

import numpy as np
import pytest

import tilewright as tw

from .devices import LIBRARY_NAMES, Cpu, dtype_of, place
from .formats import FP8, NOT_IN_NUMPY, TYPES
from .harness import expect
from .tensors import Tensor, full

OPERANDS = [*(full(dtype, 1, *shape) for dtype in TYPES for shape in [(2,), ()]), True, 2, 2.5]
PAIRS = [pair for pair in itertools.product(OPERANDS, repeat=2) if any(isinstance(x, Tensor) for x in pair)]
PROGRAMS = ["x + y", "x * y", "x / y", "x < y", "where(x != y, x, y)"]


def library_type(text, inputs):
    arrays = {name: place(Cpu(), x).array if isinstance(x, Tensor) else x for name, x in inputs.items()}
    return dtype_of(tw.compile(text)(**arrays))


def in_numpy(operand):
    return not isinstance(operand, Tensor) or operand.dtype not in NOT_IN_NUMPY


@pytest.mark.parametrize("text", [*PROGRAMS, "maximum(x, y)", "tanh(x) * y"])
def test_numpy_types(text):
    for x, y in PAIRS:
        if in_numpy(x) and in_numpy(y):
            (expected,) = expect(text, {"x": x, "y": y})
            assert library_type(text, {"x": x, "y": y}) == expected.dtype, (x, y)


@pytest.mark.heavy
@pytest.mark.parametrize("text", PROGRAMS)
def test_against_pytorch(text):
    import torch

    def in_torch(x, fp8_as=None):
        if not isinstance(x, Tensor):
            return x
        dtype = fp8_as if fp8_as and x.dtype in FP8 else x.dtype
        return torch.from_numpy(np.array(x.values)).to(getattr(torch, LIBRARY_NAMES[dtype]))

    program = tw.compile(text)
    for x, y in PAIRS:
        theirs = eval(text, {"x": in_torch(x, "bf16"), "y": in_torch(y, "bf16"), "where": torch.where}).dtype
        expected = torch.int32 if theirs == torch.int16 else theirs
        ours = program(x=in_torch(x), y=in_torch(y))
        assert ours.dtype == expected, (x, y)
        assert dtype_of(ours) == expect(text, {"x": x, "y": y})[0].dtype, (x, y)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "name", ["gelu", "silu", "relu", "leaky_relu", "sigmoid", "hardsigmoid", "hardswish"]
)
def test_the_model_means_what_pytorch_means(data, name):
    import torch

    x = data.reals("f64", 1000, deviation=3)
    (ours,) = expect(f"{name}(x)", {"x": x})
    theirs = getattr(torch.nn.functional, name)(torch.from_numpy(x.values)).numpy()
    assert ours.bounds.widened(1e-15 * np.abs(theirs)).contains(theirs).all()
