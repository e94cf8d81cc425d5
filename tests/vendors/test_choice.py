"""When `auto` takes another library's kernels. Planning needs neither the library nor a GPU."""

import shlex
from pathlib import Path

import pytest

WORKLOADS = Path(__file__).parents[2] / "bench" / "workloads"


def workloads(name):
    lines = (WORKLOADS / f"{name}.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def plan(tilewright, line, target):
    return tilewright.json("explain", *shlex.split(line, comments=True), f"--target={target}")["kernels"]


def product_solvers(tilewright, line, target):
    return {kernel["solver"] for kernel in plan(tilewright, line, target) if kernel["products"]}


def test_hopper_keeps_our_kernel_for_fused_layers_and_f16(tilewright):
    dense = [line for line in workloads("gpu-dense") if "=f16" in line and ".mT" not in line]
    assert dense
    for line in workloads("gpu-fused") + dense:
        assert product_solvers(tilewright, line, "sm_90") == {"cuda.wgmma"}, line


@pytest.mark.parametrize("dtype", ["f64", "f32"])
@pytest.mark.parametrize("size", [512, 4096])
def test_hopper_keeps_our_kernel_for_wide_floats(tilewright, dtype, size):
    for text in ("a @ b.T", "a @ b", "gelu(a @ b.T)"):
        line = f"'{text}' a={dtype}:{size}x{size} b={dtype}:{size}x{size}"
        assert product_solvers(tilewright, line, "sm_90") == {"cuda.mma"}, line


@pytest.mark.parametrize("target", ["sm_75", "sm_80", "sm_86", "sm_89", "sm_100", "sm_120"])
def test_cublas_takes_plain_products_on_a_card_that_was_never_measured(tilewright, target):
    for dtype in ["f64", "f32", "f16", "i8"]:
        for m, n, k in [(1, 4096, 4096), (64, 64, 64), (128, 128, 65536), (4096, 4096, 4096)]:
            line = f"'a @ b.T' a={dtype}:{m}x{k} b={dtype}:{n}x{k}"
            assert product_solvers(tilewright, line, target) == {"cuda.cublas"}, line
    assert "never measured" in tilewright("explain", *shlex.split(line), f"--target={target}")
    assert "never measured" in plan(tilewright, line, target)[0]["candidates"][0]["remark"]


@pytest.mark.parametrize("target", ["sm_75", "sm_80", "sm_89", "sm_120"])
def test_such_a_card_keeps_our_kernel_where_fusing_saves_much(tilewright, target):
    fused = "'gelu(x @ w.T + b)' x=f16:8192x256 w=f16:3072x256 b=f16:3072"
    assert product_solvers(tilewright, fused, target) == {"cuda.mma"}


@pytest.mark.parametrize(
    ("line", "objection"),
    [
        ("'a @ b' a=u8:64x64 b=i8:64x64", "no kernel for u8 times i8"),
        ("'a @ b' a=i8:64x63 b=i8:63x64", "multiples of 4"),
        ("'a @ b' a=i8:4x131072 b=i8:131072x4", "must wrap"),
        ("'a @ b' a=f8e4m3:64x64 b=f8e4m3:64x64", "math=fast"),
        ("'a @ b' a=f32:2x1x8x8 b=f32:1x3x8x8", "one batch axis"),
        ("'a @ b' a=f32:40000000x64 b=f32:64x64", "2^31"),
    ],
)
def test_what_cublas_objects_to(tilewright, line, objection):
    kernel = plan(tilewright, line, "sm_90")[-1]
    assert objection in kernel["objections"]["cuda.cublas"]


OUR_CPU_SOLVERS = {"cpu.packed", "cpu.dots", "cpu.small", "cpu.split"}


@pytest.mark.parametrize("target", ["avx512", "avx2", "neon", "portable"])
@pytest.mark.parametrize("threads", ["1", "2", "64"])
def test_the_cpu_keeps_f32_and_f64(tilewright, monkeypatch, target, threads):
    monkeypatch.setenv("TILEWRIGHT_THREADS", threads)
    for m, n, k in [
        (1, 1, 1),
        (4, 4, 4),
        (1, 4096, 4096),
        (4096, 1, 4096),
        (512, 512, 8),
        (1024, 1024, 1024),
    ]:
        for dtype in ["f32", "f64"]:
            line = f"'a @ b' a={dtype}:{m}x{k} b={dtype}:{k}x{n}"
            assert product_solvers(tilewright, line, target) <= OUR_CPU_SOLVERS, line
    for line in workloads("cpu-dense") + workloads("cpu-fused"):
        assert product_solvers(tilewright, line, target) <= OUR_CPU_SOLVERS, line


def test_blas_takes_no_size_that_its_integers_cannot_hold(tilewright):
    *_slices, kernel = plan(tilewright, f"'a @ a' a=f64:{2**31}", "cpu")
    assert "2^31" in kernel["objections"]["cpu.blas"]
