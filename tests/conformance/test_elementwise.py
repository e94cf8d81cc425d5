"""Every function and cast, alone and in an epilogue. Programs have many results, so that few compile."""

import numpy as np
import pytest

from .formats import FLOATS, INTEGERS, TYPES, convert, magnitudes
from .harness import check
from .tensors import tensor

FUNCTIONS = {
    "smooth": "exp(x), log(x), sqrt(x), rsqrt(x), tanh(x), erf(x)",
    "periodic": "sin(x), cos(x)",
    "activations": "gelu(x), gelu_tanh(x), silu(x), sigmoid(x)",
    "piecewise": "relu(x), leaky_relu(x), leaky_relu(x, 0.25), hardsigmoid(x), hardswish(x), round(x)",
    "bounds": "clamp(x, -1, 2), clamp(x, min=0.5), clamp(x, max=3), minimum(x, 1), maximum(1, x), -x, abs(x)",
    "powers": "x ** 2, x ** 3, abs(x) ** 0.75, 2 ** x, x ** 0, 3 / x",
}
OPERATORS = {
    "arithmetic": "x + y, x - y, x * y, x / y, minimum(x, y), maximum(x, y), where(x < y, x, y)",
    "comparisons": "x < y, x <= y, x > y, x >= y, x == y, x != y",
    "logic": "p = x > 0; q = y > 0; p & q, p | q, p ^ q, ~p, p + q, p * q",
}
SPECIAL = [0.0, 0.5, 1.0, 1.5, 2.5, 3.0, 20.0, 60.0, 1e-3, 1e4, np.inf, np.nan]


def interesting(data, dtype):
    """Special values of both signs, then a sweep, then random ones. The length leaves a tail."""
    if dtype not in FLOATS:
        return tensor(dtype, np.arange(-20, 21))
    special = np.concatenate([SPECIAL, np.negative(SPECIAL[1:])])
    return tensor(
        dtype, np.concatenate([special, np.linspace(-9, 9, 2001), data.anything("f64", 1001).values])
    )


@pytest.mark.parametrize("dtype", ["f64", "f32", "f16", "i32"])
@pytest.mark.parametrize("family", FUNCTIONS)
def test_functions(device, data, family, dtype):
    check(device, FUNCTIONS[family], {"x": interesting(data, dtype)})


@pytest.mark.parametrize("family", FUNCTIONS)
def test_functions_in_an_epilogue(device, data, family):
    """The product is zero, so that the function's argument is known to the last bit."""
    dtype = device.tuned_types[0]
    values = interesting(data, dtype).values[: 21 * 136].reshape(21, 136)
    inputs = {
        "a": tensor(dtype, np.zeros((21, 8))),
        "b": data.integers(dtype, 136, 8),
        "c": tensor(dtype, values),
    }
    check(device, f"x = a @ b.T + c; {FUNCTIONS[family]}", inputs)


def test_functions_of_large_arguments(device):
    x = tensor("f32", np.concatenate([sign * np.geomspace(10, 1e30, 500) for sign in (1, -1)]))
    check(device, "sin(x), cos(x), exp(x), log(x), tanh(x), erf(x), sigmoid(x), silu(x), gelu(x)", {"x": x})


@pytest.mark.parametrize("dtype", ["f64", "f32", "bf16", "f8e4m3", "i8", "i32", "i64"])
@pytest.mark.parametrize("family", OPERATORS)
def test_operators(device, data, family, dtype):
    values = np.append(data.anything(dtype, 30).values, interesting(data, dtype).values[:23])
    check(device, OPERATORS[family], {"x": tensor(dtype, values[:, None]), "y": tensor(dtype, values)})


def test_integer_powers(device):
    inputs = {"x": tensor("i32", np.arange(-4, 5)[:, None]), "y": tensor("i32", np.arange(-3, 35))}
    check(device, "x ** y, i64(x) ** y", inputs, exact=True)


@pytest.mark.parametrize("constants", [[], ["s", "n"], ["s", "n", "x"]], ids=str)
def test_numbers(device, data, constants):
    """The host works out what depends on numbers alone."""
    text = """(x * exp(s), (s > n) * x, where(x > s, n, s), f16(s) * 3 + x, i8(n * 100) + i8(x), x * n ** -1,
               x / x.shape[0], cat((f32(s)[None], x)), f32(n).reshape(1, 1), s * 2, n + True, x.shape[0])"""
    check(device, text, {"x": data.reals("f32", 9), "s": 0.1, "n": 2}, constants=constants)


def edges_of_every_type(data):
    limits = [
        float(limit) + nudge for pair in INTEGERS.values() for limit in pair for nudge in (-1, -0.5, 0.5, 1)
    ]
    largest = [
        sign * form.largest * scale
        for form in list(FLOATS.values())[1:]
        for scale in (1, 1.04, 2)
        for sign in (1, -1)
    ]
    return np.concatenate([limits, largest, SPECIAL, np.negative(SPECIAL), data.anything("f64", 500).values])


@pytest.mark.parametrize("source", TYPES)
def test_casts(device, data, source):
    x = tensor(source, edges_of_every_type(data))
    check(device, ", ".join(f"{dtype}(x)" for dtype in TYPES), {"x": x}, exact=True)


@pytest.mark.parametrize("source", ["f32", "f64"])
@pytest.mark.parametrize("target", ["f16", "bf16", "f8e4m3", "f8e5m2"])
def test_every_tie_rounds_once_and_to_even(device, source, target):
    """From f64, rounding by way of f32 would turn a near tie into a tie."""
    finite = magnitudes(target)[np.isfinite(magnitudes(target))]
    ties = (finite[:-1] + finite[1:]) / 2
    nudge = 2.0 ** (1 - FLOATS[source].fraction_bits)
    x = tensor(source, np.stack([ties, -ties, ties * (1 + nudge), ties * (1 - nudge)]))
    check(device, f"{target}(x), f32({target}(x)) * 1", {"x": x}, exact=True)


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f8e4m3", "f8e5m2"])
def test_every_narrow_float_loads(device, dtype):
    values = np.stack([magnitudes(dtype), -magnitudes(dtype)])
    (result,) = check(device, "f32(x)", {"x": tensor(dtype, values)}, exact=True)
    assert np.array_equal(result, convert(values, "f32"), equal_nan=True)
