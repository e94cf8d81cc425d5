"""The kernel cache saves compiles, and no fault in it fails a call."""

import json
import os
import subprocess
import sys

import pytest

SCRIPT = """
import json, resource, signal, sys, numpy, tilewright
if "full" in sys.argv:
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
program, size, target = sys.argv[1], int(sys.argv[2]), sys.argv[3]
assert "registers" in tilewright.compile(program).compiler_report(numpy.ones(size, "f"), target=target)
print(json.dumps(tilewright.stats()))
"""


def start(cache, *flags, program="x + 1", size=64, target="sm_90"):
    command = [sys.executable, "-c", SCRIPT, program, str(size), target, *flags]
    environment = os.environ | {"TILEWRIGHT_CACHE_DIR": str(cache)}
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=environment)


def compiles_of(process):
    output, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    stats = json.loads(output)
    assert stats["compiles"] + stats["cache_hits"] == 1
    return stats["compiles"]


def compiles(*arguments, **options):
    return compiles_of(start(*arguments, **options))


def entries(cache):
    return sorted((cache / "kernels").iterdir())


def test_another_process_and_another_size_compile_nothing(tmp_path):
    cache = tmp_path / "not" / "made yet"
    assert [compiles(cache), compiles(cache), compiles(cache, size=4096)] == [1, 0, 0]
    assert cache.stat().st_mode & 0o077 == 0


def test_another_epilogue_or_card_is_a_miss(tmp_path):
    counts = [compiles(tmp_path), compiles(tmp_path, program="x + 2"), compiles(tmp_path, target="sm_80")]
    assert counts == [1, 1, 1]


@pytest.mark.parametrize(
    "spoil",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:99] + b"\xa5" + data[100:]],
    ids=["emptied", "halved", "one byte"],
)
def test_a_damaged_entry_is_replaced(tmp_path, spoil):
    compiles(tmp_path)
    [entry] = entries(tmp_path)
    entry.write_bytes(spoil(entry.read_bytes()))
    assert [compiles(tmp_path), compiles(tmp_path)] == [1, 0]


def test_an_entry_under_another_name_is_a_miss(tmp_path):
    compiles(tmp_path)
    compiles(tmp_path, program="x + 2")
    first, second = entries(tmp_path)
    data = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(data)
    assert compiles(tmp_path) == 1


def test_a_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert compiles(tmp_path / "file" / "cache") == 1


def test_a_full_disk_leaves_nothing_behind(tmp_path):
    assert compiles(tmp_path, "full") == 1
    assert entries(tmp_path) == []


def test_processes_that_fill_it_together(tmp_path):
    assert sum(compiles_of(process) for process in [start(tmp_path) for _ in range(6)]) >= 1
    assert len(entries(tmp_path)) == 1
    assert compiles(tmp_path) == 0
