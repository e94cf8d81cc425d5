"""The notation's meaning. A program is Python, so Python runs it, on values that follow the rules."""

import ast
import math
import operator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from . import intervals
from .formats import FLOATS, FP8, TYPES, convert, holder, size_of, ulp, wide
from .intervals import Range


def swapped(function):
    return lambda a, b: function(b, a)


@dataclass(frozen=True, eq=False)
class Value:
    """The range that each element may be in. It is in the wide form of `dtype`, and not rounded to it."""

    dtype: str
    bounds: Range
    is_number: bool = False
    used_function: bool = False
    is_dequantised: bool = False

    @property
    def shape(self):
        return self.bounds.low.shape

    def moved(self, function):
        return replace(self, bounds=self.bounds.map(function))

    T = property(lambda self: self.moved(np.transpose))
    mT = property(lambda self: self.moved(lambda x: np.swapaxes(x, -1, -2)))

    def permute(self, *axes):
        return self.moved(lambda x: x.transpose(*axes))

    def reshape(self, *sizes):
        return self.moved(lambda x: x.reshape(*sizes))

    def __getitem__(self, items):
        if isinstance(items, Value):
            assert not items.bounds.is_spread().any()
            items = items.bounds.low
        return self.moved(lambda x: x[items])

    def __add__(self, other):
        return arithmetic(np.add, self, other)

    def __sub__(self, other):
        return arithmetic(np.subtract, self, other)

    def __mul__(self, other):
        return arithmetic(np.multiply, self, other)

    def __truediv__(self, other):
        return divide(self, other)

    def __pow__(self, other):
        return power(self, other)

    def __matmul__(self, other):
        return product(self, other)

    def __neg__(self):
        return arithmetic(np.negative, self)

    def __lt__(self, other):
        return predicate(np.less, self, other)

    def __le__(self, other):
        return predicate(np.less_equal, self, other)

    def __gt__(self, other):
        return predicate(np.greater, self, other)

    def __ge__(self, other):
        return predicate(np.greater_equal, self, other)

    def __eq__(self, other):
        return (self <= other) & (self >= other)

    def __ne__(self, other):
        return ~(self == other)

    def __and__(self, other):
        return predicate(operator.and_, self, other)

    def __or__(self, other):
        return predicate(operator.or_, self, other)

    def __xor__(self, other):
        return predicate(operator.xor, self, other)

    def __invert__(self):
        return predicate(np.logical_not, self)

    __hash__ = None
    __radd__, __rmul__ = __add__, __mul__
    __rsub__, __rtruediv__, __rpow__ = swapped(__sub__), swapped(__truediv__), swapped(__pow__)


def exactly(values, dtype, is_number=False):
    values = np.asarray(values, holder(dtype))
    return Value(dtype, Range(values, values), is_number)


def as_value(x):
    if isinstance(x, Value):
        return x
    return exactly(x, {bool: "bool", int: "i64", float: "f64"}[type(x)], is_number=True)


# Types


def category(dtype):
    return 2 if dtype in FLOATS else 0 if dtype == "bool" else 1


def promote_pair(a, b):
    a, b = ("bf16" if dtype in FP8 else dtype for dtype in (a, b))
    if {a, b} in ({"f16", "bf16"}, {"i8", "u8"}):
        return wide(a)
    return max(a, b, key=lambda dtype: (category(dtype), size_of(dtype)))


def promote(values):
    """PyTorch's rule: the highest category wins, and in it tensors with axes, then those without, decide."""

    def standing(value):
        return category(value.dtype), not value.is_number, len(value.shape) > 0

    deciding = [value for value in values if standing(value) == max(map(standing, values))]
    dtype = reduce(promote_pair, (value.dtype for value in deciding), "bool")
    meets_tensor = deciding[0].is_number and not all(value.is_number for value in values)
    return "f32" if meets_tensor and dtype == "f64" else dtype


def converted(bounds, dtype):
    return intervals.image(lambda x: x, [bounds], dtype)


def widened(value, dtype):
    return value.bounds if wide(value.dtype) == wide(dtype) else converted(value.bounds, wide(dtype))


def meet(args, as_floats=False):
    """The arguments' common type, their ranges in its wide form, and a maker of results."""
    values = [as_value(arg) for arg in args]
    are_numbers = all(value.is_number for value in values)
    dtype = promote(values)
    if as_floats and dtype not in FLOATS:
        dtype = "f64" if are_numbers else "f32"
    ranges = [widened(value, dtype) for value in values]
    return dtype, ranges, partial(Value, is_number=are_numbers, used_function=any_function(values))


def any_function(values):
    return any(value.used_function for value in values)


def cast(dtype, x):
    x = as_value(x)
    return Value(dtype, converted(x.bounds, dtype), used_function=x.used_function)


# Operations


def arithmetic(function, *args):
    dtype, ranges, make = meet(args)
    if dtype in FLOATS or dtype == "bool":
        return make(dtype, intervals.image(function, ranges, "bool" if dtype == "bool" else wide(dtype)))
    return make(dtype, intervals.wrapping_image(function, ranges, wide(dtype)))


def predicate(function, *args):
    _, ranges, make = meet(args)
    return make("bool", intervals.image(function, ranges, "bool"))


def function_of(formula, *args, steepest=None, has_zeros=True):
    dtype, ranges, make = meet(args, as_floats=True)
    if steepest:
        bounds = intervals.sloped_image(formula, ranges[0], steepest, wide(dtype))
    else:
        bounds = intervals.image(formula, ranges, wide(dtype))
    return make(dtype, intervals.with_function_error(bounds, wide(dtype), has_zeros), used_function=True)


def divide(a, b):
    quotient, divisor = function_of(np.divide, a, b, has_zeros=False), as_value(b).bounds
    may_be_zero = divisor.is_spread() & divisor.contains(0)
    is_zero = (as_value(a).bounds.low == 0) & (as_value(a).bounds.high == 0) & quotient.bounds.contains(0)
    bounds = quotient.bounds.map(lambda end: np.where(is_zero, 0.0, end))
    return replace(quotient, bounds=bounds.or_anything(may_be_zero, quotient.dtype))


def integer_power(base, exponent):
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, base ** np.abs(exponent))


def power(base, exponent):
    if promote([as_value(base), as_value(exponent)]) in FLOATS:
        return function_of(np.power, base, exponent, has_zeros=False)
    return arithmetic(integer_power, base, exponent)


def where(condition, a, b):
    dtype, (yes, no), _ = meet((a, b))
    dtype = "f32" if dtype == "f64" and as_value(a).is_number and as_value(b).is_number else dtype
    points = [np.where(choice, x, y) for choice in condition.bounds for x, y in zip(yes, no, strict=True)]
    bounds = converted(intervals.hull(points, wide(dtype)), wide(dtype))
    return Value(dtype, bounds, used_function=any_function([as_value(a), as_value(b)]))


def factor(value, other):
    """An operand as it enters a product. A scale may wait for the sums, so rounding is then optional."""
    if not value.is_dequantised:
        return cast(value.dtype, value)
    dtype = other.dtype if other.dtype in FLOATS and not other.is_dequantised else value.dtype
    bounds = intervals.hull([*value.bounds, *converted(value.bounds, dtype)], dtype)
    is_whole = ~bounds.is_spread() & (bounds.low == np.rint(bounds.low))
    slack = ulp(bounds.middle(), wide(value.dtype)) + ulp(bounds.middle(), wide(dtype))
    return Value(dtype, bounds.widened(np.where(is_whole, 0, slack)))


def product(a, b):
    return sums(factor(a, b), factor(b, a))


def sums(a, b):
    dtype = "i32" if a.dtype in ("i8", "u8") else "bf16" if a.dtype in FP8 else a.dtype
    multiply = intervals.float_product if dtype in FLOATS else intervals.integer_product
    return Value(dtype, multiply(a.bounds, b.bounds, wide(dtype)))


def grouped_matmul(x, w, offsets):
    """Multiplies every row by every group's matrix, and picks. One more group is zeros."""
    rows = np.arange(x.shape[0])
    groups = np.searchsorted(offsets.bounds.low, rows, side="right")
    return product(x, w).moved(lambda every: np.pad(every, [(0, 1), (0, 0), (0, 0)])[groups, rows])


def for_each_axis(setting, rank):
    return setting if isinstance(setting, tuple) else (setting,) * rank


def padding_pair(padding, size, span, stride):
    if padding != "same":
        return for_each_axis(padding, 2)
    both = max((-(-size // stride) - 1) * stride + span - size, 0)
    return both // 2, both - both // 2


def convolve(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1):
    """Copies out the window of every output, and multiplies by the filters of each group."""
    x, w = factor(x, w), factor(w, x)
    (images, _, *sizes), (filters, _, *taps) = x.shape, w.shape
    rank, depth = len(sizes), math.prod(w.shape[1:])
    strides, paddings, dilations = (for_each_axis(setting, rank) for setting in (stride, padding, dilation))
    spans = [(count - 1) * step + 1 for count, step in zip(taps, dilations, strict=True)]
    pairs = [(0, 0), (0, 0), *map(padding_pair, paddings, sizes, spans, strides)]
    steps = (..., *(slice(None, None, step) for step in strides + dilations))
    windows = x.moved(lambda x: sliding_window_view(np.pad(x, pairs), spans, range(2, 2 + rank))[steps])
    outputs = windows.shape[2 : 2 + rank]
    patches = windows.moved(lambda x: np.moveaxis(x, range(2, 2 + rank), range(-rank, 0)))
    patches = patches.reshape(images, groups, depth, math.prod(outputs))
    result = sums(w.reshape(groups, filters // groups, depth), patches).reshape(images, filters, *outputs)
    return result if bias is None else result + bias.reshape(filters, *[1] * rank)


def unpack(q, lowest):
    def nibbles(packed):
        unsigned = packed[..., None] >> np.arange(0, 8 * size_of(q.dtype), 4) & 15
        size = unsigned.shape[-2] * unsigned.shape[-1]
        return ((unsigned - lowest) % 16 + lowest).reshape(*packed.shape[:-1], size)

    packed = cast(q.dtype, q).bounds
    doubts = np.repeat(packed.is_spread(), 2 * size_of(q.dtype), -1)
    exact = nibbles(packed.low)
    return Value("i8", Range(np.where(doubts, lowest, exact), np.where(doubts, lowest + 15, exact)))


def for_each_element(values, shape, block):
    if math.prod(values.shape) == 1:
        return values.reshape(())
    block = block or [size // max(count, 1) for size, count in zip(shape, values.shape, strict=True)]
    return values[np.ix_(*(np.arange(size) // step for size, step in zip(shape, block, strict=True)))]


def dequant(q, scale, zero=0, block=None):
    scale, zero = as_value(scale), as_value(zero)
    dtype = "f32" if scale.is_number else promote([scale])
    scale, zero = (cast(wide(dtype), for_each_element(x, q.shape, block)) for x in (scale, zero))
    return replace((cast(wide(dtype), q) - zero) * scale, dtype=dtype, is_dequantised=True)


def cat(tensors, axis=0):
    dtype = reduce(lambda a, b: a if a == b else promote_pair(a, b), (tensor.dtype for tensor in tensors))
    lows, highs = zip(*(widened(tensor, dtype) for tensor in tensors), strict=True)
    bounds = Range(np.concatenate(lows, axis), np.concatenate(highs, axis))
    is_dequantised = all(tensor.is_dequantised for tensor in tensors)
    return Value(dtype, bounds, used_function=any_function(tensors), is_dequantised=is_dequantised)


def total(x, axis=None, keepdims=False, *, averages=False):
    add_up = partial(np.sum, axis=axis, keepdims=keepdims)
    dtype = promote([x]) if x.dtype in FLOATS else "f32" if averages else "i64"
    if dtype == "i64":
        return Value(dtype, x.bounds.map(add_up))
    bounds = intervals.float_sum(widened(x, dtype), add_up, wide(dtype))
    count = add_up(np.ones(x.shape)) if averages else 1
    bounds = bounds.map(lambda end: convert(end / count, wide(dtype)))
    return Value(dtype, bounds, used_function=x.used_function)


def amax(x, axis=None, keepdims=False):
    lowest = -np.inf if x.dtype in FLOATS else np.iinfo(np.int64).min
    return x.moved(partial(np.max, axis=axis, keepdims=keepdims, initial=lowest))


mean = partial(total, averages=True)


def softmax(x, axis=-1):
    powers = FUNCTIONS["exp"](x - amax(x, axis, True))
    return powers / total(powers, axis, True)


def rms_norm(x, weight, eps):
    x = x if x.dtype in FLOATS else cast("f32", x)
    normalised = x * FUNCTIONS["rsqrt"](mean(x * x, -1, True) + eps)
    return normalised if weight is None else normalised * weight


def layer_norm(x, weight=None, bias=None, eps=1e-5):
    normalised = rms_norm(x - mean(x, -1, True), weight, eps)
    return normalised if bias is None else normalised + bias


def clamp(x, min=None, max=None):
    x = x if min is None else arithmetic(np.maximum, x, min)
    return x if max is None else arithmetic(np.minimum, x, max)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


erf = np.vectorize(math.erf, otypes=[np.float64])
erfc = np.vectorize(math.erfc, otypes=[np.float64])

FUNCTIONS = {
    "abs": partial(arithmetic, np.abs),
    "round": partial(arithmetic, np.round),
    "minimum": partial(arithmetic, np.minimum),
    "maximum": partial(arithmetic, np.maximum),
    "clamp": clamp,
    "where": where,
    "cat": cat,
    "grouped_matmul": grouped_matmul,
    "sum": total,
    "mean": mean,
    "amax": amax,
    "softmax": softmax,
    "rms_norm": rms_norm,
    "layer_norm": layer_norm,
    "unpack_i4": partial(unpack, lowest=-8),
    "unpack_u4": partial(unpack, lowest=0),
    "dequant": dequant,
    **{f"conv{rank}d": convolve for rank in (1, 2, 3)},
    "exp": partial(function_of, np.exp, has_zeros=False),
    "sqrt": partial(function_of, np.sqrt, has_zeros=False),
    "rsqrt": partial(function_of, lambda x: 1 / np.sqrt(x), has_zeros=False),
    "log": partial(function_of, np.log),
    "tanh": partial(function_of, np.tanh),
    "erf": partial(function_of, erf),
    "sin": partial(function_of, np.sin, steepest=1),
    "cos": partial(function_of, np.cos, steepest=1),
    "sigmoid": partial(function_of, sigmoid),
    "silu": partial(function_of, lambda x: x * sigmoid(x), steepest=1.1),
    "gelu": partial(function_of, lambda x: x / 2 * erfc(-x / math.sqrt(2)), steepest=1.13),
    "gelu_tanh": partial(
        function_of, lambda x: x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)), steepest=1.13
    ),
    "relu": lambda x: clamp(x, 0),
    "leaky_relu": lambda x, negative_slope=0.01: where(x > 0, x, x * negative_slope),
    "hardsigmoid": lambda x: clamp(x + 3, 0, 6) / 6,
    "hardswish": lambda x: x * (clamp(x + 3, 0, 6) / 6),
    **{dtype: partial(cast, dtype) for dtype in TYPES},
}


@np.errstate(all="ignore")
def evaluate(text, inputs):
    """The program's results, as a list of values. `inputs` holds values and Python numbers, by name."""
    *statements, last = ast.parse(text).body
    names = {"inf": math.inf, **FUNCTIONS, **inputs}
    exec(compile(ast.Module(statements, []), "<program>", "exec"), names)
    result = eval(compile(ast.Expression(last.value), "<program>", "eval"), names)
    values = [as_value(x) for x in (result if isinstance(result, tuple) else [result])]
    return [cast("f32", x) if x.is_number and x.dtype == "f64" else x for x in values]


@np.errstate(all="ignore")
def stored(value, dtype):
    """What an output of type `dtype` may hold. A narrow one may come from a cheaper form of a function."""
    bounds = converted(value.bounds, dtype)
    if not value.used_function or dtype not in FLOATS or dtype == wide(dtype):
        return bounds
    return bounds.widened(ulp(np.maximum(np.abs(bounds.middle()), 1), dtype)).map(lambda x: convert(x, dtype))
