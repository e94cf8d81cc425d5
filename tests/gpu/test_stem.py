"""cuda.stem, on integers so small that every sum is exact."""

import numpy as np
import pytest

import tilewright as tw
from conformance.devices import Cuda
from conformance.harness import Call, counting
from conformance.tensors import CHANNELS_LAST, DENSE, Data, Layout
from conformance.test_convolution import Geometry

from .test_windows import check_each_candidate, layer

pytestmark = pytest.mark.gpu

LAYERS = {
    "ResNet's": Geometry((3, 3, 37, 41), (64, 3, 7, 7), stride=2, padding=3),
    "uneven": Geometry(
        (2, 3, 19, 21), (20, 3, 3, 2), stride=(1, 3), dilation=(2, 1), padding=((3, 1), (1, 2))
    ),
    "several bands": Geometry((2, 1, 18, 35), (136, 1, 5, 5), padding=2),
    "several cells": Geometry((2, 7, 9, 40), (40, 7, 3, 3), padding=1),
    "1d": Geometry((3, 2, 701), (16, 2, 9), stride=3, padding=4),
    "more tiles than blocks": Geometry((70, 1, 49, 65), (8, 1, 2, 2)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_every_candidate(name):
    check_each_candidate(layer(LAYERS[name]), "stem")


@pytest.mark.parametrize("layout", [DENSE, Layout(padding=3, offset=1)], ids=["nchw", "unaligned"])
@pytest.mark.parametrize(
    ("dtype", "math"), [("bf16", "exact"), ("i8", "exact"), ("u8", "exact"), ("f32", "tf32")]
)
@pytest.mark.parametrize("name", ["ResNet's", "several cells"])
def test_types_and_layouts(name, dtype, math, layout):
    call = layer(LAYERS[name], dtype, layout, math)
    call.run(call.compile(solver="stem"))


def test_an_infinity_reaches_only_its_own_windows():
    def spoil(values):
        values[1, 2, 20, 20] = np.inf
        return values

    call = layer(LAYERS["ResNet's"], spoil=spoil)
    call.run(call.compile(solver="stem"))


@pytest.mark.parametrize("layout", [CHANNELS_LAST, DENSE], ids=["nhwc", "nchw"])
def test_an_epilogue(layout):
    geometry, data = LAYERS["ResNet's"], Data("stem")
    shapes = {"x": geometry.x, "w": geometry.w, "r": (3, 64, 19, 21)}
    inputs = {name: data.integers("f16", *shape).laid_out(layout) for name, shape in shapes.items()}
    text = f"y = {geometry.text()} + b; relu(y + r), i8(y)"
    call = Call(Cuda(), text, inputs | {"b": data.integers("f16", 3, 64, 1, 1)}, out_layout=layout)
    call.run(call.compile(solver="stem"))


def test_a_new_size_compiles_nothing(torch, integers):
    program, w = (
        tw.compile("conv2d(x, w, padding=1)", solver="stem:tile_y=1:filters=32"),
        integers(32, 3, 3, 3),
    )
    for index, shape in enumerate([(2, 3, 16, 16), (1, 3, 7, 9), (5, 3, 300, 57)]):
        x = integers(*shape).contiguous(memory_format=torch.channels_last)
        with counting() as counts:
            assert torch.equal(
                program(x, w).cpu().float(), torch.conv2d(x.cpu().float(), w.cpu().float(), padding=1)
            )
        assert index == 0 or counts["compiles"] == 0
