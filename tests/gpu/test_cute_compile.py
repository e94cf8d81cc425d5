"""cuda.cute with no GPU: what it offers, what it says is missing, and what its kernels compile to."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MANUAL, PICTURES = ROOT / "docs/cute.md", ROOT / "docs/cute"
SMALL = ["a @ b", "a=f16:64x64", "b=f16:64x64"]


def candidates(tilewright, *arguments):
    kernel = tilewright.json("explain", *arguments)["kernels"][-1]
    return [candidate["name"] for candidate in kernel["candidates"]]


def source(tilewright, line, solver):
    return tilewright("emit", *shlex.split(line), "--target=sm_90", f"--solver={solver}")


@pytest.mark.parametrize(
    ("dtype", "size", "target", "start"),
    [
        ("f16", 1024, "sm_90", "sm=90:tile_m=64:tile_n=128"),
        ("bf16", 4096, "sm_90", "sm=90:tile_m=128:tile_n=256"),
        ("f32", 4096, "sm_90", "sm=80"),
        ("f16", 4096, "sm_86", "sm=80"),
    ],
)
def test_the_first_choice(tilewright, dtype, size, target, start):
    inputs = [f"{name}={dtype}:{size}x{size}" for name in "ab"]
    names = candidates(tilewright, "a @ b", *inputs, f"--target={target}", "--solver=cute")
    assert names[0].startswith(f"cuda.cute:{start}")


def test_it_runs_only_when_named(tilewright):
    assert not [name for name in candidates(tilewright, *SMALL, "--target=sm_80") if "cute" in name]


@pytest.mark.parametrize(
    ("line", "objection"),
    [
        ("'a @ a' a=f16:64x64 --target=sm_75", "needs sm_80 or later"),
        ("'a @ a' a=f64:64x64 --target=sm_90", "takes f16, bf16 and f32"),
        ("'a @ b' a=f16:2x2x2x2x2x8x8 b=f16:2x1x2x1x2x8x8 --target=sm_90", "takes two batch axes"),
    ],
)
def test_objections(tilewright, line, objection):
    assert objection in tilewright.error("explain", *shlex.split(line), "--solver=cute")


@pytest.mark.parametrize("solver", ["cute:sm=80", "cute:tile_n=256"])
def test_sizes_and_batches_never_reach_the_source(tilewright, solver):
    small = source(tilewright, "'a @ b.T' a=f16:9x16 b=f16:24x16", solver)
    assert small == source(tilewright, "'a @ b.mT' a=f16:3x4000x512 b=f16:3x1000x512", solver)


@pytest.mark.parametrize(
    ("columns", "ways"),
    [(136, ["PACKED", "STAGED", "STAGED"]), (132, ["PACKED"] * 3), (131, ["SCATTERED"] * 3)],
)
def test_how_the_epilogue_reaches_its_tensors(tilewright, columns, ways):
    line = f"'x @ w.T + b + r' x=f16:64x64 w=f16:{columns}x64 b=f16:{columns} r=f16:64x{columns}"
    assert re.findall(r" X\(\d+, f16, (\w+)\)", source(tilewright, line, "cute:sm=90")) == ways


def test_doctor_names_the_version(tilewright):
    assert re.search(r"CUTLASS: \d+\.\d+\.\d+, in ", tilewright("doctor"))


def test_missing_headers_say_how_to_get_them(tilewright, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CUTLASS_DIR", str(tmp_path))
    message = tilewright.error("emit", "--compile", *SMALL, "--target=sm_90", "--solver=cute", status=1)
    for text in (message, tilewright("doctor")):
        assert "pip install nvidia-cutlass" in text
        assert str(tmp_path) in text


def test_headers_are_found_in_the_active_environment(tilewright, tmp_path, monkeypatch):
    wheel = tmp_path / "lib/python3.11/site-packages/cutlass_library"
    wheel.mkdir(parents=True)
    (wheel / "source").symlink_to(os.environ["TILEWRIGHT_CUTLASS_DIR"])
    monkeypatch.delenv("TILEWRIGHT_CUTLASS_DIR")
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path))
    assert f"in {wheel}/source/include" in tilewright("doctor")


@pytest.mark.heavy
@pytest.mark.parametrize(
    "line",
    [
        "'x * (a @ b) + x * c' x=2.0 a=f16:4096x4096 b=f16:4096x4096 c=f16:4096x4096 --target=sm_90",
        "'gelu(a.T @ b.T + v)' a=bf16:512x512 b=bf16:511x512 v=bf16:511 --target=sm_90",
        "'relu(a @ b + v)' a=f16:512x512 b=f16:512x512 v=f16:512 --target=sm_86",
        "'a @ b' a=f32:512x512 b=f32:512x512 --target=sm_80",
    ],
    ids=["wide", "narrow", "sm_80", "f32"],
)
def test_each_configuration_compiles_well(tilewright, line):
    done = tilewright.start("emit", "--compile", *shlex.split(line), "--solver=cute", timeout=600)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"(\d+) bytes spill stores", done.stdout) == ["0"], done.stdout
    assert not re.search("serialized|ignored|warning", done.stdout), done.stdout


@pytest.mark.heavy
def test_the_pictures_show_the_present_layouts(tmp_path):
    subprocess.run([sys.executable, PICTURES / "draw.py", "--output", tmp_path], check=True)
    drawn = {path.name: path.read_text() for path in tmp_path.glob("*.svg")}
    assert drawn == {path.name: path.read_text() for path in PICTURES.glob("*.svg")}
    assert set(re.findall(r"cute/(\S+\.svg)", MANUAL.read_text())) == set(drawn)


def test_the_manual_quotes_the_kernels():
    kernels = "".join(path.read_text() for path in (ROOT / "src/backends/cuda/kernels").glob("cute_*.cuh"))
    quotes = re.findall(r"```cpp\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert quotes
    assert [line for line in "".join(quotes).splitlines() if line.strip() not in kernels] == []
