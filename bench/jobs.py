"""What the benchmarks of whole models share: which models run, with which of PyTorch's settings, and how."""

from __future__ import annotations

import argparse
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.config

import zoo
from networks import GOALS, Model

# Inductor compiles first, before our back end could change any of its settings.
BACKENDS = {"inductor": "inductor", "ours": "tilewright"}


@dataclasses.dataclass
class Job:
    net: torch.nn.Module
    inputs: list[torch.Tensor]
    trains: bool

    def __post_init__(self) -> None:
        self.net.eval()  # in training too, since dropout would make the results differ

    def move(self, device: str, dtype: torch.dtype) -> None:
        self.net.to(device, dtype)
        self.inputs = [x.to(device, dtype if x.is_floating_point() else None) for x in self.inputs]

    def forward(self, *inputs: torch.Tensor) -> Any:
        y = self.net(*inputs)
        return y if torch.is_tensor(y) else y[0]

    def run(self, forward: Callable[..., torch.Tensor]) -> torch.Tensor:
        y = forward(*self.inputs)
        if self.trains:
            self.net.zero_grad()
            y.backward(torch.linspace(-1, 1, y.numel(), device=y.device).view_as(y).to(y.dtype))
        return y

    def answer(self, forward: Callable[..., torch.Tensor]) -> torch.Tensor:
        """The result, or in training the gradients."""
        y = self.run(forward)
        if not self.trains:
            return y
        return torch.cat([p.grad.flatten() for p in self.net.parameters() if p.grad is not None])


def usual_type(device: str) -> torch.dtype:
    return torch.float16 if device == "cuda" else torch.float32


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("device", choices=GOALS)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--freeze", action="store_true", help="constant weights, for both sides")
    kind.add_argument("--train", action="store_true", help="forward and backward, with no optimiser")
    parser.add_argument("--dynamic", action="store_true", help="compile for any sizes")
    parser.add_argument("--zoo", action="store_true", help="many small models, instead of the main ones")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument(
        "--only", default="", help="only models whose name holds one of these, split by commas"
    )


def apply_options(options: argparse.Namespace) -> None:
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    torch._inductor.config.freezing = options.freeze
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(options.train)


def list_models(options: argparse.Namespace) -> list[tuple[str, Callable[[], Model], float]]:
    """Each has a name, and the speed-up that it must reach."""
    is_plain = not (options.freeze or options.train or options.dynamic)
    models: list[tuple[str, Callable[[], Model], float]]
    if options.zoo:
        models = [(name, make, zoo.GOAL) for name, make in zoo.ZOO.items()]
    else:
        models = [
            (f"{make.__name__}-{size}", functools.partial(make, size), goal if is_plain else 1.0)
            for make, size, goal in GOALS[options.device]
        ]
    return [model for model in models if any(part in model[0] for part in options.only.split(","))]
