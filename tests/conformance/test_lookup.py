"""table[indices], on every candidate. A GPU reports bad indices later, which tests/gpu covers."""

import itertools

import numpy as np
import pytest

import tilewright as tw

from . import conftest
from .formats import TYPES
from .harness import check_every_kernel_candidate, counting
from .tensors import tensor
from .test_reductions import LAYOUTS, call_of, check

device = conftest.fixture_for(conftest.CPU, conftest.CUDA)

ENTRIES = 23


def indices(data, *shape, dtype="i64", entries=ENTRIES):
    return tensor(dtype, data.generator.integers(-entries, entries, shape))


@pytest.mark.parametrize("dtype", TYPES)
def test_types_and_ranks(device, data, dtype):
    for entry, shape, index_type in [((), (700,), "i32"), ((37,), (3, 5), "i64"), ((2, 600), (), "i32")]:
        inputs = {"t": data.anything(dtype, ENTRIES, *entry), "i": indices(data, *shape, dtype=index_type)}
        assert any(name.startswith(f"{device.name}.elementwise") for name in check("t[i]", inputs, device))


def test_layouts(device, data):
    table, chosen = data.reals("f32", ENTRIES, 19), indices(data, 4, 9)
    for of_table, of_indices, of_result in itertools.product(LAYOUTS, repeat=3):
        check(
            "t[i]",
            {"t": table.laid_out(of_table), "i": chosen.laid_out(of_indices)},
            device,
            out_layout=of_result,
        )


@pytest.mark.parametrize(
    ("text", "launches"),
    [
        ("t[i] * 2 + t[j] + x", 1),
        ("layer_norm(t[i] + x, w, w)", 1),
        ("h = t[i]; h, softmax(h)", 1),
        ("mean(t[i], 1), amax(t[i], 1)", 1),
        ("sum(t[i] * t[j], -1)", 1),
        ("x - mean(x, -1, True) + w[j][:, None]", 1),
        ("t.T[i].permute(2, 0, 1)[::-2]", 1),
        ("t[:, 3:8][i.T].reshape(-1, 10)", 1),
        ("dequant(i8(t[j]), w[j][:, None])", 1),
        ("cat((t[j], t[i[0]]), 1)", 2),
        ("t[j] @ t.T", 2),
        ("x @ t + t[i]", 2),
        ("(x[0] @ t)[j * 0 - 1]", 3),
        ("softmax(t)[i]", 2),
        ("(f16(t) / 3)[i] * 3", 3),
        ("t[j[i * 0 + 2]]", 3),
    ],
)
def test_fusing(device, data, text, launches):
    size = ENTRIES + (device.name == "cuda")  # a GPU would first copy a product's unaligned operand
    shapes = {"t": (size, size), "x": (4, 6, size), "w": (size,)}
    inputs = {name: data.integers("f32", *shape) for name, shape in shapes.items()}
    call = call_of(text, inputs | {"i": indices(data, 4, 6), "j": indices(data, 6, dtype="i32")}, device)
    check_every_kernel_candidate(call)
    with counting() as counts:
        call.run(call.compile())
    assert counts["fallbacks"] == 0
    assert counts["launches"] <= launches


@pytest.mark.parametrize(
    "text",
    [
        "gelu(x @ w + t[i])",
        "x @ w * t[j][:, 0, None]",
        "(x @ w) * (x @ v) + t[:, :1][j]",
        "(x[0] @ w + t[j]).T",
    ],
)
@pytest.mark.parametrize(("rows", "depth"), [(50, 33), (2, 2100)])
def test_a_products_epilogue(device, data, text, rows, depth):
    shapes = {"x": (2, rows, depth), "w": (depth, 150), "v": (depth, 150), "t": (ENTRIES, 150)}
    inputs = {name: data.integers("f32", *shape) for name, shape in shapes.items()}
    call = call_of(text, inputs | {"i": indices(data, 2, rows), "j": indices(data, rows)}, device)
    check_every_kernel_candidate(call)
    if device.name == "cpu" and rows > 2:
        assert len(call.kernels(solver="packed")) == 1


def test_threads_and_constant_tables(device, data):
    inputs = {"t": data.reals("bf16", 300, 700), "i": indices(data, 150, entries=300)}
    for text in ["t[i]", "rms_norm(t[i], None, 1e-6)", "sum(t[i], 0)"]:
        check(text, inputs, device, constants=["t"])


def test_broadcast_and_empty_tensors(device, data):
    table = data.reals("f32", ENTRIES, 5)
    check("t[i]", {"t": table, "i": indices(data, 1, 3).broadcast_to(4, 3)}, device)
    check("t[i]", {"t": data.reals("f32", 5).broadcast_to(ENTRIES, 5), "i": indices(data, 7)}, device)
    assert tw.compile("t[i]")(np.ones((0, 5)), np.ones(0, np.int32)).shape == (0, 5)


def test_a_number_as_the_index():
    table, program = np.arange(6.0).reshape(3, 2), tw.compile("t[n]")
    assert [program(table, n).tolist() for n in (2, -3)] == [[4, 5], [0, 1]]


@pytest.mark.parametrize("solver", ["own", "reference"])
@pytest.mark.parametrize(
    "text", ["t[i]", "softmax(t[i])", "t[i] @ t.T", "t[0] @ t + t[i]", "f32(i)[:, :, None] @ t[:1] + t[i]"]
)
@pytest.mark.parametrize("bad", [10, -11, 2**32, -(2**63)])
def test_an_index_out_of_range_is_named_and_nothing_is_written(solver, text, bad):
    table, out = np.ones((10, 10), np.float32), np.zeros((3, 40, 10), np.float32)
    program = tw.compile(text, solver=solver)
    for place in [(0, 0), (1, 17), (2, 39)]:
        chosen = np.zeros((3, 41), np.int64)[:, :40]
        chosen[place] = bad
        with pytest.raises(IndexError, match=f"index {bad} is out of range for a table of size 10"):
            program(t=table, i=chosen, out=out)
    assert not out.any()
    assert program(t=table, i=np.full((3, 41), -10)[:, :40], out=out).all()


def test_bad_constant_indices_fail_every_call():
    program = tw.compile("t[i] + x", constants={"t": np.ones(3), "i": np.array([3])})
    for _ in range(2):
        with pytest.raises(IndexError, match="index 3 is out of range"):
            program(np.ones(1))


def test_a_table_with_no_entries():
    with pytest.raises(IndexError, match="index 0 is out of range for a table of size 0"):
        tw.compile("t[i]")(np.ones((0, 5)), np.zeros(2, np.int32))


def test_neither_the_table_nor_the_indices_may_be_the_output():
    table, chosen = np.arange(4), np.arange(4)
    for out, name in [(table, "t"), (chosen, "i")]:
        with pytest.raises(ValueError, match=f"overlaps {name}"):
            tw.compile("t[i]")(table, chosen, out=out)


def test_made_up_indices_are_in_range(tilewright):
    tilewright("run", "softmax(t[i.T])", "t=f32:2x40", "i=i64:30x5", "--check")
    table, chosen = np.ones((2, 300), np.float32), np.zeros(900, np.int32)
    report = tw.compile("sum(t[i], 0)").tune(table, chosen, seconds=0.2, min_seconds=0, progress=False)
    assert "out of range" not in str(report)
    assert "cpu.reduce" in str(report)
