"""Every exported name, against float64."""

import itertools
import mmap
import subprocess

import numpy
import pytest

from .library import CBLAS, FORTRAN, LIBRARY, ROUTINES, each_naming

M, N, K = 37, 70, 301
ALPHA, BETA = 0.7, -1.3


def random(letter, *shape):
    """A positive mean, since a zero one hides lost precision."""
    return numpy.random.default_rng(shape).uniform(-0.5, 1.5, shape).astype({"s": "f4", "d": "f8"}[letter])


def stored(matrix, form, order):
    """The array to pass, and its leading dimension."""
    array = numpy.array(matrix if form in "Nn" else matrix.T, order="C" if order == "row" else "F")
    return array, array.shape[order == "row"]


def assert_close(actual, a, b, c):
    a, b, c = (x.astype("f8") for x in (a, b, c))
    bound = 2 * K**0.5 * numpy.finfo(actual.dtype).eps * (abs(a) @ abs(b) + abs(c))
    assert (abs(actual - (ALPHA * a @ b + BETA * c)) <= bound).all()


def variants(naming, *flags):
    """Fortran's letters may be of either case, and CBLAS has two orders."""
    if naming.is_cblas:
        return itertools.product("sd", ["row", "column"], *flags)
    return itertools.product("sd", ["column"], *(letters + letters.lower() for letters in flags))


def test_nothing_else_is_exported():
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", LIBRARY], text=True)
    names = {naming.pattern.format(routine) for naming in FORTRAN + CBLAS for routine in ROUTINES}
    assert {line.split()[-1] for line in listing.splitlines()} == names


@pytest.mark.parametrize(**each_naming())
def test_gemm(naming):
    for letter, order, a_form, b_form in variants(naming, "NTC", "NTC"):
        a, b, c = random(letter, M, K), random(letter, K, N), random(letter, M, N)
        result, ldc = stored(c, "N", order)
        operands = *stored(a, a_form, order), *stored(b, b_form, order)
        naming.call(
            f"{letter}gemm", a_form, b_form, M, N, K, ALPHA, *operands, BETA, result, ldc, order=order
        )
        assert_close(result, a, b, c)


@pytest.mark.parametrize(**each_naming())
def test_gemv(naming):
    for letter, order, form in variants(naming, "NTC"):
        a, x, y = random(letter, M, K), random(letter, 2 * K), random(letter, M)
        array, lda = stored(a, form, order)
        result = y.copy()
        naming.call(
            f"{letter}gemv", form, *array.shape, ALPHA, array, lda, x, 2, BETA, result, -1, order=order
        )
        assert_close(result[::-1], a, x[::2], y[::-1])


@pytest.mark.parametrize(**each_naming())
def test_syrk(naming):
    for letter, order, half, form in variants(naming, "UL", "NTC"):
        a, c = random(letter, N, K), random(letter, N, N)
        c += c.T
        result, ldc = stored(c, "N", order)
        naming.call(
            f"{letter}syrk", half, form, N, K, ALPHA, *stored(a, form, order), BETA, result, ldc, order=order
        )
        written = numpy.tri(N, dtype=bool) if half in "Ll" else numpy.tri(N, dtype=bool).T
        assert_close(numpy.where(written, result, result.T), a, a.T, c)
        assert (result == c)[~written].all()


@pytest.mark.parametrize(**each_naming([n for n in FORTRAN + CBLAS if "64" in n.pattern]))
def test_a_leading_dimension_past_32_bits(naming):
    far = 2**32 + 1
    no_reserve = 0x4000
    a = numpy.frombuffer(mmap.mmap(-1, 4 * (far + 1), mmap.MAP_PRIVATE | no_reserve), "f4")
    a[0], a[1], a[far] = 2, 100, 3
    x, c = numpy.array([5, 7], "f4"), numpy.zeros(3, "f4")
    naming.call("sgemm", "N", "N", 1, 1, 2, 1.0, a, far, x, 2, 0.0, c[0:], 1)
    naming.call("sgemv", "N", 1, 2, 1.0, a, far, a, far, 0.0, c[1:], 1)
    naming.call("ssyrk", "U", "N", 1, 2, 1.0, a, far, 0.0, c[2:], 1)
    assert c.tolist() == [31, 13, 13]


@pytest.mark.parametrize("size", [5, 100])
@pytest.mark.parametrize("special", [numpy.nan, numpy.inf])
def test_nan_and_infinity_reach_their_own_row_and_column(size, special):
    a, b, c = (numpy.ones((size, size), "f4") for _ in range(3))
    a[1, 2] = b[3, 0] = special
    a[4, 3] = 0  # which must not be skipped
    CBLAS[0].call("sgemm", "N", "N", size, size, size, 1.0, a, size, b, size, 1.0, c, size, order="row")
    with numpy.errstate(invalid="ignore"):
        numpy.testing.assert_array_equal(c, (a[:, :, None] * b).sum(axis=1) + 1)


def test_matrices_need_not_be_aligned():
    a, b, c = random("d", M, K), random("d", K, N), random("d", M, N)
    shifted = [numpy.frombuffer(bytearray(4) + x.tobytes(), offset=4).reshape(x.shape) for x in (a, b, c)]
    CBLAS[0].call(
        "dgemm", "N", "N", M, N, K, ALPHA, shifted[0], K, shifted[1], N, BETA, shifted[2], N, order="row"
    )
    assert_close(shifted[2], a, b, c)
