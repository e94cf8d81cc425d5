"""Every way in which cuda.wgmma and cuda.split take their operands, with each candidate forced alone."""

import pytest

from conformance.devices import Cuda
from conformance.harness import Call, candidates_of, check_each_candidate
from conformance.tensors import DENSE, TRANSPOSED, Data, Layout, tensor

pytestmark = pytest.mark.gpu

# m, n, k, with ragged edges: few rows, few columns, and several tiles each way.
SIZES = [(5, 200, 1200), (150, 20, 1040), (280, 392, 400)]


@pytest.fixture
def data(request):
    return Data(seed=request.node.name)


def check_exactly(text, inputs, *, solver="wgmma", math="exact", kernel_has="", **arrangement):
    call = Call(Cuda(), text, inputs, math=math, **arrangement)
    assert not any(bounds.is_spread().any() for bounds in call.expected)
    assert kernel_has in call.kernels(solver=solver)[-1]["formula"]
    assert check_each_candidate(call, solver=solver, may_spill=True) == {f"cuda.{solver}"}
    return call


@pytest.mark.parametrize("sizes", SIZES, ids=str)
@pytest.mark.parametrize(
    ("left", "right", "math"),
    [
        ("f32", "f32", "tf32"),
        ("f8e4m3", "f8e5m2", "exact"),
        ("f8e4m3", "f8e4m3", "fast"),
        ("u8", "i8", "exact"),
    ],
)
def test_types(data, left, right, math, sizes):
    m, n, k = sizes
    for layout in [DENSE, TRANSPOSED]:
        inputs = {
            "a": data.integers(left, m, k).laid_out(layout),
            "b": data.integers(right, n, k).laid_out(layout),
        }
        check_exactly("a @ b.T", inputs, math=math, out_dtype="i32" if right == "i8" else "f32")


def test_whole_range_integers_are_requantised(data):
    inputs = {
        "a": data.anything("i8", 130, 528),
        "b": data.anything("i8", 144, 528),
        "s": tensor("f32", 2.0 ** data.generator.integers(-13, -9, 144)),
    }
    check_exactly("i8(clamp(round((a @ b.T) * s + 3), -128, 127))", inputs)


@pytest.mark.parametrize("sizes", SIZES, ids=str)
@pytest.mark.parametrize("text", ["relu(x @ w.mT + b) + r", "(x @ w.mT) * (x @ v.mT)"])
def test_batches_and_epilogues(data, text, sizes):
    m, n, k = sizes
    shapes = {"x": (2, 1, m, k), "w": (3, n, k), "v": (3, n, k), "b": (n,), "r": (3, m, n)}
    inputs = {
        name: data.integers("bf16", *shape, limit=1)
        for name, shape in shapes.items()
        if f" {name}" in f" {text}".replace("(", " ")
    }
    check_exactly(text, inputs, out_dtype="f32", out_layout=Layout(padding=1))


WEIGHTS = {
    "signed": ("bf16", "dequant(unpack_i4(q), s)", 128),
    "zeros": ("f16", "dequant(unpack_u4(q), s, z)", 32),
    "wide scales": ("bf16", "dequant(unpack_u4(q), f32(s) * 2, z)", 64),
    "int8": ("f16", "dequant(w, s)", 1280),
}


@pytest.mark.parametrize("rows", [3, 50, 300])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_quantised_weights(data, weights, rows):
    dtype, expression, group = WEIGHTS[weights]
    n, k = 200, 1280
    parts = {"q": data.anything("u8", n, k // 2), "w": data.anything("i8", n, k)}
    parts |= {"s": data.integers(dtype, n, k // group), "z": data.integers("i8", n, k // group, limit=15)}
    used = {name: parts[name] for name in compile(expression, weights, "eval").co_names if name in parts}
    inputs = {"x": data.integers(dtype, rows, k)} | used
    check_exactly(f"x @ {expression}.T", inputs, constants=used, out_dtype="f32", kernel_has="dequant")


@pytest.mark.parametrize("text", ["(x @ {q}.mT) - (x @ {r}.mT)", "{q} @ x.mT"])
def test_quantised_weights_in_pairs_and_on_the_left(data, text):
    inputs = {"x": data.integers("f16", 9, 512), "s": data.integers("f16", 2, 72, 4)}
    inputs |= {name: data.anything("u8", 2, 72, 256) for name in "qr" if f"{{{name}}}" in text}
    spelled = text.format(q="dequant(unpack_i4(q), s)", r="dequant(unpack_i4(r), s)")
    check_exactly(spelled, inputs, out_dtype="f32", kernel_has="dequant")


@pytest.mark.parametrize("rows", [8, 32, 300])
@pytest.mark.parametrize("dtype", ["f8e4m3", "i8"])
def test_block_scales(data, dtype, rows):
    n, k = 264, 1104
    inputs = {"a": data.integers(dtype, rows, k), "b": data.integers(dtype, n, k)}
    inputs |= {"r": data.integers("f32", rows, 9), "s": data.integers("f32", 3, 9)}
    text = "dequant(a, r, block=(1, 128)) @ dequant(b, s, block=(128, 128)).T"
    check_exactly(text, inputs, kernel_has="dequant")


@pytest.mark.parametrize("text", ["unpack_i4(a) @ unpack_i4(b).T", "unpack_u4(a) @ unpack_i4(b).T + 1"])
def test_nibbles_by_nibbles(data, text):
    check_exactly(
        text, {"a": data.anything("u8", 300, 528), "b": data.anything("u8", 140, 528)}, kernel_has="unpack"
    )


@pytest.mark.parametrize("dtype", ["f16", "f32", "f64", "i8"])
@pytest.mark.parametrize("depth", [4096, 5003])
def test_long_sums_are_split(data, dtype, depth):
    shapes = {"x": (2, 70, depth), "w": (depth, 37), "v": (depth, 37)}
    inputs = {name: data.integers(dtype, *shape, limit=1) for name, shape in shapes.items()}
    call = check_exactly("x @ w - relu(x @ v)", inputs, solver="split")
    assert all("parts=" in candidate["name"] for candidate in candidates_of(call, "split"))
