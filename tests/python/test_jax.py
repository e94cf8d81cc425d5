"""JAX's arrays, through DLPack. On the CPU these run against the installed wheel."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw

pytestmark = pytest.mark.heavy


@pytest.fixture
def jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it takes most of the GPU
    import jax

    return jax


@pytest.fixture(
    params=[pytest.param("cpu", marks=pytest.mark.installed), pytest.param("cuda", marks=pytest.mark.gpu)]
)
def put(jax, request):
    return lambda array: jax.device_put(array, jax.devices(request.param)[0])


def test_jax_goes_in_and_comes_out(jax, put, integers):
    x, w = integers(8, 16), integers(4, 16)
    f, given = tw.compile("relu(x @ w.T) @ w", {"w": put(w)}), put(x)
    result, doubled, expected = f(given), f(2 * given), np.maximum(x @ w.T, 0) @ w
    assert isinstance(result, jax.Array) and result.devices() == given.devices()
    assert_array_equal(np.asarray(result + 1), expected + 1, strict=True)
    assert_array_equal(np.asarray(doubled), 2 * expected)
    assert_array_equal(np.asarray(tw.gemm(given, given.T, given[:, :8], beta=0)), x @ x.T)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float8_e4m3fn", "int8", "int32", "bool"])
@pytest.mark.parametrize("shape", [(), (0, 3), (5, 3)])
def test_every_result_is_an_array_of_its_own(put, integers, dtype, shape):
    x = put(np.asarray(integers(*shape), dtype))
    same, zero = tw.compile("x, where(x == x, False, x)")(x)
    assert_array_equal(np.asarray(same), np.asarray(x), strict=True)
    assert not np.asarray(zero).any()


def test_an_input_that_is_still_being_computed_is_waited_for(jax, put):
    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 2000, lambda _, x: x[::-1] + 1, x))
    assert_array_equal(np.asarray(tw.compile("x + 1")(slow(put(np.zeros(20_000, "float32"))))), 2001)


def test_a_constant_outlives_the_caller_s_array(put, integers):
    x, w = integers(8, 64), integers(8, 64)
    constant = put(w) + 0
    f = tw.compile("x + w", {"w": constant})
    constant.delete()
    others = [put(x) * 0 for _ in range(8)]  # which would take its memory
    assert_array_equal(np.asarray(f(put(x) + others[0])), x + w)


def test_what_jax_cannot_do_is_refused(jax, put, integers):
    f, x, gone = tw.compile("x + 1"), put(integers(4)), put(integers(4))
    gone.delete()
    with pytest.raises(ValueError, match="out is read-only"):
        f(x, out=x + 0)
    with pytest.raises(TypeError, match="x is being traced"):
        jax.jit(lambda x: f(x))(x)
    with pytest.raises(TypeError, match="jax_enable_x64"):
        tw.compile("f64(x)")(x)
    with pytest.raises(ValueError, match="x has been deleted"):
        f(gone)
