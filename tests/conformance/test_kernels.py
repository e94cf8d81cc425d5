"""How many kernels a call launches and compiles, and that the tuned solver does the work."""

import numpy as np
import pytest

import tilewright as tw

from .devices import place
from .harness import Call, counting

M, N, K = 96, 128, 64
SHAPES = {"x": (M, K), "w": (N, K), "v": (N, K), "b": (N,), "r": (M, N), "u": (K, N), "e": (M, K)}


def call_of(device, data, text, *, rows=M, **arrangement):
    names = compile(text, "<program>", "exec").co_names
    shapes = {
        name: [rows if size == M else size for size in SHAPES[name]] for name in names if name in SHAPES
    }
    inputs = {name: data.integers(device.tuned_types[0], *shape, limit=1) for name, shape in shapes.items()}
    return Call(device, text, inputs, **arrangement)


@pytest.mark.parametrize(
    ("text", "launches"),
    [
        ("x @ w.T", 1),
        ("gelu(x @ w.T + b) + r", 1),
        ("h = x @ w.T + b; h, relu(h)", 1),
        ("(x @ w.T + b).reshape(-1, 4, 32)", 1),
        ("silu(x @ w.T) * (x @ v.T)", 1),
        ("relu(x @ w.T + b) @ u.T + x", 2),
        ("(silu(x @ w.T) * (x @ v.T)) @ u.T", 2),
        ("(x + e) @ w.T", 2),
        ("relu(r + b) * 2, r - b", 1),
        ("unused = x @ w.T; r + 1", 1),
    ],
)
def test_launches(device, data, text, launches):
    call = call_of(device, data, text, constants=[name for name in "wvu" if f"{name}.T" in text])
    program = call.compile()
    call.run(program)
    with counting() as counts:
        call.run(program)
    assert counts == {"launches": launches, "compiles": 0, "cache_hits": 0, "fallbacks": 0}
    assert sum(not kernel["once"] for kernel in call.kernels()) == launches
    assert {kernel["solver"] for kernel in call.kernels() if kernel["products"]} <= {device.tuned_solver}


def test_a_long_recurrence_is_cut_into_few_kernels(device, data):
    text = "a = maximum(a, b) - 1; b = minimum(a, b) + 2;" * 100 + "a"
    call = Call(device, text, {"a": data.integers("f32", 40), "b": data.integers("f32", 40)})
    with counting() as counts:
        call.run(call.compile())
    assert 1 < counts["launches"] < 20


def test_an_empty_result_launches_nothing(device, data):
    call = call_of(device, data, "relu(x @ w.T)", rows=0)
    with counting() as counts:
        call.run(call.compile())
    assert counts["launches"] == 0


def test_changing_a_number_compiles_nothing(device, data):
    text, dtype = "alpha * (a @ b.T) + (beta + 1) * c", device.tuned_types[0]
    tensors = {name: data.integers(dtype, 64, 64) for name in "abc"}
    program = tw.compile(text, solver="own")
    Call(device, text, tensors | {"alpha": 1.0, "beta": 0.0}).run(program)
    with counting() as counts:
        for alpha, beta in [(2.5, -1.0), (0.0, 3.0), (np.inf, 1.0), (2, 3)]:
            Call(device, text, tensors | {"alpha": alpha, "beta": beta}).run(program)
    assert counts["compiles"] == 0


def test_a_size_in_a_formula_compiles_nothing(device, data):
    text = "x * x.shape[0]"
    program = tw.compile(text, solver="own")
    Call(device, text, {"x": data.integers("f32", 64)}).run(program)
    with counting() as counts:
        Call(device, text, {"x": data.integers("f32", 128)}).run(program)
    assert counts["compiles"] == 0


@pytest.mark.parametrize(
    "weights", ["w", "w * 2 + v", "cat((w[::2], v[1::2]), 0)", "relu(w @ v.T) @ w"], ids=str
)
def test_work_on_constants_is_done_once_for_every_m(device, data, weights):
    dtype, text = device.tuned_types[0], f"x @ ({weights}).T + v[:, 0] * 2"
    constants = {"w": data.integers(dtype, N, K, limit=1), "v": data.integers(dtype, N, K, limit=1)}
    calls = [
        Call(device, text, {"x": data.integers(dtype, rows, K), **constants}, constants=constants)
        for rows in (96, 200, 17, 512)
    ]
    program = calls[0].compile()
    with counting() as first:
        calls[0].run(program)
    with counting() as later:
        for call in calls[1:]:
            call.run(program)
    assert first["launches"] > 1
    assert later["launches"] == len(calls) - 1


def test_a_variable_is_read_again_on_each_call(device, data):
    """Only a constant may be packed once."""
    call = call_of(device, data, "x @ w.T")
    program = call.compile()
    (before,) = call.run(program)
    call.variables["w"][...] *= -1
    after = device.download(program(**call.variables))
    assert np.array_equal(after, -before)


def test_a_program_of_constants_alone_fills_every_new_output(device, data):
    call = call_of(device, data, "relu(x @ w.T), x + 1", constants=["x", "w"])
    program = call.compile()
    assert np.array_equal(call.run(program)[0], call.run(program)[0])


def test_results_are_allocated_on_the_device_of_the_inputs(device, data):
    x = data.integers("f32", 3, 5)
    array = place(device, x).array
    doubled, signs = tw.compile("2 * x, x.T > 0")(array)
    assert type(doubled) is type(array)
    assert np.array_equal(device.download(doubled), 2 * x.values)
    assert np.array_equal(device.download(signs), x.values.T > 0)


def test_the_reference_solver_is_counted_and_explained(data):
    a = data.integers("f32", 4, 4).values.astype(np.float32)
    program = tw.compile("a @ a", solver="reference")
    with counting() as counts:
        program(a)
    assert counts["fallbacks"] == 1
    assert "fallback" in program.explain(a)
