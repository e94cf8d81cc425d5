"""The back end on a GPU. What it would decide on each card is tested without one, in test_gpu_verdicts.py."""

import copy

import pytest
import torch
from torch import distributed, nn
from torch._dynamo.utils import counters
from torch.distributed import _functional_collectives as collectives
from torch.nn import functional

import tilewright as tw
from tilewright.torch import report

from .harness import assert_close, compiled, decisions_for, launches, programs_for
from .test_fusion import normalised

pytestmark = pytest.mark.gpu

GPU, BACKEND = "cuda", "nccl"
HALF_TOLERANCE = 2e-2


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(256, 1024), nn.Linear(1024, 256)
        self.to(GPU, torch.half)

    def forward(self, x):
        return x + self.down(functional.gelu(self.up(x)))


def halves(*shape):
    return torch.randn(shape, device=GPU, dtype=torch.half)


def integers(*shape, dtype=torch.half):
    """Small enough that every order of summation gives the same, exact, answer."""
    return torch.randint(-2, 3, shape, device=GPU).to(dtype)


@pytest.mark.parametrize("freezing", [False, True])
def test_a_block_is_two_kernels(freezing):
    with torch._inductor.config.patch(freezing=freezing):
        up, down = programs_for(Block().eval(), halves(4, 64, 256), tolerance=HALF_TOLERANCE, check=True)
    assert "gelu(" in up and "c" in down


def test_swiglu_on_a_few_tokens_is_one_kernel():
    x, w, v = halves(8, 2048), halves(4096, 2048) / 45, halves(4096, 2048) / 45
    gate, up = decisions_for(
        lambda x, w, v: functional.silu(x @ w.T) * (x @ v.T), x, w, v, tolerance=HALF_TOLERANCE
    )
    assert up.paired_with == gate.number


@torch.no_grad()
def test_new_sizes_need_no_new_graph():
    block = Block()
    fast = compiled(block, dynamic=True)
    for index, rows in enumerate([200, 3, 1111]):
        x = halves(rows, 256)
        with torch.compiler.set_stance("fail_on_recompile" if index else "default"):
            assert_close(fast(x), block(x), HALF_TOLERANCE)
            assert launches(fast, x) >= 2


def test_work_goes_on_the_current_stream():
    fast, x, w = compiled(lambda x, w: (x @ w).relu()), integers(256, 256), integers(256, 256)
    late = torch.zeros_like(x)
    assert launches(fast, late, w) > 0
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)  # a kernel on any other stream would read zeros
        got = fast(late.copy_(x), w)
    torch.cuda.synchronize()
    assert torch.equal(got, (x @ w).relu())


def test_workspace_is_borrowed_from_pytorch():
    """Rows of 845 halves are not aligned, so both operands are copied."""
    fast, x, w = compiled(lambda x, w: (x @ w.T).relu()), integers(2048, 845), integers(1024, 845)
    fast(x, w)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    got = fast(x, w)
    assert torch.cuda.max_memory_allocated() - before >= got.nbytes + x.nbytes
    assert torch.cuda.memory_allocated() - before < got.nbytes + x.nbytes
    assert torch.equal(got, (x.float() @ w.float().T).relu().half())


@torch.no_grad()
@pytest.mark.parametrize("freezing", [False, True])
def test_reduce_overhead_replays_our_kernels(freezing):
    """The first layer needs workspace, and when frozen, a packed copy."""
    net = nn.Sequential(nn.Linear(845, 256), nn.ReLU(), Block()).to(GPU, torch.half).eval()
    skips, launched = counters["inductor"]["cudagraph_skips"], []
    with torch._inductor.config.patch(freezing=freezing):
        fast = torch.compile(net, backend="tilewright", mode="reduce-overhead")
        for _ in range(5):  # a warm-up, the capture, and replays
            x, before = halves(512, 845), tw.stats()["launches"]
            torch.compiler.cudagraph_mark_step_begin()
            assert_close(fast(x), net(x), HALF_TOLERANCE)
            launched.append(tw.stats()["launches"] - before)
            if not freezing:
                net[0].weight.mul_(0.5)
    assert launched[0] >= 3 and launched[-1] == 0
    assert counters["inductor"]["cudagraph_skips"] == skips


@pytest.mark.parametrize("freezing", [False, True])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_a_residual_block_keeps_eagers_strides(memory_format, freezing):
    layers = [normalised(nn.Conv2d(64, 128, 3, padding=1)), nn.ReLU(), normalised(nn.Conv2d(128, 64, 1))]
    net = nn.Sequential(*layers).to(GPU, torch.half, memory_format=memory_format).eval()
    x = halves(8, 64, 28, 28).contiguous(memory_format=memory_format)
    with torch._inductor.config.patch(freezing=freezing):
        programs = programs_for(lambda x: (net(x) + x).relu(), x, tolerance=HALF_TOLERANCE, check=True)
    assert len(programs) == 2 and all("relu(" in program for program in programs)


def test_an_int8_product_takes_its_scales():
    def layer(x, w, scale):
        return (torch._int_mm(x, w.T).float() * scale).half()

    x, w = integers(256, 512, dtype=torch.int8), integers(384, 512, dtype=torch.int8)
    programs = programs_for(layer, x, w, torch.rand(384, device=GPU), tolerance=1e-3)
    assert programs == ["f16(f32(x @ w) * c)"]


@pytest.mark.parametrize("is_rowwise", [False, True])
@pytest.mark.parametrize("is_rough", [False, True])
def test_a_scaled_product(is_rowwise, is_rough):
    def layer(x, w, s, t):
        return torch._scaled_mm(x, w.T, s, t, out_dtype=torch.bfloat16, use_fast_accum=is_rough).relu()

    x, w = (integers(rows, 512, dtype=torch.float8_e4m3fn) for rows in (256, 384))
    scales = [torch.rand(shape if is_rowwise else (), device=GPU) for shape in ((256, 1), (1, 384))]
    assert programs_for(layer, x, w, *scales, tolerance=2e-2, check=True) == ["relu(x @ w * s * s2)"]


@pytest.mark.parametrize("precision", ["ieee", "tf32"])
def test_f32_is_rounded_only_where_pytorch_allows_tf32(precision):
    x, w = torch.randn(2, 1024, 1024, device=GPU)
    want = (x.double() @ w.double().T).relu()
    torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    fast = compiled(lambda x, w: (x @ w.T).relu())
    error = (fast(x, w) - want).norm() / want.norm()
    assert launches(fast, x, w) > 0
    assert 1e-5 < error < 1e-3 if precision == "tf32" else error < 1e-5


def test_training_under_autocast_gives_eagers_gradients():
    eager, x = Block().float(), halves(512, 256).float()
    twin = copy.deepcopy(eager)
    with report() as found:
        for model in (eager, compiled(twin)):
            with torch.autocast(GPU, torch.bfloat16):
                loss = model(x).square().sum()
            loss.backward()
    for got, want in zip(twin.parameters(), eager.parameters(), strict=True):
        assert (got.grad - want.grad).norm() < 2e-2 * want.grad.norm()
    assert [any(decision.taken for decision in graph) for graph in found.graphs] == [True, True]


@pytest.fixture
def one_rank(monkeypatch):
    monkeypatch.setenv(f"{BACKEND.upper()}_SOCKET_IFNAME", "lo")
    distributed.init_process_group(BACKEND, store=distributed.HashStore(), rank=0, world_size=1)
    yield distributed.group.WORLD
    distributed.destroy_process_group()


def test_no_work_crosses_a_collective(one_rank):
    def sharded(x, w, b):
        gathered = collectives.all_gather_tensor(x, 0, one_rank)
        reduced = collectives.all_reduce(gathered @ w, "sum", one_rank)
        scattered = collectives.reduce_scatter_tensor((reduced + b).relu() @ w, "sum", 0, one_rank)
        return (scattered + b).relu()

    x, w, b = integers(256, 128), integers(128, 128), integers(128)
    with report() as found:
        got = compiled(sharded)(x, w, b)
    assert_close(got, (((x @ w + b).relu() @ w) + b).relu(), 2e-3)
    assert [decision.program for decision in found.decisions] == ["x @ w", "x @ w"]


@pytest.mark.parametrize("inductor_pads", [False, True])
@pytest.mark.parametrize("freezing", [False, True])
def test_joined_features_are_not_copied_again(freezing, inductor_pads):
    def layer(parts, w):
        return (torch.cat(parts, 1) @ w.T).relu()

    parts, w = [integers(2048, width) for width in [32] * 12 + [13]], integers(512, 400)[:, :397]
    with torch._inductor.config.patch(freezing=freezing, force_shape_pad=inductor_pads):
        (decision,) = decisions_for(layer, parts, w)
    assert decision.solvers == ("cuda.wgmma",)
