"""The benchmark's halves: one exports a model without its weights, and one runs it on TVM's runtime alone."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.heavy

BENCH = Path(__file__).parents[2] / "bench"
WITHOUT_COMPILERS = (
    "import sys; sys.modules.update(tvm=None, tilewright=None); import relax_run as r; sys.exit(r.main())"
)


def test_an_f16_model_is_exported_and_matches(tmp_path, monkeypatch):
    options = ["--dtype", "f16", "--only", "fused", "--batches", "1", "5", "16"]
    monkeypatch.syspath_prepend(BENCH)
    monkeypatch.setattr(sys, "argv", ["relax_export.py", "wide_and_deep", str(tmp_path), *options])
    runpy.run_module("relax_export", run_name="__main__")
    assert (tmp_path / "fused.txt").read_text().count("taken as") == 4
    assert (tmp_path / "fused.so").stat().st_size < 16 << 20  # the weights are 20 MB
    command = [sys.executable, "-c", WITHOUT_COMPILERS, tmp_path, "--seconds", "0"]
    done = subprocess.run(command, cwd=BENCH, capture_output=True, text=True)
    assert done.returncode == 0 and "fused: matches PyTorch" in done.stdout, done.stdout + done.stderr
