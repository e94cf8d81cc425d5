"""A kernel with the tensors of the call that is being compiled. They have its shapes, and no memory."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from .._program import Program
from ._kernel import Kernel
from ._launcher import SOLVERS
from ._nodes import dense_strides, example_sizes, value_of
from ._precompile import start_compiling
from ._printer import Input, Printed
from ._products import Declined
from ._region import Fit

Step = dict[str, Any]  # one kernel of a plan, as `explain_json` gives it


@dataclasses.dataclass(frozen=True)
class Example:
    kernel: Kernel
    inputs: dict[str, torch.Tensor]
    outputs: tuple[torch.Tensor, ...]

    def plan(self, solver: str = SOLVERS, **changes: Any) -> list[Step]:
        kernel = dataclasses.replace(self.kernel, **changes)
        steps: list[Step] = self._ask(Program.explain_json, kernel, solver)["kernels"]
        return steps

    def compile(self) -> None:
        """Fills the core's cache of binaries, where the first call finds them."""
        self._ask(Program.compiler_report, self.kernel, SOLVERS)

    @property
    def signature(self) -> tuple[Any, ...]:
        return self.kernel.encode(), *((x.dtype, x.shape, x.stride()) for x in self.inputs.values())

    def _ask(self, question: Callable[..., Any], kernel: Kernel, solver: str) -> Any:
        try:
            program = kernel.compile(self.inputs, solver)
            return question(program, *(self.inputs[name] for name in program.inputs), out=self.outputs)
        except (ValueError, TypeError, RuntimeError) as refusal:
            raise Declined(str(refusal).splitlines()[0]) from refusal


def compile_together(examples: Iterable[Example]) -> None:
    """The first call would compile them one by one."""
    start_compiling({example.signature: example.compile for example in examples}.values())


def make_example(kernel: Kernel, printed: Printed) -> Example:
    """The tensors are laid out as the lowering will lay them out."""
    left, right, *_ = (value_of(given.node) for given in printed.inputs.values())
    sizes = _known(kernel.result_sizes(left.shape, right.shape))
    tensors = {}
    for index, (name, given) in enumerate(printed.inputs.items()):
        own_sizes, strides = _layout(given, sizes)
        if kernel.runs_channels_last and (index == 0 or (index > 1 and own_sizes == sizes)):
            strides = dense_strides(own_sizes, channels_last=True)
        tensors[name] = _stand_in(own_sizes, strides, value_of(given.node).dtype, left.device)
    strides = dense_strides(sizes, kernel.runs_channels_last)
    outputs = tuple(_stand_in(sizes, strides, dtype, left.device) for dtype in kernel.dtypes)
    return Example(kernel, tensors, outputs)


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
