"""Which memory an output may share."""

import numpy as np
import pytest

import tilewright as tw

from .devices import place
from .harness import Call, check

SIZE = 48


@pytest.fixture
def matrix(device, data):
    return place(device, data.integers(device.tuned_types[0], SIZE, SIZE))


@pytest.mark.parametrize(
    ("text", "overwrites"),
    [
        ("2 * (a @ b) + 3 * c", "c"),
        ("relu(c) * c + a - b", "c"),
        ("(a @ b) @ b + c", "c"),
        ("p = a @ b + c; p.T @ b", None),
        ("a @ b + c, c * 2", "c"),
        ("c + 1, (a @ b) @ b + c", "c"),
        ("b + c, a - c", "cb"),
        ("c, b + 0 * a", "bc"),
    ],
)
def test_in_place(device, data, text, overwrites):
    inputs = {name: data.integers(device.tuned_types[0], SIZE, SIZE, limit=1) for name in "abc"}
    if overwrites:
        check(device, text, inputs, overwrites=overwrites, exact=True)
    else:
        call = Call(device, text, inputs, overwrites="c")
        with pytest.raises(ValueError, match="out overlaps c"):
            call.run(call.compile())


def test_inputs_may_overlap_each_other(device, matrix):
    a, values = matrix.array, matrix.read()
    result = tw.compile("f32(a @ b + c)")(a[:40], a[:, 8:], a[8:, :40])
    assert np.array_equal(device.download(result), values[:40] @ values[:, 8:] + values[8:, :40])


@pytest.mark.parametrize("split", [16, 7])
def test_the_trailing_update_of_a_blocked_factorisation(matrix, split):
    a, expected = matrix.array, matrix.read()
    trailing = a[split:, split:]
    expected[split:, split:] -= expected[split:, :split] @ expected[:split, split:]
    tw.compile("c - l @ u")(c=trailing, l=a[split:, :split], u=a[:split, split:], out=trailing)
    assert np.array_equal(matrix.read(), expected)
    assert matrix.is_unchanged_around()


def test_interleaved_columns_are_disjoint(matrix):
    a, expected = matrix.array, matrix.read()
    expected[:, ::2] = -expected[:, 1::2]
    tw.compile("-x")(a[:, 1::2], out=a[:, ::2])
    assert np.array_equal(matrix.read(), expected)


@pytest.mark.parametrize(
    ("text", "views", "message"),
    [
        ("x @ x", lambda a: (a, a), "out overlaps x"),
        ("x.T + 1", lambda a: (a, a), "out overlaps x"),
        ("x + 1", lambda a: (a.T, a), "out overlaps x"),
        ("x + 1", lambda a: (a[1:], a[:-1]), "out overlaps x"),
        ("x + x[0]", lambda a: (a, a), "out overlaps x"),
        ("x + 1", lambda a: (a[:8, :8], a[7:15, 7:15]), "out overlaps x"),
        ("x + 1, x + 2", lambda a: (a[:8], (a[8:16], a[15:23])), r"out\[1\] overlaps out\[0\]"),
    ],
)
def test_other_overlap_is_refused_before_anything_is_written(matrix, text, views, message):
    x, out = views(matrix.array)
    with pytest.raises(ValueError, match=message):
        tw.compile(text)(x, out=out)
    assert matrix.is_unchanged()


def test_overlap_is_checked_again_on_a_warm_plan(device, data, matrix):
    program = tw.compile("x @ x")
    program(matrix.array, out=place(device, data.integers(matrix.dtype, SIZE, SIZE)).array)
    with pytest.raises(ValueError, match="out overlaps x"):
        program(matrix.array, out=matrix.array)
    assert matrix.is_unchanged()


def test_a_constant_cannot_be_an_output(device, matrix):
    program, expected = tw.compile("c + 1", constants={"c": matrix.array}), matrix.read() + 1
    if device.name == "opencl":  # the constant is then the device's copy, which no output can reach
        for _ in range(2):
            assert np.array_equal(program(out=matrix.array), expected)
        return
    with pytest.raises(ValueError, match="overlaps the constant c"):
        program(out=matrix.array)
    assert matrix.is_unchanged()


def test_an_output_cannot_overlap_itself(device, data, matrix):
    out = place(device, data.integers(matrix.dtype, 1, SIZE).broadcast_to(SIZE, SIZE))
    with pytest.raises(ValueError, match="out overlaps itself"):
        tw.compile("x + 1")(matrix.array, out=out.array)
    assert out.is_unchanged()
