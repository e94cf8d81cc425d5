"""Planning for an Intel GPU needs no driver, and running without one fails with one clear message."""

import ctypes.util

import pytest

ON_ARC = ["--target", "xe_hpg"]


@pytest.fixture(autouse=True)
def no_driver(monkeypatch, tmp_path):
    monkeypatch.setenv("TILEWRIGHT_OPENCL", str(tmp_path / "absent.so"))


def test_a_missing_library_is_named_with_the_remedy(tilewright):
    (message,) = tilewright.error("run", "x + 1", "x=f32:2", "--device=opencl", status=1).splitlines()
    assert "no OpenCL driver" in message
    assert "absent.so" in message
    assert "intel-opencl-icd" in message
    assert message.removeprefix("tilewright: ") in tilewright("doctor")


def test_another_library_is_refused(tilewright, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_OPENCL", ctypes.util.find_library("m"))
    assert "lacks clGetPlatformIDs" in tilewright.error("run", "x", "x=f32:2", "--device=opencl", status=1)


@pytest.mark.parametrize(
    ("call", "solver"),
    [
        ("gelu(a@b) a=f16:2048x2048 b=f16:2048x2048", "opencl.tiled"),
        ("conv2d(x,w) x=f32:8x64x56x56 w=f32:64x64x3x3", "opencl.tiled"),
        ("conv2d(x,w,groups=64) x=f32:8x64x56x56 w=f32:64x1x3x3", "opencl.direct"),
        ("softmax(x) x=f32:512x512", "opencl.reduce"),
        ("t[i]*2 t=bf16:100x64 i=i32:30", "opencl.elementwise"),
    ],
)
def test_each_kind_of_work_is_one_kernel(tilewright, call, solver):
    assert [k["solver"] for k in tilewright.json("explain", *call.split(), *ON_ARC)["kernels"]] == [solver]


def test_f64_is_refused_with_the_reason(tilewright):
    message = tilewright.error("explain", "f64(a @ a)", "a=f32:8x8", *ON_ARC)
    assert "this device has no f64" in message


def test_source_holds_no_name_or_size_of_the_user(tilewright):
    text = "relu(secret @ secret + boost)"
    sources = [tilewright("emit", text, f"secret=f32:{n}x{n}", "boost=2", *ON_ARC) for n in (4001, 4099)]
    assert "kernel " in sources[0]
    assert not any(word in sources[0].partition("#define")[2] for word in ("secret", "boost", "4001"))
    assert sources[0].partition("#define")[2] == sources[1].partition("#define")[2]


def test_compiling_needs_the_device(tilewright):
    message = tilewright.error("cache", "build", "x + 1", "x=f32:2", *ON_ARC, status=1)
    assert "--device opencl" in message
