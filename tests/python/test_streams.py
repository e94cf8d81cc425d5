"""On a GPU: streams, graphs, allocators, and CuPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw

pytestmark = pytest.mark.gpu

TWO_LAYERS = "relu(x @ w.T) @ w"  # its hidden layer needs a workspace
DELAY_CYCLES = 200_000_000


def two_layers(x, w):
    return np.maximum(x @ w.T, 0) @ w


@pytest.fixture
def layers(torch, integers):
    """The program, an input, and the result. Every value is a whole number that f16 holds."""
    x, w = np.sign(integers(128, 64)), np.sign(integers(128, 64))
    on_gpu = [torch.from_numpy(array).half().cuda() for array in (x, w, two_layers(x, w))]
    torch.cuda.synchronize()
    return tw.compile(TWO_LAYERS, {"w": on_gpu[1]}), on_gpu[0], on_gpu[2]


def test_each_call_queues_on_the_current_stream_and_does_not_wait(torch, layers):
    f, x, expected = layers
    f(x)
    for stream in (torch.cuda.Stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            late = torch.full_like(x, torch.nan)
            f(late)  # the allocator has memory for this stream from now on
            torch.cuda.synchronize()
            torch.cuda._sleep(DELAY_CYCLES)
            result = f(late.copy_(x))
            assert not stream.query()
            assert torch.equal(result, expected)


def test_results_and_workspace_come_from_pytorch(torch, layers):
    f, x, _ = layers

    def allocations():
        return torch.cuda.memory_stats()["allocation.all.allocated"]

    before, result = allocations(), f(x)
    assert allocations() == before + 2
    f(x, out=result)
    assert allocations() == before + 3


@pytest.mark.parametrize("is_warm", [True, False])
def test_a_call_can_be_captured(torch, layers, is_warm):
    f, x, expected = layers
    if is_warm:
        f(x)
    slot, graph = torch.zeros_like(x), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = f(slot)
    for factor in (1, 2):
        slot.copy_(factor * x)
        graph.replay()
        assert torch.equal(result, factor * expected)


def test_mixed_devices_are_refused(layers):
    f, x, _ = layers
    with pytest.raises(ValueError, match="w is on cuda:0, but x is on cpu"):
        f(x.cpu())


def test_host_arrays_visit_the_named_device(torch, integers):
    x, w = integers(8, 16), integers(4, 16)
    f = tw.compile(TWO_LAYERS, {"w": w}, device=torch.device("cuda"))
    assert_array_equal(f(x), two_layers(x, w), strict=True)
    assert_array_equal(tw.compile("s * w", {"w": w}, device="cuda")(2), 2 * w, strict=True)


def test_cupy_goes_in_and_comes_out_on_its_current_stream(torch, integers):
    import cupy

    x, w = integers(8, 16), integers(4, 16)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        f, source, late = tw.compile(TWO_LAYERS, {"w": cupy.array(w)}), cupy.array(x), cupy.array(0 * x)
        f(late)
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            torch.cuda._sleep(DELAY_CYCLES)
        late.data.copy_from_device_async(source.data, source.nbytes, stream)
        result = f(late)
        assert type(result) is cupy.ndarray
        assert_array_equal(result.get(), two_layers(x, w), strict=True)


def test_cupy_s_reversed_views_are_read_and_written(integers):
    import cupy

    x = integers(8, 16)
    out = cupy.zeros_like(cupy.array(x))
    tw.compile("2 * x")(cupy.array(x)[::-1], out=out[:, ::-1])
    assert_array_equal(out.get(), 2 * x[::-1, ::-1], strict=True)
