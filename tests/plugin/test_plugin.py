"""The example plug-in, built out of the tree from the public headers alone, and NVTX."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYER = ["gelu(x @ w + b)", "x=f32:40x300", "w=f32:300x130:const", "b=f32:130", "--device=toy"]


def build(folder, edit_header=lambda text: text):
    shutil.copytree(ROOT / "examples" / "plugin", folder / "toy")
    header = shutil.copytree(ROOT / "include", folder / "include") / "tilewright" / "plugin.h"
    header.write_text(edit_header(header.read_text()))
    flags = [f"-DTILEWRIGHT_INCLUDE_DIR={folder / 'include'}", "-DCMAKE_C_FLAGS=-O1 -Wall -Werror"]
    subprocess.run(["cmake", "-S", folder / "toy", "-B", folder, *flags], check=True, capture_output=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    return folder / "libtoy.so"


def build_library(path, source):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=source, text=True, check=True)
    return path


@pytest.fixture(scope="module")
def toy_library(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plugin"))


@pytest.fixture
def toy(toy_library, monkeypatch, tmp_path):
    monkeypatch.setenv("TILEWRIGHT_PLUGINS", str(toy_library))
    monkeypatch.setenv("TILEWRIGHT_CHOICES", str(tmp_path / "choices.txt"))


def test_it_appears_in_doctor(tilewright, toy):
    assert "toy\n  one toy, ready\n  solvers: toy.loops\n" in tilewright("doctor")


def test_it_appears_in_explain(tilewright, toy):
    [kernel] = tilewright.json("explain", *LAYER)["kernels"]
    assert [candidate["knobs"]["width"] for candidate in kernel["candidates"]] == [1, 8, 64]
    assert "toy.loops: takes only plain f32" in tilewright.error(
        "explain", "x @ x", "x=f64:8x8", "--target=toy"
    )


def test_host_tensors_stay_channels_last_on_their_way_to_it(toy):
    """It takes no batches, and only channels last makes the images one matrix."""
    script = """if True:
        import numpy as np, tilewright as tw
        pixels, w = np.arange(240, dtype="f4").reshape(2, 3, 4, 10)[..., ::2], np.ones((6, 5, 1, 1), "f4")
        y = tw.compile("conv2d(x, w)", device="toy")(pixels.transpose(0, 3, 1, 2), w).transpose(0, 2, 3, 1)
        assert y.flags.c_contiguous and np.array_equal(y, pixels @ w[:, :, 0, 0].T)"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_it_computes_what_the_reference_does(tilewright, toy):
    assert "passed" in tilewright("run", *LAYER, "--check")
    assert "passed" in tilewright("run", "(x @ w) * (x @ (2 * w)) + b", *LAYER[1:], "--check")


def test_it_is_tuned(tilewright, toy):
    report = tilewright.json("tune", *LAYER)
    assert sorted(trial["name"] for trial in report["trials"]) == [f"toy.loops:width={n}" for n in (1, 64, 8)]
    assert [trial["problem"] for trial in report["trials"]] == [None] * 3
    assert tilewright.json("explain", *LAYER)["basis"] == "measured"


def test_it_appears_in_the_trace(tilewright, toy, monkeypatch, tmp_path):
    monkeypatch.setenv("TILEWRIGHT_TRACE", "trace.json")
    tilewright("run", *LAYER)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    [launch] = [event for event in events if event["ph"] == "X"]
    assert launch["name"] == "toy.loops f32 40x130x300"
    assert launch["dur"] > 0


def test_a_binary_for_another_layout_is_refused(tilewright, monkeypatch, tmp_path):
    older = build(tmp_path, lambda text: text.replace("    int rank;\n", "    int rank;\n    double more;\n"))
    monkeypatch.setenv("TILEWRIGHT_PLUGINS", str(older))
    assert "another layout" in tilewright.error("run", "x + 1", "x=f32:4")
    assert "another layout" in tilewright("doctor")


def test_what_is_no_plug_in_is_named(tilewright, monkeypatch, tmp_path):
    monkeypatch.setenv("TILEWRIGHT_PLUGINS", str(tmp_path / "missing.so"))
    assert "missing.so" in tilewright.error("run", "x + 1", "x=f32:4")
    monkeypatch.setenv("TILEWRIGHT_PLUGINS", str(build_library(tmp_path / "other.so", "int other;")))
    assert "other.so: it does not say TW_PLUGIN" in tilewright.error("run", "x + 1", "x=f32:4")


def test_each_launch_is_an_nvtx_range_when_a_tool_is_attached(tilewright, monkeypatch, tmp_path):
    source = """#include <stdio.h>
                int nvtxRangePushA(const char *name) { return printf("push %s\\n", name); }
                int nvtxRangePop(void) { return printf("pop\\n"); }"""
    build_library(tmp_path / "libnvtx3interop.so.1", source)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    arguments = ["run", "x @ x", "x=f32:8x8", "--solver=reference"]
    assert "push" not in tilewright(*arguments)
    monkeypatch.setenv("NVTX_INJECTION64_PATH", "a tool")
    assert "push f32 8x8x8 reference:threads=1\npop\n" in tilewright(*arguments)
