"""One call of each kernel under NVIDIA's compute-sanitizer, on machines where that works."""

import os
import shlex
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.gpu

COMMAND = os.environ.get("TILEWRIGHT_COMMAND", "build/tilewright")
WEIGHTS = "'x @ dequant(unpack_i4(q), s).T' x=f16:5x1280 q=u8:200x640:const s=f16:200x10:const"
CALLS = [
    "'x @ w.T + b + r' x=f16:300x200 w=f16:264x200 b=f16:264 r=f16:300x264 --solver=wgmma:cluster=2",
    "'x @ w + r' x=bf16:131x77 w=bf16:77x203 r=bf16:131x203 --solver=wgmma:split=0",
    "'x @ w.T + b' x=f16:5x2056 w=f16:201x2056 b=f16:201 --solver=wgmma:split=3",
    "'dequant(x, r) @ dequant(w, s).T' x=i8:70x512 r=f32:70x4 w=i8:256x512 s=f32:2x4 --solver=wgmma",
    "'unpack_i4(a) @ unpack_u4(b).T' a=u8:270x144 b=u8:130x144 --solver=wgmma",
    "'conv2d(x, w, stride=2, padding=3)' x=f16:2x3x21x23 w=f16:40x3x7x7 --solver=wgmma",
    "'conv2d(x, w, stride=2, padding=3)' x=f16:2x3x21x23 w=f16:40x3x7x7 --solver=stem",
    "'conv2d(x, w, padding=1, groups=24)' x=f16:2x24x9x11:nhwc w=f16:24x1x3x3 --solver=direct",
    "'x @ w.T' x=f32:33x5003 w=f32:35x5003 --solver=split",
    "'x.T @ w' x=f64:77x131 w=f64:77x67 --solver=mma",
    "'x @ w.T' x=f16:131x77 w=f16:67x77 --solver=mma:generation=75",
    f"{WEIGHTS} --solver=wgmma",
    f"{WEIGHTS} --solver=mma",
    "'layer_norm(t[i], w).T' t=f16:50x1032 i=i32:37 w=f16:1032",
    "'softmax(x, 0)' x=f32:9001x20",
]


def sanitize(call):
    """Asking the driver for a context that the caller may not have is no fault."""
    command = [
        "compute-sanitizer",
        "--error-exitcode=3",
        "--report-api-errors=no",
        COMMAND,
        "run",
        *shlex.split(call),
        "--device=cuda",
        "--check",
    ]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


if shutil.which("compute-sanitizer") and "not supported" not in sanitize("'x + 1' x=f32:1").stdout:

    @pytest.mark.parametrize("call", CALLS)
    def test_no_access_is_out_of_bounds(call):
        done = sanitize(call)
        assert done.returncode == 0 and "0 errors" in done.stdout, done.stdout + done.stderr
