"""Compiles a subgraph by itself, as our call and as TVM's own code, and times both on random tensors."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from tvm import relax

from ._estimate import Cost
from ._library import Library
from ._samples import symbols_of
from ._subgraph import Program
from ._values import Expr, is_literal

ROUNDS, ROUND_MS = 5, 2
LONG_SECONDS = 0.05  # a call this long is timed once
MOST_SECONDS = 1.0  # larger samples are left out once a call is expected to take this long

Body = Callable[[relax.BlockBuilder, list[Expr]], Expr]


def measure(
    program: Program, estimates: list[Cost], target: Any, solver: str, math: str, pipeline: Any
) -> list[Cost]:
    device = tvm.device_from_target(target)
    if not device.exist:
        raise RuntimeError(f"choose='measure' needs a {target.kind.name} device, and TVM finds none here")
    library = Library(tvm.IRModule(), solver, math)
    ours = library.attach_to(_alone(program, lambda _, inputs: library.call(program, inputs)))
    theirs = _alone(program, functools.partial(_copy, program))
    executables = tvm.compile(ours, target), tvm.compile(theirs, target, relax_pipeline=pipeline)
    machines = [relax.VirtualMachine(executable, device) for executable in executables]
    costs: list[Cost] = []
    slowest = 0.0
    for cost in sorted(estimates, key=lambda cost: cost.flops):
        if costs and slowest * cost.flops > MOST_SECONDS * costs[-1].flops:
            break
        tensors = [_random(tensor, cost.sample.shape_of(tensor), device) for tensor in program.inputs]
        seconds, tvm_seconds = _race(
            machines, device, [tvm_ffi.Shape([*cost.sample.values.values()]), *tensors]
        )
        costs.append(replace(cost, seconds=seconds, tvm_seconds=tvm_seconds, is_slow_fallback=False))
        slowest = max(seconds, tvm_seconds)
    return costs


def _alone(program: Program, body: Body) -> tvm.IRModule:
    """Its sizes stay symbolic, as in the model. It takes their values, and then every input."""
    sizes = relax.Var("sizes", relax.ShapeType(symbols_of(program)))
    parameters = [relax.Var(f"x{i}", tensor.ty) for i, tensor in enumerate(program.inputs)]
    builder = relax.BlockBuilder()
    with builder.function("main", [sizes, *parameters]):
        with builder.dataflow():
            result = builder.emit_output(body(builder, parameters))
        builder.emit_func_output(result)
    return builder.get()


def _copy(program: Program, builder: relax.BlockBuilder, parameters: list[Expr]) -> Expr:
    """The original operators. Constants stay constants, so that TVM may fold them."""
    copies = {
        tensor: tensor if is_literal(tensor) else parameter
        for tensor, parameter in zip(program.inputs, parameters, strict=True)
    }

    def copy(value: Expr) -> Expr:
        if value not in copies and (call := program.block.values.get(value)) is not None:
            copies[value] = builder.emit(relax.Call(call.op, [*map(copy, call.args)], call.attrs))
        return copies.get(value, value)

    return copy(program.result)


def _random(tensor: Expr, shape: tuple[int, ...], device: Any) -> Any:
    """From 1 to 2, which every type holds, and which makes no subnormals."""
    values = np.random.default_rng(0).random(shape, np.float32) + np.float32(1)
    return tvm.runtime.tensor(np.asarray(values, str(tensor.ty.dtype)), device)


def _race(machines: list[Any], device: Any, arguments: list[Any]) -> list[float]:
    """The least time of each, in turns. TVM's timer makes a first call that it does not count."""
    timers = [
        machine.time_evaluator("main", device, number=1, min_repeat_ms=ROUND_MS) for machine in machines
    ]
    least = [timer(*arguments).min for timer in timers]
    for _ in range(ROUNDS - 1):
        least = [
            seconds if seconds > LONG_SECONDS else min(seconds, timer(*arguments).min)
            for timer, seconds in zip(timers, least, strict=True)
        ]
    return least
