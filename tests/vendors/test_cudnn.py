"""cuda.cudnn: geometries, what it must not round, streams and graphs."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tilewright as tw
from conformance.devices import Cuda
from conformance.harness import Call, check_each_candidate
from conformance.tensors import CHANNELS_LAST, DENSE, full, tensor
from conformance.test_convolution import LAYERS, Geometry, layer

pytestmark = pytest.mark.gpu

FORMATS = pytest.mark.parametrize("layout", [CHANNELS_LAST, DENSE], ids=["nhwc", "nchw"])
GEOMETRIES = {name: LAYERS[name] for name in ("stem", "3x3", "depthwise", "grouped")} | {
    "line": Geometry((2, 16, 37), (24, 16, 5), stride=2, padding=2),
    "volume": Geometry((2, 8, 4, 5, 6), (16, 8, 3, 2, 3), padding=(1, 0, 1)),
}


@pytest.fixture
def gpu():
    return Cuda()


@pytest.fixture
def integers(gpu):
    torch = gpu.torch
    return lambda *shape: torch.randint(-1, 2, shape, device="cuda").to(
        torch.half, memory_format=torch.channels_last
    )


@FORMATS
@pytest.mark.parametrize("name", GEOMETRIES)
def test_geometries(gpu, data, name, layout):
    for dtype in ("f16", "f32"):
        call = layer(gpu, data, GEOMETRIES[name], "{}", layout, dtype)
        call.run(call.compile(solver="cudnn"))


@pytest.mark.parametrize("dtype", ["bf16", "f64"])
def test_each_choice_with_a_filter_in_the_other_format(gpu, data, dtype):
    x, w = data.integers(dtype, 2, 16, 9, 9, limit=1), data.integers(dtype, 32, 16, 3, 3, limit=1)
    call = Call(gpu, "conv2d(x, w)", {"x": x.laid_out(CHANNELS_LAST), "w": w}, out_layout=CHANNELS_LAST)
    assert check_each_candidate(call, solver="cudnn") == {"cuda.cudnn"}


def test_uneven_padding_runs_somewhere(gpu, data):
    geometry = Geometry((2, 16, 8, 8), (16, 16, 3, 3), stride=2, padding="same")
    call = layer(gpu, data, geometry, "{}", CHANNELS_LAST, "f16")
    call.run(call.compile(solver="cudnn,direct"))


@FORMATS
def test_an_epilogue_follows_and_may_overwrite_its_input(gpu, data, layout):
    text = "relu({} + b[:, None, None] + r)"
    call = layer(gpu, data, LAYERS["3x3"], text, layout, "f16", overwrites=["r"])
    call.run(call.compile(solver="cudnn"))


@FORMATS
def test_a_nan_reaches_exactly_its_windows(gpu, data, layout):
    x = data.integers("f32", 2, 64, 12, 12).values.copy()
    x[1, 5, 6, 7] = np.nan
    inputs = {"x": tensor("f32", x).laid_out(layout), "w": data.integers("f32", 64, 64, 3, 3)}
    check_each_candidate(Call(gpu, "relu(conv2d(x, w, padding=1))", inputs), solver="cudnn")


def test_f32_is_exact_unless_tf32_is_allowed(gpu):
    x = full("f32", 1 + 2**-20, 8, 64, 16, 16).laid_out(CHANNELS_LAST)
    w = tensor("f32", np.eye(64)[:, :, None, None] * [[1, 0], [0, 0]])
    call = Call(gpu, "conv2d(x, w)", {"x": x, "w": w}, out_layout=CHANNELS_LAST)
    for choice in range(8):
        assert (call.run(call.compile(solver=f"cudnn:choice={choice}"))[0] == 1 + 2**-20).all()
    assert (tw.compile(call.text, solver="cudnn", math="tf32")(**call.variables) == 1).all()


def test_the_first_call_can_be_captured(gpu, integers):
    torch, x, w = gpu.torch, integers(2, 32, 14, 14), integers(64, 32, 3, 3)
    program, graph = tw.compile("relu(conv2d(x, w))", solver="cudnn"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = program(x, w)
    x.copy_(integers(2, 32, 14, 14))
    graph.replay()
    assert torch.equal(got, torch.conv2d(x.cpu().float(), w.cpu().float()).relu().half().cuda())


def test_threads_share_a_program_on_their_own_streams(gpu, integers):
    torch, program, w = gpu.torch, tw.compile("conv2d(x, w)", solver="cudnn"), integers(64, 32, 3, 3)
    torch.cuda.synchronize()

    def count_errors(_):
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(20_000_000)  # work on any other stream would run before x is made
            x = integers(2, 32, 14, 14)
            results = torch.stack([program(x, w) for _ in range(50)]).cpu()
            return int((results != torch.conv2d(x.cpu().float(), w.cpu().float())).sum())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_errors, range(4))) == [0] * 4


def test_the_command_finds_it_and_does_without_it(tilewright, tmp_path):
    call = ["run", "conv2d(x, w)", "x=f16:2x16x9x9:nhwc", "w=f16:16x16x3x3:nhwc", "--device=cuda", "--check"]
    assert tilewright.json(*call, "--solver=cudnn,direct")["solver"] == "cuda.cudnn"
    without = os.environ | {"TILEWRIGHT_CUDNN_DIR": str(tmp_path)}
    assert "cuda.direct" in tilewright.start(*call, "--solver=cudnn,direct", env=without).stdout
    assert "pip install nvidia-cudnn" in tilewright.error(*call, "--solver=cudnn", status=1, env=without)
