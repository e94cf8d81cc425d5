#!/usr/bin/env python3
"""Checks the back end against eager PyTorch on real weights, which it downloads. Takes no timings."""

from __future__ import annotations

import argparse
import copy
import importlib
import sys
from collections.abc import Callable
from typing import Any

import torch

import tilewright as tw
from models import distance

TOLERANCE = 1e-4
SIZES = [(2, 48), (3, 17), (5, 96)]  # a batch, and a length or half an image's side


def tokens(batch: int, length: int) -> torch.Tensor:
    return torch.randint(1000, 30000, (batch, length))


def images(batch: int, half: int) -> torch.Tensor:
    return torch.randn(batch, 3, 2 * half + 32, 2 * half + 32)


MODELS: dict[str, tuple[str, Callable[[int, int], torch.Tensor]]] = {
    "google-bert/bert-base-uncased": ("AutoModel", tokens),
    "openai-community/gpt2": ("AutoModelForCausalLM", tokens),
    "microsoft/resnet-50": ("AutoModelForImageClassification", images),
}


@torch.no_grad()
def inference_error(net: Any, inputs: list[torch.Tensor]) -> float:
    """The worst over several sizes, of which only the first may compile."""
    fast = torch.compile(lambda x: net(x)[0], backend="tilewright", dynamic=True)
    errors = [distance(fast(inputs[0]), net(inputs[0])[0])]
    with torch.compiler.set_stance("fail_on_recompile"):
        return max(errors + [distance(fast(x), net(x)[0]) for x in inputs[1:]])


def training_error(net: Any, x: torch.Tensor) -> float:
    """The worst difference in ten steps' losses, over the first loss."""
    curves = []
    for is_compiled in (False, True):
        twin = copy.deepcopy(net)
        model = torch.compile(twin, backend="tilewright") if is_compiled else twin
        optimizer, losses = torch.optim.SGD(twin.parameters(), lr=1e-3), []
        for _ in range(10):
            optimizer.zero_grad()
            loss = model(x)[0].logsumexp(-1).abs().log1p().mean()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        curves.append(torch.tensor(losses))
    print(
        f"  eager's loss went from {curves[0][0]:.5f} to {curves[0][-1]:.5f}, and ours to {curves[1][-1]:.5f}"
    )
    return float((curves[0] - curves[1]).abs().max() / curves[0][0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=("cpu", "cuda"))
    parser.add_argument("--train", action="store_true", help="ten steps of training, with dropout off")
    parser.add_argument("--only", default="", help="only models whose name holds this")
    options = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False
    torch.manual_seed(0)
    hf, errors = importlib.import_module("transformers"), []
    for name, (kind, make_input) in MODELS.items():
        if options.only in name:
            net = getattr(hf, kind).from_pretrained(name, use_kernels=False).to(options.device).eval()
            net.config.use_cache = False
            inputs, before = [make_input(*size).to(options.device) for size in SIZES], tw.stats()["launches"]
            torch.compiler.reset()
            errors.append(training_error(net, inputs[0]) if options.train else inference_error(net, inputs))
            print(
                f"{name}: error {errors[-1]:.1e}, in {tw.stats()['launches'] - before} launches", flush=True
            )
    return int(not errors or not all(error < TOLERANCE for error in errors))


if __name__ == "__main__":
    sys.exit(main())
