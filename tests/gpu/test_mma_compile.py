"""Compiles cuda.mma for every target, with no GPU, and checks what it offers."""

import itertools
import re
import shlex

import pytest

from .test_compile import assert_compiles_well

SHARED_BYTES = {75: 65536, 80: 166912, 86: 101376, 89: 101376, 90: 232448, 100: 232448, 120: 101376}
LAYOUTS = ["a @ b.T", "a @ b", "a.T @ b", "a.T @ b.T"]


def square(a, b=None, options=""):
    """One product of these types in each layout."""
    return [f"'{text}' a={a}:4096x4096 b={b or a}:4096x4096 {options}" for text in LAYOUTS]


def weights(dtype, decoded, stored, groups, zeros=""):
    rest = f"x={dtype}:4096x4096 q={stored} s={dtype}:4096x{groups} {zeros}"
    return [f"'{x} @ dequant({decoded}, s{', z' * bool(zeros)}).T' {rest}" for x in ("x", "x.T")]


KINDS = {
    "f64": square("f64"),
    "f32": square("f32"),
    "tf32": square("f32", options="--math=tf32"),
    "f16": square("f16"),
    "bf16": square("bf16"),
    "fp8": square("f8e4m3", "f8e5m2"),
    "fast fp8": square("f8e5m2", "f8e4m3", "--math=fast"),
    "int8": square("u8", "i8"),
    "int4": ["'unpack_i4(a) @ unpack_u4(b).T' a=u8:4096x2048 b=i32:4096x512"],
    "4-bit weights": weights("f16", "unpack_u4(q)", "u8:4096x2048", 32, "z=u8:4096x32"),
    "8-bit weights": weights("f16", "q", "i8:4096x4096", 1),
}
CASES = [(kind, card) for kind in KINDS for card in SHARED_BYTES if (kind, card) != ("f64", 75)]


def last_kernel(tilewright, line, card, *options):
    return tilewright.json("explain", *shlex.split(line), f"--target=sm_{card}", *options)["kernels"][-1]


def candidates(tilewright, line, card, *options):
    return last_kernel(tilewright, line, card, "--solver=mma", *options)["candidates"]


def own_candidates(tilewright, line, card):
    listed = candidates(tilewright, line, card)
    return [c["name"] for c in listed if c["knobs"]["generation"] == min(card, 90)]


def share_of(tilewright, kind, card):
    """A layout and a tile. They go round, so that each is compiled for several types and cards."""
    turn = list(KINDS).index(kind) + list(SHARED_BYTES).index(card)
    line = KINDS[kind][turn % len(KINDS[kind])]
    names = sorted(own_candidates(tilewright, line, card))
    return line, names[turn % len(names)]


@pytest.mark.parametrize(
    ("kind", "card"),
    [case if i % 8 == 0 else pytest.param(*case, marks=pytest.mark.heavy) for i, case in enumerate(CASES)],
)
def test_each_type_for_each_card(tilewright, kind, card):
    line, solver = share_of(tilewright, kind, card)
    assert_compiles_well(tilewright, shlex.split(line), solver, 0, f"sm_{card}")


@pytest.mark.heavy
@pytest.mark.parametrize("card", [75, 80, 90])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("f64", "fast fp8", "8-bit weights")])
def test_the_largest_tile_does_not_spill(tilewright, kind, card):
    assert_compiles_well(tilewright, shlex.split(KINDS[kind][0]), "mma", 0, f"sm_{card}")


def parameters(tilewright, line, solver, card):
    source = tilewright("emit", *shlex.split(line), f"--target=sm_{card}", f"--solver={solver}")
    head = source[source.index("#define KERNEL tw_mma") :]
    return dict(re.findall(r"^#define (\w+) \"?([\w.]+)\"?$", head, re.MULTILINE))


def test_those_cases_cover_every_value_of_each_parameter(tilewright):
    seen, offered = {}, {}
    for kind, card in CASES:
        line, solver = share_of(tilewright, kind, card)
        for name, value in parameters(tilewright, line, solver, card).items():
            seen.setdefault(name, set()).add(value)
        for candidate in candidates(tilewright, line, card):
            for knob, value in candidate["knobs"].items():
                offered.setdefault(knob.upper(), set()).add(str(value))
    for name, values in offered.items():
        assert seen[name] == values, name
    assert seen["A_ALONG_K"] == seen["B_ALONG_K"] == seen["WIDENS"] == {"0", "1"}
    instructions = {types.split(".")[1] for types in seen["MMA_TYPES"]}
    assert instructions == {"f64", "tf32", "f16", "bf16", "e5m2", "u8", "s8", "s4"}


@pytest.mark.parametrize(("dtype", "card"), [("bf16", 86), ("f32", 75)])
def test_two_products_in_batches_with_an_epilogue(tilewright, dtype, card):
    shapes = {"x": "2x1x1000x512", "w": "3x1001x512", "v": "3x1001x512", "b": "1001", "r": "2x3x1000x1001"}
    line = "'silu(x @ w.mT + b) * (x @ v.mT) + r' " + " ".join(f"{n}={dtype}:{s}" for n, s in shapes.items())
    assert last_kernel(tilewright, line, card, "--solver=mma")["products"] == 2
    assert_compiles_well(tilewright, shlex.split(line), "mma", 128, f"sm_{card}")


@pytest.mark.parametrize("kind", ["f32", "f16", "int4", "4-bit weights"])
def test_a_newer_card_keeps_to_an_older_one_s_shared_memory(tilewright, kind):
    for generation in (75, 80, 86, 89):
        defined = parameters(tilewright, KINDS[kind][0], f"mma:generation={generation}", 90)
        assert int(defined["SHARED_BYTES"]) * int(defined["RESIDENT"]) <= SHARED_BYTES[generation]


def test_a_card_chooses_its_own_generation_and_is_offered_no_newer(tilewright):
    for card, rows in itertools.product(SHARED_BYTES, [1, 300, 4096]):
        listed = candidates(tilewright, f"'a @ b.T' a=f16:{rows}x4096 b=f16:4096x4096", card)
        generations = [candidate["knobs"]["generation"] for candidate in listed]
        assert generations[0] == max(generations) == min(card, 90)


@pytest.mark.parametrize("dtype", ["f64", "f32", "f16", "f8e4m3"])
def test_invariant_leaves_one_order_of_summation(tilewright, dtype):
    line = f"'a @ b.T' a={dtype}:1x4096 b={dtype}:64x4096"
    assert any(candidate["knobs"]["slices"] > 1 for candidate in candidates(tilewright, line, 89))
    kernel = last_kernel(tilewright, line, 89, "--invariant")
    orders = {(c["solver"], c["knobs"]["generation"], c["knobs"]["slices"]) for c in kernel["candidates"]}
    assert orders == {("cuda.mma", 89, 1)}
    assert "invariant" in kernel["objections"]["cuda.general"]


@pytest.mark.parametrize(
    ("line", "card", "objection"),
    [
        ("'a @ b' a=f64:64x64 b=f64:64x64", 75, "sm_75 has no tensor cores for f64"),
        ("'a @ b' a=i32:64x64 b=i32:64x64", 90, "no tensor cores for i32"),
        (f"'a @ b' a=f16:1x{2**30 + 8} b=f16:{2**30 + 8}x1", 80, "2^30 terms"),
        (f"'a @ b.T' a=f64:2x{2**28} b=f64:2x{2**28}", 80, "under 2 GiB"),
    ],
)
def test_what_it_leaves_to_the_general_kernel(tilewright, line, card, objection):
    kernel = last_kernel(tilewright, line, card, "--solver=mma,general")
    assert kernel["solver"] == "cuda.general"
    assert objection in kernel["objections"]["cuda.mma"]


@pytest.mark.parametrize(("solver", "card"), [("mma", 75), ("mma", 89), ("general", 90)])
def test_grouped_products(tilewright, solver, card):
    line = "'grouped_matmul(x, w.mT, o)' x=f16:4096x512 w=f16:8x1024x512 o=i32:8"
    assert_compiles_well(tilewright, shlex.split(line), solver, 0, f"sm_{card}")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("dtype", "columns"), [("f16", 10), ("f16", 256), ("f32", 200), ("f64", 100), ("i8", 64)]
)
@pytest.mark.parametrize("card", [80, 90])
def test_reduced_rows(tilewright, dtype, columns, card):
    text = "h = x @ w.T; softmax(h), amax(h, 1)"
    line = f"'{text}' x={dtype}:65536x64 w={dtype}:{columns}x64"
    listed = last_kernel(tilewright, line, card, "--solver=banded")["candidates"]
    own = [c["name"] for c in listed if c["knobs"]["generation"] == card]
    assert own
    for solver in own:
        assert_compiles_well(tilewright, shlex.split(line), solver, 0, f"sm_{card}")
