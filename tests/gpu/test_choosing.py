"""Tuning and profiling on a GPU."""

import pytest

import tilewright as tw

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_every_candidate_passes_the_tuner_s_check(torch, integers, tmp_path, dtype):
    x, w, b = (integers(*shape, dtype=getattr(torch, dtype)) for shape in [(2000, 520), (1032, 520), (1032,)])
    layer = tw.compile(
        "gelu_tanh(x @ w.T + b)", {"w": w, "b": b}, solver="cublas,own", choices=tmp_path / "c"
    )
    report = layer.tune(x, seconds=120, cuts=True, min_seconds=0)
    assert [trial["problem"] for trial in report["trials"] if trial["problem"]] == []
    assert any("cublas" in trial["kernels"] for trial in report["trials"])
    assert layer.explain_json(x)["basis"] == "measured"
    want = torch.nn.functional.gelu(x.double() @ w.double().T + b, approximate="tanh")
    torch.testing.assert_close(layer(x), want.to(x.dtype), rtol=8e-3, atol=1e-3)


def test_tuning_leaves_a_capture_whole(torch, integers, tmp_path):
    x = integers(2048, 2048)
    square = tw.compile("x @ x.T", solver="own", tune=True, choices=tmp_path / "choices.txt")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = square(x)
    graph.replay()
    assert square.explain_json(x)["basis"] == "measured"
    assert torch.equal(got, (x.float() @ x.float().T).half())


def test_a_profile_times_the_device_and_passes_over_captures(torch, integers):
    x = integers(4096, 4096)
    square = tw.compile("x @ x.T", solver="own")
    square(x)
    with tw.profile() as profile:
        for _ in range(5):
            square(x)
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            square(x)
    [kernel] = profile.kernels
    assert (kernel["calls"], kernel["shape"]) == (5, "f16 4096x4096x4096")
    assert 0 < kernel["share_of_peak"] < 1  # the host's share of a launch would be far above the peak
