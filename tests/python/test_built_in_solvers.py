"""`python`, `torch` and `triton` keep the notation's meaning, as the conformance suite's model has it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw
from conformance.devices import Cpu, Cuda
from conformance.formats import TYPES, magnitudes
from conformance.harness import Call, check
from conformance.tensors import Data, Layout, tensor
from conformance.test_candidates import EPILOGUES
from conformance.test_elementwise import FUNCTIONS, OPERATORS, edges_of_every_type, interesting

gpu, heavy = pytest.mark.gpu, pytest.mark.heavy
ON_GPU = [pytest.param(f"cuda.{name}", marks=gpu) for name in ("torch", "triton")]
LIBRARIES = [pytest.param("cpu.torch", marks=heavy), *ON_GPU]
SOLVERS = ["cpu.python", pytest.param("cuda.python", marks=gpu), *LIBRARIES]


@pytest.fixture
def data(request):
    return Data(seed=request.node.name)


def device_of(solver):
    return Cuda() if solver.startswith("cuda.") else Cpu()


def check_on(solver, text, inputs, **arrangement):
    """The solver must run all of the program, with no help for its epilogue."""
    device = device_of(solver)
    assert {kernel["solver"] for kernel in Call(device, text, inputs).kernels(solver=solver)} == {solver}
    check(device, text, inputs, solver=solver, **arrangement)


def check_as_epilogue(solver, text, inputs, **arrangement):
    """Each result waits for a product of zeros, and so its arguments are known to the last bit."""
    rows, columns = np.broadcast_shapes(*(x.values.shape for x in inputs.values()))
    zeros = {"a": tensor("i8", np.zeros((rows, 16))), "b": tensor("i8", np.zeros((16, columns)))}
    if solver != "cuda.triton":  # the others need no product
        return check_on(solver, text, inputs, **arrangement)
    inputs = {"given" if name == "x" else name: x for name, x in inputs.items()}
    check_on(solver, f"x = where(a @ b == 0, given, -given); {text}", zeros | inputs, **arrangement)


@pytest.mark.parametrize("dtype", ["f32", "f64"])
@pytest.mark.parametrize("family", FUNCTIONS)
@pytest.mark.parametrize("solver", SOLVERS)
def test_functions(data, solver, family, dtype):
    x = interesting(data, dtype).values[: 21 * 136].reshape(21, 136)
    check_as_epilogue(solver, FUNCTIONS[family], {"x": tensor(dtype, x)})


@pytest.mark.parametrize("dtype", ["f32", "i32"])
@pytest.mark.parametrize("family", OPERATORS)
@pytest.mark.parametrize("solver", SOLVERS)
def test_operators(data, solver, family, dtype):
    values = np.append(data.anything(dtype, 30).values, interesting(data, dtype).values[:23])
    x, y = np.meshgrid(values, values)
    text = OPERATORS[family].replace("q = y > 0", "q = y > x")
    check_as_epilogue(solver, text, {"x": tensor(dtype, x), "y": tensor(dtype, y)})


@pytest.mark.parametrize("source", ["f32", "f64", "i32", "i64"])
@pytest.mark.parametrize("solver", LIBRARIES)
def test_casts(data, solver, source):
    targets = ["f64", "f32", "i8", "u8", "i32", "i64", "bool"]
    if source == "f32":
        targets += ["f16", "bf16"] if solver == "cuda.triton" else ["f16", "bf16", "f8e4m3", "f8e5m2"]
    x = tensor(source, edges_of_every_type(data)[:512].reshape(16, 32))
    check_as_epilogue(solver, ", ".join(f"{dtype}(x)" for dtype in targets), {"x": x}, exact=True)


@pytest.mark.parametrize("source", TYPES)
def test_python_takes_every_cast(data, source):
    x = tensor(source, edges_of_every_type(data))
    check_on("cpu.python", ", ".join(f"{dtype}(x)" for dtype in TYPES), {"x": x}, exact=True)


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f8e4m3", "f8e5m2"])
def test_python_rounds_every_tie_once_and_to_even(dtype):
    finite = magnitudes(dtype)[np.isfinite(magnitudes(dtype))]
    ties = (finite[:-1] + finite[1:]) / 2
    x = tensor("f64", np.stack([ties, -ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)]))
    check_on("cpu.python", f"{dtype}(x)", {"x": x}, exact=True)


@pytest.mark.parametrize("solver", ["cpu.python", LIBRARIES[0]])
def test_integer_powers(solver):
    inputs = {"x": tensor("i32", np.arange(-4, 5)[:, None]), "y": tensor("i32", np.arange(-3, 35))}
    check_on(solver, "x ** y, i64(x) ** y", inputs, exact=True)


@pytest.mark.parametrize("name", EPILOGUES)
@pytest.mark.parametrize("solver", SOLVERS)
def test_layers(data, solver, name):
    (m, n, k), text = (200, 264, 72), EPILOGUES[name]
    shapes = {"x": (m, k), "w": (n, k), "v": (n, k), "b": (n,), "r": (m, n), "s": (m,)}
    inputs = {key: data.integers("f16", *shape) for key, shape in shapes.items()} | {"alpha": 0.5}
    check_on(solver, text, {key: inputs[key] for key in tw.compile(text).inputs})


@pytest.mark.parametrize(("dtype", "out"), [("f16", "f16"), ("bf16", "f32"), ("f32", "f32")])
@pytest.mark.parametrize("solver", SOLVERS)
def test_long_sums_keep_their_precision(data, solver, dtype, out):
    inputs = {"a": data.reals(dtype, 70, 1096, mean=1), "b": data.reals(dtype, 88, 1096, mean=1)}
    check_on(solver, "a @ b.T", inputs, out_dtype=out)


@pytest.mark.parametrize("solver", SOLVERS)
def test_views_are_read_and_written_and_nothing_around_them(data, solver):
    gaps = Layout(step=2, padding=3, offset=1, reversed=solver == "cpu.python")
    a, b = (
        data.integers("f32", 3, 1, 19, 37).laid_out(gaps),
        data.integers("f32", 2, 1, 23).broadcast_to(2, 37, 23),
    )
    check_on(solver, "a @ b", {"a": a, "b": b}, out_layout=gaps)


@pytest.mark.parametrize("solver", [LIBRARIES[0], ON_GPU[0]])
def test_torch_keeps_f32_whatever_its_settings(torch, data, solver, usual_precisions):
    inputs = {"a": data.reals("f32", 128, 64), "b": data.reals("f32", 128, 64)}
    torch.set_float32_matmul_precision("medium")
    with torch.autocast(device_of(solver).name):
        check_on(solver, "a @ b.T", inputs)
        check_on(solver, "a @ b.T + 1", inputs)


@gpu
@pytest.mark.parametrize("dtype", ["f16", "f32", "i8"])
def test_each_tile_of_triton(data, dtype):
    inputs = {"a": data.integers(dtype, 1160, 208), "b": data.integers(dtype, 520, 208)}
    call = Call(Cuda(), "a @ b.T", inputs)
    (kernel,) = call.kernels(solver="triton")
    assert len(kernel["candidates"]) >= 3
    for candidate in kernel["candidates"]:
        call.run(call.compile(solver=candidate["name"]))


# Streams and graphs


@pytest.fixture
def layer(torch, integers):
    """A program, its inputs and its result."""
    x, w = (torch.from_numpy(np.sign(integers(128, 64))).half().cuda() for _ in "xw")
    return "relu(x @ w.T) @ w", x, w, (x @ w.T).relu() @ w


@pytest.mark.parametrize("solver", [*ON_GPU, SOLVERS[1]])
def test_work_goes_on_the_calls_stream(torch, layer, solver):
    """The stream is CuPy's, so that PyTorch's current one is another."""
    import cupy

    text, x, w, expected = layer
    f, late = tw.compile(text, solver=solver), torch.zeros_like(x)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        torch.cuda.synchronize()
        arrays = cupy.from_dlpack(late), cupy.from_dlpack(w)
        f(*arrays)
        stream.synchronize()
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(1_000_000_000)
            late.copy_(x)
        assert_array_equal(f(*arrays).get(), expected.cpu().numpy())


@pytest.mark.parametrize("solver", ON_GPU)
def test_a_first_call_can_be_captured(torch, layer, solver):
    text, x, w, expected = layer
    slot, graph = torch.zeros_like(x), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = tw.compile(text, solver=solver)(slot, w)
    for factor in (1, 2):
        slot.copy_(factor * x)
        graph.replay()
        assert torch.equal(result, factor * expected)


@gpu
def test_python_refuses_a_capture_and_leaves_it_valid(torch, layer):
    text, x, w, _ = layer
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(RuntimeError, match="cannot capture"):
            tw.compile(text, solver="python")(x, w)
        doubled = 2 * x
    graph.replay()
    assert torch.equal(doubled, 2 * x)


# With no GPU


@pytest.mark.parametrize(
    ("solver", "text", "dtype", "target", "reason"),
    [
        ("triton", "a @ a", "float64", "sm_90", "these operands are f64"),
        ("triton", "a @ a", "float16", "sm_75", "needs sm_80"),
        ("triton", "a + a", "float16", "sm_90", "no product"),
        ("torch", "a @ a", "int8", "sm_90", "no integers"),
        ("torch", "f16(a)", "float64", "avx2", "round twice"),
        ("torch", "a @ a[::-1]", "float32", "avx2", "negative strides"),
    ],
)
def test_objections(integers, solver, text, dtype, target, reason):
    with pytest.raises(ValueError, match=reason):
        tw.compile(text, solver=solver).explain(integers(32, 32, dtype=dtype), target=target)


def test_tritons_source_has_the_epilogue_and_none_of_the_users_names(integers):
    f = tw.compile("gelu(alice @ bob + carol)", solver="triton")
    source = f.source(integers(32, 32), integers(32, 32), integers(32), target="sm_90")
    assert "tl.dot" in source and "libdevice.erf" in source
    assert not any(name in source for name in f.inputs)


@heavy
@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
def test_triton_compiles_with_no_gpu_and_once_for_every_m(integers, monkeypatch, tmp_path, target):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    f = tw.compile("i8(silu(x @ w.T) * (x @ v.T) * scale + 3)", solver="triton:tile_m=16")
    w = integers(64, 128, dtype="float16")
    for m in (2, 16, 37):
        assert "shared memory" in f.compiler_report(w[:m], w, w, 0.5, target=target)
    assert len(list(tmp_path.rglob("*.cubin"))) == 1
