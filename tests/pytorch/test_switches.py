"""The report, the check, skipping, and living with Inductor's own options."""

import pytest
import torch
from torch import nn

from tilewright.torch import _offload, _pointwise, report
from tilewright.torch.backend import Offload

from .harness import assert_close, compiled, decisions_for, launches, randn

pytestmark = pytest.mark.heavy


def stack(layers):
    return nn.Sequential(*(nn.Linear(32, 32) for _ in range(layers))).requires_grad_(False)


def test_the_report_gives_each_product_a_line(capsys):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.blocks = nn.ModuleList([nn.Linear(32, 64), nn.Linear(64, 24)])

        def forward(self, x):
            return self.blocks[1](self.blocks[0](x).relu())

    taken, _ = decisions_for(Net(), torch.randn(20, 32), min_flops=70_000, report=True)
    assert capsys.readouterr().err.splitlines() == [
        "tilewright took 1 of 2 products",
        f"  0  blocks.0  addmm  f32 20x32, 32x64  {', '.join(taken.solvers)}: relu(x @ w + b)",
        "  1  blocks.1  addmm  f32 20x64, 64x24  declined: too small: 61,440 flops, and the least is 70,000",
    ]


@pytest.mark.filterwarnings("ignore:Torchinductor does not support code generation for complex")
def test_what_we_lack_is_declined_with_its_reason():
    def each(x, w, z, i, empty):
        return nn.functional.conv_transpose1d(x, w), z @ z, i @ i, empty @ x[0]

    z = torch.randn(20, 20, dtype=torch.complex64)
    decisions = decisions_for(
        each, *randn((2, 4, 5), (4, 3, 2)), z, torch.randint(9, (20, 20)), torch.randn(0, 4)
    )
    assert {
        "the notation has no transposed convolution",
        "we have no kernels for torch.complex64",
        "only the slow reference solver takes it",
    } <= {decision.reason for decision in decisions}
    assert not any(decision.taken for decision in decisions)


def test_a_fault_in_our_pass_leaves_the_model_to_inductor(monkeypatch):
    monkeypatch.setattr(_offload, "print_region", lambda region: 1 / 0)
    net, x = stack(1), torch.randn(20, 32)
    with report() as found:
        assert_close(compiled(net)(x), net(x))
    assert found.decisions[0].reason == "our pass failed with ZeroDivisionError('division by zero')"


def test_skip_takes_numbers_ranges_and_module_patterns():
    net = nn.Sequential(stack(7))
    net.add_module("head", stack(3))
    decisions = decisions_for(net, torch.randn(20, 32), skip="1, 3-4,head.0,9-")
    assert [d.number for d in decisions if d.reason == "turned off by skip"] == [1, 3, 4, 7, 9]
    assert sum(d.taken for d in decisions) == 5


def test_a_variable_is_a_default_for_its_option(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_TORCH_SKIP", "*")
    net, x = stack(1), torch.randn(20, 32)
    assert launches(compiled(net), x) == 0
    assert launches(compiled(net, skip=""), x) > 0


def test_the_check_names_a_kernel_that_is_wrong(monkeypatch):
    monkeypatch.setitem(_pointwise.FUNCTIONS, torch.ops.aten.relu, "abs")
    net = nn.Sequential(nn.Linear(32, 32), nn.Linear(32, 32), nn.ReLU()).requires_grad_(False)
    with pytest.raises(RuntimeError, match=r"product 1 \(1\), `abs\(x @ w \+ b\)`, differs from eager"):
        compiled(net, check=True)(torch.randn(20, 32))


def test_the_check_accepts_nans_where_eager_has_them():
    x, w = randn((20, 32), (32, 32))
    x[3, 4], x[5, 6] = torch.nan, torch.inf
    assert decisions_for(lambda x, w: (x @ w).relu(), x, w, check=True)[0].taken


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tilewright.chek": True}, "there is no option tilewright.chek: ours are tilewright.min_flops"),
        ({"tilewright.check": "yes"}, "tilewright.check is 'yes', but must be 0 or 1"),
        ({"tilewright.min_flops": "many"}, "tilewright.min_flops is 'many', but must be a number"),
        ({"tilewright.skip": [1]}, r"tilewright.skip is \[1\], but must be a string"),
        ({"max_autotoon": True}, "Unexpected optimization option max_autotoon"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(Exception, match=message):
        torch.compile(stack(1), backend="tilewright", options=options)(torch.randn(20, 32))


def test_the_users_pass_runs_first_and_a_mode_is_inductors():
    seen = []

    def spy(graph):
        seen.append((torch._inductor.config.triton.cudagraphs, "addmm" in str(graph)))

    net, x = nn.Linear(256, 256).requires_grad_(False), torch.randn(128, 256)
    with torch._inductor.config.patch(post_grad_custom_post_pass=spy):
        assert launches(torch.compile(net, backend="tilewright", mode="reduce-overhead"), x) > 0
    assert seen == [(True, True)]


def test_the_pass_serves_plain_inductor_and_leaves_no_trace_in_it():
    net, x = stack(1), torch.randn(20, 32)
    with torch._inductor.config.patch(post_grad_custom_post_pass=Offload(min_flops=0)):
        assert launches(torch.compile(net), x) > 0
    torch.compiler.reset()
    assert launches(compiled(net), x) > 0
    assert launches(torch.compile(net), x) == 0
