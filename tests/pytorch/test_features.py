"""The back end beside PyTorch's other features."""

import copy
import os

import pytest
import torch
from torch import nn
from torch.nn import functional

from tilewright.torch import Linear, _launcher, report

from .harness import assert_close, compiled, decisions_for, launches, programs_for, randn, run_script

pytestmark = pytest.mark.heavy


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(16, 40), nn.Linear(40, 16)

    def forward(self, x):
        return x + self.down(functional.gelu(self.up(x)))


@torch.no_grad()
def test_new_sizes_compile_nothing():
    block, pointwise = Block(), nn.Conv2d(8, 24, 1)

    def both(x, image):
        return block(x), pointwise(image).relu()

    fast = compiled(both, dynamic=True, min_flops=5000)
    for index, (batch, length) in enumerate([(3, 7), (2, 2), (9, 130)]):
        x, image = randn((batch, length, 16), (batch, length, length + 2, 8))
        image = image.permute(0, 3, 1, 2)
        with torch.compiler.set_stance("fail_on_recompile" if index else "default"):
            assert_close(fast(x, image), both(x, image))
            assert launches(fast, x, image) >= 3


def test_a_size_that_depends_on_data_is_declined():
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        (decision,) = decisions_for(lambda x, w: x.nonzero().float() @ w, *randn((6, 5), (2, 32)))
    assert decision.reason == "its sizes depend on data"


def test_autocast():
    with torch.autocast("cpu", torch.bfloat16):
        programs = programs_for(Block(), torch.randn(3, 7, 16), tolerance=2e-2, check=True)
    assert programs == ["bf16(gelu(f32(x @ w + b)))", "c + (x @ w + b)"]


def test_training_follows_eager_with_the_backward_products_on_our_kernels():
    eager = Block()
    twin = copy.deepcopy(eager)
    batches = randn(*[(3, 7, 16)] * 5)

    def train(model, parameters):
        optimizer, losses = torch.optim.SGD(parameters, lr=0.1), []
        for x in batches:
            optimizer.zero_grad()
            losses.append(model(x).square().mean())
            losses[-1].backward()
            optimizer.step()
        return losses

    with report() as found:
        assert_close(train(compiled(twin, check=True), twin.parameters()), train(eager, eager.parameters()))
    assert_close(twin.state_dict(), eager.state_dict())
    forward, backward = found.graphs
    assert forward[0].program == "t1 = x @ w + b; t1, gelu(t1)"
    assert [decision.taken for decision in backward] == [True] * 3


@torch.no_grad()
def test_weights_that_change_are_seen():
    block, x = Block(), torch.randn(3, 7, 16)
    fast = compiled(block)
    for change in (
        lambda: None,
        lambda: block.up.weight.data.mul_(2),
        lambda: block.load_state_dict(Block().state_dict()),
        lambda: block.load_state_dict(Block().state_dict(), assign=True),
    ):
        change()
        assert_close(fast(x), block(x))
        assert launches(fast, x) > 0


@torch.no_grad()
@pytest.mark.parametrize("freezing", [False, True])
def test_a_weight_at_an_odd_address_is_copied(freezing, caplog):
    layer, x = Linear(32, 24), torch.randn(20, 32)
    want = layer(x)
    odd = torch.frombuffer(bytearray(layer.weight.nbytes + 1), dtype=torch.float32, offset=1)
    layer.weight = nn.Parameter(odd.view_as(layer.weight).copy_(layer.weight))
    _launcher._warn_of_copies.cache_clear()
    with torch._inductor.config.patch(freezing=freezing):
        fast = compiled(layer)
        assert_close([fast(x), fast(x), layer(x)], [want] * 3)
        assert launches(fast, x) > 0
    assert caplog.text.count("copied on every call") == (not freezing)


@pytest.fixture
def used(monkeypatch):
    """The launcher of each call."""
    launchers, real = [], _launcher.Launcher.__call__
    monkeypatch.setattr(
        _launcher.Launcher, "__call__", lambda *args: launchers.append(args[0]) or real(*args)
    )
    return launchers


def test_kernels_follow_pytorchs_number_of_threads(used):
    fast, (x, w) = compiled(lambda x, w: (x @ w).relu()), randn((20, 32), (32, 24))
    usual = torch.get_num_threads()
    for threads in (usual + 1, usual):
        torch.set_num_threads(threads)
        fast(x, w)
    assert [launcher.kernel.threads for launcher in used] == [usual + 1, usual]


def test_precision_and_determinism_follow_pytorchs_settings(used):
    def settings_used():
        fast(x, w)
        return used[-1].kernel.math, used[-1].kernel.invariant

    fast, (x, w) = compiled(lambda x, w: (x @ w).relu()), randn((20, 32), (32, 24))
    assert settings_used() == ("exact", False)
    try:
        torch.use_deterministic_algorithms(True)
        assert settings_used() == ("exact", True)
        torch.set_float32_matmul_precision("high")
        assert settings_used() == ("tf32", True)
    finally:
        torch.use_deterministic_algorithms(False)
    torch.set_float32_matmul_precision("highest")
    assert settings_used() == ("exact", False)


def test_narrow_types_are_left_to_a_cpu_with_amx(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: True)
    x = torch.randn(32, 32)
    narrow, wide = decisions_for(lambda a, b: (a @ a, b @ b), x.bfloat16(), x)
    assert "AMX" in narrow.reason and wide.taken


def test_a_new_process_needs_no_import_and_finds_inductors_cache(monkeypatch, tmp_path):
    """Both processes are new, since the key holds settings that other tests change in this one."""
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    script = """
import sys, torch
x, w = torch.randn(256, 512), torch.randn(512, 512)
got = torch.compile(lambda x, w: (x @ w).relu(), backend="tilewright")(x, w)
torch.testing.assert_close(got, (x @ w).relu(), rtol=1e-3, atol=1e-3)
hits = torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"]
print(hits, sys.modules["tilewright"].stats()["launches"])
"""
    assert run_script(script).split() == ["0", "1"]
    assert run_script(script).split() == ["1", "1"]


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="counts threads as Linux shows them")
def test_pytorchs_tensors_run_on_its_threads(monkeypatch):
    script = """
import os, torch, tilewright as tw
torch.set_num_threads(2)
x, f = torch.ones(512, 512), tw.compile("x @ x", solver="own")
def threads_started(work):
    before = len(os.listdir("/proc/self/task"))
    assert (work() == 512).all()
    return len(os.listdir("/proc/self/task")) - before
threads_started(lambda: x @ x)
print(threads_started(lambda: f(x)), threads_started(lambda: f(x.numpy())))
"""
    monkeypatch.setenv("TILEWRIGHT_THREADS", "2")
    assert run_script(script).split() == ["0", "1"]
