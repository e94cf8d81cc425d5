#!/usr/bin/env python3
"""Runs the feed-forward block of BERT's first layer through the Python package, and checks it."""

import argparse
from pathlib import Path

import tilewright as tw
from reference import check, download_weights, load_weights, sample_input

PROGRAMS = {
    "cpu": "h = gelu(x @ w1.T + b1); h @ w2.T + b2 + x",
    # The matrices are constants, so each is cast once, and not on every call.
    "cuda": "h = gelu(x @ f16(w1).T + f16(b1)); h @ f16(w2).T + f16(b2) + x",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", choices=PROGRAMS, default="cpu")
    parser.add_argument("weights", nargs="?", type=Path, help="model.safetensors (default: download it)")
    options = parser.parse_args()
    device, path = options.device, options.weights or download_weights()

    weights = {name: tensor.to(device) for name, tensor in load_weights(path).items()}
    block = tw.compile(PROGRAMS[device], constants=weights)
    x = sample_input(device).to(device)
    y = block(x)

    print(block.explain(x))
    check(device, path, x.cpu(), y.cpu(), block.explain_json(x))


if __name__ == "__main__":
    main()
