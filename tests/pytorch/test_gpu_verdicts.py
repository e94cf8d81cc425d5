"""What the pass decides for CUDA tensors, with no GPU: the tensors are fake, and the card is only named."""

import pytest
import torch
from torch._inductor.decomposition import select_decomp_table
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

import tilewright as tw
from tilewright.torch import _example, _kernel, _operator, _precompile, _verdict, report
from tilewright.torch.backend import Offload

pytestmark = pytest.mark.heavy

FP8 = torch.float8_e4m3fn


@pytest.fixture
def offload(monkeypatch):
    """Gives the decisions and kernels for a card. A tensor is a shape and a type, and channels last."""
    stand_in = _example._stand_in
    monkeypatch.setattr(_example, "_stand_in", lambda *layout: stand_in(*layout[:-1], "cpu"))
    monkeypatch.setattr(tw.Program, "compiler_report", lambda *args, **kwargs: "")  # which takes seconds
    _verdict._check_compiler.cache_clear()

    def fake(shape, dtype):
        memory_format = torch.channels_last if len(shape) == 4 else torch.contiguous_format
        return torch.empty(shape, dtype=dtype, device="cuda", memory_format=memory_format)

    def run(card, function, *tensors):
        monkeypatch.setattr(tw.Program, "_take_target", lambda *_: card)
        with FakeTensorMode(), torch.no_grad():
            graph = make_fx(function, select_decomp_table())(*(fake(*tensor) for tensor in tensors)).graph
        graph.eliminate_dead_code()
        with report() as found:
            Offload()(graph)
        _precompile.finish_compiling()
        calls = graph.find_nodes(op="call_function", target=_operator.FUSED)
        return found.decisions, [_kernel.Kernel.decode(call.args[1]) for call in calls]

    return run


def halves(*shapes):
    return [(shape, torch.half) for shape in shapes]


def layer(x, w, b):
    return functional.gelu(functional.linear(x, w, b))


def convolution(x, w):
    return functional.conv2d(x, w, padding=1, groups=x.shape[1] // w.shape[1]).relu()


BERT_UP = halves((8192, 768), (3072, 768), (3072,))


def test_a_fused_layer_is_taken_only_where_it_should_beat_cublas_and_an_epilogue(offload):
    (hopper,), _ = offload("sm_90", layer, *BERT_UP)
    assert (hopper.program, hopper.solvers) == ("f16(gelu(f32(x @ w + b)))", ("cuda.wgmma",))
    (ampere,), _ = offload("sm_80", layer, *BERT_UP)
    assert ampere.reason.startswith("Inductor is predicted to take")


def test_a_result_is_not_widened_for_a_norm_but_is_for_the_caller(offload):
    def both(x, w):
        return functional.layer_norm(x @ w + x, (768,)), (x @ w.T).float()

    _, kernels = offload("sm_90", both, *halves((8192, 768), (768, 768)))
    assert [(kernel.text, kernel.types) for kernel in kernels] == [
        ("x @ w + c", ["f16"]),
        ("f32(x @ w)", ["f32"]),
    ]


@pytest.mark.parametrize(
    ("card", "w", "outcome"),
    [
        ("sm_90", (128, 128, 3, 3), "cuda.wgmma"),
        ("sm_90", (128, 1, 3, 3), "cuda.direct: relu("),
        ("sm_90", (128, 4, 3, 3), "cuda.direct, which uses no tensor cores"),
        ("sm_89", (128, 128, 3, 3), "Inductor is predicted"),
    ],
)
def test_only_depthwise_convolutions_may_go_without_tensor_cores(offload, card, w, outcome):
    (decision,), kernels = offload(card, convolution, *halves((32, 128, 28, 28), w))
    assert outcome in decision.outcome
    assert all(kernel.channels_last == [True] for kernel in kernels)


@pytest.mark.parametrize(("products", "convolutions"), [("ieee", "tf32"), ("tf32", "ieee")])
def test_products_and_convolutions_follow_their_own_tf32_settings(offload, products, convolutions):
    torch.backends.cuda.matmul.fp32_precision = products
    torch.backends.cudnn.conv.fp32_precision = convolutions
    shapes = (2048, 2048), (32, 128, 28, 28), (128, 1, 3, 3)
    _, kernels = offload(
        "sm_90", lambda a, x, w: ((a @ a.T).relu(), convolution(x, w)), *((s, torch.float) for s in shapes)
    )
    assert [kernel.math == "tf32" for kernel in kernels] == [products == "tf32", convolutions == "tf32"]


def test_scaled_products_are_taken_on_hopper_but_for_scales_in_blocks(offload):
    def scaled(x, w, s, t):
        return torch._scaled_mm(x, w.T, s, t.T, out_dtype=torch.bfloat16, use_fast_accum=True).relu()

    operands, rowwise = [((4096, 4096), FP8)] * 2, [((4096, 1), torch.float)] * 2
    _, (kernel,) = offload("sm_90", scaled, *operands, *rowwise)
    assert (kernel.text, kernel.math, kernel.types) == ("relu(x @ w * s * s2)", "fast", ["bf16"])
    (ada,), _ = offload("sm_89", scaled, *operands, *rowwise)
    assert "slow on fp8" in ada.reason
    (blocks,), _ = offload("sm_90", scaled, *operands, ((4096, 32), torch.float), ((32, 32), torch.float))
    assert blocks.reason.startswith("its scales are not")


def test_without_a_compiler_nothing_is_taken(offload, monkeypatch):
    def fail(*args, **kwargs):
        raise RuntimeError("no NVRTC")

    monkeypatch.setattr(tw.Program, "compiler_report", fail)
    (decision,), kernels = offload("sm_90", layer, *BERT_UP)
    assert (decision.reason, kernels) == ("no NVRTC", [])


def test_each_distinct_kernel_is_compiled_before_the_first_call(offload, monkeypatch):
    texts = []
    monkeypatch.setattr(_example.Example, "compile", lambda example: texts.append(example.kernel.text))
    offload(
        "sm_90",
        lambda x: ((x @ x).relu() @ x).relu() @ x,
        *halves(
            (1024, 1024),
        ),
    )
    assert sorted(text for text in texts if "@" in text) == ["relu(x @ w)", "x @ w"]


@pytest.mark.parametrize(("has_another_user", "copies"), [(False, 0), (True, 1)])
def test_joined_features_get_aligned_rows(offload, has_another_user, copies):
    def joined_layer(a, b, w):
        joined = torch.cat([a, b], 1)
        return functional.gelu(joined @ w), joined if has_another_user else None

    (decision,), _ = offload("sm_90", joined_layer, *halves((8192, 832), (8192, 13), (845, 4096)))
    assert decision.solvers[copies:] == ("cuda.wgmma",)


@pytest.mark.parametrize(
    ("padding", "value", "padded_width"), [((0, 3), 0, 13), ((3, 0), 0, 845), ((0, 3), 1, 845)]
)
def test_only_zeros_after_joined_features_join_them(offload, monkeypatch, padding, value, padded_width):
    def padded_layer(a, b, w):
        return functional.gelu(functional.pad(torch.cat([a, b], 1), padding, value=value) @ w)

    graphs = []
    monkeypatch.setattr(torch.fx.Graph, "lint", lambda graph: graphs.append(graph))
    (decision,), _ = offload("sm_90", padded_layer, *halves((8192, 832), (8192, 13), (848, 4096)))
    (pad,) = graphs[-1].find_nodes(op="call_function", target=torch.ops.aten.constant_pad_nd.default)
    assert (decision.solvers, pad.args[0].meta["val"].shape[1]) == (("cuda.wgmma",), padded_width)
