"""Convolutions without a GPU: what is chosen, what is objected to, and what compiles."""

import shlex

import pytest

from .test_compile import assert_compiles_well


def layer(dtype, channels, in_group, taps, *, stride=1, form=":nhwc", images=32, size=56, epilogue="{}"):
    product = f"conv2d(x, w, stride={stride}, padding={taps // 2}, groups={channels // in_group})"
    return [
        epilogue.format(product),
        f"x={dtype}:{images}x{channels}x{size}x{size}{form}",
        f"w={dtype}:{channels}x{in_group}x{taps}x{taps}:const{form}",
    ]


def product_of(tilewright, arguments, target="sm_90"):
    kernels = tilewright.json("explain", *arguments, f"--target={target}")["kernels"]
    (kernel,) = (kernel for kernel in kernels if kernel["products"])
    return kernel


PLAIN = {
    "depthwise": layer("f16", 144, 1, 3),
    "7x7": layer("bf16", 96, 1, 7),
    "strided int8": layer("i8", 96, 1, 3, stride=2),
    "channels first": layer("f32", 144, 1, 5, form=""),
    "groups": layer("f16", 128, 4, 3),
    "dense": layer("f32", 64, 64, 3),
    "a long line": shlex.split("'conv1d(x, w)' x=f8e4m3:2x3x900 w=f8e5m2:4x3x100"),
    "a huge volume": shlex.split("'conv3d(x, w)' x=f64:1x2x2000x2000x2000 w=f64:1x2x3x3x3"),
}


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
@pytest.mark.parametrize("name", PLAIN)
def test_direct_compiles_without_spills(tilewright, name, target):
    assert_compiles_well(tilewright, PLAIN[name], "direct", 0, target)


GATHERED = {
    "f16": layer("f16", 128, 128, 3),
    "f32": layer("f32", 64, 64, 3, form=""),
    "tf32": [*layer("f32", 128, 128, 3, stride=2), "--math=tf32"],
    "int8 groups": layer("i8", 128, 16, 3),
    "stem": shlex.split("'conv2d(x, w, stride=2, padding=3)' x=bf16:32x3x224x224:nhwc w=bf16:64x3x7x7"),
    "conv3d": shlex.split("'conv3d(x, w, padding=1)' x=f16:1x32x9x28x28 w=f16:32x32x3x3x3"),
}


@pytest.mark.heavy
@pytest.mark.parametrize("target", ["sm_75", "sm_80"])
@pytest.mark.parametrize("name", GATHERED)
def test_mma_compiles_without_spills(tilewright, name, target):
    assert_compiles_well(tilewright, GATHERED[name], "mma", 0, target)


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
@pytest.mark.parametrize(("dtype", "form"), [("f16", ":nhwc"), ("f16", ""), ("i8", ":nhwc")])
def test_a_stem_is_one_kernel_that_reads_in_place(tilewright, dtype, form, target):
    arguments = [
        "relu(conv2d(x, w, stride=2, padding=3))",
        f"x={dtype}:32x3x224x224{form}",
        f"w={dtype}:64x3x7x7",
    ]
    plan = tilewright.json("explain", *arguments, f"--target={target}", "--solver=own")
    assert [kernel["solver"] for kernel in plan["kernels"]] == ["cuda.stem"]
    assert_compiles_well(tilewright, arguments, "stem", 0, target)


@pytest.mark.parametrize("solver", ["direct", "cudnn"])
def test_an_epilogue_compiles(tilewright, solver):
    arguments = layer("f16", 16, 1, 3, form="", epilogue="silu(a * {} + b[:, None, None]) + r")
    assert_compiles_well(tilewright, [*arguments, "a=0.5", "b=f16:16", "r=f16:32x16x56x56"], solver, 0)


@pytest.mark.parametrize("form", [":nhwc", ""])
def test_sizes_of_batch_and_image_are_not_in_the_source(tilewright, form):
    def source(images, size):
        arguments = layer("f16", 48, 1, 3, form=form, images=images, size=size, epilogue="relu({})")
        return tilewright("emit", *arguments, "--target=sm_90", "--solver=direct")

    assert source(1, 7) == source(32, 56) == source(5, 301)


def test_indices_are_long_only_where_they_must_be(tilewright):
    for images, size, bits in [(1, 56, 32), (4000, 224, 32), (1, 20000, 64)]:
        arguments = layer("f16", 16, 1, 3, images=images, size=size)
        assert f"#define INDEX i{bits}\n" in tilewright(
            "emit", *arguments, "--target=sm_90", "--solver=direct"
        )


@pytest.mark.parametrize("target", ["sm_75", "sm_80", "sm_90"])
@pytest.mark.parametrize("form", [":nhwc", ""])
def test_auto_keeps_depthwise_layers(tilewright, target, form):
    assert product_of(tilewright, layer("f16", 144, 1, 3, form=form), target)["solver"] == "cuda.direct"


def test_dense_layers_go_to_tensor_cores(tilewright):
    assert product_of(tilewright, layer("f16", 128, 128, 3), "sm_90")["solver"] == "cuda.wgmma"
    assert product_of(tilewright, layer("f16", 128, 128, 3), "sm_75")["solver"] == "cuda.cudnn"
    assert (
        product_of(tilewright, [*layer("f16", 128, 128, 3), "--solver=own"], "sm_75")["solver"] == "cuda.mma"
    )
    assert (
        product_of(tilewright, [*layer("f32", 128, 128, 3), "--solver=own"], "sm_90")["solver"] == "cuda.mma"
    )


@pytest.mark.parametrize(("dtype", "channels"), [("f16", 72), ("i8", 48), ("f32", 37)])
def test_mma_reads_a_channels_last_input_in_place(tilewright, dtype, channels):
    plan = tilewright.json("explain", *layer(dtype, channels, channels, 3), "--target=sm_80", "--solver=mma")
    assert [kernel["solver"] for kernel in plan["kernels"] if not kernel["once"]] == ["cuda.mma"]


@pytest.mark.parametrize("taps", [1, 3])
def test_invariance_leaves_one_order_of_summation(tilewright, taps):
    (candidate,) = product_of(tilewright, [*layer("f16", 64, 64, taps), "--invariant"])["candidates"]
    assert (candidate["solver"], candidate["knobs"]["channels"]) == ("cuda.direct", 1)


@pytest.mark.parametrize(
    ("line", "objection"),
    [
        ("'conv2d(x, w)' x=i8:1x8x9x9 w=i8:8x8x3x3", "and not i8"),
        ("'f32(conv2d(x, w))' x=f16:1x8x9x9 w=f16:8x8x3x3", "rounds its product to f16"),
        ("'bf16(conv2d(x, w))' x=f16:1x8x9x9 w=f16:8x8x3x3", "rounds its product to f16"),
        ("'conv2d(x[..., 1:], w)' x=f16:1x8x9x9 w=f16:8x8x3x3", "dense input"),
        ("'conv2d(x, w)' x=f16:1x8x20000x20000 w=f16:8x8x3x3", "2^31"),
        ("'x @ w' x=f16:8x8 w=f16:8x8", "only convolutions"),
    ],
)
def test_what_cudnn_objects_to(tilewright, line, objection):
    assert objection in product_of(tilewright, shlex.split(line))["objections"]["cuda.cudnn"]


def test_a_dequantised_filter_is_written_out_once(tilewright):
    line = "'conv2d(x, dequant(q, s), groups=8)' x=f16:1x8x9x9 q=i8:8x1x3x3:const s=f16:8x1x1x1:const"
    kernels = tilewright.json("explain", *shlex.split(line), "--target=sm_80", "--solver=own")["kernels"]
    assert [kernel["solver"] for kernel in kernels if not kernel["once"]] == ["cuda.direct"]
