"""Small models of many families, with random weights: a check that no kind is broken or slowed."""

from __future__ import annotations

import importlib
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn

from networks import Model

GOAL = 0.97
FIELDS, VOCABULARY, ROWS = 8, 10_000, 256  # of a recommender


def _layers(*widths: int) -> nn.Sequential:
    layers = [layer for pair in itertools.pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def _perceptron(batch: int, *widths: int) -> Model:
    return _layers(*widths), [torch.randn(batch, widths[0])]


class Dlrm(nn.Module):
    """The dot products of every pair of features go through a perceptron."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.table = nn.Embedding(VOCABULARY, width)
        self.bottom, self.top = _layers(13, 512, 256, width), _layers(width + (FIELDS + 1) ** 2, 512, 256, 1)

    def forward(self, categories: torch.Tensor, numbers: torch.Tensor) -> Any:
        dense = self.bottom(numbers).relu()
        features = torch.cat([dense[:, None], self.table(categories)], dim=1)
        return self.top(torch.cat([dense, (features @ features.mT).flatten(1)], dim=1))


class DeepAndCross(nn.Module):
    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.table, features = nn.Embedding(VOCABULARY, width), FIELDS * width + 13
        self.crosses = nn.ModuleList(nn.Linear(features, features) for _ in range(3))
        self.deep = _layers(features, 512, 256, 1)

    def forward(self, categories: torch.Tensor, numbers: torch.Tensor) -> Any:
        x = first = torch.cat([self.table(categories).flatten(1), numbers], dim=1)
        for cross in self.crosses:
            x = first * cross(x) + x
        return self.deep(x)


class TwoTowers(nn.Module):
    """Scores every user of the batch against every item."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.table = nn.Embedding(VOCABULARY, width)
        self.users, self.items = _layers(FIELDS * width, 256, 64), _layers(13, 128, 64)

    def forward(self, categories: torch.Tensor, numbers: torch.Tensor) -> Any:
        return (self.users(self.table(categories).flatten(1)) @ self.items(numbers).T).sigmoid()


def _recommender(kind: type[nn.Module]) -> Model:
    return kind(), [torch.randint(VOCABULARY, (ROWS, FIELDS)), torch.randn(ROWS, 13)]


def _whisper() -> Model:
    """The encoder, on 4 s of sound."""
    hf = importlib.import_module("transformers")
    config = hf.WhisperConfig(encoder_layers=2, decoder_layers=0, max_source_positions=200)
    return hf.WhisperModel(config).encoder, [torch.randn(1, config.num_mel_bins, 400)]


def _from_torchvision(name: str) -> Model:
    return importlib.import_module("torchvision.models").get_model(name), [torch.randn(1, 3, 224, 224)]


def _from_timm(name: str) -> Model:
    """With no classifier, since some start at zero."""
    return importlib.import_module("timm").create_model(name, num_classes=0), [torch.randn(1, 3, 224, 224)]


def _from_transformers(kind: str, **sizes: Any) -> Model:
    """Two layers deep: more would only repeat them."""
    hf = importlib.import_module("transformers")
    config = hf.AutoConfig.for_model(kind, num_hidden_layers=2, use_cache=False, **sizes)
    net = hf.AutoModel.from_config(config)
    return net.encoder if config.is_encoder_decoder else net, [torch.randint(3, 1000, (2, 64))]


SMALL_DECODER = {
    "hidden_size": 768,
    "intermediate_size": 2048,
    "num_attention_heads": 12,
    "num_key_value_heads": 4,
}

ZOO: dict[str, Callable[[], Model]] = {
    "perceptron/1": partial(_perceptron, 1, 1024, 4096, 1024, 10),
    "perceptron/64": partial(_perceptron, 64, 784, 256, 128, 10),
    "recommender/dlrm": partial(_recommender, Dlrm),
    "recommender/deep_and_cross": partial(_recommender, DeepAndCross),
    "recommender/two_towers": partial(_recommender, TwoTowers),
    **{f"language/{kind}": partial(_from_transformers, kind) for kind in ("distilbert", "gpt2", "t5", "opt")},
    **{f"language/{kind}": partial(_from_transformers, kind, **SMALL_DECODER) for kind in ("llama", "qwen2")},
    "speech/whisper": _whisper,
    **{
        f"convolutional/{name}": partial(_from_torchvision, name)
        for name in ("resnet18", "squeezenet1_1", "mobilenet_v2", "alexnet")
    },
    **{f"convolutional/{name}": partial(_from_timm, name) for name in ("regnetx_002", "convnext_atto")},
    **{f"patches/{name}": partial(_from_timm, name) for name in ("vit_tiny_patch16_224", "mixer_s32_224")},
}
