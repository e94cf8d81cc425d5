"""Where values are rounded, and where they are not. Each answer is spelled out, to check the model too."""

import numpy as np
import pytest

from .harness import check
from .tensors import full, tensor

NAN, INF = np.nan, np.inf

CASES = {
    "stays_wide": ("(x + 1) - x", {"x": tensor("f16", [2048])}, [1]),
    "rounds_at_a_cast": ("f16(x + 1) - x", {"x": tensor("f16", [2048])}, [0]),
    "widens_unrounded": ("f32(x + 1)", {"x": tensor("f16", [2048])}, [2049]),
    "does_not_overflow_early": ("x * x * 0.00390625", {"x": tensor("f16", [1024])}, [4096]),
    "stays_wide_through_a_cat": (
        "cat((x + 1, x)).reshape(2, 1) - x",
        {"x": tensor("f16", [2048])},
        [[1], [0]],
    ),
    "rounds_on_entering_a_product": (
        "f32((x + 1) @ y)",
        {"x": tensor("f16", [2048]), "y": tensor("f16", [1])},
        2048,
    ),
    "a_sum_stays_wide": ("x @ y - 2048", {"x": tensor("f16", [2048, 1]), "y": tensor("f16", [1, 1])}, 1),
    "a_sum_stays_wide_between_kernels": (
        "p = x @ y; p.T + p - 4096",
        {"x": tensor("f16", [[2048, 1]] * 2), "y": full("f16", 1, 2, 2)},
        [[2, 2], [2, 2]],
    ),
    "a_number_is_not_rounded_narrow": ("(x + s) - x", {"x": tensor("bf16", [0]), "s": 257.0}, [256]),
    "no_fma": ("x * x - y", {"x": tensor("f32", [1 + 2**-12]), "y": tensor("f32", [1 + 2**-11])}, [0]),
    "int8_is_computed_in_i32": ("x + x - x", {"x": tensor("i8", [100])}, [100]),
    "int8_saturates_at_the_output": ("x + x", {"x": tensor("i8", [100, -100])}, [127, -128]),
    "uint8_saturates_at_zero": ("x - 5", {"x": tensor("u8", [3])}, [0]),
    "int8_saturates_on_entering_a_product": ("(x + x) @ x", {"x": tensor("i8", [100])}, 12700),
    "i32_wraps": ("x + 1", {"x": tensor("i32", [2**31 - 1])}, [-(2**31)]),
    "i64_takes_part": ("x + y", {"x": tensor("i32", [2**31 - 1]), "y": tensor("i64", [1])}, [2**31]),
    "an_i32_sum_wraps": ("x @ x", {"x": tensor("i32", [2**16, 3])}, 9),
    "to_integer_truncates": ("i32(x)", {"x": tensor("f32", [2.9, -2.9, NAN, INF])}, [2, -2, 0, 2**31 - 1]),
    "round_ties_to_even": ("round(x)", {"x": tensor("f32", [0.5, 1.5, 2.5, -2.5])}, [0, 2, 2, -2]),
    "f8e4m3_saturates": ("f8e4m3(x)", {"x": tensor("f32", [500, -INF, NAN])}, [448, -448, NAN]),
    "f8e5m2_overflows": ("f8e5m2(x)", {"x": tensor("f32", [1e5])}, [INF]),
    "relu_keeps_nan": ("relu(x)", {"x": full("f32", NAN, 19)}, [NAN] * 19),
    "clamp_keeps_nan": ("clamp(x, 0, 6)", {"x": full("f32", NAN, 19)}, [NAN] * 19),
    "where_drops_the_other_nan": ("where(x == x, x, 7)", {"x": tensor("f32", [NAN, 1])}, [7, 1]),
    "zero_times_infinity": ("0 * x", {"x": tensor("f32", [INF, NAN])}, [NAN, NAN]),
    "floor_division_is_exact": ("x + 2**60 // 2**59 + -7 // 2", {"x": tensor("i64", [0])}, [-2]),
}


@pytest.mark.parametrize("name", CASES)
def test_rule(device, name):
    text, inputs, answer = CASES[name]
    (result,) = check(device, text, inputs, exact=True)
    assert np.array_equal(result, answer, equal_nan=True)


@pytest.mark.parametrize("out_dtype", ["f64", "f32", "bf16", "f8e4m3", "i8", "i64", "bool"])
def test_out_sets_the_type_and_rounds_once(device, data, out_dtype):
    dtype = device.tuned_types[0]
    inputs = {"a": data.integers(dtype, 40, 64, limit=20), "b": data.integers(dtype, 48, 64, limit=20)}
    check(device, "(a @ b.T) * 0.25", inputs, out_dtype=out_dtype, exact=True)
