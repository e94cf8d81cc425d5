"""Gradients of compiled programs.

The forward call stays fused, and also writes out its products. Going backward, autograd differentiates the
elementwise work, which it computes again from those, and the products' own gradients run on our kernels.
"""

import numbers
from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd.function import once_differentiable
from torch.utils.dlpack import from_dlpack

from .._program import Program, compile
from ._formula import Formula, widen


class Differentiable:
    """Stands in for a program in calls with an input that requires grad."""

    def __init__(self, program: Program) -> None:
        text, constants, options = program._recipe
        self.names = program.inputs
        self.formula = Formula(text)
        self.forward = compile(self.formula.text, constants, **options)
        self.matmul = compile("a @ b", **options)
        self.constants = {name: _detached(_as_torch(value)) for name, value in constants.items()}

    def __call__(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        inputs = [*args, *(kwargs[name] for name in self.names[len(args) :])]
        results = _ProgramCall.apply(self, *map(_as_torch, inputs))
        return results if len(results) > 1 else results[0]


def _as_torch(value: Any) -> Any:
    if isinstance(value, torch.Tensor | bool | int | float):
        return value
    return value.item() if isinstance(value, numbers.Number) or not value.ndim else from_dlpack(value)


def _detached(value: Any) -> Any:
    return value.detach() if isinstance(value, torch.Tensor) else value


class _ProgramCall(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, program: Differentiable, *inputs: Any) -> tuple[torch.Tensor, ...]:
        outputs = program.forward(**dict(zip(program.names, inputs, strict=True)))
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        results, products = outputs[: program.formula.result_count], outputs[program.formula.result_count :]
        ctx.program = program
        ctx.numbers = [None if isinstance(value, torch.Tensor) else value for value in inputs]
        ctx.save_for_backward(*(x if isinstance(x, torch.Tensor) else None for x in inputs), *products)
        ctx.set_materialize_grads(False)
        return results

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        program, saved, needs = ctx.program, ctx.saved_tensors, ctx.needs_input_grad[1:]
        tensors, products = saved[: len(needs)], saved[len(needs) :]
        inputs = [
            number if tensor is None else tensor.detach().requires_grad_(is_needed)
            for tensor, number, is_needed in zip(tensors, ctx.numbers, needs, strict=True)
        ]

        def multiply(number: int, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
            product: torch.Tensor = _KnownProduct.apply(program.matmul, products[number], a, b)
            return product

        with torch.enable_grad():
            named = program.constants | dict(zip(program.names, inputs, strict=True))
            results = program.formula.evaluate(named, multiply)
        wanted = [value for value, is_needed in zip(inputs, needs, strict=True) if is_needed]
        found = iter(_pull_back(results, gradients, wanted))
        return None, *(next(found) if is_needed else None for is_needed in needs)


def _pull_back(results: Sequence[Any], gradients: Sequence[Any], inputs: list[torch.Tensor]) -> Sequence[Any]:
    live = [
        (result, gradient.to(result.dtype))
        for result, gradient in zip(results, gradients, strict=True)
        if gradient is not None and getattr(result, "requires_grad", False)
    ]
    if not live:
        return [None] * len(inputs)
    return torch.autograd.grad(
        [pair[0] for pair in live], inputs, [pair[1] for pair in live], allow_unused=True
    )


class _KnownProduct(torch.autograd.Function):
    """a @ b, whose value the forward call saved. Its type is the one that its gradients are multiplied in."""

    @staticmethod
    def forward(
        ctx: Any, matmul: Program, value: torch.Tensor, a: torch.Tensor, b: torch.Tensor
    ) -> torch.Tensor:
        ctx.matmul, ctx.dtype = matmul, value.dtype
        ctx.save_for_backward(a, b)
        return widen(value.detach())

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        a, b, gradient = (tensor.to(ctx.dtype) for tensor in (*ctx.saved_tensors, gradient))
        shapes = a.shape, b.shape
        if b.dim() == 1:
            b, gradient = b[:, None], gradient[..., None]
        if a.dim() == 1:
            a, gradient = a[None], gradient[..., None, :]
        if b.dim() == 2:  # so that the product, and not a sum afterwards, adds up the batches
            a, gradient = a.flatten(0, -2), gradient.flatten(0, -2)
        for_a = for_b = None
        if ctx.needs_input_grad[2]:
            for_a = ctx.matmul(gradient, b.mT).sum_to_size(a.shape).reshape(shapes[0])
        if ctx.needs_input_grad[3]:
            # In b's own order of axes, which is the one that a transposed weight's gradient is kept in.
            is_transposed = b.stride(-2) == 1
            for_b = ctx.matmul(gradient.mT, a).mT if is_transposed else ctx.matmul(a.mT, gradient)
            for_b = for_b.sum_to_size(b.shape).reshape(shapes[1])
        return None, None, for_a, for_b
