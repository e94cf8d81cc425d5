"""cpu.blas and cuda.cublas against the conformance suite's model."""

import random

import numpy as np
import pytest

from conformance.harness import Call, check, check_each_candidate, counting
from conformance.programs import Program
from conformance.tensors import DENSE, TRANSPOSED, Layout, full, tensor
from conformance.test_random_programs import SMALL_SIZES, run_twice

SOLVERS = {"cpu": "cpu.blas", "cuda": "cuda.cublas"}
TYPES = {"cpu": ["f64", "f32"], "cuda": ["f64", "f32", "f16", "bf16"]}
SHAPES = [(8, 8, 8), (72, 136, 200), (1, 264, 72), (67, 129, 33), (3, 5, 1), (131, 1, 65), (1, 1, 40)]
LAYOUTS = {"n": DENSE, "t": TRANSPOSED}

# Each program, and the devices on which the library's kernel does all of it.
EPILOGUES = {
    "alpha * (x @ w.T) + beta * r": "cpu cuda",
    "r * 0.5 + (x @ w.T) * -2": "cpu cuda",
    "x @ w.T + b": "cpu cuda",
    "x @ w.T + b + r": "cuda",
    "relu(x @ w.T + b)": "",
    "gelu_tanh(x @ w.T + b)": "",
    "gelu(x @ w.T + b)": "",
    "alpha * (x @ w.T + b)": "",
    "x @ w.T + beta * b": "",
    "x @ w.T + beta": "",
    "x @ w.T + r + r": "",
    "r + b + x @ w.T": "",
    "x @ w.T + (r + b)": "",
    "x @ w.T + s[:, None]": "",
    "x @ w.T - r": "",
    "0 * (x @ w.T) + r": "",
    "f16(x @ w.T) + r": "",
    "h = x @ w.T; 2 * h, h + r": "",
}


@pytest.fixture
def solver(device):
    return SOLVERS[device.name]


def inputs_of(text, data, dtype, m=72, n=136, k=40):
    shapes = {"x": (m, k), "w": (n, k), "b": (n,), "r": (m, n), "s": (m,)}
    inputs = {name: data.integers(dtype, *shape) for name, shape in shapes.items()}
    names = compile(text, "<program>", "exec").co_names
    return {name: x for name, x in (inputs | {"alpha": 0.5, "beta": -2.0}).items() if name in names}


@pytest.mark.parametrize("layouts", ["nn", "nt", "tn", "tt"])
def test_transposes_and_ragged_edges(device, solver, data, layouts):
    for dtype in TYPES[device.name]:
        for m, n, k in SHAPES:
            a = data.integers(dtype, m, k).laid_out(LAYOUTS[layouts[0]])
            b = data.integers(dtype, k, n).laid_out(LAYOUTS[layouts[1]])
            check(device, "a @ b", {"a": a, "b": b}, exact=True, solver=solver)


@pytest.mark.parametrize("text", EPILOGUES)
def test_epilogues_are_fused_only_where_the_formula_is_the_same(device, solver, data, text):
    for dtype in TYPES[device.name]:
        call = Call(device, text, inputs_of(text, data, dtype))
        call.run(call.compile(solver=solver))
        if dtype == "f32":
            assert (len(call.kernels(solver=solver)) == 1) == (device.name in EPILOGUES[text])
        for sizes in [(1, 64, 64), (67, 129, 33), (40, 1, 24)]:
            check(device, text, inputs_of(text, data, dtype, *sizes), solver=solver)


@pytest.mark.parametrize("layout", [Layout(offset=1), Layout(padding=3), Layout(transposed=True, padding=8)])
def test_each_tensor_alone_as_a_view(device, solver, data, layout):
    text = "x @ w.T + b + r"
    for dtype in TYPES[device.name]:
        inputs = inputs_of(text, data, dtype)
        for name, value in inputs.items():
            check(device, text, inputs | {name: value.laid_out(layout)}, exact=True, solver=solver)
        check(device, text, inputs, exact=True, solver=solver, out_layout=layout)


@pytest.mark.parametrize(("a_batch", "b_batch"), [((3,), (3,)), ((3,), ()), ((), (3,))], ids=str)
@pytest.mark.parametrize("addend", [(3, 24, 32), (24, 32), (32,), (3, 1, 32)], ids=str)
def test_batches(device, solver, data, a_batch, b_batch, addend):
    shapes = {"a": (*a_batch, 24, 40), "b": (*b_batch, 32, 40), "c": addend}
    for dtype in TYPES[device.name]:
        inputs = {name: data.integers(dtype, *shape) for name, shape in shapes.items()}
        check(device, "a @ b.mT + c", inputs, exact=True, solver=solver)


@pytest.mark.parametrize("sizes", [(72, 136, 40), (16, 24, 8192), (1, 64, 64)], ids=str)
def test_every_candidate_in_place(device, solver, data, sizes):
    text = "alpha * (x @ w.T) + beta * r"
    for dtype in TYPES[device.name]:
        call = Call(device, text, inputs_of(text, data, dtype, *sizes), overwrites=["r"])
        assert check_each_candidate(call, solver=solver) == {solver}


@pytest.mark.parametrize(("alpha", "beta"), [(0.0, 1.0), (1.0, 0.0), (0.0, 0.0), (2.0, 3.0)])
def test_zero_times_nan_is_nan(device, solver, data, alpha, beta):
    text = "alpha * (x @ w.T) + beta * r"
    inputs = inputs_of(text, data, "f32") | {"alpha": alpha, "beta": beta}
    inputs["x"].values[3, 5] = inputs["r"].values[7, 9] = np.nan
    with counting() as counts:
        (result,) = check(device, text, inputs, exact=True, solver=solver)
    assert np.isnan(result).sum() == result.shape[1] + 1
    assert counts["fallbacks"] == (alpha * beta == 0)


@pytest.mark.parametrize("activation", ["relu", "gelu_tanh"])
@pytest.mark.parametrize("sizes", [(72, 136, 40), (1, 64, 64), (67, 129, 33), (16, 24, 8192)], ids=str)
def test_activations_keep_nan(device, solver, data, activation, sizes):
    text = f"{activation}(x @ w.T + b)"
    for dtype in TYPES[device.name]:
        inputs = inputs_of(text, data, dtype, *sizes)
        inputs["w"].values[3, 0] = inputs["b"].values[5] = np.nan
        assert check_each_candidate(Call(device, text, inputs), solver=solver) == {solver}


def test_f32_is_not_tf32(device, solver):
    a = full("f32", 1 + 2**-20, 512, 512)
    (result,) = check(device, "a @ b", {"a": a, "b": tensor("f32", np.eye(512))}, solver=solver)
    assert np.array_equal(result, a.values)


def test_invariant_refuses_them(device, solver, data):
    call = Call(device, "a @ a", {"a": data.integers("f32", 8, 8)})
    with pytest.raises(ValueError, match="only our own"):
        call.run(call.compile(solver=solver, invariant=True))


@pytest.mark.parametrize("dtype", ["f64", "f32"])
def test_random_programs(device, solver, dtype):
    solvers = set()
    for example in range(200 if device.name == "cpu" else 12):
        choices = random.Random(example)
        program = Program(choices, dtypes=[dtype], sizes=SMALL_SIZES)
        for _ in range(choices.randint(2, 6)):
            program.grow()
        call = run_twice(device, program, choices.choice([1, 1, 2]), f"{solver},own")
        solvers |= {kernel["solver"] for kernel in call.kernels(solver=f"{solver},own")}
    assert solver in solvers
