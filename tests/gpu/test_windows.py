"""Convolutions on cuda.wgmma, against PyTorch on integers so small that every sum is exact."""

import random

import pytest

import tilewright as tw

pytestmark = pytest.mark.gpu


def check_each_candidate(torch, x, w, *, stride=1, padding=0, dilation=1, math="exact"):
    rank, groups = x.dim() - 2, x.shape[1] // w.shape[1]
    pairs = padding if isinstance(padding, tuple) else ((padding, padding),) * rank
    padded = torch.nn.functional.pad(x.double(), [side for pair in pairs[::-1] for side in pair])
    want = getattr(torch.nn.functional, f"conv{rank}d")(
        padded, w.double(), None, stride, 0, dilation, groups
    ).round()
    text = f"f32(conv{rank}d(x, w, stride={stride}, padding={pairs}, dilation={dilation}, groups={groups}))"
    listed = tw.compile(text, solver="wgmma", math=math).explain_json(x, w)["kernels"][-1]["candidates"]
    for candidate in listed:
        program = tw.compile(text, solver=candidate["name"], math=math)
        got = program(x, w, out=program(x, w).fill_(torch.nan))
        assert torch.equal(got.double(), want), (text, x.shape, x.stride(), w.shape, candidate["name"])


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


LAYERS = {  # the input's shape, the filter's, and the geometry
    "3x3": ((5, 64, 14, 13), (72, 64, 3, 3), {"padding": 1}),
    "ragged channels": ((2, 88, 9, 11), (40, 88, 3, 2), {"stride": (2, 1), "dilation": (1, 2), "padding": 2}),
    "few pixels": ((1, 256, 5, 5), (136, 256, 3, 3), {"padding": 1}),
    "stem": ((3, 3, 37, 41), (64, 3, 7, 7), {"stride": 2, "padding": 3}),
    "groups": ((3, 128, 8, 9), (48, 64, 3, 3), {"padding": ((0, 1), (2, 0))}),
    "narrow groups": ((2, 120, 8, 9), (24, 40, 1, 3), {}),
    "1d": ((3, 72, 301), (16, 72, 5), {"stride": 3, "padding": 4}),
    "3d": ((2, 64, 5, 6, 7), (24, 64, 2, 3, 3), {"stride": (1, 2, 1), "padding": 1}),
}


@pytest.mark.parametrize("lay_out", [channels_last, lambda x: x], ids=["last", "first"])
@pytest.mark.parametrize("name", LAYERS)
def test_layers(torch, integers, name, lay_out):
    x, w, geometry = LAYERS[name]
    check_each_candidate(torch, lay_out(integers(*x)), lay_out(integers(*w)), **geometry)


@pytest.mark.parametrize(("dtype", "math"), [("bfloat16", "exact"), ("float32", "tf32"), ("int8", "exact")])
def test_types(torch, integers, dtype, math):
    for x, w, geometry in (LAYERS["3x3"], LAYERS["stem"]):
        x, w = (channels_last(integers(*shape, dtype=getattr(torch, dtype))) for shape in (x, w))
        check_each_candidate(torch, x, w, math=math, **geometry)


def test_random_geometries(torch, integers):
    draw = random.Random(0).randint
    for _ in range(40):
        channels, taps = draw(1, 20) * 8 ** draw(0, 1), (draw(1, 4), draw(2, 5))
        x, w = (
            integers(draw(1, 4), channels, draw(10, 20), draw(13, 30)),
            integers(draw(1, 12) * 8, channels, *taps),
        )
        padding = tuple((draw(0, 4), draw(0, 4)) for _ in taps)
        geometry = {
            "stride": (draw(1, 3), draw(1, 4)),
            "dilation": (draw(1, 3), draw(1, 2)),
            "padding": padding,
        }
        check_each_candidate(torch, channels_last(x), w, **geometry)


def test_a_nan_reaches_only_its_own_windows(torch, integers):
    for x, w, geometry in (LAYERS["stem"], LAYERS["groups"], LAYERS["ragged channels"]):
        x, w = channels_last(integers(*x)), integers(*w)
        x[1, -1, 4, 5] = torch.nan
        stride, groups = geometry.get("stride", 1), x.shape[1] // w.shape[1]
        got = tw.compile(f"conv2d(x, w, stride={stride}, groups={groups})", solver="wgmma")(x, w)
        touched = torch.nn.functional.conv2d(
            x.isnan().float(), torch.ones_like(w).float(), None, stride, groups=groups
        )
        assert torch.equal(got.isnan(), touched > 0.5)
