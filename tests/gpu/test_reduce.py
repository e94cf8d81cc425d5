"""What conformance leaves out of cuda.reduce: its forms for large tensors, graphs, streams and size."""

import numpy as np
import pytest

import tilewright as tw
from conformance.devices import Cuda
from conformance.tensors import DENSE, TRANSPOSED, Data, Layout, tensor
from conformance.test_lookup import indices
from conformance.test_reductions import call_of, check, norm_inputs

pytestmark = pytest.mark.gpu

FORMS = {  # a program, its type and shape, and knobs that some candidate must have together
    "warps share a row": ("h = x + r; h, layer_norm(h, w, b)", "bf16", (5, 2568), "width=8 team=128 held=3"),
    "64 values a thread": ("softmax(x)", "f16", (2, 30000), "team=512 held=8"),
    "read again": ("layer_norm(x, w, b)", "f32", (3, 9001), "width=1 team=512 parts=1"),
    "parts of long rows": ("softmax(x), amax(x, 1)", "f32", (2, 40004), "team=512 parts=5"),
    "a whole tensor": ("sum(x), amax(x - r)", "f64", (70002,), "width=2 parts=18"),
    "column sums": ("sum(x * r, 0), amax(x, 0)", "bf16", (700, 264), "across=1 width=8 parts=11"),
    "few columns": ("x - mean(x, 0)", "f32", (9000, 3), "across=1 width=1 team=128"),
    "columns in registers": ("softmax(x, 0)", "f32", (1500, 20), "across=1 team=256 held=6"),
    "images": ("m = mean(x, (0, 2), True); (x - m) * r, m", "f16", (31, 3, 200), "across=0 parts=7"),
    "kept batches": ("amax(x, 1), x / sum(abs(x), 1, True)", "f32", (3, 300, 12), "across=1 width=4"),
    "turned rows": ("layer_norm(x, w, b).T", "bf16", (40, 1032), "tiled=1 turns=2"),
    "fetched ahead": ("softmax(x).T", "f32", (1100, 4104), "tiled=1 ahead=1"),
    "turned odd rows": ("y = softmax(x); y.T, i8(y * 99).T, y", "f32", (37, 300), "tiled=1 team=32"),
    "turned long rows": ("rms_norm(x, w, 1e-6).T", "f32", (12, 9000), "tiled=1 parts=18"),
    "turned columns": ("softmax(x, 0).T", "f16", (600, 40), "across=1 tiled=1"),
    "a cluster's row": ("h = x + r; softmax(h), amax(h, 1)", "f32", (3, 60004), "cluster=8"),
    "many clusters": ("layer_norm(x, w, b)", "bf16", (70, 33000), "cluster=4"),
    "skewed rows": ("h = x + r; softmax(h), amax(-abs(h), 1)", "bf16", (11, 1003), "width=8 skewed=1"),
    "skewed batches": ("layer_norm(x), sum(x, 2)", "f32", (3, 5, 257), "width=4 skewed=1"),
    "skewed long rows": ("softmax(x)", "f16", (9, 50257), "cluster=7 skewed=1"),
    "skewed parts": ("sum(x * r, 1)", "f32", (3, 70001), "width=4 skewed=1"),
    "turned batches": ("softmax(x).mT", "f32", (3, 20, 72), "across=0 tiled=1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_candidate(form):
    text, dtype, shape, knobs = FORMS[form]
    names = check(text, norm_inputs(Data(form), dtype, *shape), Cuda())
    assert any(set(knobs.split()) <= set(name.split(":")) for name in names), names


@pytest.mark.parametrize("dtype", ["i8", "f16"])
def test_skewed_rows_leave_their_padding_alone(dtype):
    padded = Layout(padding=5)
    inputs = {"x": Data(dtype).integers(dtype, 17, 264, limit=9).laid_out(padded)}
    names = check("x - amax(x, 1, True)", inputs, Cuda(), out_layout=padded, out_dtype=dtype)
    assert any("skewed=1" in name for name in names)


@pytest.mark.parametrize("dtype", ["i8", "u8", "bool", "f8e4m3", "i32", "i64"])
def test_packets_of_other_types(dtype):
    x = Data(dtype).anything(dtype, 304, 16)
    for axis in (0, 1):
        call = call_of(f"sum(x, {axis}), amax(x, {axis})", {"x": x}, Cuda())
        call.run(call.compile())


@pytest.mark.parametrize("text", ["t[i]", "t[i] * x", "layer_norm(t[i] + x)", "mean(t[i], 1)"])
def test_lookups_in_packets(text):
    data = Data(text)
    inputs = {"t": data.reals("bf16", 50, 136), "x": data.reals("bf16", 9, 136)}
    assert any(
        "width=8" in name for name in check(text, inputs | {"i": indices(data, 5, 9, entries=50)}, Cuda())
    )


@pytest.mark.parametrize("length", [3, 770, 4096, 20001, 300000])
def test_invariant_rows_of_every_form(length):
    inputs = norm_inputs(Data(str(length)), "f32", 4, length)

    def first_row(rows, layout):
        x = tensor("f32", inputs["x"].values[:rows]).laid_out(layout)
        call = call_of("rms_norm(x, w, 1e-6)", inputs | {"x": x}, Cuda(), out_layout=layout)
        return call.run(call.compile(invariant=True))[0][0]

    alone = first_row(1, DENSE)
    for layout in [DENSE, TRANSPOSED, Layout(padding=3, offset=1)]:
        assert np.array_equal(first_row(4, layout), alone)


def test_a_long_sum_keeps_its_precision(torch):
    x = torch.full((1 << 23, 2), 0.1, device="cuda")
    for solver in ["own", "reduce:parts=1"]:
        for text, given in [("mean(x, 0)", x), ("mean(x, 1)", x.T.contiguous())]:
            assert torch.allclose(tw.compile(text, solver=solver)(given), x[0], rtol=2e-6, atol=0)


def test_split_rows_repeat_in_graphs_and_on_concurrent_streams(torch):
    program, xs = tw.compile("softmax(x)"), torch.randn(4, 2, 1 << 20, device="cuda")
    assert "parts=1:" not in program.explain_json(xs[0])["kernels"][0]["candidates"][0]["name"]
    expected = [program(x) for x in xs]
    assert torch.allclose(expected[0], xs[0].softmax(-1), rtol=1e-5, atol=0)
    graph, streams = torch.cuda.CUDAGraph(), [torch.cuda.Stream() for _ in xs]
    with torch.cuda.graph(graph):
        captured = program(xs[0])
    for _ in range(20):
        captured.zero_()
        graph.replay()
        results = []
        for stream, x in zip(streams, xs, strict=True):
            with torch.cuda.stream(stream):
                results.append(program(x))
        torch.cuda.synchronize()
        assert all(map(torch.equal, [captured, *results], [expected[0], *expected]))


def test_past_two_billion_elements(torch):
    rows, columns = (1 << 16) + 3, 1 << 15
    x = torch.zeros(rows, columns, dtype=torch.int8, device="cuda")
    x[0, 0], x[-1, -1] = 1, 5
    assert tw.compile("sum(x)")(x).item() == 6
    assert tw.compile("sum(x, 0)")(x)[[0, 1, -1]].tolist() == [1, 0, 5]
    assert tw.compile("amax(x.reshape(-1, 2), 1)")(x)[[0, 1, -1]].tolist() == [1, 0, 5]
    y = tw.compile("(amax(x, 1, True) - x).T")(x)
    assert [y[:2, 0].tolist(), y[-2:, -1].tolist()] == [[0, 1], [5, 0]]
    assert tw.compile("t[i]")(x, torch.tensor([-1, 0], device="cuda"))[:, -1].tolist() == [5, 0]
