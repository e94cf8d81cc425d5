"""Builds Relax functions, and runs them with and without the pass."""

import numpy as np
import tvm
from tvm import relax

from tilewright.tvm import Offload

RANDOM = np.random.default_rng(0)


def values(dtype, *shape):
    """Small integers, so that every order of summation gives the same result."""
    return RANDOM.integers(0 if dtype == "uint8" else -3, 4, shape).astype(dtype)


def constant(dtype, *shape):
    return relax.const(values(dtype, *shape))


def module_of(body, **inputs):
    """Each input is (dtype, *shape), and the size "n" is symbolic."""
    batch, builder = tvm.tirx.Var("n", "int64"), relax.BlockBuilder()
    parameters = [
        relax.Var(name, relax.TensorType([batch if size == "n" else size for size in shape], dtype))
        for name, (dtype, *shape) in inputs.items()
    ]
    with builder.function("main", parameters):
        with builder.dataflow():
            results = builder.emit_output(relax.Tuple(body(builder.emit, *parameters)))
        builder.emit_func_output(results)
    return builder.get()


def function_of(module):
    main = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
    return lambda *arrays: [result.numpy() for result in main(*map(tvm.runtime.tensor, arrays))]


def decide(module, target="llvm", **options):
    offload = Offload(**options)
    with tvm.target.Target(target):
        offload(module)
    return offload.decisions


def check(body, inputs, tolerance=1e-5, **options):
    """Compares with TVM's own code at three batch sizes, and gives the pass's decisions."""
    module, offload = module_of(body, **inputs), Offload(**{"choose": "all"} | options)
    offloaded = offload(module)
    assert relax.analysis.check_well_formed(offloaded)
    assert offloaded.script().count("call_dps_packed") == sum(
        decision.is_taken for decision in offload.decisions
    )
    ours, theirs = function_of(offloaded), function_of(module)
    for batch in (1, 5, 2):
        arrays = [
            values(dtype, *(batch if size == "n" else size for size in shape))
            for dtype, *shape in inputs.values()
        ]
        for got, wanted in zip(ours(*arrays), theirs(*arrays), strict=True):
            assert got.dtype == wanted.dtype
            np.testing.assert_allclose(got.astype("f8"), wanted.astype("f8"), tolerance, tolerance)
    return offload.decisions
