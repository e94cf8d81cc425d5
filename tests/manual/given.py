"""What the pages take for granted: a reader's files, and the names that a page uses without making them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np

from package.places import BUILD, ROOT

PYTORCH = """
import torch, tilewright, tilewright as tw
model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU())
x, w, v = (torch.randn(256, 256, requires_grad=True) for _ in range(3))
"""
RELAX = """
import tvm
from relax.harness import constant, module_of
weight = constant("float32", 8, 4)
module = module_of(lambda emit, x: [emit(tvm.relax.op.matmul(x, weight))], x=("float32", "n", 8))
"""
ON_A_GPU = """
import torch, tilewright as tw
a, b, c = (torch.randn(256, 256, device="cuda", dtype=torch.half) for _ in range(3))
table, ids = a, torch.arange(10, device="cuda")
"""
ARRAYS = """
import numpy as np, tilewright as tw
x, w, b = np.ones((4, 8), "float32"), np.ones((6, 8), "float32"), np.ones(6, "float32")
"""
# By a page and the marker that its snippets need.
NAMES = {
    ("README.md", None): PYTORCH + RELAX,
    ("torch.md", None): PYTORCH,
    ("tvm.md", None): RELAX,
    ("cute.md", "gpu"): ON_A_GPU,
    ("gpu-reductions.md", "gpu"): ON_A_GPU,
    ("python-solvers.md", "gpu"): ON_A_GPU,
    ("opencl.md", "opencl"): ARRAYS,
}

AROUND_C = """
#include <stdio.h>
#include <tilewright.h>
enum { rows = 2 };
static float x[rows * 768] = { 9 }, w[3072 * 768] = { 2 }, b[3072] = { 1 }, y[rows * 3072];
static int fail(const char *message) { return puts(message), 1; }
int main(void) {
%s
    return status != TW_OK || y[0] != 19;
}
"""

JOB_C = """
double cblas_ddot(int, const double *, int, const double *, int);
void cblas_dgemv(int, int, int, int, double, const double *, int, const double *, int, double, double *, int);
int main(void) {
    double a = 2, x = 3, y;
    cblas_dgemv(101, 111, 1, 1, 1, &a, 1, &x, 1, 0, &y, 1);
    return cblas_ddot(1, &a, 1, &y, 1) != 12;
}
"""


def lay_out_checkout(folder):
    """A built checkout, in which a snippet can write without touching the real one."""
    for name in ("examples", "include"):
        shutil.copytree(ROOT / name, folder / name)
    (folder / "build").mkdir()
    for path in [*BUILD.glob("lib*"), BUILD / "cmake_install.cmake", BUILD / "python"]:
        (folder / "build" / path.name).symlink_to(path)
    (folder / "build" / "tilewright").symlink_to(BUILD / "tilewright")


def write_files(folder):
    np.save(folder / "x.npy", np.ones((4, 8), "float32"))
    np.save(folder / "b.npy", np.ones(6, "float32"))
    header = json.dumps({"NAME": {"dtype": "F32", "shape": [6, 8], "data_offsets": [0, 192]}}).encode()
    weights = np.ones((6, 8), "<f4").tobytes()
    (folder / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + weights)
    (folder / "job.py").write_text("import numpy; numpy.eye(3) @ numpy.eye(3)")


def build_blas_job(folder, monkeypatch):
    """job.c and job, which use Netlib's BLAS as the system's."""
    (library,) = Path(os.environ["TILEWRIGHT_NETLIB_DIR"]).glob("usr/lib/*/blas/libblas.so.3")
    (folder / "libblas.so").symlink_to(library)
    monkeypatch.setenv("LIBRARY_PATH", str(folder))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(library.parent))
    (folder / "job.c").write_text(JOB_C)
    subprocess.run(["cc", "job.c", "-lblas", "-o", "job"], check=True, cwd=folder)
