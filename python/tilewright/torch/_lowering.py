"""Lowers `tilewright::fused` to Inductor's IR.

Layouts are chosen here and not in the graph, whose strides stay eager's. Inductor then restores them by
itself wherever they can be seen, as it does around its own convolutions.
"""

import dataclasses
from typing import Any

from torch._inductor import config, ir, lowering
from torch._inductor.utils import convert_shape_to_inductor
from torch._inductor.virtualized import V

from ._kernel import Kernel
from ._launcher import Launcher
from ._nodes import dense_strides, value_of
from ._operator import FUSED


class _Launch(ir.ExternKernel):
    """One call of a kernel. It is its own first result, and writes the others to buffers that it is given."""

    def __init__(self, kernel: Kernel, inputs: list[Any], layout: ir.Layout, others: list[Any]) -> None:
        super().__init__(None, layout, self.unwrap_storage([*inputs, *others]))
        self.kernel = kernel
        self.name = V.graph.register_buffer(self)
        self.mutation_outputs = [
            ir.MutationOutput(ir.NoneLayout(device=layout.device), other, self) for other in others
        ]
        V.graph.register_operation(self)

    def should_allocate(self) -> bool:
        return True

    def codegen(self, wrapper: Any) -> None:
        launcher = f"tilewright_{wrapper.next_kernel_suffix()}"
        wrapper.header.writeline(f"from {Launcher.__module__} import Launcher")
        wrapper.header.writeline(f"{launcher} = Launcher({self.kernel.encode()!r})")
        tensors = self.codegen_args()
        tensors.insert(len(self.kernel.inputs), self.codegen_reference())
        wrapper.writeline(f"{launcher}({', '.join(tensors)})")


def _lower_fused(inputs: list[Any], description: str) -> list[Any]:
    kernel = Kernel.decode(description)
    results: Any = value_of(V.graph.current_node)
    sizes = convert_shape_to_inductor(results[0].shape)
    device = results[0].device
    if kernel.runs_channels_last:
        inputs = [
            _make_channels_last(tensor) if index == 0 or (index > 1 and _has_sizes(tensor, sizes)) else tensor
            for index, tensor in enumerate(inputs)
        ]
    inputs = [ir.ExternKernel.realize_input(tensor) for tensor in inputs]
    constants = [name for name, tensor in zip(kernel.inputs, inputs, strict=True) if _is_frozen(tensor)]
    strides = convert_shape_to_inductor(dense_strides(sizes, kernel.runs_channels_last))
    first, *other_dtypes = kernel.dtypes
    others = [lowering.empty_strided(sizes, strides, dtype=dtype, device=device) for dtype in other_dtypes]
    layout = ir.FixedLayout(device, first, sizes, strides)
    launch = _Launch(dataclasses.replace(kernel, constants=constants), inputs, layout, others)
    return [ir.TensorBox.create(launch), *others]


def _has_sizes(tensor: Any, sizes: list[Any]) -> bool:
    return bool(V.graph.sizevars.statically_known_list_equals(tensor.get_size(), sizes))


def _make_channels_last(tensor: Any) -> Any:
    if len(tensor.get_size()) == 4:
        return ir.ExternKernel.require_channels_last(tensor)
    return ir.ExternKernel.require_channels_last_3d(tensor)


def _is_frozen(tensor: Any) -> bool:
    return bool(config.freezing) and tensor.maybe_get_name() in V.graph.constants


def register() -> None:
    if FUSED not in lowering.lowerings:
        lowering.register_lowering(FUSED, type_promotion_kind=None)(_lower_fused)
