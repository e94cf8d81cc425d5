#!/usr/bin/env python3
"""Classifies a picture with ResNet-50, every convolution on Tilewright's kernels, and checks it.

It needs timm, which gives the weights, the picture's preparation and the verdict.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from timm import data

import tilewright as tw

MODEL = "hf_hub:timm/resnet50.a1_in1k"

# Batch norm reads only constants until it meets the sums, so its part is computed once.
LAYER = """
scale = gamma * rsqrt(variance + eps)
shift = beta - mean * scale
y = conv2d(x, w, stride={stride}, padding={padding}) * scale[:, None, None] + shift[:, None, None]
{result}
"""


def layer(conv: Any, norm: Any, result: str = "relu(y)") -> tw.Program:
    """One kernel: a convolution, its batch norm, and whatever `result` does to those."""
    text = LAYER.format(stride=conv.stride, padding=conv.padding, result=result)
    constants = {
        "w": conv.weight,
        "gamma": norm.weight,
        "beta": norm.bias,
        "mean": norm.running_mean,
        "variance": norm.running_var,
        "eps": norm.eps,
    }
    return tw.compile(text, constants=constants, solver="own")


def bottleneck(block: Any, x: torch.Tensor) -> Any:
    shortcut = layer(block.downsample[0], block.downsample[1], "y")(x) if block.downsample else x
    x = layer(block.conv1, block.bn1)(x)
    x = layer(block.conv2, block.bn2)(x)
    return layer(block.conv3, block.bn3, "relu(y + shortcut)")(x, shortcut)


def logits_of(model: Any, pictures: torch.Tensor) -> Any:
    """A server would compile each layer once, and keep it. Pooling is left to PyTorch."""
    x = model.maxpool(layer(model.conv1, model.bn1)(pictures.contiguous(memory_format=torch.channels_last)))
    for block in (*model.layer1, *model.layer2, *model.layer3, *model.layer4):
        x = bottleneck(block, x)
    return tw.compile("x @ w.T + b", solver="own")(model.global_pool(x), model.fc.weight, model.fc.bias)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--device", default="cpu", help="PyTorch's name for it, such as cuda")
    options = parser.parse_args()
    try:
        picture = Image.open(options.picture).convert("RGB")
    except OSError as error:
        parser.error(str(error))
    model = timm.create_model(MODEL, pretrained=True).eval().requires_grad_(False)
    pictures = data.create_transform(**data.resolve_model_data_config(model))(picture)[None]
    model, pictures = model.to(options.device), pictures.to(options.device)
    torch.backends.cudnn.allow_tf32 = False  # ours is exact f32, so PyTorch's should be too

    ours, theirs = (logits[0].softmax(0).topk(5) for logits in (logits_of(model, pictures), model(pictures)))
    for chance, index in zip(ours.values.tolist(), ours.indices.tolist(), strict=True):
        print(f"{chance:6.1%}  {data.ImageNetInfo().index_to_description(index)}")
    if tw.stats()["fallbacks"]:
        sys.exit("some layers ran on the slow reference solver")
    if not (ours.indices.equal(theirs.indices) and ours.values.allclose(theirs.values, rtol=1e-3)):
        sys.exit(f"PyTorch gives {theirs}")
    print("PyTorch gives the same top five")


if __name__ == "__main__":
    main()
