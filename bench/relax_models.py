"""The models that relax_export.py compiles and relax_run.py runs. Both machines make them, with no TVM."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import torch

import networks

MODELS = {"bert": networks.bert, "resnet": networks.resnet, "wide_and_deep": networks.wide_and_deep}
TYPES = {"f32": torch.float32, "f16": torch.float16}


@dataclasses.dataclass(frozen=True)
class Manifest:
    """What a folder holds. Each library's `main` takes the model's inputs, and then these weights."""

    model: str
    device: str
    dtype: str
    batches: list[int]
    weights: list[str]
    libraries: list[str]

    def save(self, folder: Path) -> None:
        (folder / "manifest.json").write_text(json.dumps(dataclasses.asdict(self), indent=1))

    @staticmethod
    def load(folder: Path) -> "Manifest":
        return Manifest(**json.loads((folder / "manifest.json").read_text()))


class FirstResult(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: torch.Tensor) -> Any:
        y = self.network(*inputs)
        return y if torch.is_tensor(y) else y[0]


def make(model: str, batch: int, dtype: str) -> networks.Model:
    """With random weights, and dense inputs."""
    torch.manual_seed(0)
    network, inputs = MODELS[model](batch)
    network = FirstResult(network).eval().requires_grad_(False)
    for weight in network.parameters():
        if weight.ndim == 1:  # biases start at 0 and scales at 1, which would hide a mistake with either
            weight.add_(0.1 * torch.randn_like(weight))
    return network.to(TYPES[dtype]), converted(inputs, TYPES[dtype])


def converted(inputs: list[torch.Tensor], dtype: torch.dtype) -> list[torch.Tensor]:
    return [(x.to(dtype) if x.is_floating_point() else x).contiguous() for x in inputs]
