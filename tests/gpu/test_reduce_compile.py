"""Chooses and compiles the kernels of reductions and lookups, with no GPU."""

import re
import shlex

import numpy as np
import pytest

import tilewright as tw

from .test_compile import assert_compiles_well

CASES = {  # a call, and knobs that its first choice must have
    "many rows": ("'layer_norm(x, w, b)' x=bf16:8192x4096 w=bf16:4096 b=bf16:4096", "width=8 held=4 parts=1"),
    "few rows": ("'rms_norm(x, w, 1e-6)' x=f16:8x4096 w=f16:4096", "width=8 held=2 parts=1"),
    "short rows": ("'softmax(x)' x=f32:262144x128", "across=0 width=4 team=8"),
    "unaligned long rows": ("'softmax(x)' x=f16:4096x50257", "width=8 parts=1 skewed=1"),
    "column sums": ("'sum(x, 0)' x=bf16:16384x4096", "across=1 width=8"),
    "past 2^31": ("'sum(x), amax(x)' x=i8:65536x65536", "across=0 width=8"),
    "images": ("'x - mean(x, (0, 2, 3), True)' x=f64:64x256x28x28", "across=0 width=2"),
    "turned rows": ("'softmax(x).T' x=f32:32768x4096", "across=0 tiled=1 ahead=1"),
    "turned columns": ("'softmax(x.T)' x=f16:768x65536", "across=1 tiled=1"),
    "bags": ("'mean(t[i], 1)' t=f32:100000x128 i=i64:8192x32", "across=1 width=4"),
    "embeddings": ("'t[i] * 2' t=bf16:32000x4096 i=i32:8192", "cuda.elementwise width=8"),
}


def first_choice(tilewright, arguments):
    (kernel,) = tilewright.json("explain", *arguments, "--target=sm_90")["kernels"]
    return kernel["candidates"][0]["name"]


def knobs_of(name):
    return {knob: int(value) for knob, value in re.findall(r"(\w+)=(\d+)", name)}


@pytest.mark.parametrize("case", CASES)
def test_the_first_choice(tilewright, case):
    call, knobs = CASES[case]
    assert set(knobs.split()) <= set(first_choice(tilewright, shlex.split(call)).split(":"))
    assert_compiles_well(tilewright, shlex.split(call), "own", 0)


@pytest.mark.parametrize("target", ["sm_75", "sm_120"])
def test_other_cards(tilewright, target):
    arguments = ["softmax(t[i]).T", "t=bf16:1000x1024", "i=i64:4096"]
    assert_compiles_well(tilewright, arguments, "own", 0, target)


@pytest.mark.parametrize(
    "call", ["'sum(x)' x=f32:8192x4096", "'softmax(x)' x=f32:2x4000000", "'sum(x, 0)' x=f16:99999x64"]
)
def test_few_long_rows_are_shared_among_the_cores(tilewright, call):
    assert knobs_of(first_choice(tilewright, shlex.split(call)))["parts"] >= 32


@pytest.mark.parametrize(("depth", "solvers"), [(64, ["cuda.banded"]), (8192, ["cuda.wgmma", "cuda.reduce"])])
def test_a_shallow_product_joins_its_reductions(tilewright, depth, solvers):
    call = ["softmax(x @ w.T)", f"x=f16:65536x{depth}", f"w=f16:256x{depth}", "--solver=own"]
    assert [
        kernel["solver"] for kernel in tilewright.json("explain", *call, "--target=sm_90")["kernels"]
    ] == solvers


def test_lengths_share_kernels(tilewright):
    shapes = [(rows, columns) for rows in (3000, 77777) for columns in range(3200, 4097, 128)]
    sources = {tilewright("emit", "softmax(x)", f"x=f16:{m}x{n}", "--target=sm_90") for m, n in shapes}
    assert len(sources) == 1


@pytest.mark.parametrize("length", [5, 1000, 20000, 3000000])
def test_an_invariant_order_follows_from_the_length_alone(length):
    def order_of(x, **out):
        (kernel,) = tw.compile("softmax(x)", invariant=True).explain_json(x, target="sm_90", **out)["kernels"]
        orders = {
            tuple(c["knobs"][knob] for knob in ("across", "width", "team", "held", "parts"))
            for c in kernel["candidates"]
        }
        assert len(orders) == 1
        return orders

    x = np.empty((20, length + 1), np.float16)
    turned = np.empty((length, 20), np.float16).T
    alone = order_of(np.empty((1, length)))
    assert [order_of(x[:, 1:]), order_of(turned), order_of(x[:, :-1], out=turned)] == [alone] * 3
