"""tw.gemm and BLAS's rules."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw


@pytest.mark.parametrize("scalars", [{}, {"alpha": 2.0}, {"beta": 0.5}, {"alpha": -1, "beta": 3}])
def test_the_result_is_returned_and_c_is_left_alone(integers, scalars):
    a, b, c = integers(3, 5), integers(5, 4), integers(3, 4)
    original, product = c.copy(), scalars.get("alpha", 1) * (a @ b)
    assert_array_equal(tw.gemm(a, b, **scalars), product, strict=True)
    assert_array_equal(tw.gemm(a, b, c, **scalars), product + scalars.get("beta", 1) * original, strict=True)
    assert_array_equal(c, original)


@pytest.mark.parametrize("beta", [0, 2])
def test_c_is_updated_if_it_is_out(integers, beta):
    a, b, c = integers(3, 5), integers(5, 4), integers(3, 4)
    expected = a @ b + beta * c
    assert tw.gemm(a, b, c, beta=beta, out=c) is c
    assert_array_equal(c, expected)


def test_beta_zero_takes_the_type_of_c_but_not_its_values(integers):
    a, b = integers(3, 5, dtype="float16"), integers(5, 4, dtype="float16")
    result = tw.gemm(a, b, np.full((3, 4), np.nan, "float32"), beta=0.0)
    assert_array_equal(result, (a @ b).astype("float32"), strict=True)


@pytest.mark.parametrize("shapes", [((3, 5), (5, 4)), ((5,), (5, 4)), ((3, 5), (5,)), ((3, 5), (2, 5, 4))])
def test_alpha_zero_reads_neither_a_nor_b(integers, shapes):
    a, b = (np.full(shape, np.nan, "float32") for shape in shapes)
    c = integers(*(a @ b).shape)
    assert_array_equal(tw.gemm(a, b, c, alpha=0, beta=2), 2 * c, strict=True)
    assert_array_equal(tw.gemm(a, b, c * np.nan, alpha=0, beta=0), np.zeros_like(c), strict=True)


def test_alpha_zero_still_checks_shapes(integers):
    with pytest.raises(ValueError, match="3x5"):
        tw.gemm(integers(3, 5), integers(6, 4), alpha=0)


def test_an_integer_product_stays_one(integers):
    a = integers(4, 4, dtype="int8")
    assert_array_equal(tw.gemm(a, a, alpha=100), 100 * (a.astype("int32") @ a), strict=True)


def test_the_solver_is_the_one_named(integers):
    a, before = integers(4, 4), tw.stats()["fallbacks"]
    tw.gemm(a, a, solver="reference")
    assert tw.stats()["fallbacks"] == before + 1


def test_a_scalar_must_be_one(integers):
    a = integers(4, 4)
    with pytest.raises(TypeError, match="alpha must be a number"):
        tw.gemm(a, a, alpha=a)
