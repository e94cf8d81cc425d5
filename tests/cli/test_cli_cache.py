"""cache, and strict mode. These need NVRTC, but no GPU."""

import os
import shutil
import time
from pathlib import Path

import pytest

SWEEP = ["x @ w.T", "x=f16:1..8192x16", "w=f16:64x16:const"]
DAY = 24 * 3600


def small(function):
    return [f"{function}(x)", "x=f32:64", "--target=sm_90"]


@pytest.fixture(autouse=True)
def kernels(tmp_path, monkeypatch):
    """The folder of entries, in a cache of the test's own."""
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "kernels"


def make_old(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)


@pytest.fixture
def entries(tilewright, kernels):
    """Three entries, last used 3, 2 and 1 days ago."""
    found = {}
    for days, function in [(3, "relu"), (2, "exp"), (1, "abs")]:
        assert tilewright.json("cache", "build", *small(function)) == {"compiled": 1, "shapes": 1}
        [found[function]] = set(kernels.iterdir()) - set(found.values())
        make_old(found[function], days)
    return found


def test_list(tilewright, entries):
    listed = tilewright.json("cache", "list")["entries"]
    assert [Path(entry["file"]) for entry in listed] == list(entries.values())[::-1]
    assert listed[0]["architecture"] == "sm_90"
    assert f"#define KERNEL {listed[0]['kernel']}\n" in tilewright("emit", *small("abs"))
    assert listed[0]["bytes"] == entries["abs"].stat().st_size
    assert listed[0]["used_s"] == pytest.approx(time.time() - DAY, abs=600)
    assert tilewright("cache", "list").count(f"sm_90   {listed[0]['kernel']}\n") == 3


def test_an_absent_cache_is_empty(tilewright, kernels):
    assert tilewright.json("cache", "list")["entries"] == []
    assert tilewright.json("cache", "verify")["sound"] == 0
    assert tilewright.json("cache", "clear")["removed"] == 0
    assert not kernels.parent.exists()


def test_verify_names_damaged_entries_and_a_build_mends_them(tilewright, entries):
    assert "3 sound and 0 damaged" in tilewright("cache", "verify")
    entries["relu"].write_bytes(b"")
    entries["exp"].write_bytes(b"?" + entries["exp"].read_bytes()[1:])
    for form in [[], ["--json"]]:
        done = tilewright.start("cache", "verify", *form)
        assert done.returncode == 1
        assert [path.name in done.stdout for path in entries.values()] == [True, True, False]
    for function in entries:
        tilewright("cache", "build", *small(function))
    assert tilewright.json("cache", "verify")["sound"] == 3


def test_prune_removes_the_least_recently_used(tilewright, entries, kernels):
    tilewright("emit", *small("relu"), "--compile")  # a use
    tilewright("cache", "verify")  # no use
    stale, young = (kernels / f"{'0' * 32}.{suffix}" for suffix in ["stale1", "young1"])
    stale.touch()
    young.touch()
    make_old(stale, 1)
    size = entries["relu"].stat().st_size + entries["abs"].stat().st_size
    assert tilewright.json("cache", "prune", f"--max-size={size / 1024}K")["removed"] == 2
    assert set(kernels.iterdir()) == {entries["relu"], entries["abs"], young}


@pytest.mark.parametrize("action", [["clear"], ["prune", "--max-size=0"]])
def test_only_the_cache_s_own_files_are_removed(tilewright, entries, kernels, action):
    others = [kernels.parent / "choices.txt", kernels / "notes.txt", kernels / f"{'a' * 32}.txt"]
    for path in others:
        path.write_text("precious")
        make_old(path, 9)
    others += [kernels / ("b" * 32), kernels / ("c" * 32)]
    others[-1].mkdir()
    others[-2].symlink_to(others[0])
    assert "removed 3 files" in tilewright("cache", *action)
    assert set(kernels.parent.rglob("*")) == {kernels, *others}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "cache needs an action"),
        (["empty"], "unknown command 'cache empty'"),
        (["prune"], "needs a size"),
        *[(["prune", f"--max-size={size}"], f"is '{size}'") for size in ["-1", "M", "2X", "2MM", "nan"]],
        (["clear", "x"], "takes no arguments"),
        (["clear", "--max-size=1M"], "cache clear does not take --max-size"),
        (["build"], "needs a program"),
    ],
)
def test_bad_arguments_are_named(tilewright, arguments, message):
    assert message in tilewright.error("cache", *arguments)


def test_a_build_that_could_keep_nothing_fails(tilewright, kernels):
    kernels.parent.write_text("not a folder")
    assert "cannot write to" in tilewright.error("cache", "build", *small("relu"), status=1)


def test_a_fresh_start_neither_reads_nor_writes_the_cache(tilewright, entries, kernels):
    call = ["emit", *small("relu"), "--compile", "--fresh"]
    assert "not in the cache" in tilewright.error(*call, "--strict", status=1)
    shutil.rmtree(kernels)
    tilewright(*call)
    assert not kernels.exists()


def test_after_a_build_a_strict_sweep_compiles_nothing(tilewright, kernels):
    strictly = ["--target=sm_90", "--compile", "--strict"]
    assert "not in the cache" in tilewright.error("emit", *SWEEP, *strictly, status=1)
    built = tilewright.json("cache", "build", *SWEEP, "--target=sm_90")
    files = set(kernels.iterdir())
    assert built == {"compiled": len(files), "shapes": 8192}
    assert tilewright("emit", *SWEEP, *strictly).count("== ") == 8192
    assert "not in the cache" in tilewright.error("emit", "relu(x @ w.T)", *SWEEP[1:], *strictly, status=1)
    assert set(kernels.iterdir()) == files
    assert tilewright("cache", "build", *SWEEP, "--target=sm_90") == "compiled 0 kernels for 8192 shapes\n"


@pytest.mark.gpu
def test_after_a_build_a_strict_sweep_runs(tilewright, kernels):
    """The build knows only the target's name, as it would on a machine with no GPU."""
    sweep = ["x @ w.T", "x=f16:1..8192x8", "w=f16:16x8:const", "--solver=own"]
    strictly = ["--device=cuda", "--strict"]
    assert "not in the cache" in tilewright.error("run", *sweep, *strictly, status=1)
    tilewright("cache", "build", *sweep, "--target=sm_90")
    files = set(kernels.iterdir())
    done = tilewright.start("run", *sweep, *strictly, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("\nsolver: cuda.") == 8192
    assert set(kernels.iterdir()) == files
