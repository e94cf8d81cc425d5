"""A kernel as a graph holds it: a string with nothing of this process, which Inductor's cache outlives."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .._libraries import TYPES
from .._program import Program, compile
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
    threads: int | None = None  # Dynamo compiles again when PyTorch's number changes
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
            threads=self.threads,
        )
