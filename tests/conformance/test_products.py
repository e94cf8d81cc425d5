"""`@` on every type, and on any valid tensor."""

import numpy as np
import pytest

from .harness import Call, check
from .tensors import Layout, full, tensor

OPERAND_TYPES = [
    *[
        (dtype, dtype)
        for dtype in ["f64", "f32", "f16", "bf16", "f8e4m3", "f8e5m2", "i8", "u8", "i32", "i64"]
    ],
    ("u8", "i8"),
    ("i8", "u8"),
    ("f8e4m3", "f8e5m2"),
]


@pytest.fixture(params=["f32", "f16"])
def dtype(request):
    """On each device, one of these has a tuned solver, and the other takes the general one."""
    return request.param


@pytest.mark.parametrize(("left", "right"), OPERAND_TYPES)
def test_every_type(device, data, left, right):
    check(device, "a @ b", {"a": data.integers(left, 19, 37), "b": data.integers(right, 37, 23)}, exact=True)
    check(device, "a @ b", {"a": data.anything(left, 19, 37), "b": data.anything(right, 37, 23)})


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((7,), (7,)),
        ((7,), (7, 5)),
        ((5, 7), (7,)),
        ((7,), (3, 7, 5)),
        ((3, 5, 7), (7,)),
        ((1, 1), (1, 1)),
        ((4, 1, 7), (4, 7, 1)),
        ((2, 3, 1, 8), (8, 16)),
        ((2, 1, 3, 1, 2, 1, 4, 8), (2, 1, 2, 2, 3, 8, 5)),
    ],
    ids=str,
)
def test_vectors_and_batches(device, data, dtype, left, right):
    check(device, "a @ b", {"a": data.integers(dtype, *left), "b": data.integers(dtype, *right)}, exact=True)


@pytest.mark.parametrize(
    ("left", "right"), [((0, 8), (8, 4)), ((4, 8), (8, 0)), ((0, 4, 8), (8, 4)), ((0, 0), (0, 0))], ids=str
)
def test_an_empty_result_writes_nothing(device, data, left, right):
    (result,) = check(device, "a @ b + 1", {"a": data.reals("f32", *left), "b": data.reals("f32", *right)})
    assert result.size == 0


def test_a_product_of_no_terms_is_zero_and_its_epilogue_still_runs(device, data, dtype):
    inputs = {"a": full(dtype, 1, 16, 0), "b": full(dtype, 1, 0, 16)}
    (result,) = check(device, "a @ b", inputs, exact=True)
    assert (result == 0).all()
    check(device, "relu(a @ b + 2 * c)", inputs | {"c": data.integers(dtype, 16)}, exact=True)


@pytest.mark.parametrize(
    "layout",
    [
        Layout(offset=1),
        Layout(offset=2),
        Layout(offset=4),
        Layout(padding=1),
        Layout(transposed=True, padding=256),
        Layout(step=3),
        Layout(reversed=True),
    ],
    ids=["by_1", "by_2", "by_4", "padded", "transposed", "every_third", "reversed"],
)
def test_each_tensor_alone_in_an_awkward_layout(device, data, dtype, layout):
    """One program meets them all, after a warm-up, so a plan for aligned tensors must not be reused."""
    text = "a @ b + bias + r"
    shapes = {"a": (64, 64), "b": (64, 64), "bias": (64,), "r": (64, 64)}
    inputs = {name: data.integers(dtype, *shape) for name, shape in shapes.items()}
    aligned = Call(device, text, inputs)
    program = aligned.compile()
    aligned.run(program)
    for name, value in inputs.items():
        Call(device, text, inputs | {name: value.laid_out(layout)}).run(program)
    Call(device, text, inputs, out_layout=layout).run(program)


@pytest.mark.parametrize("text", ["a[::-1] @ b", "a[:, ::-1] @ b[::-1]", "(a @ b[:, ::-2])[::-1] + 1"])
def test_negative_strides_from_slices(device, data, dtype, text):
    check(device, text, {"a": data.integers(dtype, 40, 24), "b": data.integers(dtype, 24, 48)}, exact=True)


@pytest.mark.parametrize("stored", [(1, 32, 32), (32, 1, 32), (32, 32, 1), (1, 1, 1)], ids=str)
def test_zero_strides(device, data, dtype, stored):
    thin, dense = data.integers(dtype, *stored).broadcast_to(32, 32, 32), data.integers(dtype, 32, 32, 32)
    check(device, "a @ b", {"a": thin, "b": dense}, exact=True)
    check(device, "a @ b", {"a": dense, "b": thin}, exact=True)


def test_a_single_row_with_stride_zero(device, data):
    row = data.integers("i8", 512).broadcast_to(1, 512)
    check(device, "a @ b", {"a": row, "b": data.integers("i8", 512, 512)}, exact=True)


def test_a_batch_past_the_limit_of_a_grid_axis(device, dtype):
    scaled = (np.arange(65537) % 251)[:, None, None] * np.eye(2)
    inputs = {"a": tensor(dtype, scaled), "b": tensor(dtype, np.broadcast_to(np.eye(2), scaled.shape))}
    (result,) = check(device, "a @ b", inputs, exact=True)
    assert np.array_equal(result, scaled)


@pytest.mark.parametrize("m", [1, 64])
def test_int8_pairs_do_not_saturate_at_16_bits(device, m):
    (result,) = check(device, "a @ b", {"a": full("u8", 255, m, 2), "b": full("i8", 127, 2, 1)})
    assert (result == 64770).all()


@pytest.mark.parametrize("m", [63, 64])
def test_f16_is_summed_in_f32(device, m):
    (ones,) = check(device, "a @ b", {"a": full("f16", 1, m, 4096), "b": full("f16", 1, 4096, 8)})
    assert (ones == 4096).all()
    signs = tensor("f16", np.repeat([1, -1], 256)[:, None] * np.ones(8))
    (cancelled,) = check(device, "a @ b", {"a": full("f16", 256, m, 512), "b": signs})
    assert (cancelled == 0).all()


def test_f32_is_not_tf32(device):
    """Not even after a run that allowed it has filled the caches."""
    inputs = {"a": full("f32", 1 + 2**-20, 128, 128), "b": tensor("f32", np.eye(128))}
    check(device, "a @ b", inputs | {"a": full("f32", 1, 128, 128)}, math="tf32")
    (result,) = check(device, "a @ b", inputs)
    assert np.array_equal(result, inputs["a"].values)


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_nan_and_infinity_reach_only_their_own_row_and_column(device, data, dtype, special):
    a, b = data.integers(dtype, 37, 24), data.integers(dtype, 24, 40)
    a.values[36, 23] = b.values[0, 5] = special
    (result,) = check(device, "relu(a @ b)", {"a": a, "b": b}, exact=True)
    assert np.isnan(result[36]).any()
    assert np.isfinite(np.delete(result[:36], 5, axis=1)).all()


def test_a_long_sum_is_repeatable(device, data):
    dtype = device.tuned_types[0]
    call = Call(device, "a @ b.T", {"a": data.reals(dtype, 16, 65536), "b": data.reals(dtype, 16, 65536)})
    program = call.compile()
    first = call.run(program)
    for _ in range(10):
        assert np.array_equal(call.run(program), first)


def test_invariant_rows_do_not_depend_on_their_company(device, data):
    dtype, text = device.tuned_types[0], "gelu(x @ w.T + b)"
    x, weights = data.reals(dtype, 200, 1096), {"w": data.reals(dtype, 72, 1096), "b": data.reals(dtype, 72)}

    def first_row(rows, layout, **arrangement):
        inputs = {"x": tensor(dtype, x.values[:rows]).laid_out(layout), **weights}
        call = Call(device, text, inputs, out_dtype="f32", **arrangement)
        return call.run(call.compile(invariant=True))[0][0]

    alone = first_row(1, Layout())
    assert np.array_equal(first_row(200, Layout()), alone)
    assert np.array_equal(first_row(7, Layout(offset=1)), alone)
    assert np.array_equal(first_row(72, Layout(transposed=True)), alone)
    assert np.array_equal(first_row(33, Layout(), constants=["w", "b"]), alone)
