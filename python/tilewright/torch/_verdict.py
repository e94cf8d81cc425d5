"""Whether a kernel of ours is worth having. The core's planner is asked, on tensors that have no memory."""

import dataclasses
import functools
from collections.abc import Container

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Node

from ._environment import precision_of
from ._example import Example, Step, make_example
from ._kernel import Kernel
from ._nodes import TYPE_NAMES, value_of
from ._printer import Printed
from ._products import Declined, Product

INDUCTORS_SOLVERS = "cuda.cublas,cuda.cudnn,cuda.elementwise"  # the last stands for its Triton epilogue
EPILOGUE_SHARE = 0.5  # of ours, which reads unrounded sums, and which no later kernel could take in
# Under these there is little to gain, and on a GPU each kernel takes about a second to compile.
MIN_FLOPS = {"cpu": 1e4, "cuda": 1e7}


def check_product(product: Product, min_flops: float | None) -> None:
    """Raises Declined for what can be seen without planning."""
    left, config = value_of(product.left), torch._inductor.config
    if config.cpp_wrapper or config.fx_wrapper:
        raise Declined("our kernels are called from Python, and Inductor is asked for another wrapper")
    if left.device.type not in MIN_FLOPS or (left.is_cuda and torch.version.hip):
        raise Declined(f"we have no kernels for the device {left.device}")
    for operand in (left, value_of(product.right)):
        if operand.dtype not in TYPE_NAMES:
            raise Declined(f"we have no kernels for {operand.dtype}")
        if operand.layout != torch.strided:
            raise Declined(f"we have no kernels for {operand.layout}")
    least = MIN_FLOPS[left.device.type] if min_flops is None else max(min_flops, 1)
    if product.flops < least:
        raise Declined(f"too small: {product.flops:,} flops, and the least is {least:,.0f}")
    if left.is_cpu and _may_use_amx(product):
        raise Declined("oneDNN can use this CPU's AMX units, and we cannot")


def _may_use_amx(product: Product) -> bool:
    is_exact = value_of(product.left).dtype == torch.float64 or (
        value_of(product.left).dtype == torch.float32 and precision_of(product) != "bf16"
    )
    return not is_exact and torch.cpu._is_amx_tile_supported()


@dataclasses.dataclass(frozen=True)
class Forecast:
    solvers: tuple[str, ...]
    packed_bytes: int
    example: Example


def forecast(kernel: Kernel, printed: Printed, frozen: Container[Node]) -> Forecast:
    """What would run. Raises Declined if Inductor's choice is likely to be as fast."""
    constants = [name for name, given in printed.inputs.items() if given.node in frozen]
    kernel = dataclasses.replace(kernel, constants=constants)
    with unset_fake_temporarily():
        example = make_example(kernel, printed)
        steps = example.plan()
        if any(step["solver"] == "reference" for step in steps):
            raise Declined("only the slow reference solver takes it")
        if value_of(printed.results[0]).is_cuda:
            _check_tensor_cores(steps, example.inputs["w"])
            _check_win(steps, example)
            _check_compiler(example.outputs[0].device)
    packs_weights = any(step["once"] for step in steps)
    weights = [example.inputs[name] for name in constants if name.startswith("w") and packs_weights]
    solvers = tuple(step["solver"] for step in steps if not step["once"])
    return Forecast(solvers, sum(weight.nbytes for weight in weights), example)


@functools.cache
def _check_compiler(device: torch.device) -> None:
    """Without NVRTC, the first call would fail."""
    x, y = torch.empty(2, 1, dtype=torch.float32, device=device)
    Example(Kernel("-x", ["x"], ["f32"], [False]), {"x": x}, (y,)).compile()


def _check_tensor_cores(steps: list[Step], w: torch.Tensor) -> None:
    """The libraries' estimates lean high, so they cannot be trusted to rule out our GPU's last resorts."""
    is_fp8 = w.is_floating_point() and w.element_size() == 1
    for solver in (step["solver"] for step in steps):
        if solver == "cuda.general" or (solver == "cuda.direct" and w.shape[1] > 1):
            raise Declined(f"it would run on {solver}, which uses no tensor cores")
        if solver == "cuda.mma" and is_fp8:
            raise Declined("it would run on cuda.mma, which is slow on fp8")


def _check_win(steps: list[Step], example: Example) -> None:
    try:
        theirs = example.plan(INDUCTORS_SOLVERS, invariant=False)
    except Declined:  # we have no estimate for what Inductor would call
        return
    our_us = sum(map(_microseconds, steps))
    their_us = sum(_microseconds(step) * (1 if step["products"] else EPILOGUE_SHARE) for step in theirs)
    if their_us <= our_us:
        raise Declined(f"Inductor is predicted to take {their_us:.1f} us, and we {our_us:.1f} us")


def _microseconds(step: Step) -> float:
    return 0 if step["once"] else 1e6 * float(step["candidates"][0]["seconds"])
