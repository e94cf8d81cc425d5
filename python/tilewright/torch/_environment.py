"""PyTorch's settings that our kernels follow."""

from typing import Any

import torch

from ._nodes import value_of
from ._products import Product


def precision_of(product: Product) -> str:
    """PyTorch's setting for this kind of f32 product on its device."""
    backends: Any = torch.backends
    if value_of(product.left).is_cuda:
        return str((backends.cudnn.conv if product.window else backends.cuda.matmul).fp32_precision)
    return str((backends.mkldnn.conv if product.window else backends.mkldnn.matmul).fp32_precision)


def choose_math(product: Product) -> str:
    if product.sums_roughly:
        return "fast"
    is_f32 = value_of(product.left).dtype == torch.float32
    return "tf32" if is_f32 and precision_of(product) in ("tf32", "bf16") else "exact"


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
    return (*precisions, wants_invariance(), torch.get_num_threads(), torch.cpu._is_amx_tile_supported())
