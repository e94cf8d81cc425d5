#!/usr/bin/env python3
"""What both BERT examples need beside Tilewright: the weights, an input, and PyTorch's verdict.

feed_forward.sh calls it as a command:

    reference.py download                       prints the path of model.safetensors
    reference.py input DEVICE FOLDER            writes FOLDER/x.npy
    reference.py check DEVICE WEIGHTS FOLDER    judges FOLDER/y.npy and FOLDER/report.json
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from safetensors import safe_open

MODEL = "google-bert/bert-base-uncased"
TENSORS = {
    "w1": "bert.encoder.layer.0.intermediate.dense.weight",
    "b1": "bert.encoder.layer.0.intermediate.dense.bias",
    "w2": "bert.encoder.layer.0.output.dense.weight",
    "b2": "bert.encoder.layer.0.output.dense.bias",
}
SENTENCES, TOKENS, HIDDEN = 4, 128, 768

DTYPES = {"cpu": torch.float32, "cuda": torch.float16}
SOLVERS = {"cpu": "cpu.packed", "cuda": "cuda.wgmma"}
TOLERANCES = {"cpu": 2e-5, "cuda": 3e-3}  # for each element, relative to its size plus a typical one's


def download_weights() -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(MODEL, "model.safetensors"))


def load_weights(path: Path) -> dict[str, torch.Tensor]:
    with safe_open(path, "pt") as file:
        return {name: file.get_tensor(key) for name, key in TENSORS.items()}


def sample_input(device: str) -> torch.Tensor:
    """The block follows a layer norm, so its input is near unit size."""
    generator = torch.Generator().manual_seed(0)
    return torch.randn(SENTENCES, TOKENS, HIDDEN, generator=generator).to(DTYPES[device])


def expected_output(path: Path, x: torch.Tensor) -> torch.Tensor:
    """The block in float64, from weights rounded to the input's type."""
    w1, b1, w2, b2 = (weight.to(x.dtype).double() for weight in load_weights(path).values())
    return F.linear(F.gelu(F.linear(x.double(), w1, b1)), w2, b2) + x


def check(device: str, path: Path, x: torch.Tensor, y: torch.Tensor, plan: dict[str, Any]) -> None:
    """Exits with status 1 unless y is PyTorch's result, and the tuned solver ran both products."""
    expected, tolerance = expected_output(path, x), TOLERANCES[device]
    if (y.dtype, y.shape) != (x.dtype, x.shape):
        sys.exit(f"the result is {y.dtype} {tuple(y.shape)}, but should be {x.dtype} {tuple(x.shape)}")
    error = float(((y - expected).abs() / (expected.abs() + expected.std())).max())
    if not error <= tolerance:
        sys.exit(f"the result differs from PyTorch's by {error:.1e}, and the limit is {tolerance:.0e}")
    solvers = [kernel["solver"] for kernel in plan["kernels"] if kernel["products"]]
    if solvers != 2 * [SOLVERS[device]]:
        sys.exit(f"the products ran on {' and '.join(solvers)}, but both should run on {SOLVERS[device]}")
    print(f"{SOLVERS[device]} matches PyTorch: the largest error is {error:.1e} (limit {tolerance:.0e})")


def main() -> None:
    match sys.argv[1:]:
        case ["download"]:
            print(download_weights())
        case ["input", device, folder]:
            np.save(Path(folder, "x.npy"), sample_input(device).numpy())
        case ["check", device, weights, folder]:
            x, y = (torch.from_numpy(np.load(Path(folder, name))) for name in ("x.npy", "y.npy"))
            check(device, Path(weights), x, y, json.loads(Path(folder, "report.json").read_text())["plan"])
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
