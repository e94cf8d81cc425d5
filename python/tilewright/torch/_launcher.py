"""What Inductor's code calls to run a kernel. It goes straight to the extension, not by the dispatcher."""

import functools
import logging
import operator
from collections.abc import Sequence

import torch

from .._program import Program
from ._check import check_results
from ._kernel import Kernel
from ._precompile import finish_compiling

SOLVERS = "own"  # another library's would bring its own threads, and is what Inductor would have called


class Launcher:
    """A global of a compiled graph's module, which Inductor loads anew for each set of constants. So packed
    weights go when that graph does, and are never mistaken for those of a later one."""

    def __init__(self, description: str) -> None:
        self.description = description
        self.program: Program | None = None

    def __call__(self, *tensors: torch.Tensor) -> None:
        """Takes the kernel's inputs, and then its results."""
        program = self.program or self._start(tensors)
        try:
            program._launch(*self.pick(tensors))
        except ValueError:
            if all(map(_is_aligned, self.pick(tensors))):
                raise
            _warn_of_copies()
            program._launch(*map(_aligned, self.pick(tensors)))
        if (kernel := self.kernel).check is not None:
            count = len(kernel.inputs)
            check_results(kernel.check, kernel.math, tensors[:count], tensors[count:])

    def _start(self, tensors: Sequence[torch.Tensor]) -> Program:
        finish_compiling()
        self.kernel = kernel = Kernel.decode(self.description)
        constants = {name: _aligned(tensors[kernel.inputs.index(name)]) for name in kernel.constants}
        program = kernel.compile(constants, SOLVERS) if constants else _shared_program(self.description)
        results = range(len(kernel.inputs), len(tensors))
        self.pick = operator.itemgetter(*map(kernel.inputs.index, program.inputs), *results)
        self.program = program
        return program


@functools.cache
def _shared_program(description: str) -> Program:
    """Layers that repeat are then planned once. None is evicted, since a CUDA graph may have captured it."""
    return Kernel.decode(description).compile({}, SOLVERS)


def _is_aligned(tensor: torch.Tensor) -> bool:
    """PyTorch puts up with elements at any address, as in weights mapped from an old safetensors file."""
    return tensor.data_ptr() % tensor.element_size() == 0


def _aligned(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if _is_aligned(tensor) else tensor.clone()


@functools.cache
def _warn_of_copies() -> None:
    logging.getLogger("tilewright").warning(
        "tilewright: a tensor is not aligned to its elements' size, so it is copied on every call. If it is "
        "a weight mapped from a file, run `for p in model.parameters(): p.data = p.data.clone()` once."
    )
