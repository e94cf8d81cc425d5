"""bench, explain, emit and doctor."""

import re
import time

import pytest

LAYER = ["relu(a @ b.T)", "a=f16:512x768", "b=f16:3072x768:const"]


def test_bench_reports_the_time_of_one_call(tilewright):
    start = time.perf_counter()
    report = tilewright.json("bench", "(a @ b) @ c", "a=f32:8x16", "b=f32:16x32", "c=f32:32x4", "--check")
    wall_s = time.perf_counter() - start
    assert report["passed"]
    assert report["flops"] == 2 * 8 * 32 * (16 + 4)
    assert report["fastest_s"] <= report["median_s"] <= report["slowest_s"]
    assert report["flops_per_s"] == pytest.approx(report["flops"] / report["median_s"], rel=1e-4)
    calls = report["batches"] * report["calls_per_batch"]
    assert calls * report["slowest_s"] > 0.01
    assert calls * report["fastest_s"] < wall_s


def test_bench_leaves_out_work_on_constants(tilewright):
    report = tilewright.json("bench", "x @ (v @ w)", "x=f32:2x8", "v=f32:8x9:const", "w=f32:9x4:const")
    assert report["flops"] == 2 * 2 * 8 * 4


def test_bench_as_text(tilewright):
    text = tilewright("bench", "a @ a", "a=f32:16x16", "--solver=reference")
    assert "solver: reference on cpu" in text
    assert re.search(r"time: [\d.]+ [mu]s median, .* to .*\nspeed: [\d.]+ GFLOP/s", text)


def test_explain_allocates_no_tensor(tilewright):
    call = ["explain", "a @ b", "a=f32:1000000x2000000", "b=f32:2000000x3000000:const"]
    kernel = tilewright.json(*call)["kernels"][-1]
    assert (kernel["m"], kernel["n"], kernel["k"]) == (1_000_000, 3_000_000, 2_000_000)
    assert kernel["solver"] in tilewright(*call)


def test_options_reach_the_planner(tilewright):
    plan = tilewright.json("explain", *LAYER, "--solver=reference", "--threads=1")
    assert plan["kernels"][-1]["candidates"][0]["name"] == "reference:threads=1"


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_gpu_s_kernels_need_no_gpu(tilewright, device):
    call = [*LAYER, "--target=sm_90", f"--device={device}"]
    assert tilewright.json("explain", *call)["kernels"][-1]["solver"].startswith("cuda.")
    source = tilewright("emit", *call)
    assert "__global__" in source
    assert tilewright.json("emit", *call) == {"source": source}


def test_doctor_lists_the_back_ends(tilewright):
    report = tilewright("doctor")
    assert {"cpu", "cuda"} <= set(report.splitlines())
    assert tilewright.json("doctor") == {"report": report}


@pytest.mark.parametrize(
    ("program", "formula"),
    [
        ("x @ dequant(unpack_i4(q), s).T", "x @ dequant(unpack_i4(q).T, s.T)"),
        (
            "dequant(unpack_u4(q), s, 8, block=(1, 20)) @ x.T",
            "dequant(unpack_u4(q), s, 8, block=(1, 20)) @ x.T",
        ),
    ],
)
def test_explain_names_the_parts_of_a_quantised_operand(tilewright, program, formula):
    inputs = ["x=f32:2x64", "q=u8:24x32", "s=f16:24x4"]
    [kernel] = tilewright.json("explain", program, *inputs, "--solver=reference")["kernels"]
    assert kernel["formula"] == f"out = {formula}"


def test_a_gpu_has_quantised_operands_written_out(tilewright):
    program = "silu(x @ dequant(unpack_i4(q), s).T) * (x @ dequant(unpack_i4(r), s).T)"
    call = [program, "x=f16:256x512", "q=u8:256x256:const", "r=u8:256x256:const", "s=f32:256x4:const"]
    kernels = tilewright.json("explain", *call, "--target=sm_90", "--solver=wgmma")["kernels"]
    assert [(k["solver"], k["products"]) for k in kernels if not k["once"]] == [("cuda.wgmma", 2)]
    assert "error" not in tilewright("emit", "--compile", *call, "--target=sm_90")


def test_hopper_convolves_channels_last_images_where_they_are(tilewright):
    call = ["explain", "conv2d(x, w)", "x=f16:8x64x14x14:nhwc", "--target=sm_90", "--solver=own"]
    for filters, rows in [("64x64x1x1", 8 * 14 * 14), ("64x64x3x3:nhwc", 8 * 12 * 12)]:
        (kernel,) = tilewright.json(*call, f"w=f16:{filters}")["kernels"]
        assert (kernel["solver"], kernel["m"]) == ("cuda.wgmma", rows)
