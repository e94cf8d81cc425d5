"""A linear layer and its activation as one kernel, for models that run eagerly."""

import functools
from typing import Any

import torch
from torch.nn import functional

from .._program import Program, compile

ACTIVATIONS: dict[str | None, Any] = {
    None: lambda y: y,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    **{name: getattr(functional, name) for name in ("relu", "leaky_relu", "gelu", "silu", "hardswish")},
}


class Linear(torch.nn.Linear):
    """torch.nn.Linear, with the same parameters, and then an activation of the notation such as "gelu"."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        activation: str | None = None,
    ) -> None:
        if activation not in ACTIVATIONS:
            raise ValueError(f"activation is {activation!r}, but must be one of {list(ACTIVATIONS)}")
        super().__init__(in_features, out_features, bias, device, dtype)
        self.activation = activation

    def forward(self, input: torch.Tensor) -> Any:
        tensors = [input, self.weight] if self.bias is None else [input, self.weight, self.bias]
        if torch.compiler.is_compiling() or not _can_run(tensors):
            return ACTIVATIONS[self.activation](super().forward(input))
        device = input.device.type
        if torch.is_autocast_enabled(device):
            narrow = torch.get_autocast_dtype(device)
            tensors = [tensor if tensor.dtype == torch.float64 else tensor.to(narrow) for tensor in tensors]
        allows_tf32 = input.is_cuda and torch.backends.cuda.matmul.fp32_precision == "tf32"
        return _program(self.activation, self.bias is not None, device, allows_tf32)(*tensors)

    def extra_repr(self) -> str:
        return super().extra_repr() + (f", activation={self.activation}" if self.activation else "")


def _can_run(tensors: list[torch.Tensor]) -> bool:
    """Tracers, transforms, and tensors with no plain memory get PyTorch's operators."""
    if torch._C._is_tracing() or torch._C._are_functorch_transforms_active():
        return False
    return torch.autograd.forward_ad._current_level < 0 and all(
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and (tensor.is_cpu or tensor.is_cuda)
        and tensor.layout == torch.strided
        and tensor.is_floating_point()
        and not tensor.is_nested
        and tensor.data_ptr() % tensor.element_size() == 0
        for tensor in tensors
    )


@functools.cache  # never evicted, since a CUDA graph may have captured one
def _program(activation: str | None, has_bias: bool, device: str, allows_tf32: bool) -> Program:
    text = "x @ w.T + b" if has_bias else "x @ w.T"
    solver = "own" if device == "cpu" else "auto"  # a BLAS would bring threads of its own
    return compile(f"{activation or ''}({text})", solver=solver, math="tf32" if allows_tf32 else "exact")
