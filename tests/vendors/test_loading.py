"""Finding the libraries, doing without them, and our declarations against NVIDIA's headers."""

import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PRODUCT = ["run", "a @ b.T", "a=f64:5x7", "b=f64:3x7", "--check"]
PREFERRING_BLAS = [*PRODUCT, "--solver=blas,own"]

# Just enough of a BLAS for PRODUCT, under any names and with integers of any width.
SMALL_BLAS = """
void SGEMM(void) {}
void DGEMM(int order, int ta, int tb, INT m, INT n, INT k, double alpha, const double *a, INT lda,
           const double *b, INT ldb, double beta, double *c, INT ldc) {
    for (INT i = 0; i < m * n; i++) {
        double sum = 0;
        for (INT l = 0; l < k; l++)
            sum += a[i / n * lda + l] * b[i % n * ldb + l];
        c[i / n * ldc + i % n] = alpha * sum;
    }
}
"""

MACROS = """
#define FUNCTION(name, ...) \\
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), unsigned(__VA_ARGS__)), #name);
#define CONSTANT(name, value) _Static_assert(name == value, #name);
"""

CUBLAS_CHECKS = """
#include <cublasLt.h>
#include "backends/cuda/cublaslt.h"

#define ROOM(ours, theirs) _Static_assert(sizeof(ours) >= sizeof(theirs), #theirs);
ROOM(tw_lt_operation, cublasLtMatmulDescOpaque_t)
ROOM(tw_lt_layout, cublasLtMatrixLayoutOpaque_t)
ROOM(tw_lt_preference, cublasLtMatmulPreferenceOpaque_t)
_Static_assert(sizeof(tw_lt_algorithm) == sizeof(cublasLtMatmulAlgo_t), "algorithm");
_Static_assert(sizeof(tw_lt_suggestion) == sizeof(cublasLtMatmulHeuristicResult_t), "suggestion");
_Static_assert(offsetof(cublasLtMatmulHeuristicResult_t, algo) == 0, "algo");

#define tw_lt_operation cublasLtMatmulDescOpaque_t
#define tw_lt_layout cublasLtMatrixLayoutOpaque_t
#define tw_lt_preference cublasLtMatmulPreferenceOpaque_t
#define tw_lt_algorithm cublasLtMatmulAlgo_t
#define tw_lt_suggestion cublasLtMatmulHeuristicResult_t
TW_CUBLAS_FUNCTIONS(FUNCTION)
TW_CUBLAS_CONSTANTS(CONSTANT)
"""

CUDNN_CHECKS = """
#include <cudnn_graph.h>
#include "backends/cuda/cudnn_library.h"

TW_CUDNN_FUNCTIONS(FUNCTION)
TW_CUDNN_CONSTANTS(CONSTANT)
"""


def build_blas(path, names="cblas_{}gemm", integer="int"):
    defines = [f"-DSGEMM={names.format('s')}", f"-DDGEMM={names.format('d')}", f"-DINT={integer}"]
    command = ["cc", "-shared", "-fPIC", *defines, "-o", path, "-xc", "-"]
    subprocess.run(command, input=SMALL_BLAS, text=True, check=True)
    return str(path)


@pytest.mark.parametrize(
    ("names", "integer"),
    [
        ("cblas_{}gemm", "int"),
        ("cblas_{}gemm64_", "long"),
        ("scipy_cblas_{}gemm", "int"),
        ("scipy_cblas_{}gemm64_", "long"),
    ],
)
def test_each_naming(tilewright, monkeypatch, tmp_path, names, integer):
    monkeypatch.setenv("TILEWRIGHT_BLAS", build_blas(tmp_path / "libsmall.so", names, integer))
    assert tilewright.json(*PREFERRING_BLAS)["solver"] == "cpu.blas"
    assert "libsmall.so" in tilewright("doctor")


def test_without_a_blas_the_next_solver_runs(tilewright, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_BLAS", "libmissing.so")
    assert tilewright.json(*PRODUCT, "--solver=blas,packed")["solver"] == "cpu.packed"
    message = tilewright.error(*PRODUCT, "--solver=blas", status=1)
    assert "libmissing.so" in message
    assert "pip install scipy-openblas32" in message


def test_our_own_blas_is_refused_under_any_name(tilewright, monkeypatch, tmp_path):
    (tmp_path / "libblas.so.3").symlink_to(build_blas(tmp_path / "libtilewright_blas.so"))
    monkeypatch.setenv("TILEWRIGHT_BLAS", str(tmp_path / "libblas.so.3"))
    assert "no BLAS" in tilewright.error(*PRODUCT, "--solver=blas", status=1)


def test_a_blas_is_found_in_the_active_environment(tilewright, monkeypatch):
    monkeypatch.delenv("TILEWRIGHT_BLAS")
    monkeypatch.setenv("VIRTUAL_ENV", sysconfig.get_path("data"))
    assert tilewright.json(*PREFERRING_BLAS)["solver"] == "cpu.blas"
    assert "libblas.so.3" not in tilewright("doctor")


@pytest.mark.parametrize("library", ["cublas", "cudnn"])
def test_doctor_says_how_to_get_it(tilewright, monkeypatch, tmp_path, library):
    monkeypatch.setenv(f"TILEWRIGHT_{library.upper()}_DIR", str(tmp_path))
    assert f"pip install nvidia-{library}" in tilewright("doctor")


@pytest.mark.heavy
def test_cudnn_is_found_in_the_active_environment(tilewright, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sysconfig.get_path("data"))
    assert f"{sysconfig.get_path('purelib')}/nvidia/cudnn/lib" in tilewright("doctor")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("checks", "function"),
    [(CUBLAS_CHECKS, "cublasLtCreate"), (CUDNN_CHECKS, "cudnnCreate")],
    ids=["cublas", "cudnn"],
)
def test_declarations_agree_with_the_header(checks, function):
    wheels = Path(sysconfig.get_path("purelib")) / "nvidia"  # they come with PyTorch
    folders = [ROOT / "include", ROOT / "src", *wheels.glob("*/include")]
    folders += [os.environ["TILEWRIGHT_CUDA_INCLUDE_DIR"]]
    command = ["cc", "-fsyntax-only", *(f"-I{folder}" for folder in folders), "-xc", "-"]
    done = subprocess.run(command, input=MACROS + checks, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    wrong = MACROS + checks + f"FUNCTION({function}, int *)"
    assert function in subprocess.run(command, input=wrong, capture_output=True, text=True).stderr
