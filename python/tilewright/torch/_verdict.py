"""Whether a kernel of ours is worth having. The core's planner is asked, on tensors that have no memory."""

import dataclasses
from collections.abc import Container, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import Node

from ._kernel import Kernel
from ._nodes import TYPE_NAMES, dense_strides, example_sizes, value_of
from ._printer import Input, Printed
from ._products import Declined, Product
from ._region import Fit

OTHER_LIBRARIES = ("cpu.blas", "cuda.cublas", "cuda.cudnn")
CONVOLUTION_DISCOUNT = 20  # PyTorch's convolutions cost far more to call than its products, so we win sooner


def check_product(product: Product, min_flops: float) -> None:
    """Raises Declined for what can be seen without planning."""
    left = value_of(product.left)
    if left.device.type not in ("cpu", "cuda") or (left.is_cuda and torch.version.hip):
        raise Declined(f"we have no kernels for the device {left.device}")
    for operand in (left, value_of(product.right)):
        if operand.dtype not in TYPE_NAMES:
            raise Declined(f"we have no kernels for {operand.dtype}")
        if operand.layout != torch.strided:
            raise Declined(f"we have no kernels for {operand.layout}")
    least = max(min_flops / CONVOLUTION_DISCOUNT if product.window else min_flops, 1)
    if product.flops < least:
        raise Declined(f"too small: {product.flops:,} flops, and the least is {least:,.0f}")
    if left.is_cpu and _may_use_amx(product):
        raise Declined("oneDNN can use this CPU's AMX units, and we cannot")


def _may_use_amx(product: Product) -> bool:
    is_exact = value_of(product.left).dtype == torch.float64 or (
        value_of(product.left).dtype == torch.float32 and _precision(product) != "bf16"
    )
    return not is_exact and torch.cpu._is_amx_tile_supported()


def _precision(product: Product) -> str:
    """PyTorch's setting for this kind of f32 product on its device."""
    backends: Any = torch.backends
    if value_of(product.left).is_cuda:
        return str((backends.cudnn.conv if product.window else backends.cuda.matmul).fp32_precision)
    return str((backends.mkldnn.conv if product.window else backends.mkldnn.matmul).fp32_precision)


def choose_math(product: Product) -> str:
    is_f32 = value_of(product.left).dtype == torch.float32
    return "tf32" if is_f32 and _precision(product) in ("tf32", "bf16") else "exact"


def wants_invariance() -> bool:
    """Our kernels always repeat. This also frees their bits from alignment, threads and tuning."""
    config = torch._inductor.config
    asked = getattr(config, "deterministic", False) or getattr(config, "batch_invariant", False)
    return bool(asked) or torch.are_deterministic_algorithms_enabled()


def describe_environment() -> tuple[Any, ...]:
    """The settings of the process that verdicts depend on, for the key of Inductor's cache."""
    backends: Any = torch.backends
    kinds = (backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv)
    precisions = [kind.fp32_precision for kind in kinds]
    return (*precisions, wants_invariance(), torch.cpu._is_amx_tile_supported())


@dataclasses.dataclass(frozen=True)
class Forecast:
    solvers: tuple[str, ...]
    packed_bytes: int


def forecast(kernel: Kernel, printed: Printed, frozen: Container[Node]) -> Forecast:
    """What would run. Raises Declined if Inductor's choice is likely to be as fast."""
    constants = [name for name, given in printed.inputs.items() if given.node in frozen]
    kernel = dataclasses.replace(kernel, constants=constants)
    with unset_fake_temporarily():
        tensors, outputs = _stand_ins(kernel, printed)
        for step in _plan(dataclasses.replace(kernel, invariant=False), tensors, outputs, "auto"):
            if step["solver"] in OTHER_LIBRARIES:
                raise Declined(f"{step['solver']}, which Inductor can call too, is predicted to be faster")
        steps = _plan(kernel, tensors, outputs, "own")
    packs_weights = any(step["once"] for step in steps)
    weights = [tensors[name] for name in constants if name.startswith("w") and packs_weights]
    solvers = tuple(step["solver"] for step in steps if not step["once"])
    return Forecast(solvers, sum(weight.nbytes for weight in weights))


def _plan(
    kernel: Kernel, tensors: dict[str, torch.Tensor], outputs: Any, solver: str
) -> list[dict[str, Any]]:
    try:
        program = kernel.compile(tensors, solver)
        report = program.explain_json(*(tensors[name] for name in program.inputs), out=outputs)
    except (ValueError, TypeError, RuntimeError) as refusal:
        raise Declined(str(refusal).splitlines()[0]) from refusal
    steps: list[dict[str, Any]] = report["kernels"]
    if any(step["solver"] == "reference" for step in steps):
        raise Declined("only the slow reference solver takes it")
    return steps


def _stand_ins(kernel: Kernel, printed: Printed) -> tuple[dict[str, torch.Tensor], tuple[torch.Tensor, ...]]:
    """The inputs and outputs of the example call, laid out as the lowering will lay them out."""
    left, right, *_ = (value_of(given.node) for given in printed.inputs.values())
    sizes = _known(kernel.result_sizes(left.shape, right.shape))
    tensors = {}
    for index, (name, given) in enumerate(printed.inputs.items()):
        own_sizes, strides = _layout(given, sizes)
        if kernel.runs_channels_last and (index == 0 or (index > 1 and own_sizes == sizes)):
            strides = dense_strides(own_sizes, channels_last=True)
        tensors[name] = _stand_in(own_sizes, strides, value_of(given.node).dtype, left.device)
    strides = dense_strides(sizes, kernel.runs_channels_last)
    return tensors, tuple(_stand_in(sizes, strides, dtype, left.device) for dtype in kernel.dtypes)


def _layout(given: Input, result_sizes: tuple[int, ...]) -> tuple[tuple[int, ...], Sequence[int]]:
    value = value_of(given.node)
    if given.fit is Fit.AS_IS:
        return _known(value.shape), _known(value.stride())
    sizes = tuple(given.fit.sizes(result_sizes))
    return sizes, dense_strides(sizes)


def _known(sizes: Sequence[Any]) -> tuple[int, ...]:
    if (known := example_sizes(sizes)) is None:
        raise Declined("its sizes depend on data")
    return known


def _stand_in(sizes: Sequence[int], strides: Sequence[int], dtype: torch.dtype, device: torch.device) -> Any:
    """One element of memory, seen with any shape. Inductor's own view checks no bounds."""
    return torch.ops.inductor._reinterpret_tensor(torch.empty(1, dtype=dtype, device=device), sizes, strides)
