"""Reductions in the kernel of the product before them."""

import numpy as np
import pytest

import tilewright as tw

from .conftest import CPU, CUDA, fixture_for
from .devices import Cpu
from .harness import Call, check_each_candidate, counting
from .tensors import DENSE, TRANSPOSED, Data

device = fixture_for(CPU, CUDA)


def inputs_for(text, dtype, *rows):
    data = Data(text)
    shapes = {"x": (*rows, 40), "w": (70, 40), "v": (70, 40), "y": (*rows[:-1], 40, 70), "r": (*rows, 70)}
    given = {name: data.integers(dtype, *shape) for name, shape in shapes.items()}
    given |= {"b": data.integers("f32", 70), "alpha": 0.125, "q": data.integers("u8", 70, 20)}
    return {name: given[name] for name in tw.compile(text).inputs}


@pytest.mark.parametrize("rows", [(1,), (13,), (2003,), (3, 7)], ids=str)
@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        ("amax(x @ w.T + b, -1)", "f32"),
        ("sum(x @ w.T, -1)", "i8"),
        ("mean(relu(x @ y), -1, True) * alpha", "f64"),
        ("softmax(x @ w.T * alpha)", "bf16"),
        ("h = x @ w.T + r; h, rms_norm(h, b, 1e-6)", "f32"),
        ("layer_norm(x @ w.T, b, b)", "f16"),
        ("sum(relu(x @ w.T) * (x @ v.T), -1)", "f32"),
        ("amax(x @ dequant(unpack_i4(q), 0.125).T, -1)", "f32"),
    ],
)
def test_it_is_one_kernel(device, text, dtype, rows):
    if device.name == "cuda" and "dequant" in text:
        dtype = "f16"
    inputs = inputs_for(text, dtype, *rows)
    solver = f"{device.name}.banded"
    for constants, layout in [((), DENSE), ({"w", "v", "y", "q"} & set(inputs), TRANSPOSED)]:
        call = Call(device, text, inputs, constants=constants, out_layout=layout)
        share = slice(None, None, 1 if device.name == "cpu" else 3)  # on a GPU, each is a kernel to compile
        assert check_each_candidate(call, solver=solver, share=share) == {solver}
        program = call.compile(solver=solver)
        call.run(program)
        with counting() as counts:
            call.run(program)
        assert counts["launches"] == 1 or device.name == "cuda"  # which may realign an operand first
        assert not [kernel for kernel in call.kernels(solver=solver) if kernel["solver"].endswith(".reduce")]


@pytest.mark.parametrize("columns", [2, 10, 33, 129, 256])
def test_rows_of_any_length_that_fits(device, data, columns):
    inputs = {"x": data.integers("f16", 150, 64), "w": data.integers("f16", columns, 64)}
    call = Call(device, "h = x @ w.T; m = amax(h, 1, True); h - m, sum(h - m, 1)", inputs, out_dtype="f32")
    assert check_each_candidate(call, solver="banded")


@pytest.mark.parametrize("text", ["sum(x @ w.T, 0)", "sum(x @ w.T)", "sum((x @ w.T)[:, 1:], 1)", "x @ w.T"])
def test_other_reductions_follow_in_their_own_kernel(text):
    call = Call(Cpu(), text, inputs_for(text, "f32", 13))
    call.run(call.compile(solver="banded,own"))
    with pytest.raises(ValueError, match="takes only products whose rows are reduced"):
        call.kernels(solver="banded")


def solvers_for(rows, **options):
    x, w = np.empty((rows, 16), np.float32), np.empty((256, 16), np.float32)
    plan = tw.compile("amax(x @ w.T, 1)", **options).explain_json(x, w, target="avx2:cores=2:l2=1M:l3=8M")
    return [kernel["solver"] for kernel in plan["kernels"]]


def test_it_is_chosen_where_the_sums_would_leave_the_caches():
    assert solvers_for(100_000) == ["cpu.banded"]
    assert solvers_for(100_000, solver="packed") == ["cpu.packed", "cpu.reduce"]
    assert "cpu.banded" not in solvers_for(4)


def test_invariant_bits_are_those_of_two_kernels():
    x, w = np.random.default_rng(0).standard_normal((2, 333, 200), np.float32)
    one, two = (tw.compile("softmax(x @ w.T)", solver=name, invariant=True) for name in ("banded", "packed"))
    assert np.array_equal(one(x, w), two(x, w))


def test_a_tuned_choice_of_it_is_saved_and_followed(tmp_path):
    x, choices = np.ones((256, 256), np.float32), tmp_path / "choices.txt"
    tw.compile("amax(x @ x, 1)", solver="banded", tune=True, choices=choices)(x)
    assert "| r | cpu.banded" in choices.read_text()
    program = tw.compile("amax(x @ x, 1)", solver="banded", choices=choices)
    assert program.explain_json(x)["basis"] == "measured"
    assert (program(x) == 256).all()
