"""Reductions and the functions made of them, on every candidate. OpenCL has tests of its own."""

import itertools
import multiprocessing
import platform
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import tilewright as tw

from . import conftest
from .devices import Cpu
from .formats import TYPES
from .harness import Call, check_every_kernel_candidate, counting
from .tensors import CHANNELS_LAST, DENSE, TRANSPOSED, Data, Layout, tensor

device = conftest.fixture_for(conftest.CPU, conftest.CUDA)

CPU = Cpu()
LAYOUTS = [DENSE, TRANSPOSED, Layout(padding=3, offset=1), Layout(step=2, reversed=True)]
NORMS = ["softmax(x)", "layer_norm(x, w, b)", "rms_norm(x, w, 1e-6)"]


def call_of(text, inputs, device=CPU, **arrangement):
    names = compile(text, "<program>", "exec").co_names
    call = Call(device, text, {name: x for name, x in inputs.items() if name in names}, **arrangement)
    for bounds in call.expected:
        assert not ((bounds.low == -np.inf) & (bounds.high == np.inf)).any(), "the model allows anything"
    return call


def check(text, inputs, device=CPU, **arrangement):
    names = check_every_kernel_candidate(call_of(text, inputs, device, **arrangement))
    assert any(name.startswith("reference" if device.name == "cpu" else device.name) for name in names)
    return names


def norm_inputs(data, dtype, *shape, layout=DENSE):
    rows = {name: data.reals(dtype, *shape, mean=1).laid_out(layout) for name in "xr"}
    return rows | {name: data.reals(dtype, shape[-1]) for name in "wb"}


@pytest.mark.parametrize("layout", [*LAYOUTS, CHANNELS_LAST], ids=str)
def test_every_set_of_axes(device, data, layout):
    inputs = {"x": data.integers("f32", 3, 5, 2, 19, limit=50).laid_out(layout)}
    for count in range(1, 5):
        for axes in itertools.combinations(range(4), count):
            names = check(f"sum(x, {axes}), amax(x, {axes}, True), x - mean(x, {axes}, True)", inputs, device)
            assert any(name.startswith(f"{device.name}.reduce") for name in names)


def test_every_tail_of_a_vector(device, data):
    for size in [*range(1, 35), 63, 65, 129]:
        x = tensor("f32", -1 - np.abs(data.integers("f32", 36 - size % 33, size, limit=9).values))
        check("sum(x, 1), amax(x, 1), sum(x * x, 1), x / amax(x, 1, True)", {"x": x}, device)


@pytest.mark.parametrize("dtype", TYPES)
def test_types(device, data, dtype):
    x = data.anything(dtype, 37, 41)
    for axis in (0, 1):
        check(f"sum(x, {axis}), mean(x, {axis}), amax(x, {axis})", {"x": x}, device)


def test_the_types_of_results():
    program = tw.compile("sum(x, 0), mean(x, 0), amax(x, 0), softmax(x * 1)")
    for given, expected in [("int8", "int64 float32 int8 float32"), ("float16", "float16 " * 4)]:
        assert [str(y.dtype) for y in program(np.ones((3, 2), given))] == expected.split()


@pytest.mark.parametrize("text", NORMS)
@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16", "f64"])
def test_norms(device, data, text, dtype):
    for shape in [(1, 7), (3, 1), (70, 3), (2, 19, 100), (3, 2100)]:
        check(text, norm_inputs(data, dtype, *shape), device)


@pytest.mark.parametrize("text", NORMS)
def test_norms_between_layouts(device, data, text):
    for given, wanted in itertools.product(LAYOUTS, LAYOUTS):
        check(text, norm_inputs(data, "f32", 37, 75, layout=given), device, out_layout=wanted)


SHARED = [  # a program, its shape, and knobs that some candidate must have together
    ("layer_norm(x + r, w, b)", (700, 770), "threads=3 across=0 keep=1 prefetch=1"),  # past three L2s
    ("h = x + r; softmax(h).T, f16(h), h", (170, 900), "threads=3 across=1 keep=1"),
    ("softmax(x)", (2, 40001), "across=0 splits=3"),
    ("softmax(x, 0)", (2500, 70), "across=1 splits=3"),
    ("sum(x * r, 0), amax(x, 0)", (21, 4500), "threads=3 across=1 splits=1"),
    ("m = mean(x, (0, 2), True); (x - m) * r, m", (31, 3, 1100), "splits=3"),
    ("sum(x), amax(x - r)", (90001,), "splits=3"),
]


def check_shared_rows():
    for text, shape, knobs in SHARED:
        names = check(text, norm_inputs(Data(text), "f32", *shape))
        assert any(set(knobs.split()) <= set(name.split(":")) for name in names), (text, names)


def test_three_threads_share_rows_and_parts_of_rows(monkeypatch):
    """A process counts its threads once, so this needs one of its own."""
    monkeypatch.setenv("TILEWRIGHT_THREADS", "3")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(check_shared_rows).result()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 stores past the caches")
@pytest.mark.parametrize("layout", [Layout(padding=3, offset=1), TRANSPOSED], ids=["rows", "columns"])
def test_stores_that_bypass_the_caches(data, layout):
    """They are offered only for more than L2 holds."""
    text = "y = x - amax(x, 1, True); y, f16(y), i8(y)"
    call = call_of(text, {"x": data.integers("f32", 2001, 211)}, out_layout=layout)
    for across in (0, 1):
        call.run(call.compile(solver=f"cpu.reduce:across={across}:bypass=1"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 stores past the caches")
@pytest.mark.parametrize("shape", [(4099, 150), (3, 705, 333), (2, 96, 3500), (16387, 40)])
@pytest.mark.parametrize("threads", [1, 2])
def test_transposed_runs_are_joined_across_groups(data, shape, threads):
    """Rows start at every offset in a line, and the last group may be shorter than one."""
    text = "y = x - amax(x, -1, True); y, i8(y)"
    call = call_of(text, {"x": data.integers("f32", *shape)}, out_layout=TRANSPOSED)
    for across in (0, 1):
        call.run(call.compile(solver=f"cpu.reduce:across={across}:keep=1:bypass=1", threads=threads))


def test_a_long_sum_keeps_its_precision():
    x = np.full((1 << 21, 2), 0.1, np.float32)
    for text, given in [("mean(x, 0)", x), ("mean(x, 1)", np.ascontiguousarray(x.T))]:
        assert np.allclose(tw.compile(text)(given), np.float32(0.1), rtol=2e-6, atol=0)


def test_a_norm_is_not_cancelled_by_a_large_mean(data):
    x = (10000 + data.integers("f32", 5, 512).values).astype(np.float32)
    centred = x.astype(np.float64) - x.mean(1, keepdims=True, dtype=np.float64)
    expected = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5)
    assert np.allclose(tw.compile("layer_norm(x)")(x), expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_nan_and_infinities(device, data, dtype):
    for size in (3, 45):
        x = data.integers(dtype, 3 * size + 1, size).values
        for row, special in enumerate([np.nan, np.inf, -np.inf]):
            np.fill_diagonal(x[row * size : (row + 1) * size], special)
        x[-1] = -np.inf
        check("amax(x, 1), sum(x, 1), softmax(x)", {"x": tensor(dtype, x)}, device)


def test_empty_and_single_axes(device, data):
    check("sum(x, 0) + 1, mean(x, 0), amax(x, 1), softmax(x, 0)", {"x": data.integers("f32", 0, 4)}, device)
    check("sum(x, 1), mean(x), amax(x, (0, 1), True)", {"x": data.integers("i8", 1, 1)}, device)
    check("sum(x), sum(x, 0, True)", {"x": data.integers("f32", *[2] * 8)}, device)


def test_broadcast_inputs(device, data):
    inputs = {
        "x": data.integers("f32", 9, 1).broadcast_to(9, 40),
        "r": data.integers("f16", 40).broadcast_to(9, 40),
    }
    check("sum(x, 1), sum(x * r, 1), amax(r, 1), softmax(x), softmax(r)", inputs, device)


@pytest.mark.parametrize(
    ("text", "launches"),
    [
        ("gelu(layer_norm(x * alpha + r, w, b)) + x", 1),
        ("h = x + r; h, rms_norm(h, w, alpha)", 1),
        ("softmax(where(r > 0, x * alpha, -inf))", 1),
        ("m = amax(x, 1, True); x - m - log(sum(exp(x - m), 1, True))", 1),
        ("m = mean(x, 0); m, mean((x - m) * (x - m), 0)", 1),
        ("s = amax(abs(x), 1, True) / 127; x / s, s", 1),
        ("layer_norm(x, w, b).T", 1),
        ("x - sum(x, 1)", 1),
        ("relu(sum(x, 1) + w) * b", 1),
        ("rms_norm(x.reshape(-1, 4, 6), None, 1e-6).reshape(24, 24)", 1),
        ("softmax(layer_norm(x, None, b))", 1),
        ("sum(x, 0) + sum(x, 1)", 2),
        ("sum(amax(x, 1), 0)", 2),
        ("sum(x, 1)[::2] + 1", 2),
        ("rms_norm(x @ r + b, w, 1e-6)", 2),
        ("softmax(x @ r * 0.01) @ x", 3),
        ("layer_norm(x, w) @ r", 2),
    ],
)
def test_fusing(device, data, text, launches):
    call = call_of(text, norm_inputs(data, "f32", 24, 24) | {"alpha": 0.5}, device)
    check_every_kernel_candidate(call)
    with counting() as counts:
        call.run(call.compile())
    joined = sum(kernel["solver"] == "cuda.banded" for kernel in call.kernels())  # each stands for two
    assert (counts["launches"] + joined, counts["fallbacks"]) == (launches, 0)


def test_a_product_stores_only_the_values_that_a_norm_reads():
    x = np.ones((24, 24), np.float32)
    product, _ = tw.compile("rms_norm(x @ x, eps=1e-6)", solver="own").explain_json(x)["kernels"]
    assert product["formula"] == "_t0 = x @ x"


@pytest.mark.parametrize(
    "text",
    [
        "x = x - amax(x, 1, True) + r;" * 9 + "x",
        "s = sum(x, 1, True);" + "s = s + 1; x = x + s;" * 50 + "x - amax(x, 1, True)",
        "s = sum(x, 1, True);" + "".join(f"s = s + r[:, {i}:{i + 1}];" for i in range(30)) + "x + s",
        "sum(" + "+".join(f"r[:, {i}:{i + 9}]" for i in range(30)) + ", 1)",
    ],
    ids=["many_reductions", "many_values_for_a_row", "many_tensors_after", "many_tensors_before"],
)
def test_programs_past_the_room_of_one_kernel(device, data, text):
    check(text, {name: data.integers("f32", 5, 40) for name in "xr"}, device)


def test_a_reduction_of_constants_is_done_once(device, data):
    call = call_of(
        "x * softmax(w) + sum(r, 0)", norm_inputs(data, "f32", 9, 20), device, constants=["w", "r"]
    )
    program = call.compile()
    call.run(program)
    with counting() as counts:
        call.run(program)
    assert counts["launches"] == 1


def test_in_place(device, data):
    inputs = norm_inputs(data, "f32", 40, 40)
    check("softmax(x) + r", inputs, device, overwrites=["r"])
    check("w + sum(x, 0)", inputs, device, overwrites=["w"])
    x = np.ones((4, 4), np.float32)
    with pytest.raises(ValueError, match="overlaps x"):
        tw.compile("softmax(x)")(x, out=x)


@pytest.mark.parametrize("text", [*NORMS, "sum(x, 1)", "sum(x.reshape(-1, 30, 50), (1, 2))"])
def test_invariant_rows_do_not_depend_on_their_company(device, data, text):
    inputs = norm_inputs(data, "f32", 70, 1500)

    def first_row(rows, layout, threads):
        x = tensor("f32", inputs["x"].values[:rows]).laid_out(layout)
        call = call_of(text, inputs | {"x": x}, device, out_layout=layout)
        return call.run(call.compile(invariant=True, threads=threads))[0][0]

    alone = first_row(1, DENSE, 1)
    for layout in LAYOUTS:
        assert np.array_equal(first_row(70, layout, 2), alone)


def test_pytorch_spellings_and_left_out_weights():
    x = np.array([[1, 3]], np.float32)
    assert tw.compile("sum(x, dim=-1, keepdim=True)")(x).tolist() == [[4]]
    assert tw.compile("layer_norm(x, bias=x, eps=0)")(x).tolist() == [[0, 4]]


def test_other_solvers_object():
    x = np.ones((64, 64), np.float32)
    with pytest.raises(ValueError, match=r"(?s)reduction 64x64.*cuda.elementwise: takes no reductions"):
        tw.compile("softmax(x)", solver="elementwise").explain(x, target="sm_90")
    with pytest.raises(ValueError, match="no allowed solver can run reduction"):
        tw.compile("sum(x, 0)", solver="packed,dots,small,split,blas,elementwise")(x)


@pytest.mark.parametrize("columns", [64, 200])
def test_exponentials_beside_a_sum_have_the_bits_of_those_alone(columns):
    """Strips whose results are all normal take a shorter way."""
    x = np.linspace(-110, 95, 4000 * columns, dtype=np.float32).reshape(-1, columns)
    x[::7, 5], x[::11, 40], x[::13, 63] = np.nan, -np.inf, np.inf
    beside, _ = tw.compile("e = exp(x); e, sum(e, 1)")(x)
    np.testing.assert_array_equal(beside, tw.compile("exp(x)")(x))
