"""Gradients of compiled programs, and the eager layer."""

import copy
import io

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import tilewright as tw
from tilewright.torch import Linear
from tilewright.torch._formula import FUNCTIONS
from tilewright.torch._linear import ACTIVATIONS

from .harness import assert_close, launches, programs_for

pytestmark = pytest.mark.heavy


def parameters(*shapes, dtype=torch.float64):
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


# gradcheck differentiates our own forward kernels numerically, so it owes nothing to the backward's formulas.
UNARY = "abs exp tanh erf sin cos round sigmoid relu leaky_relu gelu gelu_tanh silu hardsigmoid hardswish f64"
EPILOGUES = [
    *(f"{name}(y + b)" for name in UNARY.split()),
    *(f"{name}(y * y + exp(b))" for name in ("log", "sqrt", "rsqrt")),
    "minimum(y, b) - maximum(0.5, y) / (2 + b ** 2)",
    "clamp(y, -0.5, abs(b)) + clamp(y, max=0.2) + leaky_relu(x=y, negative_slope=b)",
    "where((y > b) & ~(y > 1), y, -2) * i8(y * 200) + bool(b) * exp(-inf)",
    "cat((y[:, ::2], y.T.reshape(y.shape[0], -1)), axis=1)[None].permute(2, 0, 1) * b[0]",
    "y, y * b, f64(y > 0)",
]


@pytest.mark.parametrize("epilogue", EPILOGUES)
def test_every_epilogue(epilogue):
    assert torch.autograd.gradcheck(tw.compile(f"y = x @ w.T; {epilogue}"), parameters((3, 5), (4, 5), (4,)))


def test_the_epilogues_cover_every_function():
    casts = {"f32", "f16", "bf16", "f8e4m3", "f8e5m2", "u8", "i32", "i64"}  # which share one definition
    assert {name for name in FUNCTIONS if f"{name}(" not in " ".join(EPILOGUES)} <= casts


@pytest.mark.parametrize(
    "shapes",
    [
        ((5,), (5,)), ((3, 5), (5,)), ((5,), (5, 4)), ((5,), (2, 5, 4)), ((2, 3, 5), (5,)),
        ((2, 3, 5), (5, 4)), ((3, 5), (2, 5, 4)), ((2, 1, 3, 5), (3, 5, 4)),
        ((0, 5), (5, 4)), ((3, 0), (0, 4)),
    ],
    ids=str,
)  # fmt: skip
def test_every_shape_of_product(shapes):
    a, b = parameters(*shapes)
    got, want = tw.compile("tanh(a @ b)")(a, b), torch.tanh(a @ b)
    seed = torch.randn_like(want)
    torch.testing.assert_close(
        torch.autograd.grad(got, (a, b), seed), torch.autograd.grad(want, (a, b), seed)
    )


def test_several_products_with_numbers_constants_arrays_and_awkward_names():
    v, shift = *parameters((4, 5)), np.arange(3.0)
    text = """
        exp = silu(x @ product.T) * (x @ v.T)  # a name that is also a function
        x = shift + exp(-exp * exp) @ u * scale
    """
    f = tw.compile(text, {"v": v})

    def call(x, w, u):
        return f(x, w, scale=0.5, u=u, shift=shift)

    inputs = parameters((2, 5), (4, 5), (4, 3))
    assert torch.autograd.gradcheck(call, inputs)
    call(*inputs).sum().backward()
    assert v.grad is None


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_narrow_types_and_casts(dtype):
    x, w, b = *parameters((20, 32), (24, 32), dtype=dtype), *parameters((24,), dtype=torch.float32)
    got = torch.autograd.grad(tw.compile("f32(bf16(gelu(x @ w.T / 8 + b)))")(x, w, b).sum(), (x, w, b))
    want = torch.autograd.grad(functional.gelu(x.float() @ w.float().T / 8 + b).sum(), (x, w, b))
    for ours, exact in zip(got, want, strict=True):
        assert ours.dtype == exact.dtype and (ours - exact).norm() < 1e-2 * exact.norm()


def test_each_product_is_computed_once_and_only_if_needed():
    f, (w,) = tw.compile("gelu(x @ w.T)", solver="own"), parameters((64, 96), dtype=torch.float32)
    with tw.profile() as profile:
        f(torch.randn(32, 96), w).sum().backward()
    assert sum(row["flops"] for row in profile.kernels) == 2 * (2 * 32 * 64 * 96)


def test_gemm():
    assert torch.autograd.gradcheck(
        lambda *m: tw.gemm(*m, alpha=2, beta=-1), parameters((3, 5), (5, 4), (3, 4))
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("conv1d(x, x)", "conv1d has none"),
        ("dequant(i8(x), 0.5) * x", "dequant has none"),
        ("x[::-1]", "a slice with a negative step has none"),
        ("lambda * 2", "Python cannot read its text"),
    ],
)
def test_other_gradients_are_refused_before_anything_runs(text, cause):
    f, (x,) = tw.compile(text), parameters((2, 3, 4))
    with pytest.raises(ValueError, match=f"can give no gradient: {cause}"):
        f(x)


def test_second_derivatives_and_stale_inputs_are_refused():
    f, (x,) = tw.compile("tanh(x @ x)"), parameters((3, 3))
    (gradient,) = torch.autograd.grad(f(x).square().sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        gradient.sum().backward()
    loss = f(x).sum()
    x.detach().add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_linear_learns_as_pytorchs_does(activation):
    theirs = nn.Linear(16, 24, bias=activation != "relu")
    ours = Linear(16, 24, bias=activation != "relu", activation=activation)
    ours.load_state_dict(theirs.state_dict())
    optimizer = torch.optim.SGD([*ours.parameters(), *theirs.parameters()], lr=0.5)
    for x in torch.randn(3, 2, 5, 16):
        optimizer.zero_grad()
        got, want = ours(x), ACTIVATIONS[activation](theirs(x))
        assert_close(got, want)
        (got.square().mean() + want.square().mean()).backward()
        optimizer.step()
    assert_close(ours.state_dict(), theirs.state_dict())
    assert launches(ours, x) > 0


def test_linear_beside_pytorchs_other_features():
    layer, x = Linear(16, 24, activation="gelu"), torch.randn(5, 16)
    want = functional.gelu(functional.linear(x, layer.weight, layer.bias))
    torch.save(layer, file := io.BytesIO())
    saved = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for twin in (saved, copy.deepcopy(layer), torch.vmap(layer), torch.fx.symbolic_trace(layer)):
        assert_close(twin(x), want)
    assert programs_for(layer, x) == ["gelu(x @ w + b)"]
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(layer(x), want.bfloat16(), 2e-2)
    assert layer.to("meta")(x.to("meta")).shape == (5, 24)
    with pytest.raises(ValueError, match="activation is 'swish', but must be one of"):
        Linear(16, 24, activation="swish")
