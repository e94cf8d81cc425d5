"""Other people's programs and tests, unchanged, with proof that their calls came to us."""

import os
import re
import sys
from pathlib import Path

import pytest

from .library import LIBRARY, ROUTINES, calls_by_routine, report_in

pytestmark = pytest.mark.heavy

SCIPY = """
import numpy, scipy.linalg as dense, scipy.sparse.linalg as sparse
from numpy.testing import assert_allclose
from scipy.sparse import csc_array
def product(a, b): return numpy.einsum("ik,k...->i...", a, b)  # which calls no BLAS

a = numpy.random.default_rng(0).standard_normal((150, 150))
positive, b = product(a, a.T) + numpy.eye(150), a[0]
assert_allclose(dense.blas.dgemm(2, a, a, trans_b=True), 2 * product(a, a.T), atol=1e-10)
assert_allclose(dense.blas.dsyrk(1, a), numpy.triu(product(a, a.T)), atol=1e-10)
assert_allclose(dense.blas.dgemm(1, a[:, :0], a[:0], 2, a), 2 * a)
assert_allclose(dense.blas.zgemm(1, a * 1j, a), product(a, a) * 1j, atol=1e-10)
assert_allclose(product(a, dense.solve(a, b)), b, atol=1e-8)
assert_allclose(product(*dense.qr(a)), a, atol=1e-10)
assert_allclose(product(dense.expm(a / 9), dense.expm(-a / 9)), numpy.eye(150), atol=1e-10)
assert_allclose(sparse.eigsh(positive, 3)[0], dense.eigvalsh(positive)[-3:])
assert_allclose(product(a, sparse.splu(csc_array(a)).solve(b)), b, atol=1e-8)
"""

# The reference LAPACK calls BLAS by name, on blocks of one matrix.
LAPACK = """
import ctypes, numpy
from numpy.testing import assert_allclose
lapack, n, work = ctypes.CDLL("liblapack.so.3"), 200, numpy.empty(100000)
def product(a, b): return numpy.einsum("ik,kj->ij", a, b)
def call(name, *arguments):
    info = ctypes.c_int()
    convert = {int: lambda v: ctypes.byref(ctypes.c_int(v)), bytes: bytes, numpy.ndarray: lambda v: v.ctypes}
    lapack[name](*(convert[type(v)](v) for v in arguments), ctypes.byref(info), *[ctypes.c_size_t(1)] * 2)
    assert info.value == 0

a = numpy.random.default_rng(0).standard_normal((n, n))
positive, pivots = product(a, a.T) + numpy.eye(n), numpy.empty(n, "i4")
call("dgesv_", n, n, a.copy("F"), n, pivots, x := numpy.eye(n, order="F"), n)
assert_allclose(product(a, x), numpy.eye(n), atol=1e-9)
call("dpotrf_", b"L", n, factor := positive.copy("F"), n)
assert_allclose(product(numpy.tril(factor), numpy.tril(factor).T), positive, atol=1e-10)
u, s, vt = numpy.empty((n, n), order="F"), numpy.empty(n), numpy.empty((n, n), order="F")
call("dgesvd_", b"A", b"A", n, n, a.copy("F"), n, s, u, n, vt, n, work, work.size)
assert_allclose(product(u * s, vt), a, atol=1e-10)
"""


@pytest.fixture
def netlib(monkeypatch):
    """The folder of Debian's testers, with its reference libraries first in the loader's path."""
    found = list((Path(os.environ["TILEWRIGHT_NETLIB_DIR"]) / "usr/lib").glob("*/blas"))
    if not found:
        pytest.skip("Debian's packages need apt-get")
    folders = [found[0], found[0].parent / "lapack", found[0].parent]
    monkeypatch.setenv("LD_LIBRARY_PATH", ":".join(map(str, folders)))
    return found[0]


def run_on_us(tilewright, *command, **options):
    done = tilewright.start("blas", "--json", "--", *command, timeout=1200, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "tilewright: " not in done.stderr  # no illegal argument, and no last resort
    return done.stdout, calls_by_routine(report_in(done.stderr))


@pytest.mark.parametrize("interface", ["fortran", "cblas"])
@pytest.mark.parametrize(("level", "routines"), [(2, ["gemv"]), (3, ["gemm", "syrk"])])
@pytest.mark.parametrize("letter", "sd")
def test_netlib_s_testers(tilewright, netlib, tmp_path, interface, level, routines, letter):
    """They exit with 0 whatever happens. Their sizes are raised here to the most that they allow."""
    is_cblas = interface == "cblas"
    tester = netlib / (f"x{letter}cblat{level}" if is_cblas else f"xblat{level}{letter}")
    settings = (netlib / (f"{letter}in{level}" if is_cblas else f"{letter}blat{level}.in")).read_text()
    settings, changes = re.subn(r"\d( +NUMBER OF VALUES OF N\n)[\d ]+", r"8\g<1>0 1 2 3 5 9 33 65 ", settings)
    assert changes == 1
    logged = ["env", "LD_DEBUG=bindings", f"LD_DEBUG_OUTPUT={tmp_path}/bindings"]
    report, calls = run_on_us(tilewright, *logged, tester, input=settings)
    report += "".join(file.read_text() for file in tmp_path.glob("*.out"))
    bindings = "".join(file.read_text() for file in tmp_path.glob("bindings*"))

    assert "END OF TESTS" in report and not re.search(r"\*\*\*\*\*|SUSPECT|FAIL", report), report
    for routine in (letter + routine for routine in routines):
        name = f"cblas_{routine}" if is_cblas else routine.upper()
        tests = (
            ["TESTS OF ERROR-EXITS", "COLUMN-MAJOR", "ROW-MAJOR"]
            if is_cblas
            else ["TESTS OF ERROR-EXITS", "COMPUTATIONAL"]
        )
        for test in tests:
            assert re.search(f"{name} +PASSED THE {test}", report), report
        symbol = name if is_cblas else f"{routine}_"
        assert f"file {tester} [0] to {LIBRARY} [0]: normal symbol `{symbol}'" in bindings
        assert calls[routine] > 1000


def test_numpy_s_tests_of_products(tilewright):
    modules = [
        "_core.tests.test_multiarray",
        "_core.tests.test_numeric",
        "_core.tests.test_ufunc",
        "linalg.tests.test_linalg",
    ]
    chosen = ["-k", "matmul or dot or inner or matvec or vecmat", "-m", "not slow"]
    command = [sys.executable, "-m", "pytest", "-q", *chosen, "--pyargs", *(f"numpy.{m}" for m in modules)]
    report, calls = run_on_us(tilewright, *command)
    assert int(re.search(r"(\d+) passed", report)[1]) > 100
    assert set(calls) == set(ROUTINES)


def test_scipy_keeps_the_rest_of_its_blas_and_its_lapack(tilewright):
    _, calls = run_on_us(tilewright, sys.executable, "-c", SCIPY)
    assert calls["dgemm"] > 5 and calls["dgemv"] > 100 and calls["dsyrk"] == 1


def test_the_reference_lapack_runs_on_us(tilewright, netlib):
    _, calls = run_on_us(tilewright, sys.executable, "-c", LAPACK)
    assert min(calls["dgemm"], calls["dgemv"], calls["dsyrk"]) > 100
