"""The checker itself: it must pass a right answer, and fail each planted fault."""

import numpy as np
import pytest

from .devices import Cpu
from .formats import NOT_IN_NUMPY, convert, decode, encode
from .harness import Call, expect
from .model import erf
from .tensors import Layout, tensor


def gelu(x):
    return x / 2 * (1 + erf(x / np.sqrt(2)))


def right(x, w, b, out):
    out[...] = gelu(x @ w.T + b)


def skips_the_last_term(x, w, b, out):
    right(x[:, :-1], w[:, :-1], b, out)


def skips_the_last_column(x, w, b, out):
    right(x, w[:-1], b[:-1], out[:, :-1])


def shifts_the_bias(x, w, b, out):
    right(x, w, np.roll(b, 1), out)


def multiplies_in_tf32(x, w, b, out):
    right(x.astype(np.float16).astype(np.float32), w, b, out)


def swaps_the_formula(x, w, b, out):
    y = x @ w.T + b
    out[...] = y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))


def reads_the_output(x, w, b, out):
    out[...] = gelu(x @ w.T + b) + 0 * out


def writes_between_rows(x, w, b, out):
    right(x, w, b, out)
    np.lib.stride_tricks.as_strided(out, (1, out.shape[1] + 1))[0, -1] = 0


def changes_an_input(x, w, b, out):
    right(x, w, b, out)
    b[0] += 1


@pytest.fixture
def layer(data):
    inputs = {"x": data.reals("f32", 9, 17), "w": data.reals("f32", 11, 17), "b": data.reals("f32", 11)}
    return Call(Cpu(), "gelu(x @ w.T + b)", inputs, out_layout=Layout(padding=1))


def test_a_right_answer_passes(layer):
    (result,) = layer.run(right)
    assert np.isfinite(result).all()


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (skips_the_last_term, "are wrong"),
        (skips_the_last_column, "is nan"),
        (shifts_the_bias, "are wrong"),
        (multiplies_in_tf32, "are wrong"),
        (swaps_the_formula, "are wrong"),
        (reads_the_output, "is nan"),
        (writes_between_rows, "wrote outside"),
        (changes_an_input, "changed its input b"),
    ],
)
def test_a_planted_fault_fails(layer, fault, complaint):
    with pytest.raises(AssertionError, match=complaint):
        layer.run(fault)


def test_a_lost_nan_fails():
    call = Call(Cpu(), "relu(x)", {"x": tensor("f32", [1, np.nan])})
    with pytest.raises(AssertionError, match="must be from nan"):
        call.run(lambda x, out: np.fmax(x, 0, out=out))


def test_rounding_too_early_fails(data):
    call = Call(Cpu(), "x * y + z", {name: data.reals("f16", 100) for name in "xyz"})
    with pytest.raises(AssertionError, match="are wrong"):
        call.run(lambda x, y, z, out: np.add(x * y, z, out=out))


def test_doubt_about_a_rounding_allows_both_neighbours():
    (result,) = expect("round(exp(x) * 0.5), ", {"x": tensor("f32", [0, 2])})
    assert result.bounds.low.tolist() == [0, 4]
    assert result.bounds.high.tolist() == [1, 4]


def test_the_model_rounds_as_numpy_does(data):
    values = data.generator.normal(size=20000) * 2.0 ** data.generator.integers(-30, 20, 20000)
    with np.errstate(over="ignore"):
        assert np.array_equal(convert(values, "f16"), values.astype(np.float16))


@pytest.mark.parametrize("dtype", NOT_IN_NUMPY)
def test_the_model_decodes_what_it_encodes(data, dtype):
    values = convert(np.append(data.anything("f64", 1000).values, [np.inf, np.nan, 1e-40]), dtype)
    assert np.array_equal(decode(encode(values, dtype), dtype), values, equal_nan=True)
