"""cuda.mma, with every generation's instructions that this card can run."""

import itertools

import numpy as np
import pytest

import tilewright as tw
from conformance.devices import Cuda
from conformance.harness import Call
from conformance.tensors import CHANNELS_LAST, DENSE, TRANSPOSED, Data, Layout, tensor
from conformance.test_convolution import Geometry

from .test_windows import layer

pytestmark = pytest.mark.gpu

# The operands' types, and the mode of arithmetic.
KINDS = {
    "f64": ("f64", "f64", "exact"),
    "f32": ("f32", "f32", "exact"),
    "tf32": ("f32", "f32", "tf32"),
    "f16": ("f16", "f16", "exact"),
    "bf16": ("bf16", "bf16", "exact"),
    "fp8": ("f8e4m3", "f8e5m2", "exact"),
    "fast_fp8": ("f8e5m2", "f8e4m3", "fast"),
    "i8_u8": ("i8", "u8", "exact"),
    "u8_i8": ("u8", "i8", "exact"),
}
# Padding keeps the runs of 147, 275 and 1043 elements aligned, so that their last pieces are partial.
M, N, K, PADDING = 147, 275, 1043, 13
ORDERS = list(itertools.product([False, True], repeat=2))


@pytest.fixture(scope="module")
def device():
    return Cuda()


@pytest.fixture
def data(request):
    return Data(seed=request.node.name)


def candidates(call):
    kernels = call.kernels(solver="mma")
    return sorted(candidate["name"] for candidate in kernels[-1]["candidates"])


def one_of_each_generation(call):
    return sorted({":".join(name.split(":")[:2]) for name in candidates(call)})


def exact_operand(data, dtype, *shape):
    return data.anything(dtype, *shape) if dtype in ("i8", "u8") else data.integers(dtype, *shape)


def product(device, a, b, orders=(False, False), math="exact"):
    layouts = [Layout(transposed=order, padding=PADDING) for order in orders]
    inputs = {"a": a.laid_out(layouts[0]), "b": b.laid_out(layouts[1])}
    return Call(device, "a @ b.T", inputs, out_dtype="f32" if a.dtype.startswith("f8") else None, math=math)


@pytest.mark.parametrize("share", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_every_candidate(device, data, kind, share):
    """Each takes one of the four transposes, and a different one for the next type."""
    a, b, math = KINDS[kind]
    orders = ORDERS[(share + list(KINDS).index(kind)) % 4]
    call = product(device, exact_operand(data, a, M, K), exact_operand(data, b, N, K), orders, math)
    for name in candidates(call)[share::4]:
        call.run(call.compile(solver=name))


@pytest.mark.parametrize("kind", ["f64", "f32", "f16", "bf16", "fp8"])
def test_random_floats_lose_nothing_in_a_long_sum(device, data, kind):
    a, b, _ = KINDS[kind]
    call = product(device, data.reals(a, M, K, mean=1), data.reals(b, N, K, mean=1))
    for solver in one_of_each_generation(call):
        call.run(call.compile(solver=solver))


def test_tf32_rounds_to_nearest_and_only_when_allowed(torch):
    x = torch.full((64, 64), 1 + 2**-11 + 2**-13, device="cuda")
    identity = torch.eye(64, device="cuda")
    assert torch.equal(tw.compile("x @ w", solver="mma")(x, identity), x)
    assert (tw.compile("x @ w", solver="mma", math="tf32")(x, identity) == 1 + 2**-10).all()


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize("generation", [75, 80, 89])
def test_every_fp8_value_is_widened_exactly(torch, dtype, generation):
    """Row i holds the value with bits i, at a place in its word that varies."""
    codes = torch.arange(256, device="cuda")
    x = torch.zeros(256, 16, device="cuda", dtype=torch.uint8)
    x[codes, (codes + codes // 128) % 16] = codes.byte()
    x = x.view(getattr(torch, dtype))
    ones = torch.ones(16, 16, device="cuda").to(x.dtype)
    got = tw.compile("f32(x @ w.T)", solver=f"mma:generation={generation}")(x, ones)
    torch.testing.assert_close(got, x.float().sum(1, True).expand(-1, 16), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("text", "stored", "elements", "layout"),
    [
        ("unpack_i4(a) @ unpack_i4(b).T", "u8", K, Layout(padding=PADDING)),
        ("unpack_u4(a) @ unpack_i4(b).T", "i32", 67, DENSE),
        ("unpack_i4(a) @ unpack_u4(b).T", "i8", 48, TRANSPOSED),
    ],
    ids=["aligned", "unaligned_words", "transposed"],
)
def test_nibbles(device, data, text, stored, elements, layout):
    a, b = (data.anything(stored, lines, elements).laid_out(layout) for lines in (M, N))
    call = Call(device, text, {"a": a, "b": b})
    for solver in one_of_each_generation(call):
        assert "unpack" in call.kernels(solver=solver)[-1]["formula"]
        call.run(call.compile(solver=solver))


@pytest.mark.parametrize("dtype", ["f64", "f32", "f16", "i8"])
def test_batches_two_products_and_unaligned_operands(device, data, dtype):
    inputs = {
        "x": data.integers(dtype, 2, 1, 3, 37, 45),
        "w": data.integers(dtype, 1, 2, 1, 50, 45),
        "v": data.integers(dtype, 1, 2, 1, 50, 45).laid_out(TRANSPOSED),
        "b": data.integers(dtype, 50),
        "r": data.integers(dtype, 2, 2, 3, 37, 50),
    }
    call = Call(device, "relu(x @ w.mT + b) * (x @ v.mT) + r", inputs, out_layout=Layout(padding=3))
    for solver in candidates(call)[::3]:
        assert call.kernels(solver=solver)[-1]["products"] == 2
        call.run(call.compile(solver=solver))


def test_integer_sums_wrap(device):
    full = tensor("u8", np.full((1, 70000), 255))
    call = Call(device, "a @ a.T", {"a": full})
    assert call.run(call.compile(solver="mma"))[0] == 70000 * 255 * 255 - 2**32


@pytest.mark.parametrize(
    ("dtype", "generation"),
    [("float16", 75), ("float16", 80), ("bfloat16", 86), ("float32", 75), ("float32", 80), ("float64", 80)],
)
def test_many_waves_repeated_never_race(torch, integers, dtype, generation):
    x, w = (integers(lines, 520, dtype=getattr(torch, dtype)) for lines in (6000, 4100))
    want = (x.double() @ w.double().T).to(x.dtype)
    program = tw.compile("x @ w.T", solver=f"mma:generation={generation}")
    assert sum((program(x, w, out=torch.full_like(want, torch.nan)) != want).sum() for _ in range(20)) == 0


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16", "float8_e4m3fn"])
def test_invariant_rows_have_the_same_bits_from_every_candidate(torch, dtype):
    x, w = (torch.randn(lines, 1000, device="cuda").to(getattr(torch, dtype)) for lines in (300, 200))
    text = "x @ w.T" if dtype == "float64" else "f32(x @ w.T)"
    program = tw.compile(text, solver="own", invariant=True)
    want = program(x, w)
    assert torch.equal(program(x[7:8], w), want[7:8])
    assert torch.equal(program(x.T.contiguous().T, w.T.contiguous().T), want)
    listed = program.explain_json(x, w)["kernels"][-1]["candidates"]
    ours = [candidate["name"] for candidate in listed if candidate["solver"] == "cuda.mma"]
    for solver in ours + sorted({candidate["solver"] for candidate in listed}):
        assert torch.equal(tw.compile(text, solver=solver, invariant=True)(x, w), want), solver


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_mma_and_wgmma_round_alike(torch, dtype):
    x, w = (torch.randn(lines, 1000, device="cuda").to(getattr(torch, dtype)) for lines in (300, 200))
    ours = tw.compile("f32(x @ w.T)", solver="mma", invariant=True)(x, w)
    assert torch.equal(ours, tw.compile("f32(x @ w.T)", solver="wgmma", invariant=True)(x, w))


# The type of the activations, the weights, the stored type, and the terms that share a scale.
WEIGHTS = {
    "nibbles": ("bf16", "dequant(unpack_i4(q), s)", "u8", 128),
    "nibbles_and_zeros": ("f16", "dequant(unpack_u4(q), s, z)", "u8", 32),
    "bytes": ("f16", "dequant(q, s)", "i8", 1152),
    "fp8": ("bf16", "dequant(q, s)", "f8e4m3", 64),
}


def quantised_inputs(data, kind, rows, depth=1152):
    """Scales are powers of two, so that every sum is exact."""
    dtype, weights, stored, group = WEIGHTS[kind]
    elements, groups = depth // 2 if "unpack" in weights else depth, depth // group
    inputs = {
        "x": data.integers(dtype, rows, depth),
        "q": exact_operand(data, stored, N, elements),
        "s": tensor(dtype, 2.0 ** data.generator.integers(0, 3, (N, groups))),
    }
    return inputs | ({"z": data.integers("u8", N, groups, limit=15)} if "z" in weights else {})


@pytest.mark.parametrize("share", range(2))
@pytest.mark.parametrize("kind", WEIGHTS)
def test_dequantised_weights(device, data, kind, share):
    inputs = quantised_inputs(data, kind, M, 1152 if kind in ("nibbles", "bytes") else 1088)
    inputs["x"] = inputs["x"].laid_out(TRANSPOSED if kind == "fp8" else DENSE)
    call = Call(device, f"x @ {WEIGHTS[kind][1]}.T", inputs, out_dtype="f32", constants=["q", "s"])
    for name in candidates(call)[share::2]:
        assert "dequant" in call.kernels(solver=name)[-1]["formula"]
        call.run(call.compile(solver=name))


def test_two_dequantised_weights_in_one_kernel(device, data):
    inputs = quantised_inputs(data, "nibbles", 5)
    inputs["p"] = data.anything("u8", *inputs["q"].values.shape)
    call = Call(device, "f32(x @ dequant(unpack_i4(q), s).T - 2 * (x @ dequant(unpack_i4(p), s).T))", inputs)
    for solver in one_of_each_generation(call):
        assert call.kernels(solver=solver)[-1]["products"] == 2
        call.run(call.compile(solver=solver))


@pytest.mark.parametrize("stored", ["uint8", "int8"])
def test_invariant_rows_have_the_same_bits_with_dequantised_weights(torch, stored):
    x, s = torch.randn(300, 1024, device="cuda").bfloat16(), torch.randn(200, 8, device="cuda").bfloat16()
    q = torch.randint(256, (200, 512 if stored == "uint8" else 1024), device="cuda").to(
        getattr(torch, stored)
    )
    text = f"f32(x @ dequant({'unpack_i4(q)' if stored == 'uint8' else 'q'}, s).T)"
    want = tw.compile(text, solver="mma", invariant=True)(x, q, s)
    program = tw.compile(text, {"q": q, "s": s}, solver="own", invariant=True)
    assert torch.equal(program(x), want)
    assert torch.equal(program(x[7:8]), want[7:8])


@pytest.mark.parametrize("layout", [CHANNELS_LAST, DENSE], ids=["last", "first"])
@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_groups_of_one_channel(dtype, layout):
    call = layer(Geometry((2, 5, 6, 7), (15, 1, 3, 2), padding=1), dtype, layout)
    call.run(call.compile(solver="mma"))
