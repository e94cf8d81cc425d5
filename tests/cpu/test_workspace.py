"""The bound on a thread's workspace, on machines other than this one."""

import pytest

SIZE = 1 << 16


@pytest.mark.parametrize("caches", ["l1=32K:l2=256K", "l1=48K:l2=1M", "l1=48K:l2=2M", "l1=128K:l2=16M"])
@pytest.mark.parametrize("isa", ["avx512-bf16", "avx2-base", "neon-dot"])
def test_large_caches_do_not_grow_the_workspace(tilewright, isa, caches):
    for dtype in ["f64", "f32", "bf16", "f16", "i8"]:
        for program in ["relu(a.T @ b)", "(a.T @ b.T) * (a.T @ b)"]:
            inputs = [f"{name}={dtype}:{SIZE}x{SIZE}" for name in "ab"]
            target = f"--target={isa}:cores=1:{caches}"
            [kernel] = tilewright.json("explain", program, *inputs, "--solver=own", target)["kernels"]
            assert max(each["workspace_bytes"] for each in kernel["candidates"]) <= 8 << 20, (program, dtype)
