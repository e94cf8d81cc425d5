"""The operators that stand for our kernels in a graph, and what runs when Inductor's code calls them.

A kernel is described by a string, and by nothing that belongs to the process, because Inductor's cache
outlives it. `fused` is the functional form that passes see. It is lowered to `run`, which writes to buffers
that Inductor allocates and reuses.
"""

import dataclasses
import functools
import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .._libraries import TYPES
from .._program import Program, compile
from ._check import check_results
from ._nodes import dense_strides
from ._products import Window


@dataclasses.dataclass(frozen=True)
class Kernel:
    text: str
    inputs: Sequence[str]  # the first two are a product's operands, and every result has that product's shape
    types: Sequence[str]  # of each result
    channels_last: Sequence[bool]  # of each result, in eager PyTorch
    window: Window | None = None
    math: str = "exact"
    invariant: bool = False
    constants: Sequence[str] = ()
    check: int | None = None  # the number of its eager twin

    def encode(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    @staticmethod
    def decode(description: str) -> "Kernel":
        fields = json.loads(description)
        return Kernel(**fields | {"window": fields["window"] and Window(**fields["window"])})

    @property
    def dtypes(self) -> list[torch.dtype]:
        return [getattr(torch, TYPES[name]) for name in self.types]

    @property
    def runs_channels_last(self) -> bool:
        """Like Inductor, we keep images channels last, whatever eager PyTorch would do."""
        return self.window is not None and len(self.window.stride) > 1

    def result_sizes(self, left: Sequence[Any], right: Sequence[Any]) -> list[Any]:
        return self.window.result_sizes(left, right) if self.window else [*left[:-1], right[-1]]

    def compile(self, tensors: Mapping[str, torch.Tensor], solver: str) -> Program:
        constants = {name: tensors[name] for name in self.constants}
        return compile(
            self.text,
            constants,
            solver=solver,
            math=self.math,
            invariant=self.invariant,
            threads=torch.get_num_threads(),
        )


class _Runner:
    def __init__(self, description: str, inputs: Sequence[torch.Tensor]) -> None:
        self.kernel = kernel = Kernel.decode(description)
        constants = {name: _aligned(inputs[kernel.inputs.index(name)]) for name in kernel.constants}
        # Another library's solver would bring its own threads, and is what Inductor would have called.
        self.program = kernel.compile(constants, "own")
        self.order = [kernel.inputs.index(name) for name in self.program.inputs]

    def run(self, inputs: Sequence[torch.Tensor], outputs: Sequence[torch.Tensor]) -> None:
        variables = [inputs[index] for index in self.order]
        try:
            self.program(*variables, out=tuple(outputs))
        except ValueError:
            if all(map(_is_aligned, variables)):
                raise
            _warn_of_copies()
            self.program(*map(_aligned, variables), out=tuple(outputs))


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


_shared_runners: dict[str, _Runner] = {}  # never evicted, since a CUDA graph may have captured one


def _run(
    inputs: list[torch.Tensor], outputs: list[torch.Tensor], description: str, keeper: torch.Tensor | None
) -> None:
    """`keeper` is a constant of the compiled graph. A program with constants is kept on it, so that packed
    weights go when that graph does, and are never mistaken for those of a later one."""
    runners = _shared_runners if keeper is None else keeper.__dict__
    key = f"{torch.get_num_threads()} {description}"
    runner = runners.get(key) or runners.setdefault(key, _Runner(description, inputs))
    runner.run(inputs, outputs)
    if runner.kernel.check is not None:
        check_results(runner.kernel.check, runner.kernel.math, inputs, outputs)


def _allocate_results(inputs: list[torch.Tensor], description: str) -> list[torch.Tensor]:
    kernel = Kernel.decode(description)
    sizes = kernel.result_sizes(inputs[0].shape, inputs[1].shape)
    return [
        inputs[0].new_empty_strided(sizes, dense_strides(sizes, channels_last), dtype=dtype)
        for dtype, channels_last in zip(kernel.dtypes, kernel.channels_last, strict=True)
    ]


def _fused(inputs: list[torch.Tensor], description: str) -> list[torch.Tensor]:
    outputs = _allocate_results(inputs, description)
    _run(inputs, outputs, description, None)
    return outputs


_library = torch.library.Library("tilewright", "DEF")
_ANY_STRIDES = (torch.Tag.flexible_layout,)
_library.define("fused(Tensor[] inputs, str kernel) -> Tensor[]", tags=_ANY_STRIDES)
_library.define(
    "run(Tensor[] inputs, Tensor(a!)[] outputs, str kernel, Tensor? keeper) -> ()", tags=_ANY_STRIDES
)
_library.impl("fused", _fused, "CompositeExplicitAutograd")
_library.impl("run", _run, "CompositeExplicitAutograd")
torch.library.register_fake("tilewright::fused", _allocate_results, lib=_library)
torch.library.register_fake("tilewright::run", lambda *_: None, lib=_library)

FUSED, RUN = torch.ops.tilewright.fused.default, torch.ops.tilewright.run.default
