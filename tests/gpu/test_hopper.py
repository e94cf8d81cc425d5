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


@pytest.mark.parametrize("solver", ["wgmma", "general"])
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
