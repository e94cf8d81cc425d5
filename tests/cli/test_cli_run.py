"""What `run` computes, prints and writes, and what it leaves alone when it fails."""

import math
import os
import resource
from pathlib import Path

import numpy as np
import pytest


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_a_layer_from_files(tilewright, safetensors):
    rng = np.random.default_rng(0)
    x, w, b = (rng.normal(size=shape).astype("f4") for shape in [(19, 40), (33, 40), 33])
    np.save("x.npy", x)
    np.save("b.npy", b)
    safetensors.numpy.save_file({"w": w, "other": x}, "m.safetensors")
    inputs = ["b=b.npy", "s=0.5", "x=x.npy", "w=m.safetensors:w:const"]
    text = tilewright("run", "gelu(x @ w.T + b) * s", *inputs, "-o", "y.npy", "--check")
    assert "out: f32 19x33 -> y.npy\n" in text
    assert "check: out passed" in text
    h = x.astype("f8") @ w.T + b
    np.testing.assert_allclose(np.load("y.npy"), h / 4 * (1 + np.vectorize(math.erf)(h / 2**0.5)), atol=2e-5)


def test_the_reference_is_never_silent(tilewright):
    call = ["run", "a @ a", "a=f32:4x4", "--solver=reference"]
    assert "the plain, slow reference solver ran" in tilewright(*call)
    report = tilewright.json(*call)
    assert (report["solver"], report["fallback"]) == ("reference", True)


def test_a_preview_shows_the_corners(tilewright):
    np.save("x.npy", np.arange(10_000).reshape(100, 100))
    heading, *rows = tilewright("run", "x", "x=x.npy").splitlines()[:8]
    assert heading == "out: i64 100x100"
    assert rows[0].split() == ["0", "1", "2", "...", "97", "98", "99"]
    assert rows[6].split() == ["9900", "9901", "9902", "...", "9997", "9998", "9999"]


def test_json_keeps_the_user_s_text(tilewright):
    program, path = 'x, x > 0 # "é"\t\\ %s\n', 'a "b"\\\n重 %d.safetensors'
    report = tilewright.json("run", program, "x=f16:2x0", "-o", path)
    assert report["program"] == program
    assert report["results"] == [
        {"name": "out0", "type": "f16", "shape": [2, 0], "file": path},
        {"name": "out1", "type": "bool", "shape": [2, 0], "file": path},
    ]
    assert list(folder()) == [path]


def test_an_output_may_be_an_input(tilewright):
    np.save("x.npy", np.array([[1.0, 2], [3, 4]]))
    tilewright("run", "x @ x", "x=x.npy", "-o", "x.npy")
    assert np.load("x.npy").tolist() == [[7, 10], [15, 22]]


def test_a_replaced_file_keeps_its_mode_and_its_links(tilewright):
    Path("real.npy").touch(0o640)
    Path("link.npy").symlink_to("real.npy")
    tilewright.start("run", "1, 2", "-o", "link.npy", "-o", "new.npy", umask=0o002, check=True)
    assert Path("link.npy").is_symlink()
    assert np.load("real.npy") == 1
    assert [os.stat(name).st_mode & 0o777 for name in ["real.npy", "new.npy"]] == [0o640, 0o664]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bf16(x)", "-o", "x.npy"], ".npy has no bf16: cast the result with f32(...)"),
        (["x, f8e4m3(x)", "-o", "x.npy", "-o", "y.npy"], "cannot write y.npy: .npy has no f8e4m3"),
        (["x, x", "-o", "x.npy"], "the program has 2 results"),
        (["x", "-o", "x.npy", "-o", "y.npy"], "-o is given 2 times, but the program has 1 result"),
        (["x, x", "-o", "y.npy", "-o", "./y.npy"], "names that file twice"),
        (["x, x", "-o", "x.npy", "-o", "y.txt"], "must end in .npy or .safetensors"),
        (["x, x", "-o", "x.npy", "-o", "absent/y.npy"], "absent/y.npy: its directory does not exist"),
        (["x, x", "-o", "x.npy", "-o", "folder.npy"], "folder.npy: it is a directory"),
        (["x, x", "-o", "x.npy", "-o", "pipe.npy"], "pipe.npy: it is not a plain file"),
        (["x +", "-o", "x.npy"], "^"),
    ],
)
def test_bad_outputs_are_refused_before_any_work(tilewright, arguments, message):
    np.save("x.npy", np.ones(3))
    os.mkdir("folder.npy")
    os.mkfifo("pipe.npy")
    before = folder()
    too_large_to_load = "x=f32:1000000x1000000"
    assert message in tilewright.error("run", *arguments, too_large_to_load)
    assert folder() == before


def test_a_write_that_fails_changes_no_file(tilewright):
    np.save("x.npy", np.ones(10_000))
    np.save("small.npy", np.ones(1))
    before = folder()
    message = tilewright.error(
        *["run", "x[0] + 1, x + 1", "x=x.npy", "-o", "small.npy", "-o", "x.npy"],
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert "cannot write x.npy: File too large" in message
    assert folder() == before


@pytest.mark.parametrize("command", [["run", "x + 1", "x=x.npy", "-o", "x.npy"], ["doctor"], ["--help"]])
def test_lost_output_is_a_failure(tilewright, command):
    np.save("x.npy", np.ones(3))
    before = folder()
    reader, writer = os.pipe()
    os.close(reader)
    assert "standard output: Broken pipe" in tilewright.error(*command, status=1, stdout=writer)
    os.close(writer)
    assert "standard output" in tilewright.error(*command, status=1, preexec_fn=lambda: os.close(1))
    assert folder() == before


def test_a_missing_device_is_a_failure_and_not_bad_input(tilewright):
    assert "cuda" in tilewright.error("run", "x", "x=f32:2", "--device=cuda:999", status=1).lower()


def test_a_channels_last_result_is_saved_row_major(tilewright):
    x = np.arange(2 * 3 * 4 * 5, dtype="f4").reshape(2, 3, 4, 5)
    np.save("x.npy", x)
    np.save("w.npy", np.ones((3, 1, 2, 1), "f4"))
    tilewright("run", "conv2d(x, w, groups=3)", "x=x.npy:nhwc", "w=w.npy", "-o", "y.npy", "--check")
    assert np.array_equal(np.load("y.npy"), x[:, :, 1:] + x[:, :, :-1])
