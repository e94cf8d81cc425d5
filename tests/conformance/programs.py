"""Random programs that are valid by construction: the model gives each statement's shape and type."""

import ast
import math

import numpy as np

from . import model
from .formats import FLOATS, FP8, TYPES
from .tensors import Data, Layout, Tensor

MAX_ELEMENTS, MAX_RANK, MAX_INPUTS, MAX_PRODUCTS = 4000, 6, 64, 12
LARGEST_MAGNITUDE = 1000  # past this, sums stop being exact and the model has less to say

ON_ANY_TYPE = ["relu({})", "{} * 2", "{} + 1", "abs({} - 2)", "clamp({} * 1, -2, 3)", "{} * 0.5", "{} > 0"]
ON_FLOATS = [
    "-{}",
    "round({})",
    "gelu({})",
    "silu({})",
    "tanh({})",
    "sigmoid({})",
    "hardswish({})",
    "{} ** 2",
]
BINARY = ["{} + {}"] * 4 + ["{} * {}", "{} - {} * 1", "maximum({}, {})", "minimum({}, {})", "{} < {}"]


class Program:
    """Grows one statement at a time. `random` is a random.Random, or Hypothesis's stand-in for one."""

    def __init__(self, random, *, dtypes, sizes):
        self.random, self.dtypes, self.sizes = random, dtypes, sizes
        self.data = Data(random.randrange(1000))
        self.inputs, self.values, self.statements, self.products = {}, {}, [], 0
        self.newest = self.new_input(self.some_sizes(random.choice([1, 2, 2, 2, 3, 4])))

    # Choosing

    def sometimes(self, chance):
        return self.random.random() > 1 - chance

    def some_sizes(self, count):
        return [0 if self.sometimes(0.01) else self.random.choice(self.sizes) for _ in range(count)]

    def some_layout(self):
        choice = self.random.choice
        if not self.sometimes(0.4):
            return Layout(channels_last=self.sometimes(0.3))
        flags = {"transposed": self.sometimes(0.5), "reversed": self.sometimes(0.2)}
        return Layout(padding=choice([0, 1, 8]), offset=choice([0, 0, 1]), step=choice([1, 1, 1, 2]), **flags)

    def some_value(self):
        return self.random.choice(list(self.values)) if self.sometimes(0.3) else self.newest

    def new_input(self, shape, dtype=None, limit=2):
        name = f"x{len(self.inputs)}"
        dtype = dtype or self.random.choice(self.dtypes)
        stored = [min(size, 1) if self.sometimes(0.05) else size for size in shape]
        tensor = self.data.integers(dtype, *stored, limit=limit).broadcast_to(*shape)
        self.inputs[name] = tensor.laid_out(self.some_layout())
        self.values[name] = model.exactly(tensor.values, dtype)
        return name

    def partner(self, suits, shape, dtype=None):
        """An earlier value whose shape suits, or else a new input of this shape."""
        known = [name for name, value in self.values.items() if suits(value.shape)]
        if known and (self.sometimes(0.6) or len(self.inputs) >= MAX_INPUTS):
            return self.random.choice(known)
        return self.new_input(shape, dtype)

    def broadcast_partner(self, shape):
        if self.sometimes(0.1):
            name = f"x{len(self.inputs)}"
            self.inputs[name] = self.random.choice([2, -1, 0.5])
            return name
        thinner = [1 if self.sometimes(0.2) else size for size in shape]
        dropped = self.random.randint(0, len(shape)) if self.sometimes(0.3) else 0
        return self.partner(lambda other: broadcasts(shape, other), thinner[dropped:])

    # Expressions, each of a named value

    def unary(self, x, value):
        return self.random.choice(ON_ANY_TYPE + ON_FLOATS * (value.dtype in FLOATS)).format(x)

    def binary(self, x, value):
        return self.random.choice(BINARY).format(x, self.broadcast_partner(value.shape))

    def select(self, x, value):
        other = self.broadcast_partner(value.shape)
        return f"where({x} > {self.random.randint(-1, 1)}, {other}, {x})"

    def cast(self, x, value):
        return f"{self.random.choice(TYPES if self.sometimes(0.3) else self.dtypes)}({x})"

    def permute(self, x, value):
        axes = list(range(len(value.shape)))
        self.random.shuffle(axes)
        return f"{x}.permute({tuple(axes)})"

    def index(self, x, value):
        items = []
        for size in value.shape:
            items += ["None"] * self.sometimes(0.1)
            start = self.random.randrange(size) if size else None
            forms = [f"{start}:", "::-1", "::2", f"{start}::-2", ":1", str(start) if size else ":"]
            items.append(self.random.choice(forms) if self.sometimes(0.5) else ":")
        return f"{x}[{', '.join([*items, '...'])}]"

    def reshape(self, x, value):
        left, sizes = math.prod(value.shape), []
        for _ in range(self.random.randint(0, 3)):
            sizes.append(self.random.choice([size for size in [1, *self.sizes] if left % size == 0]))
            left //= sizes[-1]
        sizes.insert(self.random.randint(0, len(sizes)), left)
        return f"{x}.reshape({tuple(sizes)})"

    def cat(self, x, value):
        if not value.shape:
            return f"cat(({x}[None], {x}[None]))"
        axis = self.random.randrange(len(value.shape))
        before, after = value.shape[:axis], value.shape[axis + 1 :]

        def suits(other):
            return len(other) == len(value.shape) and (other[:axis], other[axis + 1 :]) == (before, after)

        count = self.random.randint(1, 2)
        pieces = [x, *(self.partner(suits, (*before, *self.some_sizes(1), *after)) for _ in range(count))]
        self.random.shuffle(pieces)
        return f"cat(({', '.join(pieces)}), {axis})"

    def factors(self, value, dtype, columns):
        """One or two values of type `dtype` and of one shape, that `value` can be multiplied by."""
        batch, depth = value.shape[:-2], value.shape[-1]

        def suits(other):
            return other[-2:] == (depth, *columns) and broadcasts(batch, other[:-2])

        own_batch = [1 if self.sometimes(0.2) else size for size in batch] if self.sometimes(0.4) else []
        names = [self.partner(suits, (*own_batch, depth, *columns) if columns else (depth,), dtype)]
        if self.sometimes(0.3):
            shape = self.values[names[0]].shape
            names.append(self.partner(shape.__eq__, shape, dtype))
        return [f"{dtype}({name})" for name in names]

    def product(self, x, value):
        if not value.shape or self.products >= MAX_PRODUCTS:
            return self.binary(x, value)
        is_usable = value.dtype != "bool" and (value.dtype in self.dtypes or value.dtype in FP8)
        dtype = value.dtype if is_usable else self.dtypes[0]
        columns = [] if self.sometimes(0.1) else self.some_sizes(1)
        factors = self.factors(value, dtype, columns)
        self.products += len(factors)
        if len(value.shape) > 1 and columns and self.sometimes(0.3):
            return " - ".join(f"({factor}.mT @ {dtype}({x}).mT)" for factor in factors)
        return " - ".join(f"({dtype}({x}) @ {factor})" for factor in factors)

    def per_block(self, shape, block, dtype):
        if self.sometimes(0.2):
            return self.random.choice(["2", self.new_input([], dtype)])
        return self.new_input([-(-size // step) for size, step in zip(shape, block, strict=True)], dtype)

    def dequantised(self, q, shape):
        block = tuple(self.random.choice([1, 1, 2, 3, max(size, 1)]) for size in shape)
        scale = self.per_block(shape, block, self.random.choice(["f32", "f16"]))
        zero = self.per_block(shape, block, "i8") if self.sometimes(0.4) else 0
        return f"dequant({q}, {scale}, {zero}, block={block})"

    def dequant(self, x, value):
        return self.dequantised(x, value.shape)

    def unpack(self, x, value):
        packed = f"{self.random.choice(['u8', 'i8', 'i32'])}({x} * 37)"
        return f"unpack_{self.random.choice('iu')}4({packed})" if value.shape else packed

    def weights(self, shape):
        """Quantised values of this shape, seen through a permutation and slices."""
        axes = list(range(len(shape)))
        self.random.shuffle(axes)
        starts = [self.random.choice([1, 2, 6, 8]) if self.sometimes(0.2) else 0 for _ in shape]
        whole = [starts[axis] + shape[axis] for axis in axes]
        dtype, nibbles = self.random.choice([("i8", 1), ("u8", 2), ("i32", 8)])
        q = self.new_input([*whole[:-1], -(-whole[-1] // nibbles)], dtype, limit=100)
        if nibbles > 1:
            q = f"unpack_{self.random.choice('iu')}4({q})[..., :{whole[-1]}]"
        order = tuple(axes.index(axis) for axis in range(len(shape)))
        return f"{self.dequantised(q, whole)}.permute({order})[{', '.join(f'{at}:' for at in starts)}]"

    def quantised_product(self, x, value):
        if not value.shape or self.products >= MAX_PRODUCTS:
            return self.binary(x, value)
        self.products += 1
        batch = value.shape[:-2] if self.sometimes(0.4) else ()
        weights = self.weights([*batch, value.shape[-1], *self.some_sizes(1)])
        x = x if value.dtype in FLOATS and not value.is_dequantised else f"f32({x})"
        return (
            f"{weights}.mT @ {x}.mT" if len(value.shape) > 1 and self.sometimes(0.3) else f"{x} @ {weights}"
        )

    def convolution(self, x, value):
        while len(value.shape) < 3:
            x, value = f"{x}[None]", value[None]
        (_, channels, *sizes), choice = value.shape, self.random.choice
        if len(sizes) > 3 or self.products >= MAX_PRODUCTS:
            return self.unary(x, value)
        self.products += 1
        groups = choice([count for count in (1, 1, 2, 3, max(channels, 1)) if channels % count == 0])
        taps = [choice([1, 1, 2, 3]) for _ in sizes]
        padding = tuple(
            (max(count - size, 0), choice([0, 0, 1])) for count, size in zip(taps, sizes, strict=True)
        )
        dtype = value.dtype if value.dtype in self.dtypes else self.dtypes[0]
        w = self.new_input([groups * choice([1, 2, 3]), channels // groups, *taps], dtype)
        settings = f"stride={choice([1, 1, 2])}, padding={padding}, groups={groups}"
        return f"conv{len(sizes)}d({dtype}({x}), {w}, {settings})"

    ELEMENTWISE = (binary, binary, binary, unary, select)
    ANYTHING = (*ELEMENTWISE, product, product, product, cast, permute, permute, index, reshape, cat)
    CONVOLVED = (*ANYTHING, *[convolution] * 7)
    QUANTISED = (*ANYTHING, dequant, dequant, unpack, *[quantised_product] * 5)

    # Building

    def evaluate(self, expression):
        numbers = {name: x for name, x in self.inputs.items() if not isinstance(x, Tensor)}
        return model.evaluate(expression, self.values | numbers)[0]

    def grow(self, forms=ANYTHING):
        source = self.some_value()
        expression = self.random.choice(forms)(self, source, self.values[source])
        if len(self.inputs) > MAX_INPUTS:
            while len(self.inputs) > MAX_INPUTS:
                self.values.pop(self.inputs.popitem()[0], None)
            return
        value = self.evaluate(expression)
        if math.prod(max(size, 1) for size in value.shape) > MAX_ELEMENTS or len(value.shape) > MAX_RANK:
            return
        if any((np.abs(end) > LARGEST_MAGNITUDE).any() for end in value.bounds):
            expression = f"clamp({expression}, -3, 3)"
            value = self.evaluate(expression)
        self.newest = f"v{len(self.statements)}"
        self.statements.append(f"{self.newest} = {expression}")
        self.values[self.newest] = value

    def finish(self, result_count):
        """The text, and the arguments of a Call. Sometimes the first result is added to an input in place."""
        in_place = len(self.inputs) < MAX_INPUTS and self.sometimes(0.2)
        results = [self.newest + " + total" * in_place]
        results += [self.random.choice(list(self.values)) for _ in range(result_count - 1)]
        text = "\n".join([*self.statements, ", ".join(results)])
        names = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
        inputs = {name: x for name, x in self.inputs.items() if name in names}
        constant_share = self.random.choice([0, 0.3, 0.8])
        arrangement = {
            "constants": [name for name in inputs if self.sometimes(constant_share)],
            "out_dtype": self.random.choice(TYPES) if self.sometimes(0.15) else None,
            "out_layout": self.some_layout(),
        }
        if in_place:
            total = self.data.integers(self.dtypes[0], *self.values[self.newest].shape)
            inputs["total"] = total.laid_out(self.some_layout())
            arrangement |= {"overwrites": ["total"], "out_dtype": total.dtype}
        return text, inputs, arrangement


def broadcasts(a, b):
    return all(x == y or 1 in (x, y) for x, y in zip(a[::-1], b[::-1], strict=False))
