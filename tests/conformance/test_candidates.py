"""Each candidate, forced alone: the planner may pick any of them for some shape."""

from dataclasses import replace

import pytest

from .harness import Call, candidates_of, check_each_candidate
from .tensors import DENSE, TRANSPOSED, Layout

# m, n, k. The first few keep rows aligned; all have ragged edges, and the last has several tiles each way.
SHAPES = [(8, 8, 8), (72, 136, 200), (1, 264, 72), (67, 129, 33), (3, 5, 1), (131, 1, 65), (296, 520, 136)]
LAYOUTS = {"n": DENSE, "t": TRANSPOSED}

EPILOGUES = {
    "bias": "gelu(x @ w.T + b)",
    "residual": "relu(alpha * (x @ w.T) + b + r)",
    "row_scale_and_gate": "(x @ w.T) * s[:, None] * sigmoid(r)",
    "swiglu": "silu(x @ w.T) * (x @ v.T)",
    "two_outputs": "h = x @ w.T + b; h, f32(h) * h",
    "to_int8": "i8(clamp(round((x @ w.T) * alpha + 3), -128, 127))",
}


@pytest.mark.parametrize("share", range(3))
@pytest.mark.parametrize("layouts", ["nn", "nt", "tn", "tt"])
def test_transposes_and_ragged_edges(device, data, layouts, share):
    """The candidates are shared out, so that their kernels compile in parallel."""
    dtype = device.tuned_types[0]
    for m, n, k in SHAPES:
        a = data.integers(dtype, m, k).laid_out(LAYOUTS[layouts[0]])
        b = data.integers(dtype, k, n).laid_out(LAYOUTS[layouts[1]])
        call = Call(device, "a @ b", {"a": a, "b": b})
        assert device.tuned_solver in {candidate["solver"] for candidate in candidates_of(call)}
        check_each_candidate(call, share=slice(share, None, 3))


@pytest.mark.parametrize("mean", [0, 1], ids=["centred", "positive"])
def test_random_floats(device, data, mean):
    """A positive mean shows precision lost in a long sum."""
    dtype = device.tuned_types[-1]
    inputs = {"a": data.reals(dtype, 70, 1096, mean=mean), "b": data.reals(dtype, 88, 1096, mean=mean)}
    assert device.tuned_solver in check_each_candidate(Call(device, "a @ b.T", inputs, out_dtype="f32"))


@pytest.mark.parametrize(
    ("a_batch", "b_batch"), [((3,), (3,)), ((3,), ()), ((), (3,)), ((2, 1), (1, 3))], ids=str
)
def test_batches(device, data, a_batch, b_batch):
    dtype = device.tuned_types[0]
    inputs = {"a": data.integers(dtype, *a_batch, 70, 40), "b": data.integers(dtype, *b_batch, 136, 40)}
    assert device.tuned_solver in check_each_candidate(Call(device, "a @ b.mT", inputs))


@pytest.mark.parametrize(
    "layout",
    [
        Layout(padding=8),
        Layout(padding=3),
        Layout(offset=1),
        Layout(step=2),
        Layout(transposed=True, padding=1),
    ],
    ids=["aligned_rows", "unaligned_rows", "unaligned_start", "every_other", "transposed"],
)
def test_outputs_that_are_views(device, data, layout):
    """With 132 columns, an aligned row of 16-bit floats still ends inside a 16-byte unit."""
    dtype = device.tuned_types[0]
    for n, padding in [(136, 0), (132, 4)]:
        inputs = {"a": data.integers(dtype, 70, 40), "b": data.integers(dtype, n, 40)}
        padded = replace(layout, padding=layout.padding + padding)
        assert device.tuned_solver in check_each_candidate(Call(device, "a @ b.T", inputs, out_layout=padded))


@pytest.mark.parametrize("name", EPILOGUES)
def test_epilogues(device, data, name):
    dtype, text = device.tuned_types[0], EPILOGUES[name]
    for m, n, k in [(200, 264, 72), (5, 24, 136)]:
        shapes = {"x": (m, k), "w": (n, k), "v": (n, k), "b": (n,), "r": (m, n), "s": (m,)}
        inputs = {key: data.integers(dtype, *shape) for key, shape in shapes.items()} | {"alpha": 0.5}
        used = {key: value for key, value in inputs.items() if key in compile(text, name, "exec").co_names}
        call = Call(device, text, used, constants=["w"])
        assert device.tuned_solver in check_each_candidate(call, may_spill=True)


def test_in_place(device, data):
    dtype = device.tuned_types[0]
    shapes = {"a": (200, 1096), "b": (136, 1096), "c": (200, 136)}
    inputs = {name: data.integers(dtype, *shape) for name, shape in shapes.items()}
    call = Call(device, "a @ b.T + c", inputs, overwrites=["c"])
    assert device.tuned_solver in check_each_candidate(call, may_spill=True)
