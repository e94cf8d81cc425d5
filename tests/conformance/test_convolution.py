"""Convolutions: their geometries, epilogues, quantised operands and memory formats."""

import itertools
import math
import random
from dataclasses import dataclass

import numpy as np
import pytest

import tilewright as tw

from .conftest import CPU, CUDA, fixture_for
from .devices import Cpu
from .harness import Call, check_each_candidate
from .tensors import CHANNELS_LAST, DENSE, Data, Layout

MOST_TERMS = 1_500_000  # in a random geometry: the reference is slow

device = fixture_for(CPU, CUDA)


def check_solvers(call):
    """On a GPU each candidate is a kernel to compile, so only the chosen one and the general one run."""
    if call.device.name == "cpu":
        check_each_candidate(call)
    else:
        call.run(call.compile())
        call.run(call.compile(solver="direct,own"))


def examples(device, count):
    return range(count if device.name == "cpu" else min(count, 4))


def cut_of(call):
    """The kernels, without those that only prepare an operand."""
    kernels = call.kernels(solver="reference" if call.device.name == "cpu" else "direct,general")
    first = next(index for index, kernel in enumerate(kernels) if kernel["products"])
    return kernels[first:]


@dataclass(frozen=True)
class Geometry:
    x: tuple
    w: tuple
    stride: tuple | int = 1
    padding: tuple | int | str = 0
    dilation: tuple | int = 1

    @property
    def groups(self):
        return self.x[1] // self.w[1]

    def text(self, x="x", w="w"):
        settings = f"stride={self.stride}, padding={self.padding!r}, dilation={self.dilation}"
        return f"conv{len(self.x) - 2}d({x}, {w}, {settings}, groups={self.groups})"


def random_geometry(choices):
    choice, rank = choices.choice, choices.choice([1, 2, 2, 2, 2, 3])
    groups, channels, filters = choice(
        [
            (1, choices.randint(1, 70), choices.randint(1, 70)),
            (1, choice([16, 32, 64]), choice([16, 32, 48, 64])),
            (1, 3, choices.randint(1, 70)),
            (choices.randint(2, 70), 1, choice([1, 1, 1, 2])),
            (choices.randint(2, 11), *[choice([2, 4, 8, 16])] * 2),
            (choices.randint(2, 4), choices.randint(2, 18), choices.randint(1, 18)),
        ]
    )
    taps, strides, dilations = (
        tuple(choice(values) for _ in range(rank)) if choices.random() < 0.4 else (choice(values),) * rank
        for values in ([1, 2, 3, 3, 3, 5, 7][: 9 - 2 * rank + 2], [1, 1, 1, 2, 2, 3], [1, 1, 1, 2, 3])
    )
    spans = [(count - 1) * step + 1 for count, step in zip(taps, dilations, strict=True)]
    sizes = [choices.randint(1, [70, 20, 7][rank - 1]) for _ in range(rank)]
    pairs = [(choices.randint(0, span), choices.randint(0, span)) for span in spans]
    padding = choice(["same", "same", 0, 1, tuple(pairs)])
    if padding != "same":
        added = map(sum, pairs) if isinstance(padding, tuple) else [2 * padding] * rank
        sizes = [max(size, span - more) for size, span, more in zip(sizes, spans, added, strict=True)]
    x, w = (choice([1, 1, 2, 3]), groups * channels, *sizes), (groups * filters, channels, *taps)
    terms = x[0] * math.prod(sizes) * math.prod(w) / math.prod(strides)
    return Geometry(x, w, strides, padding, dilations) if terms < MOST_TERMS else random_geometry(choices)


def random_layout(choices):
    if choices.random() < 0.8:
        return choices.choice([CHANNELS_LAST, CHANNELS_LAST, DENSE])
    flags = {name: choices.random() < 0.4 for name in ("channels_last", "transposed", "reversed")}
    return Layout(padding=choices.choice([0, 3]), offset=1, step=choices.choice([1, 1, 2]), **flags)


def random_call(device, seed, dtypes):
    choices, data = random.Random(seed), Data(seed)
    geometry, layout = random_geometry(choices), random_layout(choices)
    inputs = {
        "x": data.integers(dtypes[0], *geometry.x).laid_out(layout),
        "w": data.integers(dtypes[1], *geometry.w).laid_out(random_layout(choices)),
    }
    arrangement = {"constants": ["w"] * (choices.random() < 0.7), "out_dtype": "f32"}
    out_layout = layout if choices.random() < 0.8 else random_layout(choices)
    return geometry, inputs, Call(device, geometry.text(), inputs, out_layout=out_layout, **arrangement)


TYPES = [("f32", "f32")] * 4 + [("bf16",) * 2, ("f16",) * 2, ("f64",) * 2, ("i8", "i8"), ("u8", "i8")]


@pytest.mark.parametrize("shard", range(len(TYPES)))
def test_random_geometries(device, shard):
    for example in examples(device, 25):
        _, _, call = random_call(device, 1000 * example + shard, TYPES[shard])
        assert not call.expected[0].is_spread().any()
        check_solvers(call)


@pytest.mark.heavy
@pytest.mark.parametrize("shard", range(4))
def test_random_geometries_agree_with_pytorch(device, shard):
    import torch

    for example in examples(device, 60):
        geometry, inputs, call = random_call(device, 1000 * example + 100 + shard, TYPES[0])
        x, w = (torch.from_numpy(inputs[name].values) for name in "xw")
        pads = []
        for axis in range(x.ndim - 2):
            size, stride = x.shape[2 + axis], geometry.stride[axis]
            both = max(
                (math.ceil(size / stride) - 1) * stride
                + (w.shape[2 + axis] - 1) * geometry.dilation[axis]
                + 1
                - size,
                0,
            )
            if geometry.padding == "same":
                pads[:0] = both // 2, (both + 1) // 2
            else:
                pads[:0] = (
                    geometry.padding[axis] if isinstance(geometry.padding, tuple) else [geometry.padding] * 2
                )
        convolve = getattr(torch.nn.functional, f"conv{x.ndim - 2}d")
        padded = torch.nn.functional.pad(x, pads)
        expected = convolve(padded, w, None, geometry.stride, 0, geometry.dilation, geometry.groups)
        assert np.array_equal(call.expected[0].low, expected.numpy())
        check_solvers(call)


LAYERS = {
    "stem": Geometry((2, 3, 21, 23), (40, 3, 7, 7), stride=2, padding=3),
    "3x3": Geometry((2, 34, 7, 9), (70, 34, 3, 3), padding=1),
    "1x1": Geometry((2, 70, 6, 7), (40, 70, 1, 1)),
    "strided_1x1": Geometry((2, 32, 7, 9), (40, 32, 1, 1), stride=2),
    "depthwise": Geometry((2, 70, 9, 17), (70, 1, 3, 3), padding=1),
    "small_groups": Geometry((2, 44, 6, 9), (44, 4, 3, 3), padding=1),
    "grouped": Geometry((2, 24, 6, 7), (60, 8, 3, 3), padding="same", dilation=2),
}
EPILOGUES = [
    "relu({} + b[:, None, None])",
    "hardswish({} * s[:, None, None] + b[:, None, None]) + r",
    "h = {} * gate; h, i8(clamp(round(h / 4), -128, 127))",
]


def layer(device, data, geometry, text, layout, dtype="f32", exact=True, **arrangement):
    make = data.integers if exact else data.reals
    inputs = {"x": make(dtype, *geometry.x).laid_out(layout), "w": make(dtype, *geometry.w).laid_out(layout)}
    shape = Call(device, geometry.text(), inputs).expected[0].low.shape
    shapes = {"b": shape[1:2], "s": shape[1:2], "r": shape, "gate": (*shape[:2], 1, 1), "rows": (shape[2], 1)}
    text = text.format(geometry.text())
    for name in compile(text, "<program>", "exec").co_names:
        if name in shapes:
            inputs[name] = make(dtype, *shapes[name]).laid_out(layout)
    return Call(device, text, inputs, constants=["w"], **{"out_layout": layout} | arrangement)


@pytest.mark.parametrize("layout", [CHANNELS_LAST, DENSE], ids=["nhwc", "nchw"])
@pytest.mark.parametrize("name", LAYERS)
def test_epilogues_are_fused(device, data, name, layout):
    for text in EPILOGUES:
        call = layer(device, data, LAYERS[name], text, layout)
        check_solvers(call)
        assert len(cut_of(call)) == 1
    check_solvers(layer(device, data, LAYERS[name], "{} + r", layout, overwrites=["r"]))


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize("name", LAYERS)
def test_random_floats(device, data, name, dtype):
    check_solvers(layer(device, data, LAYERS[name], EPILOGUES[0], CHANNELS_LAST, dtype, exact=False))


@pytest.mark.parametrize("dtype", ["f32", "f64", "i8"])
@pytest.mark.parametrize(("channels", "groups"), [(1, 1), (4, 4), (4, 1), (12, 3)])
def test_zero_strides(device, data, channels, groups, dtype):
    geometry = Geometry((2, channels, 4, 9), (12, channels // groups, 2, 3), padding=1)
    for name, axis, layout in itertools.product("xw", range(4), [DENSE, CHANNELS_LAST]):
        shapes = {"x": geometry.x, "w": geometry.w}
        inputs = {key: data.integers(dtype, *shape).laid_out(layout) for key, shape in shapes.items()}
        thin = data.integers(dtype, *shapes[name][:axis], 1, *shapes[name][axis + 1 :])
        inputs[name] = thin.broadcast_to(*shapes[name]).laid_out(layout)
        check_solvers(Call(device, geometry.text(), inputs))


@pytest.mark.parametrize(("taps", "groups"), [(1, 1), (3, 1), (3, 19)])
def test_a_fused_relu_or_clamp_keeps_nan(device, data, taps, groups):
    """The first pixel is in a vector's body, and the last in a tail."""
    geometry = Geometry((1, 19, 5, 7), (19, 19 // groups, taps, taps), padding="same")
    inputs = {"x": data.integers("f32", *geometry.x), "w": data.integers("f32", *geometry.w)}
    inputs["x"].values[0, :, 0, 0] = inputs["x"].values[0, :, -1, -1] = np.nan
    for text, layout in itertools.product(["relu({})", "clamp({}, -1, 1)"], [DENSE, CHANNELS_LAST]):
        laid_out = {name: x.laid_out(layout) for name, x in inputs.items()}
        call = Call(device, text.format(geometry.text()), laid_out, out_layout=layout)
        assert np.isnan(call.expected[0].low[0, :, -1, -1]).all()
        check_solvers(call)


@pytest.mark.parametrize("channels", [2, 4])
def test_small_groups_share_a_vector_but_no_values(data, channels):
    geometry = Geometry((1, 9 * channels, 5, 7), (9 * channels, channels, 3, 3), padding=1)
    inputs = {"x": data.integers("f32", *geometry.x), "w": data.integers("f32", *geometry.w)}
    inputs["x"].values[0, channels] = np.nan
    call = Call(Cpu(), geometry.text(), {name: x.laid_out(CHANNELS_LAST) for name, x in inputs.items()})
    assert np.isnan(call.expected[0].low).mean() == 1 / 9
    assert "cpu.depthwise" in check_each_candidate(call)


@pytest.mark.parametrize("name", ["3x3", "1x1"])
@pytest.mark.parametrize(
    ("text", "out_layout"), [("{} * rows", DENSE), ("{}", Layout(padding=1)), ("relu({}).mT", DENSE)], ids=str
)
def test_strides_that_do_not_fold_take_a_second_kernel(device, data, name, text, out_layout):
    call = layer(device, data, LAYERS[name], text, DENSE, out_layout=out_layout)
    check_solvers(call)
    assert [kernel["products"] for kernel in cut_of(call)] == [1, 0]


@pytest.mark.parametrize(
    ("name", "layout", "formula", "sizes"),
    [
        ("3x3", CHANNELS_LAST, "conv2d(x, w, padding=1)", (1, 126, 70, 306)),
        ("3x3", DENSE, "conv2d(x, w, padding=1)", (2, 63, 70, 306)),
        ("stem", CHANNELS_LAST, "conv2d(x, w, stride=2, padding=3)", (1, 264, 40, 147)),
        ("grouped", CHANNELS_LAST, "conv2d(x, w, padding=2, dilation=2, groups=3)", (3, 84, 20, 72)),
        ("strided_1x1", CHANNELS_LAST, "conv2d(x, w, stride=2)", (1, 40, 40, 32)),
        ("1x1", CHANNELS_LAST, "x @ w", (1, 84, 40, 70)),
        ("1x1", DENSE, "w @ x", (2, 40, 42, 70)),
    ],
)
def test_the_problem(data, name, layout, formula, sizes):
    (kernel,) = layer(Cpu(), data, LAYERS[name], "{}", layout).kernels(solver="reference")
    assert kernel["formula"] == f"out = {formula}"
    assert tuple(kernel[size] for size in ("batch", "m", "n", "k")) == sizes


@pytest.mark.parametrize(
    ("x", "w", "in_place"),
    [
        ("x", "dequant(q, s)", True),
        ("x", "dequant(q, s[::5], z)", True),
        ("x", "dequant(q, 2, 1)", True),
        ("x", "dequant(q, blocks)", False),
        ("x", "dequant(unpack_i4(q)[..., ::2], s)", True),
        ("dequant(a, 2, 3)", "dequant(q, s)", True),
        ("dequant(a, images)", "dequant(q, s)", False),
        ("a", "unpack_u4(q)[..., 1::2]", False),
    ],
)
@pytest.mark.parametrize(("taps", "channels", "groups"), [(1, 6, 2), (3, 6, 2), (3, 4, 5)])
def test_quantised_operands(device, data, x, w, in_place, taps, channels, groups):
    geometry = Geometry((2, groups * channels, 5, 6), (20, channels, taps, taps), padding=taps // 2)
    shapes = {
        "x": ("f32", *geometry.x),
        "a": ("u8", *geometry.x),
        "q": ("i8", *geometry.w),
        "s": ("f32", 20, 1, 1, 1),
        "z": ("i8", 20, 1, 1, 1),
        "blocks": ("f32", 20, 2, 1, 1),
        "images": ("f32", 2, 1, 1, 1),
    }
    text = geometry.text(x, w)
    names = [name for name in compile(text, "<program>", "exec").co_names if name in shapes]
    for layout, constants in [(CHANNELS_LAST, set(names) - {"x", "a"}), (DENSE, ())]:
        inputs = {name: data.integers(*shapes[name]).laid_out(layout) for name in names}
        call = Call(device, text, inputs, constants=constants, out_layout=layout)
        assert not call.expected[0].is_spread().any()
        check_solvers(call)
        if device.name == "cpu":
            call.run(call.compile(solver="reference"))
            assert ("dequant" in call.kernels(solver="reference")[-1]["formula"]) == in_place


@pytest.mark.parametrize(
    ("x", "w"),
    [((0, 3, 5), (4, 3, 2)), ((2, 0, 5), (4, 0, 2)), ((2, 3, 5), (0, 3, 2)), ((2, 3, 0), (4, 3, 2))],
)
def test_empty_tensors(device, data, x, w):
    inputs = {"x": data.integers("f32", *x), "w": data.integers("f32", *w), "b": data.integers("f32", w[0])}
    call = Call(device, "conv1d(x, w, b, padding=1)", inputs)
    call.run(call.compile())


def channels_last(array):
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)


@pytest.mark.parametrize(
    ("text", "is_kept"),
    [
        ("conv2d(x, w)", True),
        ("b[:, None, None] + conv2d(relu(x), w, b)", True),
        ("r + conv2d(x, w, padding=1)", True),
        ("conv2d(f16(conv2d(x, w, padding=1)), f16(w))", True),
        ("cat((conv2d(x, w), conv2d(x, w)), 1)[:, 1:, ::2]", True),
        ("conv1d(x[..., 0], w[..., 0])", True),
        ("conv3d(x[:, :, None], w[:, :, None])", True),
        ("conv2d(r.permute(0, 3, 1, 2)[:, :4], w)", True),
        ("conv2d(x, w).permute(0, 2, 3, 1)", False),
        ("conv2d(x, w).reshape(2, 4, -1)", False),
        ("conv2d(r, w, padding=1) + x", False),
        ("x + 1", False),
    ],
)
def test_the_result_has_the_format_of_the_input(data, text, is_kept):
    shapes = {"x": (2, 4, 5, 6), "r": (2, 4, 5, 6), "w": (4, 4, 3, 3), "b": (4,)}
    program = tw.compile(text)
    inputs = {name: data.integers("f32", *shapes[name]).values.astype("f4") for name in program.inputs}
    plain = program(**inputs)
    result = program(**{name: channels_last(x) if name == "x" else x for name, x in inputs.items()})
    assert np.array_equal(result, plain)
    assert (np.moveaxis(result, 1, -1) if is_kept else result).flags.c_contiguous
    assert plain.flags.c_contiguous or "x" not in inputs


def test_values_between_convolutions_stay_channels_last(device, data):
    inputs = {
        "x": data.integers("f32", 2, 8, 5, 6).laid_out(CHANNELS_LAST),
        "w": data.integers("f32", 8, 8, 3, 3),
    }
    call = Call(device, "conv2d(relu(conv2d(x, w, padding=1)), w)", inputs, out_layout=CHANNELS_LAST)
    call.run(call.compile())
    assert [kernel["m"] for kernel in cut_of(call) if kernel["products"]] == [2 * 5 * 6, 2 * 3 * 4]


@pytest.mark.parametrize("dtypes", TYPES[3:], ids="-".join)
@pytest.mark.parametrize(
    "geometry",
    [
        Geometry((1, 500, 4, 5), (70, 500, 3, 3), padding=1),
        Geometry((2, 2 * 132, 16), (2 * 65, 132, 9), padding=4),
        Geometry((1, 44, 31, 29), (5, 44, 5, 5), padding=2),
    ],
    ids=["deep", "groups", "tall"],
)
def test_deep_filters_that_may_change(data, geometry, dtypes):
    """They are channels first, as PyTorch keeps them."""
    x = data.integers(dtypes[0], *geometry.x).laid_out(CHANNELS_LAST)
    inputs = {"x": x, "w": data.integers(dtypes[1], *geometry.w)}
    call = Call(Cpu(), geometry.text(), inputs, out_dtype="f32")
    for threads in (1, 2):
        call.run(call.compile(solver="packed", threads=threads))
