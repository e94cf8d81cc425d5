"""Arithmetic on ranges of values, so that a tolerance follows from the rules and is never chosen.

A range is a single point wherever the rules leave no freedom. NaN at both ends demands NaN, and the range
from -inf to inf allows anything, NaN included.
"""

import itertools
from functools import reduce
from typing import NamedTuple

import numpy as np

from .formats import FLOATS, INTEGERS, convert, ulp

FUNCTION_ULPS = 4
LONGEST_NARROW_SUM = 128


class Range(NamedTuple):
    low: np.ndarray
    high: np.ndarray

    def map(self, function):
        return Range(np.asarray(function(self.low)), np.asarray(function(self.high)))

    def is_spread(self):
        return self.low < self.high

    def is_unbounded(self):
        return self.is_spread() & (np.isinf(self.low) | np.isinf(self.high))

    def middle(self):
        return np.where(self.is_spread(), self.low / 2 + self.high / 2, self.low)

    def radius(self):
        return np.where(self.is_spread(), self.high / 2 - self.low / 2, 0)

    def landmarks(self):
        """Where a function that is monotonic on each side of zero has its extremes."""
        if not self.is_spread().any():
            return [self.low]
        return [self.low, self.high, np.where((self.low < 0) & (self.high > 0), 0, self.low)]

    def widened(self, slack):
        slack = np.where(np.isnan(slack), 0, slack)
        return Range(self.low - slack, self.high + slack)

    def or_anything(self, where, dtype):
        lowest, highest = INTEGERS.get(dtype, (-np.inf, np.inf))
        return Range(np.where(where, lowest, self.low), np.where(where, highest, self.high))

    def contains(self, values):
        anything = (self.low == -np.inf) & (self.high == np.inf)
        return (
            ((self.low <= values) & (values <= self.high))
            | (np.isnan(self.low) & np.isnan(values))
            | anything
        )


def any_of(masks):
    return reduce(np.logical_or, masks)


def hull(points, dtype):
    """The least range that holds all of `points`."""
    bounds = Range(np.asarray(reduce(np.fmin, points)), np.asarray(reduce(np.fmax, points)))
    return bounds.or_anything(any_of(map(np.isnan, points)) & ~np.isnan(bounds.low), dtype)


def image(function, ranges, dtype):
    """What `function` can give, if it is monotonic in each argument on each side of zero."""
    corners = itertools.product(*(r.landmarks() for r in ranges))
    points = [convert(function(*corner), dtype) for corner in corners]
    if len(points) == 1:
        return Range(points[0], points[0])
    return hull(points, dtype).or_anything(any_of(r.is_unbounded() for r in ranges), dtype)


def wrap(values, dtype):
    return np.asarray(values).astype(np.int64 if dtype == "i64" else np.int32).astype(np.int64)


def wrapping_image(function, ranges, dtype):
    """As `image`, for integers that wrap around in `dtype`."""
    bounds = image(lambda *args: wrap(function(*args), dtype), ranges, dtype)
    if not any(r.is_spread().any() for r in ranges):
        return bounds
    unwrapped = image(function, [r.map(np.float64) for r in ranges], "f64")
    may_wrap = np.maximum(-unwrapped.low, unwrapped.high) >= INTEGERS[dtype][1]
    return bounds.or_anything(may_wrap & any_of(r.is_spread() for r in ranges), dtype)


def sloped_image(function, x, steepest, dtype):
    """What `function` can give, if its slope is never more than `steepest`."""
    centre = np.asarray(function(x.middle()))
    bounds = Range(centre, centre).widened(steepest * x.radius())
    return bounds.map(lambda end: convert(end, dtype)).or_anything(x.is_unbounded(), dtype)


def with_function_error(bounds, dtype, has_zeros):
    """A function is within 4 ulp, and near its zeros the error is absolute."""
    floor = 1.0 if has_zeros else 0.0
    slack = FUNCTION_ULPS * ulp(np.maximum(np.maximum(-bounds.low, bounds.high), floor), dtype)
    return bounds.widened(slack).map(lambda end: convert(end, dtype))


def integer_product(a, b, dtype):
    exact = wrap(a.low @ b.low, dtype)
    doubts = (a.is_spread() @ np.ones(b.low.shape, bool)) | (np.ones(a.low.shape, bool) @ b.is_spread())
    return Range(exact, exact).or_anything(doubts, dtype)


def is_whole(r):
    return not r.is_spread().any() and np.array_equal(r.low, np.rint(r.low), equal_nan=True)


def float_product(a, b, dtype):
    """Any order of summation loses at most an ulp a term, and nothing on small enough whole numbers."""
    form, depth = FLOATS[dtype], a.low.shape[-1]
    centre = np.asarray(a.middle() @ b.middle())
    largest = (np.abs(a.middle()) + a.radius()) @ (np.abs(b.middle()) + b.radius())
    inherited = largest - np.abs(a.middle()) @ np.abs(b.middle())
    rounding = depth * (largest * 2.0**-form.fraction_bits + 2.0**form.lowest_exponent)
    is_exact = is_whole(a) & is_whole(b) & (largest <= 2.0 ** (form.fraction_bits + 1))
    slack = np.where(is_exact | ~np.isfinite(centre), 0, inherited + rounding)
    bounds = Range(centre, centre).widened(slack).map(lambda end: convert(end, dtype))
    has_doubts = a.is_spread().any() or b.is_spread().any()
    return bounds.or_anything(~(largest < form.largest) & (has_doubts | np.isfinite(largest)), dtype)


def float_sum(x, add_up, dtype):
    """A reduction sums short runs in `dtype`, and their sums in f64. `add_up` sums an array's axes."""
    form, terms = FLOATS[dtype], add_up(np.ones(x.low.shape))
    centre, largest = np.asarray(add_up(x.middle())), add_up(np.abs(x.middle()) + x.radius())
    rounding = largest * (np.minimum(terms, LONGEST_NARROW_SUM) * 2.0**-form.fraction_bits + terms * 2.0**-52)
    is_exact = is_whole(x) & (largest <= 2.0 ** (form.fraction_bits + 1))
    slack = np.where(is_exact | ~np.isfinite(centre), 0, add_up(x.radius()) + rounding)
    return Range(centre, centre).widened(slack).or_anything(add_up(x.is_unbounded()) > 0, dtype)
