"""Element types: their values, their bits, and rounding to them. Values are held as float64 or int64."""

from functools import cache
from typing import NamedTuple

import numpy as np


class Float(NamedTuple):
    fraction_bits: int
    lowest_exponent: int
    largest: float


FLOATS = {
    "f64": Float(52, -1022, float(np.finfo(np.float64).max)),
    "f32": Float(23, -126, float(np.finfo(np.float32).max)),
    "f16": Float(10, -14, 65504.0),
    "bf16": Float(7, -126, 255 * 2.0**120),
    "f8e4m3": Float(3, -6, 448.0),
    "f8e5m2": Float(2, -14, 57344.0),
}
INTEGERS = {
    "i8": (-128, 127),
    "u8": (0, 255),
    "i32": (-(2**31), 2**31 - 1),
    "i64": (-(2**63), 2**63 - 1),
    "bool": (0, 1),
}
TYPES = [*FLOATS, *INTEGERS]
FP8 = ("f8e4m3", "f8e5m2")
NOT_IN_NUMPY = ("bf16", *FP8)

# What holds each type's bits.
STORAGE = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": np.uint16,
    "f8e4m3": np.uint8,
    "f8e5m2": np.uint8,
    "i8": np.int8,
    "u8": np.uint8,
    "i32": np.int32,
    "i64": np.int64,
    "bool": np.uint8,
}


def size_of(dtype):
    return np.dtype(STORAGE[dtype]).itemsize


def holder(dtype):
    return np.float64 if dtype in FLOATS else np.int64


def wide(dtype):
    """The type that values of `dtype` are computed in."""
    if dtype in ("f64", "i64"):
        return dtype
    return "f32" if dtype in FLOATS else "i32"


def ulp(values, dtype):
    form = FLOATS[dtype]
    exponent = np.frexp(np.maximum(np.abs(values), 2.0**form.lowest_exponent))[1] - 1
    return np.ldexp(1.0, exponent - form.fraction_bits)


def round_to_float(values, dtype):
    largest, step = FLOATS[dtype].largest, ulp(values, dtype)
    rounded = np.rint(values / step) * step
    overflow = largest if dtype == "f8e4m3" else np.inf
    return np.where(np.abs(rounded) > largest, np.copysign(overflow, values), rounded)


def saturate(values, dtype):
    lowest, highest = INTEGERS[dtype]
    if values.dtype == np.int64:
        return np.clip(values, lowest, highest)
    inside = np.where((values > lowest) & (values < highest), values, 0).astype(np.int64)
    return np.where(values >= highest, highest, np.where(values <= lowest, lowest, inside))


@np.errstate(all="ignore")
def convert(values, dtype):
    """A cast: floats round to nearest even, integers truncate and saturate, and NaN gives the integer 0."""
    values = np.asarray(values)
    if dtype in ("f64", "f32"):
        return values.astype(STORAGE[dtype]).astype(np.float64)
    if dtype in FLOATS:
        return round_to_float(values.astype(np.float64), dtype)
    if dtype == "bool":
        return np.asarray(values != 0, np.int64)
    return np.asarray(saturate(values.astype(np.float64 if values.dtype.kind == "f" else np.int64), dtype))


@cache
def magnitudes(dtype):
    """The value of each bit pattern that has no sign. They rise, and the NaNs come last."""
    form = FLOATS[dtype]
    exponent, fraction = np.divmod(np.arange(2 ** (8 * size_of(dtype) - 1)), 2**form.fraction_bits)
    significand = fraction / 2**form.fraction_bits + (exponent > 0)
    values = np.ldexp(significand, np.maximum(exponent, 1) - 1 + form.lowest_exponent)
    return np.where(values <= form.largest, values, np.where(fraction == 0, np.inf, np.nan))


def encode(values, dtype):
    if dtype not in NOT_IN_NUMPY:
        return values.astype(STORAGE[dtype])
    table = magnitudes(dtype)
    return np.asarray(
        np.searchsorted(table, np.abs(values)) + np.signbit(values) * len(table), STORAGE[dtype]
    )


@np.errstate(invalid="ignore")  # a signalling NaN is as good as any
def decode(bits, dtype):
    if dtype not in NOT_IN_NUMPY:
        return bits.astype(holder(dtype))
    return np.asarray(np.concatenate([magnitudes(dtype), -magnitudes(dtype)])[bits])
