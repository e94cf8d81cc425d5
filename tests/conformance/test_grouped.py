"""grouped_matmul, on every candidate of the CPU. The GPU's have tests of their own."""

import numpy as np
import pytest

import tilewright as tw

from .harness import check_each_candidate, counting
from .tensors import DENSE, TRANSPOSED, Layout, tensor
from .test_reductions import call_of

PLAIN = "grouped_matmul(x, w, o)"


def check(text, inputs, **arrangement):
    solvers = check_each_candidate(call_of(text, inputs, **arrangement))
    assert {"cpu.grouped", "reference"} <= solvers <= {"cpu.grouped", "cpu.grouped_dots", "reference"}


def experts(data, sizes, *, spare=0, dtype="f32", depth=24, columns=70):
    rows, groups = sum(sizes) + spare, len(sizes)
    shapes = {"x": (rows, depth), "w": (groups, depth, columns), "v": (groups, depth, columns)}
    shapes |= {"b": (columns,), "r": (rows, columns)}
    inputs = {name: data.integers(dtype, *shape) for name, shape in shapes.items()}
    return inputs | {"o": tensor("i32", np.cumsum(sizes))}


@pytest.mark.parametrize("constants", [[], ["w"]], ids=["variable", "constant"])
@pytest.mark.parametrize(
    ("sizes", "spare"),
    [([1], 0), ([0, 0], 5), ([0, 3, 0, 0, 1, 0], 0), (range(27), 9), ([47, 2, 215], 1)],
    ids=["one_row", "no_rows", "empty_groups", "every_short_height", "tall"],
)
def test_sizes_of_groups(data, sizes, spare, constants):
    check(f"{PLAIN} + b", experts(data, sizes, spare=spare), constants=constants)


@pytest.mark.parametrize("dtype", ["f64", "f16", "bf16", "f8e4m3", "i8", "u8"])
def test_types(data, dtype):
    for constants in ([], ["w"]):
        check(PLAIN, experts(data, [3, 0, 30], spare=2, dtype=dtype), constants=constants)


@pytest.mark.parametrize("layout", [TRANSPOSED, Layout(padding=3, offset=1), Layout(step=2, reversed=True)])
def test_layouts(data, layout):
    inputs = experts(data, [5, 9], spare=1)
    for name in "xwo":
        check(
            PLAIN, inputs | {name: inputs[name].laid_out(layout)}, out_layout=layout if name == "o" else DENSE
        )


@pytest.mark.parametrize(
    "text",
    [
        f"relu({PLAIN} * alpha + b) + r",
        f"silu({PLAIN}) * grouped_matmul(x, v, o)",
        f"h = {PLAIN}; h.T, f16(h * r[:, :1])",
        "grouped_matmul(x, dequant(q, s).mT, o)",
        "grouped_matmul(x, dequant(unpack_i4(n), z).mT, o)",
        "grouped_matmul(dequant(p, 0.5), dequant(q, s).mT, o)",
    ],
)
def test_one_kernel_with_epilogues_and_quantised_weights(data, text):
    inputs = experts(data, [4, 0, 26], spare=3, depth=64) | {"alpha": 0.5, "p": data.integers("i8", 33, 64)}
    inputs |= {"q": data.integers("i8", 3, 70, 64), "s": data.integers("f32", 3, 70, 1)}
    inputs |= {"n": data.anything("u8", 3, 70, 32), "z": data.integers("f32", 3, 70, 2)}
    names = compile(text, "<program>", "exec").co_names
    for constants in ([], [name for name in "wvqsnz" if name in names]):
        check(text, inputs, constants=constants)
        assert sum(not kernel["once"] for kernel in call_of(text, inputs, constants=constants).kernels()) == 1


@pytest.mark.parametrize(
    "text",
    [
        "grouped_matmul(x[i], w, o)[i]",
        f"{PLAIN} + grouped_matmul(x, v, o - 1) + x @ w[0]",
        "grouped_matmul(dequant(i8(x), r[:3, :1], block=(4, 24)), w, o)",
        f"softmax({PLAIN})",
    ],
)
def test_with_other_kernels(data, text):
    call = call_of(text, experts(data, [2, 7], spare=1) | {"i": tensor("i64", np.arange(10)[::-1])})
    with counting() as counts:
        call.run(call.compile())
    assert counts["fallbacks"] == 0


def test_threads_and_in_place(data):
    inputs = experts(data, [50, 7], spare=2, depth=200, columns=300)
    check(f"{PLAIN} + r", inputs, overwrites=["r"], constants=["w"])


def test_no_groups_and_no_depth():
    for groups, depth in [(0, 3), (2, 0)]:
        y = tw.compile(f"{PLAIN} + 1")(np.ones((4, depth)), np.ones((groups, depth, 5)), np.ones(groups, int))
        assert np.array_equal(y, np.ones((4, 5)))


def test_offsets_are_read_on_each_call():
    w = np.arange(1.0, 4.0).reshape(3, 1, 1)
    program = tw.compile(PLAIN, constants={"w": w})
    for offsets, expected in [([1, 2, 4], [1, 2, 3, 3]), ([0, 3, 3], [2, 2, 2, 0])]:
        assert program(np.ones((4, 1)), np.array(offsets)).ravel().tolist() == expected


@pytest.mark.parametrize("solver", ["own", "reference"])
@pytest.mark.parametrize(
    ("offsets", "message"),
    [([2, 1, 4], "1 is 1, but must be from 2"), ([1, 2, 5], "2 is 5, .* to 4"), ([-1, 2, 4], "0 is -1")],
)
def test_bad_offsets_are_named_and_nothing_is_written(solver, offsets, message):
    out = np.zeros((4, 2))
    with pytest.raises(ValueError, match=f"grouped_matmul: offset {message}"):
        tw.compile(PLAIN, solver=solver)(np.ones((4, 3)), np.ones((3, 3, 2)), np.array(offsets), out=out)
    assert not out.any()


def test_invariant_rows_do_not_depend_on_their_group(data):
    x, w = (data.reals("f32", *shape).values.astype(np.float32) for shape in [(60, 300), (2, 300, 40)])
    program = tw.compile(PLAIN, invariant=True)
    alone = tw.compile("x @ w", invariant=True)(x[:1], w[0])
    for first in (1, 7, 59):
        assert np.array_equal(program(x, w, np.array([first, 60]))[:1], alone)


def test_other_solvers_object():
    inputs = np.ones((64, 64), np.float16), np.ones((2, 64, 64), np.float16), np.ones(2, np.int32)
    with pytest.raises(ValueError, match=r"(?s)grouped_matmul\(x, w, o\).*cublas: takes no grouped products"):
        tw.compile(PLAIN, solver="cublas").explain(*inputs, target="sm_90")
    with pytest.raises(ValueError, match=r"cpu\.blas: takes no grouped products"):
        tw.compile(PLAIN, solver="blas")(inputs[0].astype("f"), inputs[1].astype("f"), inputs[2])


def test_made_up_offsets_are_in_order(tilewright):
    tilewright("run", PLAIN, "x=f32:50x16", "w=f32:7x16x9:const", "o=i32:7", "--check")
    inputs = np.ones((50, 16), np.float32), np.ones((7, 16, 9), np.float32), np.zeros(7, np.int32)
    report = str(tw.compile(PLAIN).tune(*inputs, seconds=0.2, min_seconds=0, progress=False))
    assert "cpu.grouped" in report
    assert "must be from" not in report
