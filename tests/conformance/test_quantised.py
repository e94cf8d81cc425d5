"""unpack and dequant: read in place by products, and written out anywhere else."""

import numpy as np
import pytest

import tilewright as tw

from .formats import size_of
from .harness import Call, check, check_each_candidate
from .tensors import TRANSPOSED, Layout, tensor

# m, n, k, and the size of a group along k
SIZES = [
    (1, 150, 2560, 128),
    (2, 67, 512, 32),
    (3, 16, 96, 32),
    (4, 49, 1152, 1152),
    (5, 1, 256, 128),
    (6, 33, 200, 25),
    (7, 130, 328, 128),
    (41, 100, 1096, 32),
    (38, 7, 8, 3),
]


def blocks(size, block):
    return -(-size // block)


def check_every_way(call):
    """The reference reads the parts, even where the chosen solver has them written out."""
    check_each_candidate(call)
    if call.device.name == "cpu":
        call.run(call.compile(solver="reference"))


def formulas(call, solver="reference"):
    """Of the kernels that every call runs."""
    return [kernel["formula"] for kernel in call.kernels(solver=solver) if not kernel["once"]]


def assert_is_exact(call):
    assert not any(bounds.is_spread().any() for bounds in call.expected)


# Products

WEIGHTS = {  # the expression, the stored type, and whether each stored row is a column of the product
    "i4": ("unpack_i4(q)", "u8", True),
    "u4_in_i8": ("unpack_u4(q)", "i8", True),
    "i4_in_i32": ("unpack_i4(q)", "i32", True),
    "u4_along_lines": ("unpack_u4(q)", "u8", False),
    "i4_in_i32_along_lines": ("unpack_i4(q)", "i32", False),
    "i8": ("q", "i8", True),
    "u8_along_lines": ("q", "u8", False),
    "fp8": ("q", "f8e4m3", True),
}


def layer(device, data, weights, sizes, *, dtype, zero, exact, constant):
    (elements, stored, is_transposed), (m, n, k, group) = WEIGHTS[weights], sizes
    order = slice(None, None, 1 if is_transposed else -1)
    (rows, columns), block, scales = (n, k)[order], (1, group)[order], (n, blocks(k, group))[order]
    if elements == "q":
        q = data.integers(stored, rows, columns, limit=15) if exact else data.anything(stored, rows, columns)
    else:
        q = data.anything(stored, rows, blocks(columns, 2 * size_of(stored)))
        elements += f"[:, :{columns}]"
    inputs = {
        "x": data.integers(dtype, m, k) if exact else data.reals(dtype, m, k),
        "q": q,
        "s": data.integers(dtype, *scales) if exact else data.reals(dtype, *scales, deviation=0.01),
    }
    if zero == "z":
        inputs["z"] = data.integers("u8", *scales, limit=15) if exact else data.reals(dtype, *scales, mean=8)
    text = f"x @ dequant({elements}, s, {zero}, block={block}){'.T' * is_transposed}"
    return Call(device, text, inputs, constants=list(inputs)[1:] * constant, out_dtype="f32")


@pytest.mark.parametrize("constant", [True, False], ids=["constant", "variable"])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_small_integers_are_exact(device, data, weights, constant):
    for index, sizes in enumerate(SIZES):
        dtype, zero = ["f32", "bf16", "f32", "f16"][index % 4], ["0", "z", "8"][(index + constant) % 3]
        call = layer(device, data, weights, sizes, dtype=dtype, zero=zero, exact=True, constant=constant)
        assert_is_exact(call)
        check_every_way(call)
        if device.name == "cpu":
            (formula,) = formulas(call)
            assert "dequant(" in formula


@pytest.mark.parametrize("dtype", ["f32", "bf16", "f16", "f64"])
@pytest.mark.parametrize("weights", ["i4", "i8", "u4_along_lines", "fp8"])
def test_random_floats(device, data, weights, dtype):
    for sizes, zero in [((1, 70, 384, 128), "0"), ((19, 35, 200, 32), "z"), ((3, 20, 2, 2), "0")]:
        check_every_way(
            layer(device, data, weights, sizes, dtype=dtype, zero=zero, exact=False, constant=True)
        )


SHAPES = {
    "x": ("f32", 5, 64),
    "h": ("f16", 5, 64),
    "v": ("f32", 64),
    "xs": ("f32", 3, 5, 64),
    "b": ("f32", 24),
    "q": ("u8", 24, 32),
    "r": ("u8", 24, 32),
    "qs": ("u8", 3, 24, 32),
    "w": ("i8", 24, 64),
    "ws": ("i8", 4, 24, 64),
    "a": ("i8", 5, 64),
    "u": ("u8", 3, 6, 64),
    "e": ("f8e4m3", 5, 64),
    "f": ("f8e5m2", 24, 64),
    "s": ("f32", 24, 4),
    "t": ("f32", 24, 4),
    "ss": ("f32", 3, 24, 4),
    "pairs": ("f32", 2, 24, 4),
    "tiles": ("f32", 3, 2),
    "rows": ("f32", 5, 1),
    "bands": ("f32", 3, 2, 1),
    "columns": ("f32", 24, 1),
    "one": ("f32", 1),
    "z": ("i8", 24, 1),
}
NUMBERS = {"number": 2.0}


def call_of(device, data, text, constants=(), **arrangement):
    names = compile(text, "<program>", "exec").co_names
    inputs = {name: data.integers(*SHAPES[name]) for name in names if name in SHAPES}
    inputs |= {name: data.anything(*SHAPES[name]) for name in names if name in ("q", "r", "qs")}
    inputs |= {name: NUMBERS[name] for name in names if name in NUMBERS}
    return Call(device, text, inputs, constants=[name for name in constants if name in inputs], **arrangement)


IN_PLACE = [
    "relu(x @ dequant(unpack_i4(q), s).T + b)",
    "dequant(unpack_u4(q), s, z) @ x.T",
    "(dequant(unpack_u4(q), s, z) @ x.T).T",
    "(x @ dequant(w, tiles).T).T",
    "dequant(unpack_i4(q), s) @ v",
    "v @ dequant(unpack_i4(q), s).T",
    "x @ dequant(unpack_i4(q[3]), s[3])",
    "x @ dequant(unpack_i4(q), s)[3]",
    "h @ dequant(unpack_i4(q), s).T",
    "xs @ dequant(unpack_i4(q), s).T",
    "xs @ dequant(unpack_i4(qs), ss).mT",
    "x @ dequant(unpack_i4(qs), ss)[1].T",
    "xs[:, None] @ dequant(unpack_i4(qs), s[None])[None].permute(0, 1, 3, 2)",
    "dequant(unpack_i4(qs), ss) @ x.T",
    "dequant(unpack_i4(qs), ss[:, ::8]) @ x.T",
    "dequant(unpack_i4(qs), 2).mT @ x[:, :24].T",
    "x[:, 16:] @ dequant(unpack_i4(q), s)[5:19, 16:].T",
    "x[:, :37] @ dequant(unpack_i4(q), s)[::-2, :37].T",
    "x[:, 18:30] @ dequant(unpack_i4(q), s)[:, 18:30].T",
    "x @ dequant(w, tiles)[8:21].T",
    "x @ dequant(unpack_u4(q).T, s.T, 8)",
    "x @ dequant(w, 2, -1).T",
    "x @ dequant(w, one, z).T",
    "(x @ dequant(unpack_i4(q), s).T) * (x @ dequant(unpack_i4(r), t).T)",
    "(dequant(unpack_i4(q), s) @ x.T) - (dequant(unpack_i4(r), t) @ x.T)",
    "dequant(a, rows, 1) @ dequant(unpack_i4(q), s).T",
    "a @ unpack_i4(q).T",
    "unpack_u4(r) @ unpack_i4(q).T",
    "unpack_u4(r).T @ unpack_i4(q)",
]


@pytest.mark.parametrize("text", IN_PLACE)
def test_operands_are_read_in_place(device, data, text):
    for constants in [(), ("q", "r", "qs", "w", "s", "t", "ss", "z", "tiles")]:
        call = call_of(device, data, text, constants)
        assert_is_exact(call)
        call.run(call.compile())
    call = call_of(device, data, text)
    if device.name == "cpu":
        check_every_way(call)
        assert len(call.kernels(solver="reference")) == 1


ELSEWHERE = [
    "unpack_i4(q), unpack_u4(qs)",
    "unpack_u4(i32(q) * 77777777), unpack_i4(w + w * 90)",
    "unpack_i4(q[None, None, None, None, None, None]) + 1",
    "dequant(unpack_i4(q), s, z)",
    "dequant(w, tiles, block=(9, 50))",
    "dequant(w, s, tiles)",
    "dequant(ws[None, None, None, None, None], pairs[None, None, None, None, None])",
    "dequant(w[0, 0], one), dequant(w[:0], s[:0]), unpack_i4(q[:, :0])",
    "dequant(a @ w.T, rows, 3)",
    "dequant(a @ w.T, tiles, block=(2, 13)) + b",
    "x[:, 3:] @ dequant(unpack_i4(q), s)[:, 3:].T",
    "x[:, ::2] @ dequant(unpack_i4(q), s)[:, ::2].T",
    "x[:, 1:] @ dequant(unpack_i4(q), columns)[:, 1:].T",
    "x[:, 2:] @ dequant(unpack_u4(q), columns)[:, 1:-1].T",
    "x @ dequant(unpack_i4(q)[:, ::-1], s).T",
    "h @ dequant(unpack_i4(qs), ss).reshape(-1, 64).T",
    "h @ cat((dequant(unpack_i4(q), s), dequant(w, t))).T",
    "x @ dequant(cat((unpack_i4(q), unpack_i4(r))), cat((s, t))).T",
    "x @ dequant(cat((unpack_i4(q), unpack_u4(r))), cat((s, t))).T",
    "x @ dequant(ws, pairs).mT",
    "x @ dequant(w + 1, s * 2, z - 1).T",
    "x @ dequant(w, number, number).T",
    "x @ dequant(i8(x.T @ x), 2)",
    "(x @ dequant(unpack_i4(q), s).T) + (x @ dequant(w, t).T)",
    "x[:0] @ dequant(unpack_i4(q), s).T, x[:, :0] @ dequant(w[:, :0], columns).T",
]


@pytest.mark.parametrize("text", ELSEWHERE)
def test_every_other_use(device, data, text):
    for constants in [(), ("q", "w", "s", "tiles"), SHAPES]:
        call = call_of(device, data, text, constants)
        assert_is_exact(call)
        for solver in ["own", "reference"] if device.name == "cpu" else ["own"]:
            call.run(call.compile(solver=solver))


@pytest.mark.parametrize("layout", [TRANSPOSED, Layout(padding=3, offset=1), Layout(step=2, reversed=True)])
def test_parts_with_any_strides(device, data, layout):
    parts = {
        "q": data.anything("u8", 37, 48),
        "s": data.integers("f16", 37, 3),
        "z": data.integers("i8", 37, 3),
    }
    inputs = {"x": data.integers("f32", 3, 96)} | {name: x.laid_out(layout) for name, x in parts.items()}
    for constants in [(), parts]:
        check_every_way(Call(device, "x @ dequant(unpack_i4(q), s, z).T", inputs, constants=constants))


def test_nibbles_come_lowest_first(device):
    inputs = {"q": tensor("u8", [0x21, 0x8F]), "r": tensor("i32", [0x7654_3A10 - 2**31])}
    signed, unsigned, eight = check(device, "unpack_i4(q), unpack_u4(q), unpack_i4(r)", inputs)
    assert (signed.tolist(), unsigned.tolist()) == ([1, 2, -1, -8], [1, 2, 15, 8])
    assert eight.tolist() == [0, 1, -6, 3, 4, 5, 6, -1]


def test_types():
    x, q, s = np.ones((2, 4), np.float16), np.ones((4, 3), np.int8), np.ones((2, 3), np.float64)
    results = tw.compile("w = dequant(q, s); w, x @ w, w.T @ w, dequant(q, 2), unpack_u4(q)")(x=x, q=q, s=s)
    assert [result.dtype for result in results] == ["float64", "float16", "float64", "float32", "int8"]


# Two 8-bit operands


@pytest.mark.parametrize(
    "text",
    [
        "dequant(a, rows) @ dequant(w, columns).T + b",
        "dequant(u, bands) @ dequant(w, number).T",
        "dequant(a, one) @ dequant(unpack_i4(q), columns).T",
        "dequant(a[0], 2) @ dequant(w, tiles[:, :1]).T",
        "dequant(e, rows) @ dequant(f, columns).T",
    ],
)
def test_scales_wait_for_the_sums(device, data, text):
    call = call_of(device, data, text)
    assert_is_exact(call)
    check_every_way(call)
    assert not any("dequant" in formula for formula in formulas(call, "reference,own"))
    assert any("@" in formula and "*" in formula for formula in formulas(call, "reference,own"))


@pytest.mark.parametrize(
    "text",
    [
        "dequant(u, bands, 3) @ dequant(w, columns).T",
        "dequant(a, rows, a[:, :1]) @ dequant(w, columns, z).T + b",
        "dequant(a[0], 2, -2) @ dequant(unpack_u4(qs), one, 8).mT",
    ],
)
def test_whole_zeros_are_taken_from_the_sums(device, data, text):
    for constants in [(), ("w", "qs", "z", "columns")]:
        call = call_of(device, data, text, constants)
        assert_is_exact(call)
        call.run(call.compile())
        assert not any("dequant" in formula for formula in formulas(call, "own"))
        assert any("@" in formula and " - " in formula for formula in formulas(call, "own"))


@pytest.mark.parametrize(("depth", "is_integer"), [(33025, True), (33026, False)])
def test_sums_that_could_overflow_are_floats(device, depth, is_integer):
    largest = tensor("u8", np.full(depth, 255))
    call = Call(device, "dequant(a, 0.5) @ dequant(b, 0.5)", {"a": largest, "b": largest})
    call.run(call.compile())
    if device.name == "cpu":
        assert ("dequant" not in formulas(call)[-1]) == is_integer


# Checkpoints


def pack_words(nibbles, order=range(8)):
    """Along the last axis: nibble i of a word holds the one at `order[i]`."""
    eights = nibbles.reshape(len(nibbles), -1, 8)
    words = sum(eights[..., source] << 4 * place for place, source in enumerate(order))
    return tensor("i32", words.astype(np.int32))


GPTQ = "x @ dequant(unpack_u4(qweight.T).T, scales, unpack_u4(qzeros) + 1)"
AWQ = """
q = unpack_u4(qweight).reshape(-1, 2, 4).mT.reshape(-1, scales.shape[1])
z = unpack_u4(qzeros).reshape(-1, 2, 4).mT.reshape(-1, scales.shape[1])
x @ dequant(q, scales, z)
"""


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("text", [GPTQ, AWQ], ids=["gptq", "awq"])
def test_checkpoints(device, data, text, rows):
    k, n, group = 384, 72, 128
    q, z = data.generator.integers(0, 16, (k, n)), data.generator.integers(1, 16, (k // group, n))
    if text == GPTQ:
        saved = {"qweight": tensor("i32", pack_words(q.T).values.T), "qzeros": pack_words(z - 1)}
    else:
        order = [0, 2, 4, 6, 1, 3, 5, 7]
        saved = {"qweight": pack_words(q, order), "qzeros": pack_words(z, order)}
    saved["scales"], x = data.integers("f16", k // group, n), data.integers("f16", rows, k)
    call = Call(device, text, {"x": x} | saved, constants=saved, out_dtype="f32")
    weights = (q - z.repeat(group, 0)) * saved["scales"].values.repeat(group, 0)
    assert np.array_equal(call.run(call.compile())[0], x.values @ weights)
    check_every_way(call)
    if device.name == "cpu":
        (formula,) = formulas(call)
        assert f"x @ dequant(unpack_u4({'qweight.T' if text == GPTQ else '_t'}" in formula


# Choosing


@pytest.mark.parametrize(
    "text", ["relu(x @ dequant(unpack_i4(q), s).T)", "(x @ dequant(w, s).T) * (x @ dequant(w, t).T)"]
)
def test_operands_are_written_out_for_a_solver_that_cannot_decode(device, data, text):
    vendor = {"cpu": "cpu.blas", "cuda": "cuda.cublas", "opencl": "opencl.tiled"}[device.name]
    call = call_of(device, data, text, ["q", "s"])
    call.run(call.compile(solver=vendor))
    assert {kernel["solver"] for kernel in call.kernels(solver=vendor) if kernel["products"]} == {vendor}
