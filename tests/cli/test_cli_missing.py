"""Tuning, building ahead and tracing, where a library is missing or a file is not what it should be."""

import os

F64 = ["a @ b", "a=f64:96x96", "b=f64:96x96"]


def test_tuning_goes_on_without_the_predicted_library(tilewright, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_BLAS", "missing.so")
    call = [*F64, "--solver=blas,reference"]
    assert "cpu.blas" in tilewright("explain", *call).split("runner-up")[0]
    assert tilewright.json("tune", *call, "--min-us=0", "--choices=c.txt")["kernels"].startswith("reference")


def test_building_ahead_covers_a_machine_without_the_vendor(tilewright, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", "cache")
    call = ["a @ b", "a=f32:512x512", "b=f32:512x512", "--target=sm_80"]
    assert tilewright.json("explain", *call)["kernels"][0]["solver"] == "cuda.cublas"
    tilewright("cache", "build", *call)
    assert "tw_mma" in tilewright("emit", "--compile", "--strict", "--solver=own", *call)


def test_a_damaged_file_that_nobody_named_fails_only_tuning(tilewright, monkeypatch, tmp_path):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))
    (tmp_path / "choices.txt").write_text("junk\n")
    done = tilewright.start("run", *F64)
    assert done.returncode == 0
    assert "choices.txt, line 1" in done.stderr
    assert "line 1" in tilewright.error("tune", *F64)
    assert "line 1" in tilewright.error("run", *F64, "--choices=choices.txt")


def test_a_trace_is_written_through_a_link(tilewright, monkeypatch, tmp_path):
    os.symlink("real.json", "link.json")
    monkeypatch.setenv("TILEWRIGHT_TRACE", "link.json")
    tilewright("run", "x + 1", "x=f32:4")
    assert "traceEvents" in (tmp_path / "real.json").read_text()


def test_explain_counts_what_passes_between_kernels(tilewright):
    call = ["gelu(x @ w) @ w", "x=f16:512x256", "w=f16:256x256", "--target=sm_90"]
    assert tilewright.json("explain", *call)["temporary_bytes"] == 512 * 256 * 2
