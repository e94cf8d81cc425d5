"""What only a GPU shows: races, overlap between kernels, large tensors, and the rough functions."""

import pytest

import tilewright as tw

pytestmark = pytest.mark.gpu


def solvers_of(program, *inputs):
    return [kernel["solver"] for kernel in program.explain_json(*inputs)["kernels"] if not kernel["once"]]


@pytest.mark.parametrize("pingpong", [0, 1])
@pytest.mark.parametrize("cluster", [1, 2])
@pytest.mark.parametrize("depth", [8, 1032])
def test_many_waves_repeated_never_race(torch, integers, pingpong, cluster, depth):
    """Each block takes many tiles, so that every ring laps, whether the sums or the epilogue are slower."""
    x, w, b, r = integers(9000, depth), integers(2312, depth), integers(2312), integers(9000, 2312)
    want = (x.float() @ w.float().T + b + r).half()
    text = "x @ w.T + b + r"
    listed = tw.compile(text, solver=f"wgmma:pingpong={pingpong}:cluster={cluster}").explain_json(x, w, b, r)
    for candidate in listed["kernels"][0]["candidates"]:
        program, wrong = tw.compile(text, solver=candidate["name"]), 0
        for _ in range(50):
            wrong += (program(x, w, b, r, out=torch.full_like(r, torch.nan)) != want).sum()
        assert wrong == 0, candidate["name"]


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("cluster", [1, 2])
def test_a_last_tile_of_any_width_loads_all_its_lines(torch, integers, turned, cluster):
    """Both sides end in a short tile, and each block of a pair loads half of B's."""

    def operands(size):
        a, b = integers(size, 328), integers(328, size)
        return (a.T.contiguous().T, b.T.contiguous().T) if turned else (a, b)

    listed = tw.compile("a @ b", solver=f"wgmma:split=0:cluster={cluster}").explain_json(*operands(264))
    for candidate in listed["kernels"][0]["candidates"]:
        program = tw.compile("a @ b", solver=candidate["name"])
        for size in range(264, 520, 8):
            a, b = operands(size)
            assert torch.equal(program(a, b), (a.float() @ b.float()).half()), (candidate["name"], size)


@pytest.mark.parametrize("size", [64, 1024])
def test_each_kernel_waits_for_the_one_before(torch, integers, size):
    """Kernels start early, and here each reads, as operand, bias and residual, what the last one wrote."""
    shift = torch.eye(size, device="cuda", dtype=torch.half).roll(1, 1)
    step, negate = (
        tw.compile("x @ s + x[0] - x", {"s": shift}, solver="own"),
        tw.compile("clamp(-x, -50, 50)"),
    )
    x = want = integers(size, size)
    graph = torch.cuda.CUDAGraph()
    step(negate(x))
    with torch.cuda.graph(graph):
        got = x
        for _ in range(40):
            got = step(negate(step(got)))
    for _ in range(40):
        want = (-(want.roll(1, 1) + want[0] - want)).clamp(-50, 50)
        want = want.roll(1, 1) + want[0] - want
    for _ in range(20):
        graph.replay()
        assert torch.equal(got, want)


def test_another_stream_waits_for_work_on_constants(torch, integers):
    x, w = integers(256, 512), integers(256, 512, dtype=torch.float)
    tw.compile("x @ f16(w).T", {"w": w})(x)  # loads the kernels, which takes longer than the delay
    program = tw.compile("x @ f16(w).T", {"w": w})
    first, second = torch.cuda.Stream(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(first):
        torch.cuda._sleep(200_000_000)
        program(x)
    with torch.cuda.stream(second):
        got = program(x[:100])
    torch.cuda.synchronize()
    assert torch.equal(got, (x[:100].float() @ w.T).half())


def test_freeing_a_program_does_not_spoil_a_capture(torch, integers):
    x = integers(64, 64)
    doomed, kept = tw.compile("x @ (2 * w)", {"w": x}), tw.compile("x + 1")
    doomed(x), kept(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        del doomed
        got = kept(x)
    graph.replay()
    assert torch.equal(got, x + 1)


def test_a_fused_epilogue_writes_only_its_result(torch, integers):
    program = tw.compile("silu(x @ w.T + b) * (x @ v.T) + r")
    inputs = (
        integers(2048, 512),
        integers(1024, 512),
        integers(1024),
        integers(1024, 512),
        integers(2048, 1024),
    )
    torch.cuda.reset_peak_memory_stats()
    before, launches = torch.cuda.memory_allocated(), tw.stats()["launches"]
    result = program(*inputs)
    assert tw.stats()["launches"] == launches + 1
    assert torch.cuda.max_memory_allocated() - before == result.nbytes
    assert solvers_of(program, *inputs) == ["cuda.wgmma"]


def test_a_candidate_that_spills_yields_to_the_next(torch, integers):
    x, w, a = integers(256, 65536), integers(192, 65536), torch.ones(192, device="cuda", dtype=torch.double)
    program = tw.compile("f32(f64(x @ w.T) ** a)", solver="wgmma:tile_n=192:pingpong=1,wgmma")

    def spills():
        kernel = program.explain_json(x, w, a)["kernels"][0]
        return "**" in kernel["formula"] and "tile_n=192:pingpong=1" in kernel["candidates"][0]["name"]

    assert spills()
    assert torch.equal(program(x, w, a), x.float() @ w.float().T)
    assert not spills()


@pytest.mark.parametrize("solver", ["wgmma", "mma", "general"])
def test_past_two_to_the_31_elements(torch, integers, solver):
    rows = 2**31 // 64 + 1000
    x, w = integers(rows, 64), integers(64, 64)
    got = tw.compile("x @ w + x", solver=solver)(x, w)
    for part in (slice(0, 1000), slice(rows // 2 - 1000, rows // 2 + 1000), slice(rows - 2000, rows)):
        assert torch.equal(got[part], x[part] @ w + x[part])
    tw.compile("-x")(x, out=got)
    assert torch.equal(got[-2000:], -x[-2000:])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(
    "formula",
    [
        "gelu(h)",
        "gelu_tanh(h)",
        "silu(h) * r",
        "sigmoid(h) - r",
        "exp(h)",
        "30 * tanh(h / 30)",
        "gelu(h) + r",
    ],
)
def test_rough_functions_stay_within_an_ulp(torch, dtype, formula):
    functions = torch.nn.functional
    names = {"gelu": functions.gelu, "silu": functions.silu, "sigmoid": torch.sigmoid, "exp": torch.exp}
    names |= {"tanh": torch.tanh, "gelu_tanh": lambda h: functions.gelu(h, approximate="tanh")}
    dtype = getattr(torch, dtype)
    h = torch.linspace(-11, 11, 2048 * 2048, device="cuda").view(2048, 2048)
    h[0, :3] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    r, zeros = (
        3 * torch.randn(2048, 2048, device="cuda").to(dtype),
        torch.zeros(2048, 8, device="cuda").to(dtype),
    )
    program = tw.compile(f"h = z @ z.T + v; {formula}", solver="wgmma")
    inputs = (zeros, h, r)[: len(program.inputs)]
    got = program(*inputs, out=torch.empty_like(r))
    assert "= rough_" in program.source(*inputs, out=got)
    want = eval(formula, names | {"h": h.double(), "r": r.double()}).to(dtype).double()
    power_of_two = (want.abs().clamp(min=1).view(torch.int64) & 0x7FF << 52).view(torch.double)
    is_near = (got - want).abs() <= torch.finfo(dtype).eps * power_of_two
    is_right = (got == want) | (got.isnan() & want.isnan()) | (is_near & want.isfinite())
    assert h[~is_right][:8].tolist() == []


@pytest.mark.parametrize("solver", ["wgmma:split=8", "split"])
def test_split_sums_repeat_their_bits_in_graphs_and_on_two_streams(torch, solver):
    a, b = (torch.randn(16, 65536, device="cuda").half() for _ in range(2))
    program, graphs = tw.compile("f32(a @ b.T)", solver=solver), [torch.cuda.CUDAGraph() for _ in range(2)]
    first = program(a, b)
    torch.testing.assert_close(first.double(), a.double() @ b.double().T, rtol=1e-4, atol=2e-2)
    for graph in graphs:
        with torch.cuda.graph(graph):
            replayed = program(a, b)
    del graphs[0]
    results, streams = [], [torch.cuda.Stream(), torch.cuda.Stream()]
    torch.cuda.synchronize()
    for turn in range(200):
        with torch.cuda.stream(streams[turn % 2]):
            results.append(program(a, b))
        graphs[0].replay()
    torch.cuda.synchronize()
    assert all(torch.equal(result, first) for result in [*results, replayed])


@pytest.mark.parametrize(("m", "n", "k"), [(16, 2560, 8192), (4096, 256, 1024), (100, 6144, 2048)])
@pytest.mark.parametrize("weights", ["w", "dequant(unpack_i4(q), s)"])
def test_a_thousand_repeats_are_exact(torch, integers, weights, m, n, k):
    x, nibbles = integers(m, k), integers(n, k, dtype=torch.int8)
    parts = {
        "q": nibbles[:, ::2] & 15 | nibbles[:, 1::2] << 4,
        "s": torch.ones_like(x[0, :1]).expand(n, k // 128),
    }
    program = tw.compile(
        f"f32(x @ {weights}.T)", {"w": nibbles.half()} if weights == "w" else parts, solver="own"
    )
    want = x.float() @ nibbles.float().T
    assert sum((program(x) != want).sum() for _ in range(1000)) == 0


def test_weights_that_were_just_written_are_seen(torch, integers):
    """Few rows fetch their weights while the kernel before is still running."""
    x, w = integers(4, 4096), integers(4096, 4096)
    negate, layer = tw.compile("-w"), tw.compile("f32(x @ w.T)", solver="own")
    want, results = x.float() @ w.float().T, []
    for _ in range(50):
        results.append(layer(x, negate(w, out=w)))
    assert all(torch.equal(result, want * (-1) ** (i + 1)) for i, result in enumerate(results))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "float8_e4m3fn"])
def test_an_invariant_row_has_the_same_bits_in_any_company(torch, dtype):
    x, w = (torch.randn(rows, 2056, device="cuda").to(getattr(torch, dtype)) for rows in (3000, 520))
    program = tw.compile("gelu(x @ w.T / 45)", invariant=True)
    whole = program(x, w)
    for rows in (1, 17, 100, 700):
        assert torch.equal(program(x[:rows], w), whole[:rows])
    shifted = torch.empty_like(x[:71].flatten())[1 : 1 + 70 * 2056].view(70, -1).copy_(x[:70])
    assert torch.equal(program(shifted, w.T.contiguous().T), whole[:70])
    spread = x[:64].view(2, 2, 2, 8, -1).permute(2, 1, 0, 3, 4)
    assert torch.equal(program(spread, w), whole[:64].view(2, 2, 2, 8, -1).permute(2, 1, 0, 3, 4))


def test_too_little_memory_is_an_error_that_leaves_the_stream_usable(torch, integers):
    x = integers(8, 8)
    huge = x[:1, :1].expand(2**20, 2**18)  # its packed copy would take 512 GiB
    with pytest.raises(MemoryError, match="memory"):
        tw.compile("x @ (w + y).T", {"w": huge, "y": x[0, :1].expand(2**18).contiguous()})(huge[:1])
    assert torch.equal(tw.compile("x @ x", solver="own")(x), x @ x)


@pytest.mark.parametrize(("m", "n"), [(1025, 4096), (1100, 4096), (1024, 4231)])
def test_lines_past_the_last_whole_wave_are_peeled(torch, integers, m, n):
    x, w, b, r = integers(m, 1027), integers(n, 1027), integers(n), integers(m, n)
    want, text = (x.float() @ w.float().T + b + r).half(), "x @ w.T + b + r"
    for candidate in tw.compile(text, solver="peel").explain_json(x, w, b, r)["kernels"][-1]["candidates"][
        :6
    ]:
        in_place = r.clone()
        assert torch.equal(tw.compile(text, solver=candidate["name"])(x, w, b, in_place, out=in_place), want)


@pytest.mark.parametrize(("solver", "m", "n", "k"), [("split", 40, 24, 9001), ("peel", 1025, 4096, 1024)])
def test_a_product_of_constants_runs_its_children_once(torch, integers, solver, m, n, k):
    a, b, x = integers(m, k), integers(k, n), integers(m, n)
    program = tw.compile("x + f32(a @ b)", {"a": a, "b": b}, solver=solver)
    assert torch.equal(program(x), x + a.float() @ b.float())
    assert solvers_of(program, x) == ["cuda.elementwise"]


def test_the_error_of_an_fp8_sum_does_not_grow_with_its_length(torch):
    """The tensor cores truncate, which shows only if the terms have one sign."""
    a, b = (torch.rand(256, 32768, device="cuda").to(torch.float8_e4m3fn) for _ in range(2))
    want = a.double() @ b.double().T

    def error(**options):
        return (tw.compile("f32(a @ b.T)", **options)(a, b) / want - 1).abs().max().item()

    assert error(solver="wgmma:split=0") < 1e-3 < error(solver="wgmma:split=0", math="fast")
    assert error(invariant=True) < 2e-4
