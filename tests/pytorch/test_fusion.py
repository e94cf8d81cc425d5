"""Which nodes become one kernel, and how they are printed."""

import math

import pytest
import torch
from torch import nn
from torch.nn import functional

from tilewright.torch.backend import Offload

from .harness import assert_close, compiled, decisions_for, programs_for, randn

pytestmark = pytest.mark.heavy


def gpt2_gelu(y):
    return 0.5 * y * (1.0 + torch.tanh(math.sqrt(2.0 / math.pi) * (y + 0.044715 * torch.pow(y, 3.0))))


EPILOGUES = [
    (functional.gelu, "gelu(x @ w)"),
    (lambda y: functional.gelu(y, approximate="tanh"), "gelu_tanh(x @ w)"),
    (gpt2_gelu, "gelu_tanh(x @ w)"),
    (functional.silu, "silu(x @ w)"),
    (functional.relu6, "minimum(maximum(x @ w, 0), 6)"),
    (functional.leaky_relu, "t1 = x @ w; where(t1 > 0, t1, t1 * 0.01)"),
    (lambda y: 30 * torch.tanh(y / 30), "tanh(x @ w / 30) * 30"),
    (lambda y: y - (y.abs() - -2), "t1 = x @ w; t1 - (abs(t1) - -2)"),
    (lambda y: y.masked_fill(~((y > 0) & (y <= 1)), -math.inf),
     "t1 = x @ w; where(~((t1 > 0) & (t1 <= 1)), -inf, t1)"),
    (lambda y: torch.sub(y, y.sigmoid(), alpha=3), "t1 = x @ w; t1 - sigmoid(t1) * 3"),
    (lambda y: (-y).exp().reciprocal() > 1, "1 / exp(-(x @ w)) > 1"),
    (lambda y: y * 0.6 * (1 + torch.erf(y * 0.5**0.5)),
     "t1 = x @ w; t1 * 0.6 * (erf(t1 * 0.7071067811865476) + 1)"),
]  # fmt: skip


@pytest.mark.parametrize("check", [False, True])
def test_epilogues_are_printed_as_a_person_would_write_them(check):
    def each(x, weights):
        return [epilogue(x @ w) for (epilogue, _), w in zip(EPILOGUES, weights, strict=True)]

    weights = randn(*[(8, 12)] * len(EPILOGUES))
    assert programs_for(each, torch.randn(2, 5, 8), weights, check=check) == [text for _, text in EPILOGUES]


def test_every_kind_of_matrix_product():
    def each(a, b, c, p, q, r, i, j):
        updates = torch.addmm(c, a, b, alpha=2, beta=-0.5), torch.addmm(c * torch.nan, a, b, beta=0)
        return *updates, a.T @ c, p @ q, torch.baddbmm(r, p, q), torch._int_mm(i, j).float() * 0.25

    floats = randn((20, 24), (24, 18), (20, 18), (3, 20, 24), (3, 24, 18), (20, 1))
    integers = [torch.randint(-9, 9, shape, dtype=torch.int8) for shape in ((24, 32), (32, 16))]
    assert sorted(programs_for(each, *floats, *integers)) == [
        "2 * (x @ w) + -0.5 * b", "f32(x @ w) * 0.25", "x @ w", "x @ w", "x @ w", "x @ w + b",
    ]  # fmt: skip


@pytest.mark.parametrize("freezing", [False, True])
def test_a_scaled_product_of_fp8(freezing):
    w, t, b = torch.randn(48, 32).to(torch.float8_e4m3fn), torch.rand(()), torch.randn(48)

    def layer(x, s):
        return torch._scaled_mm(x, w.T, s, t, b, out_dtype=torch.float).relu()

    inputs = torch.randn(16, 32).to(w.dtype), torch.rand(())
    programs = programs_for(layer, *inputs, check=True, inductor={"freezing": freezing})
    assert programs == ["relu(x @ w * s * s2 + b)"]


@pytest.mark.parametrize("dynamic", [False, True])
def test_tensors_of_any_broadcast_follow_a_product_through_its_reshape(dynamic):
    def layer(x, w, single, column, row, whole):
        return (x @ w * single + column) * row - whole

    inputs = randn((3, 5, 8), (8, 12), (), (1, 1, 12), (3, 5, 1), (3, 5, 12))
    assert programs_for(layer, *inputs, dynamic=dynamic, check=True) == ["(x @ w * c + c2) * c3 - c4"]


def test_swiglu_is_one_kernel():
    gate, up, down = nn.Linear(8, 20, bias=False), nn.Linear(8, 20), nn.Linear(20, 8)
    first, second, last = decisions_for(
        lambda x: x + down(functional.silu(gate(x)) * up(x)), torch.randn(2, 5, 8), check=True
    )
    assert (first.program, second.paired_with) == ("silu(x @ w) * (x @ w2 + b)", first.number)
    assert last.program == "c + (x @ w + b)"


def test_products_are_not_paired_if_one_needs_the_other():
    def series(x, w):
        first = x @ w
        return first * (x @ first)

    assert programs_for(series, *randn((8, 8), (8, 8))) == ["x @ w", "c * (x @ w)"]


def test_a_value_with_a_second_user_is_a_second_result():
    def layer(x, w):
        y = x @ w
        return y, y.relu()

    assert programs_for(layer, *randn((2, 5, 8), (8, 12))) == ["t1 = x @ w; t1, relu(t1)"]


def test_what_inductor_does_better_is_left_to_it():
    def each(x, weights, positions, wider, transposed):
        a, b, c, d, e, f = (x @ w for w in weights)
        norm = functional.rms_norm(a + 1, (12,))
        return norm, b + positions, c * wider, transposed + d, e.sin(), (f * 2).to(torch.int8)

    sides = torch.randn(5, 12), torch.randn(4, 2, 5, 12), torch.randn(12, 5, 2).permute(2, 1, 0)
    programs = programs_for(each, torch.randn(2, 5, 8), randn(*[(8, 12)] * 6), *sides)
    assert sorted(programs) == ["x @ w"] * 4 + ["x @ w * 2", "x @ w + 1"]


def test_a_tensor_that_the_model_overwrites_is_read_first():
    def layer(x, w, state):
        y = x @ w + state
        state.copy_(y)
        return y * 2

    x, w, state = randn((5, 8), (8, 12), (5, 12))
    twin, fast = state.clone(), compiled(layer)
    for _ in range(2):
        assert_close(fast(x, w, state), layer(x, w, twin))
    assert_close(state, twin)


def normalised(convolution):
    norm = nn.BatchNorm2d(convolution.out_channels).eval()
    for statistic in (norm.running_mean, norm.running_var, norm.weight.data, norm.bias.data):
        statistic.uniform_(0.5, 2)
    return nn.Sequential(convolution, norm)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_a_residual_block_keeps_eagers_strides(memory_format):
    first, second = normalised(nn.Conv2d(8, 16, 1)), normalised(nn.Conv2d(16, 8, 1, bias=False))
    x = torch.randn(2, 8, 5, 6).contiguous(memory_format=memory_format)
    assert programs_for(lambda x: (second(first(x).relu()) + x).relu(), x, check=True) == [
        "relu(conv2d(x, w) * c + c2)",
        "relu(conv2d(x, w) * c + c2 + c3)",
    ]


def test_batch_norms_are_worked_out_together_unless_one_needs_an_earlier_layer():
    first, second = normalised(nn.Conv2d(8, 8, 1)), normalised(nn.Conv2d(8, 8, 1))
    last, gathered = nn.Conv2d(8, 8, 1), []

    def net(x):
        x = second(first(x))
        mean, variance = x[0, :, 0, 0], x[0, :, 0, 1].exp()
        return functional.batch_norm(last(x), mean, variance, first[1].weight, first[1].bias)

    class Spy(Offload):
        def __call__(self, graph):
            super().__call__(graph)
            gathered.extend(len(node.args[0]) for node in graph.nodes if "_foreach" in str(node.target))

    x = torch.randn(2, 5, 6, 8).permute(0, 3, 1, 2)
    with torch.no_grad(), torch._inductor.config.patch(post_grad_custom_post_pass=Spy(min_flops=0)):
        assert_close(torch.compile(net)(x), net(x))
    assert gathered == [2, 2]


def test_convolutions_of_any_geometry():
    layers = [
        nn.Conv1d(8, 16, 3, stride=2, padding=2),
        nn.Conv2d(8, 16, (3, 2), stride=(2, 1), padding=(1, 0), dilation=(1, 2), groups=2),
        nn.Conv2d(8, 8, 3, padding=1, groups=8),
        nn.Conv3d(8, 16, 1),
    ]
    channels_last = [x.movedim(-1, 1) for x in randn((2, 9, 7, 8), (2, 9, 7, 8), (2, 3, 4, 5, 8))]
    inputs = [torch.randn(2, 8, 11), *channels_last]
    decisions = decisions_for(lambda *xs: [f(x).relu() for f, x in zip(layers, xs, strict=True)], *inputs)
    assert [decision.program for decision in decisions] == [
        "relu(conv1d(x, w, b, stride=2, padding=2))",
        "relu(conv2d(x, w, b, stride=(2, 1), padding=(1, 0), dilation=(1, 2), groups=2))",
        "relu(conv2d(x, w, b, padding=1, groups=8))",
        "relu(conv3d(x, w, b))",
    ]
