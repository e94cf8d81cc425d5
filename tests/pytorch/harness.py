"""Compiles with our back end, and compares with eager PyTorch."""

import subprocess
import sys

import torch

import tilewright as tw
from tilewright.torch import report


def compiled(function, *, dynamic=None, inductor=None, **ours):
    """The tests' products are tiny, so none is declined for that unless a test asks."""
    options = {f"tilewright.{name}": value for name, value in ({"min_flops": 0} | ours).items()}
    options |= inductor or {}
    return torch.compile(function, backend="tilewright", fullgraph=True, dynamic=dynamic, options=options)


def launches(function, *inputs):
    before = tw.stats()["launches"]
    function(*inputs)
    return tw.stats()["launches"] - before


def assert_close(got, want, tolerance=1e-4):
    torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance, check_stride=True, equal_nan=True)


@torch.no_grad()
def decisions_for(function, *inputs, tolerance=1e-4, **options):
    """Checks the results, their strides, and that our kernels ran just if the report says so."""
    fast, before = compiled(function, **options), tw.stats()
    with report() as found:
        got = fast(*inputs)
    assert_close(got, function(*inputs), tolerance)
    assert not any("failed" in decision.reason for decision in found.decisions), str(found)
    assert (tw.stats()["launches"] > before["launches"]) == any(d.taken for d in found.decisions)
    assert tw.stats()["fallbacks"] == before["fallbacks"]
    return found.decisions


def programs_for(function, *inputs, **options):
    return [d.program for d in decisions_for(function, *inputs, **options) if d.paired_with is None]


def randn(*shapes):
    return [torch.randn(shape) for shape in shapes]


def run_script(script, *arguments):
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
