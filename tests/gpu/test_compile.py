"""Compiles the GPU kernels, with no GPU, and reads the compiler's reports."""

import re
import shlex

import pytest

X, W = "x=f16:4096x512", "w=f16:1024x512"
Q, SCALED = "q=u8:1024x2048:const", "'dequant(x, r) @ dequant(w, s).T'"
PLAIN = {
    "f16": f"'x @ w.T' {X} {W}",
    "bf16, both transposed": "'x.T @ w' x=bf16:512x4096 w=bf16:512x1024",
    "batches": "'x @ w' x=f16:3x1x1024x512 w=f16:1x5x512x1024",
    "unaligned": "'x @ w.T' x=f16:4096x511 w=f16:1023x511",
    "few rows": "'x @ w.T' x=f16:16x4096 w=f16:1024x4096",
    "few columns": "'x @ w.T' x=f16:256x4096 w=f16:128x4096",
    "tf32": "'x @ w.T' x=f32:4096x512 w=f32:1024x512 --math=tf32",
    "fp8": "'x @ w.T' x=f8e4m3:256x4096 w=f8e5m2:1024x4096",
    "int8": "'x @ w.T' x=u8:32x4096 w=i8:1024x4096",
    "int4": "'unpack_u4(x) @ unpack_i4(w).T' x=u8:4096x512 w=u8:1024x512",
    "4-bit weights": f"'x @ dequant(unpack_i4(q), s).T' x=bf16:1024x4096 {Q} s=bf16:1024x32:const",
    "zeros": f"'x @ dequant(unpack_u4(q), s, z).T' x=f16:1x4096 {Q} s=f16:1024x128 z=u8:1024x128",
    "8-bit weights on the left": "'dequant(q, s) @ x' q=f8e4m3:1024x4096 s=f32:1024x1 x=bf16:4096x32",
    "stem": "'conv2d(x, w, stride=2, padding=3)' x=f16:8x3x224x224 w=f16:64x3x7x7",
    "conv3d": "'conv3d(x, w, groups=2)' x=i8:1x128x4x6x6 w=i8:256x64x3x3x3",
    "few rows in groups": "'grouped_matmul(x, w.mT, o)' x=bf16:32x4096 w=bf16:8x1024x4096 o=i32:8",
    "block scales": f"{SCALED} x=f8e4m3:4096x512 r=f32:4096x4 w=f8e4m3:1024x512 s=f32:8x4",
    "few rows, with block scales": f"{SCALED} x=i8:16x4096 r=bf16:16x32 w=i8:1024x4096 s=bf16:8x32",
}
FUSED = {
    "gelu": f"'gelu(x @ w.T + b)' {X} {W} b=f16:1024",
    "residual": f"'x @ w.T + b + r' {X} {W} b=f16:1024 r=f16:4096x1024",
    "two staged inputs": f"'g * (x @ w.T + b) + r' {X} {W} b=f16:1024 g=f16:4096x1024 r=f16:4096x1024",
    "swiglu": f"'silu(x @ w.T) * (x @ v.T)' {X} {W} v=f16:1024x512",
    "number and rows": f"'30 * tanh(a * (x @ w.T) * s / 30)' {X} {W} a=0.5 s=f16:4096x1",
    "f32 and i8 results": f"'h = x @ w.T; f32(gelu(h)), i8(round(h))' {X} {W}",
    "unaligned residual": "'x @ w.T + r' x=f16:4096x512 w=f16:1023x512 r=f16:4096x1023",
    "groups": "'grouped_matmul(x, w, o) + r' x=f16:4096x512 w=f16:8x512x1024 o=i64:8 r=f16:4096x1024",
    "few rows of swiglu": f"'silu(x @ w.T) * (x @ v.T) + r' x=f16:8x512 {W} v=f16:1024x512 r=f16:8x1024",
}
TYPES = ["f64", "f32", "f16", "bf16", "f8e4m3", "f8e5m2", "i8", "u8", "i32", "i64"]
EVERY_FUNCTION = (
    "a = exp(x) + log(x) + sqrt(x) + tanh(x) + erf(x) + sin(x) + cos(x) + x ** y + round(x) / abs(-y);"
    "b = sigmoid(x) + silu(x) + gelu(x) + gelu_tanh(x) + minimum(x, y) - maximum(x, y);"
    "where(~((x < y) & (x <= y) | (x == y) ^ (x != y)), a, b)"
)


def kernel_of(candidate):
    """What is left of its name without what is set at launch."""
    return re.sub(r"cuda.(wgmma|peel)|cluster=\d|split=[1-8]|:peeled=\d+", "", candidate["name"])


def candidates(tilewright, arguments):
    kernel = tilewright.json("explain", *arguments, "--target=sm_90", "--solver=wgmma")["kernels"][-1]
    by_kernel = {kernel_of(one): one["name"] for one in kernel["candidates"]}
    return list(by_kernel.values())


def assert_compiles_well(tilewright, arguments, solver, spill_limit, target="sm_90"):
    report = tilewright("emit", "--compile", *arguments, f"--target={target}", f"--solver={solver}")
    spills = [int(spilled) for spilled in re.findall(r"(\d+) bytes spill stores", report)]
    assert spills, report
    assert max(spills) <= spill_limit, f"{solver}\n{report}"
    assert not re.search("serialized|ignored|warning", report), f"{solver}\n{report}"


def spill_limit_of(case):
    return 0 if case in PLAIN else 128


@pytest.mark.parametrize("case", PLAIN | FUSED)
def test_the_first_choice(tilewright, case):
    assert_compiles_well(tilewright, shlex.split((PLAIN | FUSED)[case]), "wgmma", spill_limit_of(case))


@pytest.mark.parametrize(
    "case", [case if case == "f16" else pytest.param(case, marks=pytest.mark.heavy) for case in PLAIN | FUSED]
)
def test_every_candidate(tilewright, case):
    arguments = shlex.split((PLAIN | FUSED)[case])
    for solver in candidates(tilewright, arguments):
        assert_compiles_well(tilewright, arguments, solver, spill_limit_of(case))


def test_those_cases_cover_every_value_of_each_parameter(tilewright):
    seen = {}
    for line in (PLAIN | FUSED).values():
        for solver in candidates(tilewright, shlex.split(line)):
            source = tilewright("emit", *shlex.split(line), "--target=sm_90", f"--solver={solver}")
            for name, value in re.findall(r"^#define (\w+) (\w+)$", source, re.MULTILINE):
                seen.setdefault(name, set()).add(value)
            seen.setdefault("ways", set()).update(re.findall(r" X\(\d+, \w+, TW_(\w+)", source))
    switches = "A_TRANSPOSED B_TRANSPOSED BATCHED PINGPONG IS_UNROLLED IS_SPLIT SWAPPED PROMOTES A_IS_PACKED"
    switches += " IS_SCALED B_SCALE_VARIES HAS_NIBBLES MULTIPLIES_INTEGERS PACKED_IN_HALVES PACKED_HAS_ZEROS"
    for switch in switches.split():
        assert seen[switch] == {"0", "1"}, switch
    for count in ["PRODUCERS", "CONSUMERS", "RESIDENTS", "SLICES", "LAYERS"]:
        assert seen[count] == {"1", "2"}, count
    assert seen["PRODUCTS"] >= {"1", "2"}
    assert seen["ELEMENT_BYTES"] == {"1", "2", "4"}
    assert seen["WINDOW_AXES"] == {"0", "2", "3"}
    assert seen["PACKED_BITS"] == {"4", "8"}
    assert seen["MMA_N"] == {"16", "32", "64", "128", "160", "192", "256"}
    assert seen["STAGES"] >= {str(stages) for stages in range(3, 9)}
    assert seen["ways"] == {"AS_NUMBER", "BY_COLUMN", "BY_ROW", "STAGED", "RELAYED"}


@pytest.mark.parametrize(("columns", "depth"), [(4096, 4096), (768, 3072)])
def test_a_layer_needs_few_kernels_and_more_rows_never_look_faster(tilewright, columns, depth):
    kernels, seconds = set(), []
    for rows in [*range(1, 257, 16), *range(257, 8193, 128)]:
        layer = ["x @ w.T", f"x=bf16:{rows}x{depth}", f"w=bf16:{columns}x{depth}:const"]
        plan = tilewright.json("explain", *layer, "--target=sm_90", "--solver=own")
        kernels |= {kernel_of(one["candidates"][0]) for one in plan["kernels"]}
        seconds.append(plan["seconds"])
        assert plan["temporary_bytes"] < 64 << 20
    assert len(kernels) <= 12
    assert all(max(seconds[: i + 1]) <= 1.15 * later for i, later in enumerate(seconds))


@pytest.mark.parametrize("target", ["sm_90", "h200"])
@pytest.mark.parametrize(("columns", "depth"), [(512, 2048), (2048, 2048), (2048, 8192)])
def test_a_narrow_layer_with_few_rows_splits_its_depth(tilewright, target, columns, depth):
    """One core cannot take its steps fast enough to use more than a small share of the bandwidth."""
    layer = ["x @ w.T", f"x=bf16:8x{depth}", f"w=bf16:{columns}x{depth}:const"]
    [kernel] = tilewright.json("explain", *layer, f"--target={target}", "--solver=own")["kernels"]
    assert re.search("split=[2-8]", kernel["candidates"][0]["name"])


@pytest.mark.parametrize("dtype", ["f16", "f64", "i8"])
def test_a_long_sum_is_split_and_its_parts_are_added(tilewright, dtype):
    arguments = ["relu(x @ w.T)", f"x={dtype}:256x100003", f"w={dtype}:256x100003"]
    plan = tilewright.json("explain", *arguments, "--target=sm_90", "--solver=own")
    assert plan["kernels"][-1]["solver"] == "cuda.split"
    assert_compiles_well(tilewright, arguments, "split", 128)


@pytest.mark.parametrize("solver", ["wgmma", "mma"])
@pytest.mark.parametrize("rows", [80, 81])
def test_groups_are_never_fetched_along_their_rows(tilewright, solver, rows):
    """A group may start at any row, and such a fetch would be misaligned."""
    call = ["grouped_matmul(x.T, w, o)", f"x=f16:128x{rows}", "w=f16:3x128x72", "o=i32:3"]
    source = tilewright("emit", *call, "--target=sm_90", f"--solver={solver}")
    swapped = "#define SWAPPED 1" in source
    assert {"mma": "A_ALONG_K 1", "wgmma": f"{'AB'[swapped]}_TRANSPOSED 0"}[solver] in source


def test_a_nearly_empty_last_wave_is_peeled(tilewright):
    def solvers(rows):
        plan = tilewright.json(
            "explain", "x @ w", f"x=f16:{rows}x4096", "w=f16:4096x4096", "--target=sm_90", "--solver=own"
        )
        return [kernel["solver"] for kernel in plan["kernels"]]

    assert (solvers(1024), solvers(1025)) == (["cuda.wgmma"], ["cuda.wgmma", "cuda.peel"])


def test_only_the_operand_that_needs_it_is_realigned(tilewright):
    plan = tilewright.json(
        "explain", "x @ w", "x=f16:4096x4095", "w=f16:4095x4096", "--target=sm_90", "--solver=own"
    )
    assert [kernel["solver"] for kernel in plan["kernels"]] == ["cuda.elementwise", "cuda.wgmma"]
    assert plan["temporary_bytes"] == 4096 * 4096 * 2


def test_a_candidate_that_spills_is_refused(tilewright):
    arguments = [
        "f32(f64(x @ w.T) ** a)",
        "x=f16:256x65536",
        "w=f16:192x65536",
        "a=f64:192",
        "--target=sm_90",
    ]
    message = tilewright.error("emit", "--compile", *arguments, "--solver=wgmma:tile_n=192:pingpong=1")
    assert re.search(r"spills \d+ bytes", message)


@pytest.mark.parametrize("dtype", TYPES)
def test_the_general_kernel(tilewright, dtype):
    arguments = ["(x @ w) * (x @ v) + b", *(f"{name}={dtype}:100x100" for name in "xwvb")]
    assert_compiles_well(tilewright, arguments, "general", 128)
    assert_compiles_well(tilewright, ["x @ w", *arguments[1:3]], "general", 0)


@pytest.mark.parametrize("dtype", ["f64", "f32", "i32", "i64"])
def test_every_function(tilewright, dtype):
    assert_compiles_well(tilewright, [EVERY_FUNCTION, f"x={dtype}:64", f"y={dtype}:64"], "elementwise", 128)


@pytest.mark.parametrize("target", ["sm_75", "sm_80", "sm_86", "sm_89"])
def test_older_cards(tilewright, target):
    casts = ", ".join(f"{dtype}(h)" for dtype in [*TYPES, "bool"])
    arguments = [f"h = relu(x @ w); {casts}", "x=bf16:100x100", "w=bf16:100x100"]
    assert_compiles_well(tilewright, arguments, "own", 128, target)


@pytest.mark.parametrize(
    ("program", "is_rough"),
    [
        ("gelu(h)", True),
        ("gelu(h) + r", True),
        ("silu(h) * r", True),
        ("30 * tanh(h / 30)", True),
        ("f32(gelu(h))", False),
        ("gelu(h) * r", False),  # an absolute error grows with r
        ("1000 * gelu(h)", False),
        ("exp(h) - r", False),  # a relative error survives cancellation
        ("round(tanh(h))", False),
        ("tanh(h) > r", False),
    ],
)
def test_rough_functions_only_where_the_result_can_afford_them(tilewright, program, is_rough):
    inputs = [X, W, *(["r=f16:4096x1024"] if re.search(r"\br\b", program) else [])]
    source = tilewright("emit", f"h = x @ w.T; {program}", *inputs, "--target=sm_90")
    assert bool(re.search(r"v\d+ = rough_", source)) == is_rough


def test_names_never_reach_the_source(tilewright):
    sources = [
        tilewright("emit", f"{x} @ {w}", f"{x}=f16:64x64", f"{w}=f16:64x64", "--target=sm_90")
        for x, w in [("x", "w"), ("asm", "TILE_M")]
    ]
    assert sources[0] == sources[1]


def test_a_missing_compiler_says_how_to_get_it(tilewright, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_NVRTC_DIR", str(tmp_path))
    assert "pip install nvidia-cuda-nvrtc" in tilewright("doctor")
    message = tilewright.error("emit", "--compile", "x + 1", "x=f32:8", "--target=sm_90", status=1)
    assert "pip install nvidia-cuda-nvrtc" in message
