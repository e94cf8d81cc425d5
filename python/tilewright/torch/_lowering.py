"""Lowers `tilewright::fused` to Inductor's IR.

Layouts are chosen here and not in the graph, whose strides stay eager's. Inductor then restores them by
itself wherever they can be seen, as it does around its own convolutions.
"""

import dataclasses
from typing import Any

import torch
from torch._inductor import config, ir, lowering
from torch._inductor.virtualized import V
from torch._subclasses.fake_tensor import unset_fake_temporarily

from ._kernel import FUSED, RUN, Kernel
from ._nodes import dense_strides, value_of


def _lower_fused(inputs: list[Any], description: str) -> list[Any]:
    kernel = Kernel.decode(description)
    results: Any = value_of(V.graph.current_node)
    sizes = [size if isinstance(size, int) else size.node.expr for size in results[0].shape]
    device = results[0].device
    if kernel.runs_channels_last:
        inputs = [
            _make_channels_last(tensor) if index == 0 or (index > 1 and _has_sizes(tensor, sizes)) else tensor
            for index, tensor in enumerate(inputs)
        ]
    inputs = [ir.ExternKernel.realize_input(tensor) for tensor in inputs]
    constants = [name for name, tensor in zip(kernel.inputs, inputs, strict=True) if _is_frozen(tensor)]
    strides = dense_strides(sizes, kernel.runs_channels_last)
    outputs = [lowering.empty_strided(sizes, strides, dtype=dtype, device=device) for dtype in kernel.dtypes]
    description = dataclasses.replace(kernel, constants=constants).encode()
    ir.FallbackKernel.create(RUN, inputs, outputs, description, _make_keeper(device) if constants else None)
    return outputs


def _has_sizes(tensor: Any, sizes: list[Any]) -> bool:
    return bool(V.graph.sizevars.statically_known_list_equals(tensor.get_size(), sizes))


def _make_channels_last(tensor: Any) -> Any:
    if len(tensor.get_size()) == 4:
        return ir.ExternKernel.require_channels_last(tensor)
    return ir.ExternKernel.require_channels_last_3d(tensor)


def _is_frozen(tensor: Any) -> bool:
    return bool(config.freezing) and tensor.maybe_get_name() in V.graph.constants


def _make_keeper(device: torch.device) -> Any:
    with unset_fake_temporarily():
        return V.graph.add_tensor_constant(
            torch.zeros(1, dtype=torch.uint8, device=device), "tilewright_keeper"
        )


def register() -> None:
    if FUSED not in lowering.lowerings:
        lowering.register_lowering(FUSED, type_promotion_kind=None)(_lower_fused)
