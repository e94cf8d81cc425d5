"""The `python` solver's kernel: a problem in NumPy. Each float is computed in f64, and then rounded."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._libraries import TYPES
from ._contract import Kernel, Node, Problem, require_spellings
from ._types import F8E4M3_LARGEST, FLOATS, INTEGER_RANGES, wide
from ._view import View

Array = Any

_erf, _erfc = (np.vectorize(function, otypes=[float]) for function in (math.erf, math.erfc))


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _power(x: Array, y: Array) -> Array:
    if x.dtype.kind == "f":
        return np.power(x, y)
    return np.where((y < 0) & (x != 1) & (x != -1), 0, np.power(x, np.where(y < 0, y & 1, y)))


SPELLINGS: dict[str, Callable[..., Array]] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "pow": _power,
    "neg": np.negative, "abs": np.abs, "minimum": np.minimum, "maximum": np.maximum, "round": np.round,
    "lt": np.less, "le": np.less_equal, "eq": np.equal, "ne": np.not_equal,
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "not": np.logical_not,
    "where": np.where,
    "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "tanh": np.tanh, "erf": _erf, "sin": np.sin, "cos": np.cos,
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "gelu": lambda x: x / 2 * _erfc(-x / math.sqrt(2)),
    "gelu_tanh": lambda x: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
}  # fmt: skip

# Floats narrower than f32: bits of fraction, the lowest exponent, the largest number, and what exceeds it.
NARROW_FLOATS = {
    "f16": (10, -14, 65504.0, math.inf),
    "bf16": (7, -126, float.fromhex("0x1.FEp127"), math.inf),
    "f8e4m3": (3, -6, F8E4M3_LARGEST, F8E4M3_LARGEST),
    "f8e5m2": (2, -14, 57344.0, math.inf),
}


def bind(problem: Problem) -> Kernel:
    require_spellings(problem, SPELLINGS)

    def run(tensors: Sequence[Any], stream: int) -> None:
        values: list[Array] = []
        with np.errstate(all="ignore"):
            for node in problem.nodes:
                value = _evaluate(problem, node, [values[arg] for arg in node.args], tensors)
                values.append(
                    np.array(value, TYPES[wide(node.type)], ndmin=1)
                )  # a copy: stores may overwrite it
                if node.op == "store":
                    tensors[node.source].numpy()[...] = _encode(values[-1], node.type)

    return run


def _evaluate(problem: Problem, node: Node, args: list[Array], tensors: Sequence[Any]) -> Array:
    match node.op:
        case "literal":
            return node.literal
        case "load":
            tensor = tensors[node.source]
            return _decode(tensor) if isinstance(tensor, View) else tensor
        case "product":
            a, b = (_exact(_decode(tensors[operand])) for operand in problem.products[node.source])
            return a @ b
        case "cast" | "store":
            return _cast(args[0], node.type)
    return SPELLINGS[node.op](*map(_exact, args))


def _exact(x: Array) -> Array:
    return x.astype(np.float64 if x.dtype.kind == "f" else np.int64)


def _cast(x: Array, type: str) -> Array:
    if type == "bool":
        return x != 0
    if type in NARROW_FLOATS:
        return _round(x.astype(np.float64) if x.dtype.kind == "f" else _to_odd_f64(_exact(x)), type)
    if type in FLOATS:
        return x.astype(TYPES[type])
    lowest, highest = INTEGER_RANGES[type]
    x = np.nan_to_num(_exact(x))
    return np.where(x >= highest, highest, np.where(x <= lowest, lowest, x.astype(np.int64)))


def _to_odd_f64(x: Array) -> Array:
    """Keeps a sticky bit for whatever an f64 cannot hold, so that rounding again is not rounding twice."""
    is_inexact = (np.abs(x) >= 2**53) & (x & 0x7FF != 0)
    return np.where(is_inexact, x & ~0x7FF | 0x800, x).astype(np.float64)


def _round(x: Array, type: str) -> Array:
    fraction_bits, lowest_exponent, largest, overflow = NARROW_FLOATS[type]
    unit = np.ldexp(1.0, np.maximum(np.frexp(x)[1] - 1, lowest_exponent) - fraction_bits)
    rounded = np.rint(x / unit) * unit
    return np.where(np.abs(rounded) > largest, np.copysign(overflow, x), rounded)


# NumPy lacks three types. bf16 is the top half of an f32, and f8e5m2 of an f16. f8e4m3 is an f16 with one bit
# less of exponent, which makes it 256 times as large, and with one NaN and no infinity.


def _decode(view: View) -> Array:
    x = view.numpy()
    match view.type:
        case "bf16":
            return (x.astype(np.uint32) << 16).view(np.float32)
        case "f8e5m2":
            return (x.astype(np.uint16) << 8).view(np.float16)
        case "f8e4m3":
            sign, magnitude = (x & 0x80).astype(np.uint16), (x & 0x7F).astype(np.uint16)
            return np.where(magnitude == 0x7F, np.nan, 256 * (sign << 8 | magnitude << 7).view(np.float16))
    return x


def _encode(x: Array, type: str) -> Array:
    """Of values that have been cast to the type."""
    match type:
        case "bf16":
            return x.view(np.uint32) >> 16
        case "f8e5m2":
            return x.astype(np.float16).view(np.uint16) >> 8
        case "f8e4m3":
            bits = (x / 256).astype(np.float16).view(np.uint16)
            return np.where(np.isnan(x), 0x7F, bits >> 8 & 0x80 | bits >> 7 & 0x7F)
    return x
