"""One random call for each seed, with every part of the notation, and a random choice of solvers."""

import functools
import math
import random
from dataclasses import replace

import numpy as np

import tilewright as tw

from . import model
from .formats import FLOATS
from .harness import Call
from .programs import MAX_ELEMENTS, MAX_PRODUCTS, Program
from .tensors import Layout, Tensor, tensor

SIZES = [[1, 2, 3, 4, 4, 6], [1, 2, 4, 8, 17], [8, 8, 16, 24, 64], [1, 3, 7, 16, 33, 65, 130]]
DTYPES = [
    ["f32"],
    ["f16"],
    ["bf16"],
    ["f64"],
    ["f32", "f16", "bf16", "i8"],
    ["f32", "f64", "u8", "i32", "i64"],
]


class MixedProgram(Program):
    def some_sizes(self, count):
        sizes = super().some_sizes(count)
        return sizes if math.prod(max(size, 1) for size in sizes) <= MAX_ELEMENTS else self.some_sizes(count)

    def some_layout(self):
        if self.sometimes(0.15):
            choice = self.random.choice
            return Layout(
                offset=choice([2, 3, 4, 8]), padding=choice([0, 3, 16]), channels_last=self.sometimes(0.5)
            )
        return super().some_layout()

    def given(self, values):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = tensor(self.random.choice(["i32", "i64"]), values).laid_out(self.some_layout())
        self.values[name] = model.exactly(self.inputs[name].values, self.inputs[name].dtype)
        return name

    def reduction(self, x, value):
        axes = tuple(axis for axis in range(len(value.shape)) if self.sometimes(0.5))
        if not axes or not all(value.shape):
            return self.unary(x, value)
        return f"{self.random.choice(['sum', 'sum', 'mean', 'amax'])}({x}, {axes}, {self.sometimes(0.6)})"

    def norm(self, x, value):
        if not value.shape or not all(value.shape):
            return self.unary(x, value)
        form = self.random.choice(["softmax({})", "rms_norm({}, {}, 0.25)", "layer_norm({}, {}, None, 0.25)"])
        return form.format(x if value.dtype in FLOATS else f"f32({x})", self.new_input(value.shape[-1:]))

    def lookup(self, x, value):
        if not value.shape or not value.shape[0]:
            return self.unary(x, value)
        shape = self.some_sizes(self.random.randint(1, 2))
        if math.prod(shape) * math.prod(value.shape[1:]) > MAX_ELEMENTS:
            return self.unary(x, value)
        return f"{x}[{self.given(self.data.generator.integers(-value.shape[0], value.shape[0], shape))}]"

    def grouped_product(self, x, value):
        if len(value.shape) != 2 or self.products >= MAX_PRODUCTS:
            return self.product(x, value)
        self.products += 1
        groups, dtype = self.random.randint(1, 4), self.dtypes[0]
        w = self.new_input([groups, value.shape[1], *self.some_sizes(1)], dtype)
        offsets = sorted(self.random.randint(0, value.shape[0]) for _ in range(groups))
        return f"grouped_matmul({dtype}({x}), {w}, {self.given(offsets)})"

    def wider_convolution(self, x, value):
        if not 3 <= len(value.shape) <= 5 or not all(value.shape) or self.products >= MAX_PRODUCTS:
            return self.convolution(x, value)
        (_, channels, *sizes), choice = value.shape, self.random.choice
        self.products += 1
        groups = choice([count for count in (1, 1, 2, channels) if channels % count == 0])
        taps, stride, dilation = (
            tuple(choice(values) for _ in sizes) for values in ([1, 2, 3, 3, 5], [1, 1, 2, 3], [1, 1, 2])
        )
        spans = [(count - 1) * step + 1 for count, step in zip(taps, dilation, strict=True)]
        pairs = tuple(
            (choice([0, 1, span]), max(span - size, choice([0, 1])))
            for span, size in zip(spans, sizes, strict=True)
        )
        filters, dtype = groups * choice([1, 1, 2, 17 if groups < 3 else 1]), choice(self.dtypes)
        w = self.new_input([filters, channels // groups, *taps], dtype)
        bias = self.new_input([filters]) if self.sometimes(0.3) else None
        settings = f"{stride}, {choice(['same', pairs])!r}, {dilation}, {groups}"
        return f"conv{len(sizes)}d({dtype}({x}), {w}, {bias}, {settings})"

    WIDELY_CONVOLVED = (*Program.CONVOLVED, *[wider_convolution] * 14)
    REDUCED = (*Program.ANYTHING, reduction, reduction, reduction, norm, norm, lookup, grouped_product)
    MIXES = (Program.ANYTHING, WIDELY_CONVOLVED, Program.QUANTISED, REDUCED)


def random_program(choices):
    program = MixedProgram(choices, dtypes=choices.choice(DTYPES), sizes=choices.choice(SIZES))
    forms = choices.choice(MixedProgram.MIXES) + choices.choice(MixedProgram.MIXES)
    for _ in range(choices.randint(1, 8)):
        program.grow(forms)
    return program.finish(choices.choice([1, 1, 1, 2, 4]))


def rotated(x, places):
    """The same values in other places. Wide integers stay, since they may be a grouped product's offsets."""
    if not isinstance(x, Tensor) or x.dtype in ("i32", "i64") or x.values.size < 2:
        return x
    stored = x.values[tuple(slice(None if stride else 1) for stride in x.values.strides)]
    values = np.roll(stored, places)
    return replace(x, values=values if all(x.values.strides) else np.broadcast_to(values, x.values.shape))


def count_variants(device):
    """Where kernels are compiled, more runs of them cost almost nothing."""
    return 1 if device.name == "cpu" else 3


def random_options(call, choices):
    """Other libraries on a GPU may round a product early, which the model does not allow."""
    options = {"device": "opencl"} if call.device.name == "opencl" else {}
    options["invariant"] = choices.random() < 0.1
    if choices.random() < 0.35:
        lists = ["own", "banded,own", "auto", "reference"] if call.device.name == "cpu" else ["own"]
        return options | {"solver": choices.choice(lists)}
    kernels = [kernel for kernel in call.kernels(**options) if can_be_named(kernel["solver"])]
    names = [choices.choice(names_of(kernel)) for kernel in kernels]
    return options | {"solver": ",".join([*names, "own"])}


@functools.cache
def can_be_named(solver):
    """Some, such as those that pack, are only ever another's children."""
    try:
        return bool(tw.compile("x", solver=solver))
    except ValueError:
        return False


def names_of(kernel):
    """The reference runs only where nothing else does."""
    names = [candidate["name"] for candidate in kernel["candidates"]]
    return [name for name in names if not name.startswith("reference")] or names


def run_seed(device, seed):
    """Runs twice, since the second call finds the plan and the work on constants made, and then on other
    values. Gives the first call."""
    choices = random.Random(seed)
    text, inputs, arrangement = random_program(choices)
    call = Call(device, text, inputs, **arrangement)
    options = {}
    try:
        options = random_options(call, choices)
        program = call.compile(**options)
        for first, second in zip(call.run(program), call.run(program), strict=True):
            assert np.array_equal(first, second, equal_nan=True), "a second call gave other bits"
        for places in range(1, 1 + count_variants(device)):
            moved = {k: x if k in call.constants else rotated(x, places) for k, x in inputs.items()}
            Call(device, text, moved, **arrangement).run(program)
    except Exception as error:
        error.add_note(f"in {call.label}, with {options}")
        raise
    return call
