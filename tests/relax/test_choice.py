"""Which subgraphs the TVM pass takes, and the reasons that it gives."""

import pytest

pytestmark = pytest.mark.heavy

H100 = {"kind": "cuda", "arch": "sm_90a"}


@pytest.fixture
def layers(h, op):
    """A layer of 4x4 and one of 256x256, on the same symbolic number of rows."""

    def make(dtype="float32", result=None):
        def body(emit, *inputs):
            weights = [h.constant(dtype, size, size) for size in (4, 256)]
            return [op.nn.relu(op.matmul(x, w, result)) for x, w in zip(inputs, weights, strict=True)]

        return h.module_of(body, x=(dtype, "n", 4), y=(dtype, "n", 256))

    return make


def test_the_estimate_is_for_each_subgraph_at_the_sizes_given(h, layers):
    small, large = h.decide(layers(), sizes=[1, {"n": 2}])
    assert not small.is_taken and small.seconds > small.tvm_seconds
    assert large.is_taken and large.seconds < large.tvm_seconds
    assert "left to TVM: estimated at" in str(small) and str(small).endswith("over n=1, n=2")
    assert [decision.is_taken for decision in h.decide(layers(), sizes=[1, 4096])] == [True, True]


def test_samples_keep_within_the_declared_bounds(h, layers):
    module = layers()
    module["main"] = module["main"].with_attrs(
        {"tir_var_lower_bound": {"n": 2}, "tir_var_upper_bound": {"n": 9}}
    )
    assert h.decide(module)[0].reason.endswith("over n=2, n=9")


def test_a_sample_that_does_not_fit_is_left_out(h, op):
    module = h.module_of(
        lambda emit, x: [op.nn.conv1d(x, h.constant("float32", 32, 32, 5))], x=("float32", 1, 32, "n")
    )
    (fitting,), (unfitting,) = h.decide(module), h.decide(module, sizes=[2])
    assert fitting.is_taken and fitting.reason.endswith("over n=16, n=256")
    assert not unfitting.is_taken and unfitting.reason.startswith("at n=2, ")


def test_measuring_takes_the_faster_side(h, layers):
    """The reference solver is far slower than TVM's loops, and the others far faster."""
    options = {"choose": "measure", "sizes": [512, 10**6], "filter": lambda d: d.operands[1][1] == (256, 256)}
    declined, fast = h.decide(layers(), **options)
    _, slow = h.decide(layers("int8", "int32"), **options, solver="reference")
    assert declined.seconds is None
    assert fast.is_taken and fast.seconds < fast.tvm_seconds
    assert not slow.is_taken and slow.seconds > slow.tvm_seconds
    assert fast.reason.startswith("measured at") and fast.reason.endswith("over n=512")


def test_what_no_fast_solver_takes_stays_with_tvm(h, layers):
    assert h.decide(layers(), solver="reference")[1].reason == "only the slow reference solver takes it"
    assert "no allowed solver can run f16" in h.decide(layers("float16"), solver="cpu.blas")[1].reason
    assert h.decide(layers(), "opencl")[1].reason == "we have no kernels for TVM's target opencl"


def test_a_gpu_is_estimated_without_one(h, layers):
    def seconds(module, **options):
        decision = h.decide(module, H100, sizes=[2**16], **options)[1]
        assert decision.is_taken and decision.tvm_seconds is None
        return decision.seconds

    exact = seconds(layers())
    assert seconds(layers(), math="tf32") < exact
    for dtype, result in [("float16", None), ("bfloat16", None), ("int8", "int32")]:
        assert seconds(layers(dtype, result)) < exact
    assert h.decide(layers("float16"), H100, solver="cuda.cublas", fuse=False)[1].program == "x0 @ x1"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"choose": "best"}, "choose is 'best'"),
        ({"sizes": 8}, "sizes is 8, but must list positive ints"),
        ({"sizes": [{"n": 0}]}, "must list positive ints"),
        ({"sizes": [{"batch": 8}]}, "no value for the symbolic size 'n'"),
        ({"solver": "cublass"}, "unknown solver"),
    ],
)
def test_a_bad_option_is_named(h, layers, options, message):
    with pytest.raises(ValueError, match=message):
        h.decide(layers(), **options)
