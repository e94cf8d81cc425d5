"""The device's services: its cache, events, tuning and threads, and drivers that have less, or fail."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tilewright as tw
from conformance.devices import OpenCl
from conformance.harness import Call
from conformance.tensors import Data, tensor

pytestmark = [pytest.mark.opencl, pytest.mark.heavy]

ON_OPENCL = ["--device", "opencl"]


def test_doctor_and_indices(tilewright):
    assert "\n  opencl:0: " in tilewright("doctor")
    assert "there is no opencl:99" in tilewright.error("run", "x", "x=f32:2", "--device=opencl:99", status=1)


def test_a_loader_with_no_drivers(tilewright, tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    assert "no OpenCL driver offers a device" in tilewright.error("run", "x", "x=f32:2", *ON_OPENCL, status=1)


def test_another_process_and_another_shape_load_the_binary(tilewright, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    strictly = ["run", "x + 1", "x=f32:3x700", *ON_OPENCL, "--strict", "--check"]
    assert "not in the cache" in tilewright.error(*strictly, status=1)
    tilewright("cache", "build", "x + 1", "x=f32:64", *ON_OPENCL)
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))  # so that the driver's own cache cannot help
    assert "passed" in tilewright(*strictly)
    assert "opencl.elementwise" in tilewright("cache", "list")


def test_events_time_the_kernel_and_not_its_launch():
    a = np.ones((768, 768), np.float32)
    program = tw.compile("a @ a", device="opencl")
    program(a)
    start = time.perf_counter()
    with tw.profile() as profile:
        program(a)
    (kernel,) = profile.kernels
    assert kernel["kernel"].startswith("opencl.tiled")
    assert 2 * 768**3 / 1e14 < kernel["seconds"] < time.perf_counter() - start


def test_tuning_checks_and_saves(tmp_path):
    a = np.ones((100, 100), np.float32)
    program = tw.compile("a @ a", device="opencl", choices=tmp_path / "choices.txt")
    report = program.tune(a, min_seconds=0, seconds=60, progress=False)
    assert len(report["trials"]) > 1
    assert all(trial["seconds"] > 0 for trial in report["trials"])
    assert "measured" in program.explain(a)


def test_threads_share_a_kernel_and_the_memory():
    program = tw.compile("x * s", device="opencl")

    def work(thread):
        for size in range(2, 200):
            x = np.arange(size * (thread + 1), dtype=np.float32)
            assert np.array_equal(program(x, float(thread)), x * thread)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_failed_build_returns_its_log(tilewright, pretend):
    pretend('EXTRA_LINE="#error planted by the test"')
    done = tilewright.start("run", "x + 1", "x=f32:2", *ON_OPENCL)
    assert done.returncode == 1
    assert "planted by the test" in done.stderr.partition("CL_BUILD_PROGRAM_FAILURE")[2]


def run_on_a_small_gpu():
    data = Data("a small GPU")
    inputs = {
        "a": data.integers("f16", 70, 45),
        "b": data.integers("f16", 45, 37),
        "x": data.integers("f32", 2, 9, 7, 8),
        "w": data.integers("f32", 19, 9, 3, 3),
        "r": data.reals("f32", 5, 300),
        "i": tensor("i64", [4, -1, 0]),
        "s": 0.1,
    }
    for text, solver in [
        ("gelu(a @ b * s)", "tiled"),
        ("conv2d(x, w, padding=1)", "tiled"),
        ("softmax(r[i] * s), mean(r[i], 1)", "reduce:team=16"),
        ("gelu_tanh(r) / 3, silu(r), bf16(r * (s + 1)), i64(r * 1e10), f16(i)", "elementwise"),
    ]:
        names = compile(text, "<program>", "exec").co_names
        call = Call(OpenCl(), text, {name: x for name, x in inputs.items() if name in names})
        call.run(call.compile(solver=f"opencl.{solver},own", device="opencl"))
    with pytest.raises(ValueError, match="this device has no f64"):
        tw.compile("x + 1", device="opencl")(np.ones(3))
    with pytest.raises(MemoryError, match=r"the largest buffer .* has 1048576"):
        tw.compile("r[i]", device="opencl")(np.ones(1 << 20, np.float32), np.zeros(1, np.int32))


def test_a_small_gpu_with_no_f64_runs_the_rest(pretend):
    pretend()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(run_on_a_small_gpu).result()


def test_that_gpu_would_catch_a_stray_f64(tilewright, pretend):
    pretend('EXTRA_LINE="float stray(float x) { return x * 0.1; }"')
    assert "to 'double'" in tilewright.start("run", "x + 1", "x=f32:2", *ON_OPENCL).stderr


def test_the_race_with_clblast_is_won():
    script = Path(__file__).parents[2] / "bench" / "clblast.py"
    as_installed = {k: v for k, v in os.environ.items() if k != "POCL_WORK_GROUP_SPECIALIZATION"}
    subprocess.run([sys.executable, script, "--rounds", "3"], env=as_installed, check=True)
