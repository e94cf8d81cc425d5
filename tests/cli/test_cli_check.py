"""--check passes honest rounding, and fails what is not."""

import json
from pathlib import Path

import numpy as np
import pytest

TUNED = ["--solver", "cpu.packed,own"]  # sums in f32, and in another order than the reference


@pytest.mark.parametrize(
    "call",
    [
        "a @ b | a=f32:40x3000 b=f32:3000x40",
        "gelu(x @ w.T + b) | x=f32:33x257 w=f32:65x257:const b=f32:65:const",
        "f32(bf16(a @ b)) @ c | a=f32:48x512 b=f32:512x512 c=f32:512x48",
        "f16(a @ b) | a=f32:64x512 b=f32:512x64",
        "a @ b | a=i8:20x300 b=i8:300x20",
        "log(a @ b), exp(a @ b * 50) | a=f32:20x64 b=f32:64x20",
        "x @ dequant(unpack_i4(q), s).T | x=bf16:5x512 q=u8:70x256:const s=bf16:70x4:const",
        "gelu(x @ dequant(q, s, z)) | x=f16:33x256 q=u8:256x40 s=f32:2x40:const z=u8:2x40",
        "dequant(a, s) @ dequant(b, t) | a=i8:20x300 s=f32:20x1 b=i8:300x20 t=0.01",
        "relu(conv2d(x, w, b, padding='same')) | x=f32:2x70x9x8:nhwc w=f32:20x70x3x3:const b=f32:20",
        "conv1d(x, dequant(q, s), stride=2, groups=2) | x=bf16:2x16x33 q=i8:6x8x5 s=f32:6x1x1",
        "a @ b | a=f32:0x8 b=f32:8x8",
    ],
)
def test_rounding_passes(tilewright, call):
    program, inputs = call.split(" | ")
    assert tilewright.json("run", program, *inputs.split(), "--check", *TUNED)["passed"]


@pytest.mark.parametrize("program", ["sin(a @ b * 1000)", "i32(round(a @ b * 1000))", "a @ b - a @ (b * s)"])
def test_rounding_that_the_program_magnifies_passes(tilewright, program):
    inputs = ["a=f32:64x500", "b=f32:500x64", *(["s=1.00001"] if "* s" in program else [])]
    [result] = tilewright.json("run", program, *inputs, "--check", *TUNED)["results"]
    assert result["check"]["passed"]
    assert result["check"]["outside"] > 0


@pytest.fixture
def overflowing(tilewright):
    """One row's sum overflows f32 on its way to zero. The reference sums in f64, and gives the zero."""
    a = np.ones((32, 64), "f4")
    a[5] = [3e38] * 32 + [-3e38] * 32
    np.save("a.npy", a)
    np.save("b.npy", np.ones((64, 32), "f4"))
    return ["a=a.npy", "b=b.npy", "--check", *TUNED]


def test_a_misplaced_infinity_fails_and_writes_nothing(tilewright, overflowing):
    Path("y.npy").write_text("precious")
    message = tilewright.error("run", "a @ b", *overflowing, "-o", "y.npy", status=1)
    assert "check failed in 32 of 1024 elements: out[5, 0] is inf, but the reference gives 0" in message
    assert Path("y.npy").read_text() == "precious"


@pytest.mark.parametrize("command", ["run", "bench"])
@pytest.mark.parametrize("program", ["where(a @ b == inf, 1.001, 1.0)", "i32(a @ b == inf)"])
def test_a_small_finite_error_fails(tilewright, overflowing, command, program):
    done = tilewright.start(command, f"a, {program}", *overflowing, "--json")
    assert done.returncode == 1
    assert "out1[5, 0]" in done.stderr
    report = json.loads(done.stdout)
    assert not report["passed"]
    assert [result["check"]["outside"] for result in report["results"]] == [0, 32]
