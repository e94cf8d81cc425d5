"""cuda.direct against PyTorch: its strips and tiles, its loops, and what it promises of sizes and bits."""

import pytest

import tilewright as tw
from conformance.harness import counting

pytestmark = pytest.mark.gpu

FORMATS = pytest.mark.parametrize("is_channels_last", [True, False], ids=["nhwc", "nchw"])


def in_format(x, is_channels_last):
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if is_channels_last else x


def text_of(x, w, **geometry):
    settings = "".join(f", {name}={value}" for name, value in geometry.items())
    return f"conv{x.ndim - 2}d(x, w, groups={x.shape[1] // w.shape[1]}{settings})"


def convolve(torch, x, w, **geometry):
    """Without cuDNN, whose transforms would round."""
    with torch.backends.cudnn.flags(enabled=False):
        function = getattr(torch.nn.functional, f"conv{x.ndim - 2}d")
        return function(x.double(), w.double(), groups=x.shape[1] // w.shape[1], **geometry)


@FORMATS
@pytest.mark.parametrize(
    ("dtype", "channels", "filter_shape", "geometry"),
    [
        ("float16", 24, (24, 1, 3, 3), {"padding": 1}),
        ("bfloat16", 24, (24, 1, 7, 7), {"padding": 3}),
        ("float32", 24, (24, 1, 5, 5), {"padding": 2, "stride": 2}),
        ("int8", 24, (24, 1, 3, 3), {"padding": 1, "stride": 2}),
        ("float16", 24, (48, 1, 3, 3), {"padding": 2, "dilation": 2}),
        ("float16", 24, (24, 2, 3, 3), {"padding": 1}),
        ("bfloat16", 32, (32, 16, 3, 3), {"padding": 1}),
        ("int8", 24, (24, 4, 3, 3), {"padding": 1}),
    ],
)
def test_small_groups_compile_once_for_every_size(
    torch, integers, is_channels_last, dtype, channels, filter_shape, geometry
):
    dtype, filters = getattr(torch, dtype), filter_shape[0]
    wide = torch.int32 if dtype == torch.int8 else dtype
    w, b = integers(*filter_shape, dtype=dtype), integers(filters, 1, 1, dtype=wide)
    program = None
    for images, height, width in [(2, 16, 16), (1, 7, 9), (5, 30, 14), (3, 3, 57)]:
        x = in_format(integers(images, channels, height, width, dtype=dtype), is_channels_last)
        product = convolve(torch, x, w, **geometry)
        r = in_format(integers(*product.shape, dtype=wide), is_channels_last)
        is_first = program is None
        if is_first:
            text = f"relu({text_of(x, w, **geometry)} + b + r)"
            program = tw.compile(text, constants={"w": w, "b": b}, solver="direct")
        with counting() as counts:
            assert torch.equal(program(x, r), (product + b + r).relu().to(wide))
        assert is_first or counts["compiles"] == 0


@FORMATS
@pytest.mark.parametrize(
    ("input_shape", "filter_shape", "geometry", "unrolled"),
    [
        ((2, 8, 300), (8, 1, 100), {"padding": 7, "stride": 3}, 0),
        ((2, 4, 90, 9), (8, 4, 3, 3), {"padding": 1, "dilation": (40, 1)}, 1),
        ((2, 8, 5, 6, 7), (8, 1, 3, 3, 3), {"padding": 1}, 2),
    ],
)
def test_taps_that_are_not_unrolled(
    torch, integers, is_channels_last, input_shape, filter_shape, geometry, unrolled
):
    x, w = in_format(integers(*input_shape), is_channels_last), integers(*filter_shape)
    program = tw.compile(text_of(x, w, **geometry), solver=f"direct:unrolled={unrolled}")
    assert torch.equal(program(x, w), convolve(torch, x, w, **geometry).half())


@pytest.mark.parametrize("left", ["int8", "uint8"])
@pytest.mark.parametrize("right", ["int8", "uint8"])
def test_bytes_of_either_sign(torch, left, right):
    x = torch.randint(256, (2, 16, 9, 9), device="cuda", dtype=torch.uint8).view(getattr(torch, left))
    w = torch.randint(256, (8, 8, 1, 2), device="cuda", dtype=torch.uint8).view(getattr(torch, right))
    program = tw.compile(text_of(x, w), solver="direct:channels=4")
    assert torch.equal(program(in_format(x, True), w), convolve(torch, x, w).int())


def test_padding_is_a_zero_like_any_other(torch):
    x, w = torch.ones(1, 1, 4, device="cuda"), torch.tensor([[[torch.inf, 1, 1]]], device="cuda")
    result = tw.compile("conv1d(x, w, padding=1)", solver="direct")(x, w).flatten()
    assert result[0].isnan()
    assert result[1:].isinf().all()


@pytest.mark.parametrize("filter_shape", [(16, 1, 3, 3), (16, 16, 3, 3), (16, 16, 1, 1)])
def test_invariant_bits(torch, filter_shape):
    x = torch.randn(9, 16, 10, 11, device="cuda").half()
    w = torch.randn(filter_shape, device="cuda").half()
    program = tw.compile(f"f32(silu({text_of(x, w)}))", invariant=True)
    whole = program(in_format(x, True), w)
    misaligned = torch.empty(1, 16, 10, 13, device="cuda", dtype=torch.half)[..., 1:12].copy_(x[4:5])
    assert torch.equal(program(x[2:5], w), whole[2:5])
    assert torch.equal(program(misaligned, w), whole[4:5])


@pytest.mark.parametrize("images", [1, 4])
def test_past_2_to_the_31_elements(torch, integers, images):
    """With four images, each one is still within reach of 32 bits."""
    x = integers(images, 2**15 // images + 1, 2**13, 8, dtype=torch.int8).movedim(-1, 1)
    w = integers(8, 1, 3, 3, dtype=torch.int8)
    result = tw.compile("i8(conv2d(x, w, groups=8))", solver="direct")(x, w)
    assert x.numel() > 2**31
    for rows, outputs in [(slice(0, 6), slice(0, 4)), (slice(-6, None), slice(-4, None))]:
        assert torch.equal(result[:, :, outputs], convolve(torch, x[:, :, rows], w).to(torch.int8))
