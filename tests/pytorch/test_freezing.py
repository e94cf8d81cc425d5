"""Frozen weights: packed once, merged, folded, and never stale in a later compile."""

import gc
import sys
import weakref

import pytest
import torch
from torch import nn
from torch._inductor.codecache import PyCodeCache

import tilewright as tw
from tilewright.torch import _kernel

from .harness import assert_close, compiled, decisions_for, launches, programs_for
from .test_features import Block
from .test_fusion import normalised

pytestmark = pytest.mark.heavy


@pytest.fixture(autouse=True)
def freezing():
    with torch._inductor.config.patch(freezing=True), torch.no_grad():
        yield


def test_weights_are_packed_once_for_every_size():
    layer = nn.Linear(256, 384).eval()
    (decision,) = decisions_for(layer, torch.randn(64, 256))
    assert decision.packed_bytes == layer.weight.nbytes
    torch.compiler.reset()
    fast = compiled(layer, dynamic=True)
    with tw.profile() as profile:
        for rows in (64, 64, 100):
            x = torch.randn(rows, 256)
            assert_close(fast(x), layer(x))
    assert sum(row["calls"] for row in profile.kernels if row["kernel"].split(":")[0] == "cpu.pack") == 1


def test_a_later_compile_sees_new_weights():
    w, x = nn.Parameter(torch.randn(256, 384)), torch.randn(64, 256)
    for _ in range(3):  # the last two come from Inductor's cache
        assert_close(compiled(lambda x: x @ w)(x), x @ w, 1e-3)
        w.data.normal_()
        torch.compiler.reset()


def test_two_models_of_one_shape_keep_their_own_weights():
    blocks, x = [Block().eval(), Block().eval()], torch.randn(3, 7, 16)
    fast = [compiled(block) for block in blocks]
    for index in (0, 1, 0):
        assert_close(fast[index](x), blocks[index](x))


def test_packed_weights_go_with_the_compiled_graph(monkeypatch):
    programs, real = [], _kernel.Kernel.compile
    monkeypatch.setattr(_kernel.Kernel, "compile", lambda *args: programs.append(real(*args)) or programs[-1])
    assert launches(compiled(Block().eval()), torch.randn(3, 7, 16)) > 0
    alive = [weakref.ref(program) for program in programs[-2:]]  # the others were the verdict's
    programs.clear()
    assert all(reference() for reference in alive)
    torch.compiler.reset()
    for module in PyCodeCache.modules:  # which hold Inductor's constants
        sys.modules.pop(module.__name__, None)
    del module
    PyCodeCache.cache_clear()
    gc.collect()
    assert [reference() for reference in alive] == [None, None]


def test_q_k_and_v_are_one_product_unless_the_model_could_tell():
    layers = nn.ModuleList(nn.Linear(32, width) for width in (32, 16, 16, 24)).eval()

    def attention(x):
        q, k, v = (layer(x).view(2, 10, -1, 8).transpose(1, 2) for layer in layers[:3])
        return nn.functional.scaled_dot_product_attention(q, k, v, enable_gqa=True), layers[3](x)

    decisions = decisions_for(attention, torch.randn(2, 10, 32))
    assert [(d.operands, d.taken) for d in decisions] == [
        ("f32 20x32, 32x64", True),
        ("f32 20x32, 32x24", True),
    ]


def test_batch_norm_is_folded_into_the_filter_beside_a_convolution_that_onednn_gets():
    net = nn.Sequential(normalised(nn.Conv2d(8, 16, 1)), nn.ReLU(), normalised(nn.Conv2d(16, 8, 1))).eval()
    x = torch.randn(2, 8, 5, 6)
    assert programs_for(net, x, check=True) == ["relu(conv2d(x, w) + c)", "conv2d(x, w) + c"]
    torch.compiler.reset()
    assert programs_for(net, x, skip="0") == ["", "conv2d(x, w) + c"]


def test_a_buffer_that_the_model_updates_is_not_frozen():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.w = nn.Buffer(torch.ones(256, 384))

        def forward(self, x):
            self.w.add_(1)
            return x @ self.w

    fast, x = compiled(Counter().eval()), torch.ones(64, 256)
    assert [fast(x)[0, 0].item() for _ in range(3)] == [512, 768, 1024]
