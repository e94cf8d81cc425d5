"""Convolutions on cuda.wgmma and cuda.mma, on integers so small that every sum is exact."""

import random

import numpy as np
import pytest

from conformance.devices import Cuda
from conformance.harness import Call
from conformance.tensors import CHANNELS_LAST, DENSE, Data, Layout, tensor
from conformance.test_convolution import Geometry

pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("solver", ["wgmma", "mma"])]

LAYERS = {
    "3x3": Geometry((5, 64, 14, 13), (72, 64, 3, 3), padding=1),
    "ragged channels": Geometry((2, 88, 9, 11), (40, 88, 3, 2), stride=(2, 1), dilation=(1, 2), padding=2),
    "odd channels": Geometry((2, 37, 6, 7), (9, 37, 3, 3), padding=1),
    "few pixels": Geometry((1, 256, 5, 5), (136, 256, 3, 3), padding=1),
    "stem": Geometry((3, 3, 37, 41), (64, 3, 7, 7), stride=2, padding=3),
    "tall stem": Geometry((2, 3, 19, 11), (24, 3, 3, 3), dilation=(2, 1), padding=((3, 1), (1, 2))),
    "wide stem": Geometry((2, 3, 23, 29), (16, 3, 11, 11), stride=4, padding=2),
    "patches": Geometry((2, 3, 16, 24), (40, 3, 8, 8), stride=8),
    "groups": Geometry((3, 128, 8, 9), (48, 64, 3, 3), padding=((0, 1), (2, 0))),
    "narrow groups": Geometry((2, 108, 8, 9), (24, 36, 1, 3)),
    "1d": Geometry((3, 72, 301), (16, 72, 5), stride=3, padding=4),
    "long and unpadded": Geometry((2, 16, 90), (8, 16, 40)),
    "3d": Geometry((2, 64, 5, 6, 7), (24, 64, 2, 3, 3), stride=(1, 2, 1), padding=1),
}


def layer(geometry, dtype="f16", layout=CHANNELS_LAST, math="exact", spoil=lambda values: values):
    data = Data(seed=str(geometry))
    x, w = tensor(dtype, spoil(data.integers(dtype, *geometry.x).values)), data.integers(dtype, *geometry.w)
    inputs = {"x": x.laid_out(layout), "w": w.laid_out(layout)}
    result = CHANNELS_LAST if layout.channels_last else DENSE
    return Call(Cuda(), geometry.text(), inputs, out_dtype="f32", out_layout=result, math=math)


def check_each_candidate(call, solver, share=slice(None)):
    """Those of older generations too."""
    (kernel,) = (kernel for kernel in call.kernels(solver=solver) if kernel["products"])
    for name in sorted(candidate["name"] for candidate in kernel["candidates"])[share]:
        try:
            call.run(call.compile(solver=name))
        except AssertionError as error:
            error.add_note(f"with solver={name}")
            raise


@pytest.mark.parametrize("layout", [CHANNELS_LAST, DENSE], ids=["last", "first"])
@pytest.mark.parametrize("name", LAYERS)
def test_layers(solver, name, layout):
    check_each_candidate(layer(LAYERS[name], layout=layout), solver)


@pytest.mark.parametrize(
    ("dtype", "math"),
    [("bf16", "exact"), ("f32", "tf32"), ("i8", "exact"), ("f32", "exact"), ("f64", "exact")],
)
def test_types(solver, dtype, math):
    for name in ("3x3", "stem"):
        call = layer(LAYERS[name], dtype, math=math)
        if solver == "wgmma" and dtype in ("f32", "f64") and math == "exact":
            with pytest.raises(ValueError, match=r"needs math=tf32|no instruction for f64"):
                call.kernels(solver=solver)
        else:
            check_each_candidate(call, solver)


def test_what_follows_a_pixel_is_not_read(solver):
    """The pixels are aligned, and NaNs lie between them."""
    check_each_candidate(layer(LAYERS["odd channels"], layout=Layout(channels_last=True, padding=3)), solver)


def test_random_geometries(solver):
    draw = random.Random(0).randint
    for example in range(40):
        channels, taps = draw(1, 20) * 8 ** draw(0, 1), (draw(1, 4), draw(2, 5))
        geometry = Geometry(
            (draw(1, 4), channels, draw(10, 20), draw(13, 30)),
            (draw(1, 12) * 8, channels, *taps),
            stride=(draw(1, 3), draw(1, 4)),
            padding=tuple((draw(0, 4), draw(0, 4)) for _ in taps),
            dilation=(draw(1, 3), draw(1, 2)),
        )
        check_each_candidate(layer(geometry), solver, slice(example % 4, None, 4))


@pytest.mark.parametrize("name", ["stem", "groups", "ragged channels"])
def test_a_nan_reaches_only_its_own_windows(solver, name):
    def spoil(values):
        values[1, -1, 4, 5] = np.nan
        return values

    call = layer(LAYERS[name], spoil=spoil)
    (result,) = call.run(call.compile(solver=solver))
    assert 0 < np.isnan(result).mean() < 0.1
