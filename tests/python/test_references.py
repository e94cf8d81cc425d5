"""The extension keeps what it must, and nothing else."""

import contextlib
import gc
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw

from .test_numpy import OldProducer, Producer

REPEATS = 500


def uses_of(x, y, number):
    """Each way through the extension, the failing ones too."""
    f = tw.compile("x @ w * s, x + 1", {"w": x})
    overlapping = y, y[:]
    return [
        lambda: tw.compile("x @ w * s", {"w": x, "s": number})(x, out=y),
        lambda: f(x, s=number),
        lambda: f(Producer(x), number),
        lambda: f(OldProducer(x), number),
        lambda: f.explain_json(x, number),
        lambda: tw.gemm(x, x, y, alpha=0, beta=0),
        lambda: (tw.stats(), tw.doctor()),
        lambda: tw.compile("x @", {"w": x}),
        lambda: tw.compile("x @ w", {"w": x, "x": None}),
        lambda: tw.compile("x, bf16(x)")(x),
        lambda: f(x, s=number, z=y),
        lambda: f(x, "text"),
        lambda: f(x, 2**70),
        lambda: f(x[:, :1], number),
        lambda: f(x, number, out=overlapping),
        lambda: f(x, number, out=(y, number)),
        lambda: f.explain(x, number, target="abacus"),
    ]


def live_blocks_after(use):
    for _ in range(REPEATS):
        with contextlib.suppress(TypeError, ValueError):
            use()
    return sys.getallocatedblocks()


def check_for_leaks(x, y):
    number = float("1.5")
    watched = x, y, number, tw.Program, type(x), sys.intern("x"), sys.intern("out")
    for index, use in enumerate(uses_of(x, y, number)):
        blocks, counts = live_blocks_after(use), [sys.getrefcount(value) for value in watched]
        assert live_blocks_after(use) - blocks < REPEATS / 4, f"use {index} leaks objects"
        assert [sys.getrefcount(value) for value in watched] == counts, f"use {index} miscounts references"


def test_nothing_leaks_with_numpy(integers):
    check_for_leaks(integers(2, 2), integers(2, 2))


@pytest.mark.heavy
def test_nothing_leaks_with_pytorch(torch):
    check_for_leaks(torch.ones(2, 2), torch.ones(2, 2))


@pytest.mark.parametrize("wrap", [np.asarray, Producer])
def test_a_constant_lives_as_long_as_its_program(integers, wrap):
    w = integers(3, 3)
    f, alive, expected = tw.compile("x + w", {"w": wrap(w)}), weakref.ref(w), w + 1
    del w
    assert alive() is not None
    assert_array_equal(f(1), expected)
    del f
    assert alive() is None


def test_a_constant_that_holds_its_program_is_collected(integers):
    w = Producer(integers(3, 3))
    w.program, alive = tw.compile("x + w", {"w": w}), weakref.ref(w)
    del w
    gc.collect()
    assert alive() is None
