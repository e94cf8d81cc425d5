"""The networks that have goals of their own, with random weights. Most need transformers."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import torch

Model = tuple[torch.nn.Module, list[torch.Tensor]]  # a network and its arguments


def _transformers() -> Any:
    return importlib.import_module("transformers")


def bert(batch: int) -> Model:
    hf = _transformers()
    padding_mask = torch.arange(128) < torch.randint(64, 128, (batch, 1))
    return hf.BertModel(hf.BertConfig()), [torch.randint(30522, (batch, 128)), padding_mask.long()]


def resnet(batch: int) -> Model:
    hf = _transformers()
    net, x = hf.ResNetModel(hf.ResNetConfig()), torch.randn(batch, 3, 224, 224)
    return net.to(memory_format=torch.channels_last), [x.contiguous(memory_format=torch.channels_last)]


def llama(tokens: int) -> Model:
    hf = _transformers()
    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 4, "num_key_value_heads": 8}
    return hf.LlamaModel(hf.LlamaConfig(**sizes, use_cache=False)), [torch.randint(32000, (1, tokens))]


class WideAndDeep(torch.nn.Module):
    """Criteo's layout: 26 categorical features and 13 numeric ones."""

    FIELDS, VOCABULARY = 26, 10_000

    def __init__(self) -> None:
        super().__init__()
        self.wide = torch.nn.ModuleList(torch.nn.Embedding(self.VOCABULARY, 1) for _ in range(self.FIELDS))
        self.tables = torch.nn.ModuleList(torch.nn.Embedding(self.VOCABULARY, 32) for _ in range(self.FIELDS))
        widths = [(32 * self.FIELDS + 13, 1024), (1024, 512), (512, 256)]
        layers = [layer for pair in widths for layer in (torch.nn.Linear(*pair), torch.nn.ReLU())]
        self.deep = torch.nn.Sequential(*layers, torch.nn.Linear(256, 1))
        for table in self.wide.parameters():  # small, so that it does not hide an error in the deep part
            torch.nn.init.normal_(table, std=0.005)

    def forward(self, categories: torch.Tensor, numbers: torch.Tensor) -> Any:
        wide = sum(table(categories[:, i]) for i, table in enumerate(self.wide))
        embedded = [table(categories[:, i]) for i, table in enumerate(self.tables)]
        return wide + self.deep(torch.cat([*embedded, numbers], dim=1))


def wide_and_deep(batch: int) -> Model:
    categories = torch.randint(WideAndDeep.VOCABULARY, (batch, WideAndDeep.FIELDS))
    return WideAndDeep(), [categories, torch.randn(batch, 13)]


# On each device: a network, its size, and the speed-up over default Inductor that it must reach
GOALS: dict[str, list[tuple[Callable[[int], Model], int, float]]] = {
    "cuda": [
        (bert, 64, 1.15),
        (resnet, 32, 1.40),
        (llama, 2048, 1.02),
        (llama, 8, 1.05),
        (wide_and_deep, 2048, 1.15),
    ],
    "cpu": [(bert, 1, 1.15), (resnet, 1, 1.10), (wide_and_deep, 256, 1.15)],
}
