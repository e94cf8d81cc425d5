"""Asks the planner what a subgraph would cost, on tensors that have no memory."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._program import compile
from ._samples import Sample
from ._subgraph import Program
from ._values import Expr, Unsupported

# TVM's default pipeline for the CPU schedules nothing. Its plain loops do about this while the operands are
# in the cache, and less on larger ones, where the choice is not close.
TVM_FLOPS_PER_SECOND = 4e9
ENTRY_SECONDS = 0.1e-6  # what a call of ours costs beyond one of TVM's own


@dataclass(frozen=True)
class Cost:
    sample: Sample
    flops: int
    seconds: float
    tvm_seconds: float | None
    is_slow_fallback: bool = False


def estimate(program: Program, samples: list[Sample], target: Any, solver: str, mode: str) -> list[Cost]:
    """Leaves out samples that do not fit the subgraph, such as an image smaller than its filter."""
    costs, refusal = [], ""
    for sample in samples:
        try:
            costs.append(_estimate_at(program, sample, target, solver, mode))
        except ValueError as error:
            reason = " ".join(str(error).split())
            refusal = f"at {sample}, {reason}" if sample.values else reason
    if not costs:
        raise Unsupported(refusal)
    return costs


def _estimate_at(program: Program, sample: Sample, target: Any, solver: str, mode: str) -> Cost:
    tensors = {f"x{i}": _stand_in(tensor, sample.shape_of(tensor)) for i, tensor in enumerate(program.inputs)}
    constants = {
        name: tensors.pop(name) for name, flag in zip([*tensors], program.are_constant, strict=True) if flag
    }
    is_gpu = target.kind.name == "cuda"
    report = compile(program.text, constants, solver=solver, math=mode).explain_json(
        **tensors,
        out=_stand_in(program.result, sample.shape_of(program.product)),
        target=target.attrs["arch"].rstrip("af") if is_gpu else None,
    )
    kernels = report["kernels"]
    flops = sum(kernel["flops"] for kernel in kernels)
    return Cost(
        sample,
        flops,
        report["seconds"] + ENTRY_SECONDS,
        None if is_gpu else flops / TVM_FLOPS_PER_SECOND,
        any(kernel["fallback"] and not kernel["once"] for kernel in kernels),
    )


def _stand_in(tensor: Expr, shape: tuple[int, ...]) -> Any:
    """One element of memory, seen as a dense tensor."""
    element = np.empty(1, str(tensor.ty.dtype))
    strides = [element.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return np.lib.stride_tricks.as_strided(element, shape, strides)
