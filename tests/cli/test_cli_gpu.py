"""The command on a GPU."""

import numpy as np
import pytest

pytestmark = pytest.mark.gpu

ON_GPU = ["--device", "cuda"]


@pytest.mark.parametrize("order", "CF")
def test_a_layer_is_exact_on_small_integers(tilewright, order):
    rng = np.random.default_rng(0)
    x, w, b = (rng.integers(-3, 4, shape) for shape in [(200, 128), (264, 128), 264])
    for name, array in {"x": x, "w": w, "b": b}.items():
        np.save(f"{name}.npy", array.astype("f2", order=order))
    inputs = ["x=x.npy", "w=w.npy:const", "b=b.npy:const", "s=2"]
    report = tilewright.json("run", "relu(x @ w.T + b) * s", *inputs, "-o", "y.npy", *ON_GPU)
    assert report["solver"].startswith("cuda.")
    np.testing.assert_array_equal(np.load("y.npy"), np.maximum(x @ w.T + b, 0) * 2)


@pytest.mark.parametrize(
    "call",
    [
        "gelu(x @ w.T + b) | x=bf16:256x768 w=bf16:384x768:const b=bf16:384:const",
        "silu(x @ w.T) * (x @ v.T) | x=f16:130x512 w=f16:256x512:const v=f16:256x512:const",
        "gelu(x @ w.T) @ v.T | x=f16:128x256 w=f16:512x256:const v=f16:256x512:const",
        "f32(a @ b.T) | a=f16:128x8192 b=f16:128x8192",
        "a @ b | a=f32:65x127 b=f32:127x33",
        "a @ b | a=i8:65x127 b=i8:127x33",
        "x * 2, x > s | x=f32:2x3x4x5:nhwc s=f32:scalar",
        "a @ b | a=f16:0x8 b=f16:8x8",
        "s + 1 | s=2",
    ],
)
def test_results_match_the_reference(tilewright, call):
    program, inputs = call.split(" | ")
    report = tilewright.json("run", program, *inputs.split(), "--check", *ON_GPU)
    assert report["passed"]
    assert not report["fallback"]


def test_bench_times_the_kernel_and_not_just_its_launch(tilewright):
    report = tilewright.json("bench", "a @ b.T", "a=f16:4096x4096", "b=f16:4096x4096", *ON_GPU)
    assert 1e12 < report["flops_per_s"] < 3000e12  # the lower bound is loose: other tests share the GPU


def test_bench_checks(tilewright):
    assert tilewright.json("bench", "a @ b.T", "a=f16:256x256", "b=f16:256x256", "--check", *ON_GPU)["passed"]


def test_emit_compiles(tilewright):
    assert "registers" in tilewright(
        "emit", "a @ b.T", "a=f16:256x256", "b=f16:256x256", "--compile", *ON_GPU
    )


@pytest.mark.parametrize("program", ["f32(a @ b.T)", "dequant(a, s) @ dequant(b, s).T"])
def test_check_allows_for_the_runs_in_which_fp8_is_summed(tilewright, program):
    inputs = ["a=f8e4m3:128x1024", "b=f8e4m3:128x1024", *(["s=f32:1x8"] if "dequant" in program else [])]
    assert "passed" in tilewright("run", program, *inputs, "--device=cuda", "--solver=wgmma", "--check")
