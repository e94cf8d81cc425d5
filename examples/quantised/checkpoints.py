#!/usr/bin/env python3
"""Quantises a layer, saves it as GPTQ and AWQ do, and runs both from the saved tensors as they are."""

import argparse

import torch

import tilewright as tw

INPUTS, OUTPUTS, GROUP = 1024, 2048, 128
AWQ_ORDER = [0, 2, 4, 6, 1, 3, 5, 7]

PROGRAMS = {
    "GPTQ": "x @ dequant(unpack_u4(qweight.T).T, scales, unpack_u4(qzeros) + 1)",
    "AWQ": """
q = unpack_u4(qweight).reshape(-1, 2, 4).mT.reshape(-1, scales.shape[1])
z = unpack_u4(qzeros).reshape(-1, 2, 4).mT.reshape(-1, scales.shape[1])
x @ dequant(q, scales, z)
""",
}


def quantise(weights: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Nibbles, and a scale and a zero for each group of inputs. GPTQ cannot save a zero of 0."""
    groups = weights.view(-1, GROUP, OUTPUTS)
    scales = ((groups.amax(1) - groups.amin(1)) / 15).half()
    zeros = (-groups.amin(1) / scales).round().clamp(1, 15)
    nibbles = (groups / scales[:, None] + zeros[:, None]).round().clamp(0, 15)
    return nibbles.view(INPUTS, OUTPUTS).long(), scales, zeros.long()


def words(nibbles: torch.Tensor, order: list[int]) -> torch.Tensor:
    """Eight neighbours of a row in each i32, lowest first."""
    eights = nibbles.reshape(len(nibbles), -1, 8)[..., order]
    return (eights << torch.arange(0, 32, 4)).sum(-1).int()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", choices=["cpu", "cuda"], default="cpu")
    device = parser.parse_args().device

    nibbles, scales, zeros = quantise(torch.randn(INPUTS, OUTPUTS) / INPUTS**0.5)
    in_order = list(range(8))
    checkpoints = {
        "GPTQ": {"qweight": words(nibbles.T, in_order).T.contiguous(), "qzeros": words(zeros - 1, in_order)},
        "AWQ": {"qweight": words(nibbles, AWQ_ORDER), "qzeros": words(zeros, AWQ_ORDER)},
    }
    x = torch.randn(4, INPUTS).half()
    want = x.double() @ (
        (nibbles - zeros.repeat_interleave(GROUP, 0)) * scales.double().repeat_interleave(GROUP, 0)
    )

    for name, saved in checkpoints.items():
        constants = {key: tensor.to(device) for key, tensor in (saved | {"scales": scales}).items()}
        layer = tw.compile(PROGRAMS[name], constants)
        torch.testing.assert_close(layer(x.to(device)).cpu().double(), want, rtol=2e-3, atol=2e-3)
        (kernel,) = (kernel for kernel in layer.explain_json(x.to(device))["kernels"] if not kernel["once"])
        print(f"{name} matches PyTorch, in one kernel of {kernel['solver']}: {kernel['formula']}")


if __name__ == "__main__":
    main()
