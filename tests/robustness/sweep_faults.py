"""Fails the command's Nth allocation, file call, thread start or compile, for every N.

`make test-robustness` names this file to pytest, with a build in which AddressSanitizer finds leaks too.
"""

import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

BUILT = Path(os.environ.get("TILEWRIGHT_COMMAND", "build/tilewright")).resolve().parent / "tests/robustness"
CAUSES = {
    "memory": ("memory", "cannot allocate"),
    "file": ("Input/output error",),
    "compile": ("NVRTC", "memory"),
}
OLD_CHOICES = "tilewright choices 1\n# mine\npinned | a card, 9 cores | auto | - | own | 1.0 | 'x' x=f32:1\n"


def start(arguments, fault=""):
    settings = {"TEST_FAULT": fault, "TILEWRIGHT_NVRTC_DIR": BUILT, "TILEWRIGHT_CACHE_DIR": "cache"}
    command = [BUILT / "failing_command", *arguments]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=60)


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def restore(contents):
    shutil.rmtree("cache", ignore_errors=True)
    now = files()
    for name in now.keys() - contents.keys():
        os.remove(name)
    for name, data in contents.items() - now.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)
        os.chmod(name, 0o640)
        os.utime(name, (0, 0))


def each_failure(arguments, fault):
    """Yields each run, from the same files. One that fails must say why, and must not blame good input."""
    kind, before = fault.rstrip("+"), files()
    for nth in itertools.count():
        restore(before)
        setting = f"{kind}:{nth}{fault[len(kind) :]}"
        done = start(arguments, setting)
        if not done.stderr.startswith("struck "):
            assert nth > 0 and done.returncode == 0, done.stderr
            return
        print(f"TEST_FAULT={setting}: {done.returncode}, {done.stderr}")  # pytest shows it on a failure
        assert "Sanitizer" not in done.stderr
        assert done.returncode in ((0, 1, 2) if kind == "file" else (0, 1))
        assert done.returncode == 0 or any(cause in done.stderr for cause in CAUSES[kind])
        yield done


def check_all_or_nothing(arguments, fault, may_be_lost=False):
    """Success gives what a run with no fault does. After a failure each file is the old one or the new."""
    restore(before := files())
    clean, after = start(arguments), files()
    assert clean.returncode == 0, clean.stderr
    restore(before)
    for done in each_failure(arguments, fault):
        now = files()
        for name in now.keys() | before.keys():
            assert now.get(name) in (before.get(name), after.get(name)), name
        if done.returncode == 0:
            assert may_be_lost or (now, done.stdout) == (after, clean.stdout)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.arange(60, dtype="f").reshape(5, 12) % 7)
    header = json.dumps({"w": {"dtype": "U8", "shape": [8, 6], "data_offsets": [0, 48]}}).encode()
    Path("w.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(range(48)))
    Path("y.npy").write_text("the old result")


PROGRAMS = {
    "layer": ["relu(x @ (w * 2).T + b)", "x=x.npy", "w=f32:40x12:const", "b=0.5"],
    "quantised": ["x @ dequant(unpack_i4(q), s).T", "x=x.npy", "q=w.safetensors:w:const", "s=f32:8x2"],
    "convolution": ["conv2d(x, w, padding='same')[:, ::2]", "x=f32:1x4x5x5:nhwc", "w=f32:6x4x3x3:const"],
    "reduction": ["softmax(cat((t[i], t.reshape(-1, 12))))", "t=x.npy", "i=i32:3"],
    "grouped": ["grouped_matmul(x, w, offsets)", "x=x.npy", "w=f32:2x12x4", "offsets=i32:2"],
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_memory_in_each_kind_of_program(name):
    check_all_or_nothing(["run", *PROGRAMS[name], "--solver=own", "-o", "y.npy"], "memory")


def test_memory_in_a_product_that_is_reduced():
    inputs = ["x=f32:13x8", "w=f32:9x8:const"]
    check_all_or_nothing(["run", "softmax(x @ w.T)", *inputs, "--solver=banded", "-o", "y.npy"], "memory")


@pytest.mark.parametrize("fault", ["memory", "memory+", "file", "file+"])
def test_checking_and_writing_several_files(fault):
    arguments = [
        "run",
        "x + 1, w",
        "x=x.npy",
        "w=w.safetensors",
        "--check",
        "-o",
        "y.npy",
        "-o",
        "z.safetensors",
    ]
    check_all_or_nothing(arguments, fault)


@pytest.mark.parametrize("fault", ["memory", "file"])
def test_explaining_a_workload_for_a_gpu(fault):
    Path("calls.txt").write_text("'gelu(x @ w)' x=f16:64x64 w=f16:64x8..9 --solver own # a label\n")
    check_all_or_nothing(["explain", "calls.txt", "--target=sm_90", "--json"], fault)


@pytest.mark.parametrize("fault", ["memory", "file"])
def test_a_trace_is_whole_or_absent(fault):
    before = files()
    for done in each_failure(["run", "x + 1", "x=x.npy", "--profile", "--trace=trace.json"], fault):
        made = {name: data for name, data in files().items() if name not in before}
        if made or done.returncode == 0:
            assert json.loads(made.pop("trace.json"))["traceEvents"][-1]["ph"] == "X" and not made


@pytest.mark.parametrize("fault", ["thread", "thread+"])
def test_threads_that_do_not_start_are_not_needed(fault, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_THREADS", "4")
    arguments = ["run", "a @ a", "a=f32:256x256", "--solver=packed:threads=4", "-o", "y.npy"]
    assert start(arguments).returncode == 0
    expected = files()
    assert [(done.returncode, files()) for done in each_failure(arguments, fault)] == [(0, expected)] * 3


BUILD = ["cache", "build", "relu(x @ x) + 1, x * 2", "x=f16:64x64", "--target=sm_90", "--solver=general,own"]


@pytest.mark.parametrize("fault", ["memory", "file", "file+", "compile"])
def test_filling_the_cache(fault):
    check_all_or_nothing(BUILD, fault, may_be_lost=fault != "compile")


def test_another_type_precision_or_compiler_is_a_miss(monkeypatch):
    def compiles(dtype="f32", *options):
        arguments = [
            "cache",
            "build",
            "x @ x",
            f"x={dtype}:64x64",
            "--target=sm_80",
            "--solver=mma",
            "--json",
        ]
        return json.loads(start([*arguments, *options]).stdout)["compiled"] > 0

    assert [compiles(), compiles(), compiles("f16"), compiles("f32", "--math=tf32")] == [
        True,
        False,
        True,
        True,
    ]
    monkeypatch.setenv("TEST_OLDER_NVRTC", "1")
    assert compiles()


@pytest.mark.parametrize("fault", ["memory", "file"])
@pytest.mark.parametrize("action", ["list", "verify", "clear"])
def test_looking_after_the_cache(action, fault):
    assert start(BUILD).returncode == 0
    check_all_or_nothing(["cache", action], fault)


@pytest.mark.parametrize("fault", ["memory", "file"])
def test_an_entry_that_cannot_be_read_is_compiled_again(fault):
    assert start(BUILD).returncode == 0
    check_all_or_nothing(["emit", *BUILD[2:], "--compile"], fault)


@pytest.mark.parametrize("fault", ["memory", "file", "file+"])
def test_tuning_never_loses_a_saved_choice(fault):
    Path("real.txt").write_text(OLD_CHOICES)
    Path("real.txt").chmod(0o640)
    Path("link.txt").symlink_to("real.txt")
    arguments = [
        "tune",
        "x @ x.T",
        "x=x.npy",
        "--choices=link.txt",
        "--min-us=0",
        "--seconds=1e-9",
        "--solver=own",
    ]
    for done in each_failure(arguments, fault):
        assert Path("link.txt").is_symlink() and Path("real.txt").stat().st_mode & 0o777 == 0o640
        assert not list(Path().glob("*.txt.??????"))
        saved = Path("real.txt").read_text()
        added = saved.removeprefix(OLD_CHOICES)
        assert saved.startswith(OLD_CHOICES) and (added or done.returncode)
        assert not added or added.endswith("| 'x@x.T' x=f32:5x12 out=f32:5x5\n")
