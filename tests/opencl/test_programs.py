"""What the conformance suite asks only of the CPU, on every OpenCL candidate.

Host tensors reach the device dense, so other strides come from views.
"""

import random

import numpy as np
import pytest

import tilewright as tw
from conformance.formats import TYPES
from conformance.harness import (
    Call,
    candidates_of,
    check_each_candidate,
    check_every_kernel_candidate,
    counting,
)
from conformance.tensors import CHANNELS_LAST, DENSE, tensor
from conformance.test_convolution import EPILOGUES, LAYERS, layer, random_call
from conformance.test_grouped import experts
from conformance.test_lookup import indices
from conformance.test_random_reductions import random_program
from conformance.test_reductions import NORMS, norm_inputs

PRODUCT_SOLVERS = {"opencl.tiled", "opencl.direct"}


def call_of(device, text, inputs, **arrangement):
    names = compile(text, "<program>", "exec").co_names
    return Call(device, text, {name: x for name, x in inputs.items() if name in names}, **arrangement)


def check(device, text, inputs, **arrangement):
    names = check_every_kernel_candidate(call_of(device, text, inputs, **arrangement))
    assert names
    assert all(name.startswith("opencl.") for name in names)
    return names


# Products


@pytest.mark.parametrize("left", ["a[1:, ::-2]", "a.T[::-1, 3:103]"])
@pytest.mark.parametrize("right", ["b[::2, 1:]", "b.T[99::-1, 1:]"])
def test_strided_operands(device, data, left, right):
    inputs = {name: data.integers("f32", 200, 200) for name in "ab"}
    call = Call(device, f"cat(({left} @ {right}, {left}), 1)", inputs)
    assert check_each_candidate(call) == PRODUCT_SOLVERS


@pytest.mark.always
def test_every_candidate_gives_the_same_bits(device, data):
    call = Call(device, "a @ b", {"a": data.reals("f32", 50, 333), "b": data.reals("f32", 333, 70)})
    first, *others = (call.run(call.compile(solver=each["name"])) for each in candidates_of(call))
    assert others
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("dtypes", [("f32", "f32"), ("bf16", "bf16"), ("f64", "f64"), ("u8", "i8")], ids=str)
def test_random_convolutions(device, dtypes):
    for seed in range(20):
        _, _, call = random_call(device, seed, dtypes)
        assert check_each_candidate(call, share=slice(seed % 3, None, 3)) <= PRODUCT_SOLVERS


@pytest.mark.parametrize("layout", [CHANNELS_LAST, DENSE], ids=["nhwc", "nchw"])
@pytest.mark.parametrize("name", LAYERS)
def test_convolutions_with_epilogues(device, data, name, layout):
    assert check_each_candidate(layer(device, data, LAYERS[name], EPILOGUES[0], layout)) == PRODUCT_SOLVERS
    for text in EPILOGUES[1:]:
        call = layer(device, data, LAYERS[name], text, layout)
        call.run(call.compile())
        assert len(call.kernels()) == 1


@pytest.mark.parametrize("text", ["{} + b", "silu({}) * grouped_matmul(x, v, o)"])
@pytest.mark.always
def test_grouped_products(device, data, text):
    for sizes, spare in [([1], 0), ([0, 0], 5), ([0, 3, 0, 0, 1, 0], 0), (range(27), 9), ([47, 2, 215], 200)]:
        call = call_of(device, text.format("grouped_matmul(x, w, o)"), experts(data, sizes, spare=spare))
        assert check_each_candidate(call) == {"opencl.tiled"}


@pytest.mark.always
def test_bad_offsets_are_named(device):
    x, w = np.ones((4, 3), np.float32), np.ones((3, 3, 2), np.float32)
    with pytest.raises(ValueError, match="offset 1 is 1, but must be from 2"):
        tw.compile("grouped_matmul(x, w, o)")(x, w, np.array([2, 1, 4]))


# Reductions


@pytest.mark.parametrize("axes", [(3,), (0,), (1, 3), (0, 2), (0, 1, 2, 3)], ids=str)
def test_sets_of_axes(device, data, axes):
    text = f"sum(x, {axes}), amax(x, {axes}, True), x - mean(x, {axes}, True)"
    check(device, text, {"x": data.integers("f32", 3, 5, 7, 19, limit=50)})


@pytest.mark.parametrize("dtype", TYPES)
def test_reductions_of_each_type(device, data, dtype):
    check(device, "sum(x, 1), mean(x, 1), amax(x, 1)", {"x": data.anything(dtype, 37, 41)})


@pytest.mark.parametrize("text", NORMS)
@pytest.mark.parametrize("dtype", ["f32", "bf16", "f64"])
def test_norms(device, data, text, dtype):
    for shape in [(1, 7), (70, 3), (2, 19, 100), (3, 2100)]:
        names = check(device, text, norm_inputs(data, dtype, *shape))
    assert any("team=256" in name for name in names)


@pytest.mark.always
def test_nan_and_infinities(device, data):
    x = data.integers("f32", 3 * 45 + 1, 45).values
    for row, special in enumerate([np.nan, np.inf, -np.inf]):
        np.fill_diagonal(x[row * 45 : (row + 1) * 45], special)
    x[-1] = -np.inf
    check(device, "amax(x, 1), sum(x, 1), softmax(x)", {"x": tensor("f32", x)})


def test_a_long_sum_keeps_its_precision(device):
    x = np.full((2, 1 << 21), 0.1, np.float32)
    assert np.allclose(tw.compile("mean(x, 1)")(x), np.float32(0.1), rtol=2e-6, atol=0)


def test_invariant_rows_do_not_depend_on_their_company(device, data):
    x = data.reals("f32", 70, 1500).values.astype(np.float32)
    program = tw.compile("softmax(x)", invariant=True)
    assert np.array_equal(program(x)[:1], program(x[:1]))
    for rows in (1, 70):
        (kernel,) = program.explain_json(x[:rows], target="xe_hpg")["kernels"]
        assert [candidate["name"] for candidate in kernel["candidates"]] == [
            "opencl.reduce:team=256:items=256"
        ]


@pytest.mark.parametrize("seed", range(16))
def test_random_reductions(device, data, seed):
    choose = random.Random(seed).choice
    text, rows, columns = random_program(choose), choose([2, 7, 70]), choose([3, 40, 150])
    shapes = {"x": (rows, columns), "y": (rows, columns), "row": (columns,), "column": (rows, 1)}
    inputs = {name: data.integers("f32", *shape, limit=2) for name, shape in shapes.items()}
    inputs |= {"t": data.integers("bf16", 5, columns, limit=2), "i": indices(data, rows, entries=5), "s": 2.0}
    check(device, text, inputs)


# Lookups


@pytest.mark.parametrize("dtype", TYPES)
def test_tables_of_each_type(device, data, dtype):
    for entry, shape in [((), (700,)), ((37,), (3, 5)), ((2, 600), ())]:
        check(device, "t[i]", {"t": data.anything(dtype, 23, *entry), "i": indices(data, *shape)})


@pytest.mark.parametrize(
    "text", ["t[i] * 2 + t[j[::-1]] + x", "layer_norm(t[i] + x)", "mean(t[i], 1)", "t[:, 3:8][i.T[::-2]]"]
)
@pytest.mark.always
def test_lookups_are_fused(device, data, text):
    inputs = {"t": data.integers("f32", 23, 23), "x": data.integers("f32", 4, 6, 23)}
    call = call_of(device, text, inputs | {"i": indices(data, 4, 6), "j": indices(data, 6, dtype="i32")})
    with counting() as counts:
        call.run(call.compile())
    assert counts["launches"] == 1


@pytest.mark.parametrize("text", ["t[i]", "softmax(t[i[::-1]])", "t[i * 1] + t[i * 0]"])
@pytest.mark.always
def test_an_index_out_of_range_is_named_and_nothing_is_written(device, text):
    table, out = np.ones((10, 10), np.float32), np.zeros((3, 40, 10), np.float32)
    program = tw.compile(text)
    for place, bad in [((0, 0), 10), ((1, 17), -11), ((2, 39), 2**32)]:
        chosen = np.zeros((3, 40), np.int64)
        chosen[place] = bad
        with pytest.raises(IndexError, match=f"index {bad} is out of range for a table of size 10"):
            program(t=table, i=chosen, out=out)
    assert not out.any()
    assert program(t=table, i=np.full((3, 40), -10), out=out).all()


def test_a_table_with_no_entries(device):
    with pytest.raises(IndexError, match="index 0 is out of range for a table of size 0"):
        tw.compile("t[i]")(np.ones((0, 5), np.float32), np.zeros(2, np.int32))
