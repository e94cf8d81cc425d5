#!/usr/bin/env python3
"""Single layers in TVM on the CPU: offloaded against called directly, and against TVM's own tuner.

The tuner, MetaSchedule, needs xgboost, psutil, cloudpickle and tornado, and apache-tvm-ffi before 0.1.15.
"""

import argparse
import functools
import importlib
import os
import tempfile
import time
from typing import Any

import numpy as np
import tvm
from tvm import relax

import tilewright.tvm
from timing import median_us

PRODUCTS = ("512x512x512", "128x3072x768", "16x1024x845")
FAILED_SECONDS = 1e10  # what MetaSchedule records for a trial that did not run
RANDOM = np.random.default_rng(0)


def module_of(body: Any, *arrays: Any) -> Any:
    builder = relax.BlockBuilder()
    inputs = [relax.Var(f"x{i}", relax.TensorType(x.shape, "float32")) for i, x in enumerate(arrays)]
    with builder.function("main", inputs):
        with builder.dataflow():
            result = builder.emit_output(body(*inputs))
        builder.emit_func_output(result)
    return builder.get()


def call_of(module: Any, target: Any, *arrays: Any) -> Any:
    main = relax.VirtualMachine(tvm.compile(module, target), tvm.cpu())["main"]
    return functools.partial(main, *map(tvm.runtime.tensor, arrays))


def race(calls: dict[str, Any], wanted: Any) -> str:
    for call in calls.values():
        np.testing.assert_allclose(np.from_dlpack(call()), wanted, rtol=1e-4, atol=1e-3)
    times = median_us({name: [call] for name, call in calls.items()}, "cpu", rounds=15)
    return ", ".join(f"{us:.0f} us {name}" for name, us in times.items())


def race_direct_call(target: Any) -> None:
    x, w, b = (RANDOM.standard_normal(shape, "f") for shape in [(128, 768), (3072, 768), (3072,)])
    module = module_of(lambda x: relax.op.nn.gelu(relax.op.linear(x, relax.const(w), relax.const(b))), x)
    direct = functools.partial(tilewright.compile("gelu(x @ w.T + b)", constants={"w": w, "b": b}), x)
    offloaded = call_of(tilewright.tvm.Offload()(module), target, x)
    print("a gelu layer of 128x3072x768:", race({"offloaded": offloaded, "direct": direct}, direct()))


def build_trial(module: Any, target: Any, _weights: Any) -> Any:
    """MetaSchedule's own first imports every tensor intrinsic, which can outlast a worker's time limit."""
    module = tvm.s_tir.transform.RemoveWeightLayoutRewriteBlock(skip_tensor_rewrite=True)(module)
    return tvm.tirx.build(module, target)


def tune(module: Any, trials: int, target: Any) -> Any:
    tuner = importlib.import_module("tvm.s_tir.meta_schedule")
    with target, tempfile.TemporaryDirectory() as logs:
        module = relax.get_pipeline("zero")(module)
        builder = tuner.builder.LocalBuilder(f_build=build_trial, max_workers=target.attrs["num-cores"])
        found = tuner.relax_integration.tune_relax(module, {}, target, logs, trials, builder=builder)
        if not any(float(record.run_secs[0]) < FAILED_SECONDS for record in found.get_all_tuning_records()):
            raise RuntimeError("every trial failed, so there is no tuned kernel to race")
        return relax.transform.MetaScheduleApplyDatabase(logs)(module)


def race_tuner(product: str, trials: int, target: Any) -> None:
    """Neither operand is a constant, for either side."""
    m, n, k = map(int, product.split("x"))
    a, b = RANDOM.standard_normal((m, k), "f"), RANDOM.standard_normal((k, n), "f")
    module = module_of(relax.op.matmul, a, b)
    importlib.import_module("tvm.s_tir.tensor_intrin")  # half a minute, which is no part of tuning
    start = time.perf_counter()
    tuned = call_of(tune(module, trials, target), target, a, b)
    middle = time.perf_counter()
    offloaded = call_of(tilewright.tvm.Offload()(module), target, a, b)
    built = f"{trials} trials took {middle - start:.0f} s, and our side {time.perf_counter() - middle:.1f} s"
    print(f"{product}: {race({'offloaded': offloaded, 'tuned': tuned}, a @ b)}; {built}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", nargs="*", default=["direct", *PRODUCTS], help="direct, or MxNxK in f32")
    parser.add_argument("--trials", type=int, default=128, help="the tuner's budget for each product")
    given = parser.parse_args()
    cpu, cores = tvm.target.codegen.llvm_get_system_cpu(), len(os.sched_getaffinity(0))
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": cores})
    for layer in given.layers:
        if layer == "direct":
            race_direct_call(target)
        else:
            race_tuner(layer, given.trials, target)


if __name__ == "__main__":
    main()
