"""What only cuda.cublas has: 8-bit types, wide outputs, split sums, streams and graphs."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilewright as tw
from conformance.devices import Cuda
from conformance.harness import Call, check, check_each_candidate, counting
from conformance.tensors import DENSE, TRANSPOSED, Layout, full, tensor

pytestmark = pytest.mark.gpu

LAYOUTS = [DENSE, TRANSPOSED, Layout(offset=1), Layout(step=2)]


@pytest.fixture
def gpu():
    return Cuda()


@pytest.fixture
def integers(gpu):
    return lambda *shape: gpu.torch.randint(-2, 3, shape, device="cuda", dtype=gpu.torch.half)


@pytest.mark.parametrize(
    ("left", "right"), [("i8", "i8"), ("f8e4m3", "f8e4m3"), ("f8e5m2", "f8e4m3"), ("f16", "f16")]
)
@pytest.mark.parametrize("rows", [1, 67])
def test_operands_are_copied_where_it_cannot_read_them(gpu, data, left, right, rows):
    n, k = (36, 44) if left == "i8" else (48, 80)
    for layout in LAYOUTS:
        a, b = data.integers(left, rows, k).laid_out(layout), data.integers(right, k, n).laid_out(layout)
        for text in ("a @ b", "f32(a @ b) * 0.5 + 1"):
            call = Call(gpu, text, {"a": a, "b": b})
            call.run(call.compile(solver="cublas", math="fast"))


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_a_wide_output_is_not_rounded(gpu, data, dtype):
    inputs = {"a": data.integers(dtype, 40, 512, limit=50), "b": data.integers(dtype, 48, 512, limit=50)}
    check(gpu, "a @ b.T", inputs, out_dtype="f32", exact=True, solver="cublas")
    inputs["c"] = data.integers("f32", 40, 48)
    check(gpu, "a @ b.T + c", inputs, exact=True, solver="cublas")


def test_the_parts_of_a_split_sum_are_not_rounded(gpu):
    """Each half of the sum is far past the largest f16."""
    signs = tensor("f16", np.repeat([1, -1], 16384) * np.ones((64, 1)))
    call = Call(gpu, "a @ b.T", {"a": full("f16", 256, 64, 32768), "b": signs})
    for choice in range(8):
        assert (call.run(call.compile(solver=f"cublas:choice={choice}"))[0] == 0).all()


def test_tf32_is_used_when_allowed(gpu):
    a = gpu.torch.full((512, 512), 1 + 2**-20, device="cuda")
    assert (
        tw.compile("a @ b", solver="cublas", math="tf32")(a, gpu.torch.eye(512, device="cuda")) == 1
    ).all()


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_gelu_tanh_is_within_an_ulp(gpu, dtype):
    x = tensor(dtype, np.linspace(-11, 11, 512 * 64).reshape(512, 64))
    call = Call(gpu, "gelu_tanh(x @ w.T)", {"x": x, "w": tensor(dtype, np.eye(64))})
    assert len(call.kernels(solver="cublas")) == 1
    assert check_each_candidate(call, solver="cublas") == {"cuda.cublas"}


@pytest.mark.parametrize("depth", [64, 16384])
def test_the_first_call_can_be_captured(gpu, integers, depth):
    torch, x, w, b = gpu.torch, integers(128, depth), integers(256, depth), integers(256)
    program, graph = tw.compile("x @ w.T + b", solver="cublas"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = program(x, w, b)
    x.copy_(integers(128, depth))
    graph.replay()
    assert torch.equal(got, (x.float() @ w.float().T + b).half())


def test_threads_share_a_program_on_their_own_streams(gpu, integers):
    torch, program, w = gpu.torch, tw.compile("x @ w.T + b", solver="cublas"), integers(128, 8192)
    torch.cuda.synchronize()

    def count_errors(_):
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(20_000_000)  # work on any other stream would run before x is made
            x, b = integers(64, 8192), integers(128)
            results = [program(x, w, b) for _ in range(200)]
            return int((torch.stack(results) != (x.float() @ w.float().T + b).half()).sum())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_errors, range(4))) == [0] * 4


def test_gemm_is_one_kernel(gpu, integers):
    a, b, c = integers(96, 64), integers(64, 128), integers(96, 128)
    with counting() as counts:
        got = tw.gemm(a, b, c, alpha=2.0, beta=0.5, solver="cublas")
    assert counts["launches"] == 1
    assert gpu.torch.equal(got, 2 * (a @ b) + 0.5 * c)


def test_the_command_finds_it_and_does_without_it(tilewright, tmp_path):
    call = ["run", "a @ a", "a=f32:256x256", "--device=cuda", "--check"]
    assert tilewright.json(*call, "--solver=cublas,own")["solver"] == "cuda.cublas"
    without = os.environ | {"TILEWRIGHT_CUBLAS_DIR": str(tmp_path)}
    assert "cuda.mma" in tilewright.start(*call, "--solver=cublas,own", env=without).stdout
    assert "pip install nvidia-cublas" in tilewright.error(*call, "--solver=cublas", status=1, env=without)
