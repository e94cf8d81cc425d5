"""The networks that models.py races, with random weights. Most need transformers, torchvision or timm."""

from __future__ import annotations

import functools
import importlib
import itertools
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


def _perceptron(batch: int, *widths: int) -> Model:
    layers = [
        layer for pair in itertools.pairwise(widths) for layer in (torch.nn.Linear(*pair), torch.nn.ReLU())
    ]
    return torch.nn.Sequential(*layers[:-1]), [torch.randn(batch, widths[0])]


def _from_torchvision(name: str) -> Model:
    return importlib.import_module("torchvision.models").get_model(name), [torch.randn(1, 3, 224, 224)]


def _from_timm(name: str) -> Model:
    """With no classifier, since some start at zero."""
    return importlib.import_module("timm").create_model(name, num_classes=0), [torch.randn(1, 3, 224, 224)]


def _from_transformers(kind: str, **sizes: Any) -> Model:
    """Two layers deep: more would only repeat them."""
    hf = _transformers()
    config = hf.AutoConfig.for_model(kind, num_hidden_layers=2, use_cache=False, **sizes)
    net = hf.AutoModel.from_config(config)
    return net.encoder if config.is_encoder_decoder else net, [torch.randint(3, 1000, (2, 64))]


SMALL_DECODER = {
    "hidden_size": 768,
    "intermediate_size": 2048,
    "num_attention_heads": 12,
    "num_key_value_heads": 4,
}

# A wider check that no kind of model is broken or slowed.
ZOO: dict[str, Callable[[], Model]] = {
    "mlp-1": lambda: _perceptron(1, 1024, 4096, 1024, 10),
    "mlp-64": lambda: _perceptron(64, 784, 256, 128, 10),
    **{kind: functools.partial(_from_transformers, kind) for kind in ("distilbert", "gpt2", "t5", "opt")},
    **{kind: functools.partial(_from_transformers, kind, **SMALL_DECODER) for kind in ("llama", "qwen2")},
    **{
        name: functools.partial(_from_torchvision, name)
        for name in ("resnet18", "squeezenet1_1", "mobilenet_v2", "alexnet")
    },
    **{name: functools.partial(_from_timm, name) for name in ("vit_tiny_patch16_224", "mixer_s32_224")},
}
