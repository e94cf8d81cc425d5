"""The examples. The second is also the test of collectives, on two Gloo processes."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.heavy

EXAMPLES = Path(__file__).parents[2] / "examples" / "torch"


def test_the_compiled_layer(capsys):
    runpy.run_path(str(EXAMPLES / "compile_model.py"))["main"]()
    printed = capsys.readouterr().out
    assert "took 4 of 4 products" in printed and "silu(x @ w) * (x @ w2)" in printed
    assert printed.endswith("matches eager PyTorch\n")


def test_tensor_parallelism_leaves_the_activation_until_after_the_reduction():
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    on_this_machine = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [*torchrun, *on_this_machine, EXAMPLES / "tensor_parallel.py"],
        capture_output=True,
        text=True,
        timeout=600,
        env=os.environ | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}),
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("took 2 of 2 products") == done.stdout.count("matches the unsharded block") == 2
    assert done.stdout.count("gelu(x @ w + b)") == 2 and "relu" not in done.stdout
