"""What docs/limits.md says of files, growth and names. tests/c/test_limits.c has the limits of programs."""

import csv
import io
import json
import os
import re
import resource
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

TERABYTE = 1 << 40


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (3, 3))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))


def write(name, start, size=0):
    """The rest of `size` is a hole, and takes no space."""
    with open(name, "wb") as file:
        file.write(start)
        file.truncate(max(size, len(start)))
    return name


def npy(shape, size=0):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".encode()
    return "x=" + write("x.npy", b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header, size)


def safetensors(header, size=0):
    return "x=" + write("x.safetensors", len(header).to_bytes(8, "little") + header.encode(), size)


REFUSALS = {
    "limit is 1048576": lambda: ["x", "x=" + write("x.npy", b"\x93NUMPY\2\0\xff\xff\xff\x7f", TERABYTE)],
    "limit is 100000008": lambda: ["x", "x=" + write("x.safetensors", b"\0\0\0\0\1\0\0\0{", TERABYTE)],
    "damaged at byte": lambda: ["x", safetensors('{"__metadata__":' + "[" * 1_000_000)],
    "limit is 2^48": lambda: ["x", npy((2**25, 2**24), TERABYTE)],
    "has 9 axes": lambda: ["x", npy((1,) * 9, 4096)],
    "truncated": lambda: ["x", npy((2**20, 2**20))],
    "too large": lambda: ["x[:, None] * x", "x=f32:33554432"],
    "longer than 65536 bytes": lambda: ["x" + "+x" * 50_000, "x=f32:1"],
    "over 16 MiB": lambda: [write("w.txt", b"#" * ((16 << 20) + 1))],
    "over 65536 lines": lambda: [write("w.txt", b"x\n" * (8 << 20))],
    "is not text": lambda: [write("w.txt", b"x x=1\n", TERABYTE)],
    "over 2^20 steps": lambda: ["x", "x=f32:0..1048576"],
    "over 2^20 calls": lambda: [write("w.txt", b"x x=f32:1..1048576\n" * 2)],
    "up to 64 MiB": lambda: ["x", "x=f32:1", "--choices", write("c.txt", b"", TERABYTE)],
    "limit is 32": lambda: ["x", "x=f32:1", *["--solver=own"] * 33],
    "2^31 - 1": lambda: ["conv1d(x, x, padding=2147483648)", "x=f32:1x1x1"],
}


@pytest.mark.parametrize("words", REFUSALS)
def test_input_past_a_limit_is_refused_at_once(tilewright, words):
    assert words in tilewright.error("run", *REFUSALS[words](), preexec_fn=cap)


def test_a_tensor_too_large_for_memory_is_a_failure_but_can_be_explained(tilewright):
    arguments = ["x + 1", npy((2**18, 2**19), TERABYTE)]
    assert "out of memory" in tilewright.error("run", *arguments, status=1, preexec_fn=cap)
    assert tilewright.start("explain", *arguments, preexec_fn=cap).returncode == 0


def test_a_huge_cache_entry_is_not_read(tilewright, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", ".")
    os.mkdir("kernels")
    os.chmod(write("kernels/" + "0" * 32, b"", TERABYTE), 0o600)
    assert "1 damaged" in tilewright.error("cache", "verify", status=1, preexec_fn=cap)


def many_tensors(count):
    entries = {f"t{i}": {"dtype": "U8", "shape": [1], "data_offsets": [i, i + 1]} for i in range(count)}
    return ["run", "x", safetensors(json.dumps(entries), 100 * count) + ":t0"]


GROWING = {
    "program": lambda n: ["run", "x" + " + x" * (800 * n), "x=f32:4x4"],
    "npy": lambda n: ["run", "x[-1]", npy((n << 20,), (4 * n << 20) + 4096)],
    "safetensors": lambda n: many_tensors(5000 * n),
    "workload": lambda n: ["explain", write("w.txt", b"'x + 1' x=f32:4\n" * 500 * n)],
    "shapes": lambda n: ["explain", "a @ b", f"a=f32:1..{300 * n}x8", "b=f32:8x8"],
}


def seconds_of(tilewright, arguments):
    process = tilewright.spawn(*arguments, stdout=subprocess.DEVNULL, preexec_fn=cap)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize("name", GROWING)
def test_ten_times_the_input_takes_about_ten_times_as_long_and_fits_the_cap(tilewright, name):
    """A square would be a hundred times. Processor time is noisy, so a poor ratio is measured again."""
    pairs = ([seconds_of(tilewright, GROWING[name](scale)) for scale in (1, 10)] for _ in range(5))
    assert any(larger < 20 * usual for usual, larger in pairs)


NAMES = ["a b", "it's", '"; rm x; "', "$(id) `id`", "=1+1", "*/ #define\n\\", "<é&>", "caf\udce9"]


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_a_file_s_name_stays_text(tilewright, name):
    path = name.replace("/", "") + ".npy"
    with open(path, "wb") as file:
        np.save(file, np.ones((8, 8), "f2"))
    call = ["x @ x + b # it's", f"x={path}"]
    plain = ["x @ x + b", "x=f16:8x8"]
    for target in ("sm_90", "xe_hpg"):
        assert len({tilewright("emit", *words, "b=1", "--target", target) for words in (call, plain)}) == 1

    def trace_of(words):
        tilewright("run", *words, "b=1", "--trace=t.json")
        return re.sub(r'"(ts|dur)": [-\d.]+', "", Path("t.json").read_text())

    assert trace_of(call) == trace_of(plain)
    with open("out", "wb") as out:
        assert tilewright.start("explain", *call, "b=f16:1..1", "--json", stdout=out).returncode == 0
    (report,) = json.loads(Path("out").read_bytes().decode("utf-8"))["calls"]
    assert shlex.split(report["label"]) == [*(word.replace("\udce9", "\ufffd") for word in call), "b=f16:1"]


def test_a_file_s_name_stays_in_its_cell(tilewright):
    path = '",=1+1\n@a.npy'
    np.save(path, np.ones(1, "f"))
    (row,) = csv.DictReader(io.StringIO(tilewright("bench", "x", f"x={path}", "--csv")))
    assert (shlex.split(row["label"]), row["result"]) == (["x", f"x={path}"], "correct")


def test_the_log_is_an_argument_list(tilewright, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_LOG", "1")
    call = ["conv1d(x, x, padding='same') # '; rm x; '", "x=f32:1x1x3"]
    assert shlex.split(tilewright.start("run", *call).stderr, comments=True) == ["tilewright:", *call]
