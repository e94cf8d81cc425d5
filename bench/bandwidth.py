"""Work that is bound by a GPU's memory: our kernels beside PyTorch's and a plain copy of as many bytes."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import tilewright as tw
from timing import Calls, median_us

ROTATED_BYTES = 512 << 20  # so that no input is still in L2 when its turn comes again
MOST_SETS = 16

Inputs = dict[str, torch.Tensor]


def run_ours(text: str, solver: str, sets: list[Inputs], results: list[torch.Tensor]) -> Calls:
    program = tw.compile(text, solver=solver)
    return [partial(program, **inputs, out=out) for inputs, out in zip(sets, results, strict=True)]


def race(
    text: str, make_inputs: Callable[[], Inputs], peer: Callable[..., Any], options: argparse.Namespace
) -> None:
    """The rate counts each byte that the program needs once, and the share is of the memory's rated speed."""
    program, first = tw.compile(text), make_inputs()
    expected, result = peer(**first), program(**first)
    is_lookup = "indices" in first
    read = result.nbytes + first["indices"].nbytes if is_lookup else sum(x.nbytes for x in first.values())
    moved = read + result.nbytes
    sets = [first] + [make_inputs() for _ in range(min(ROTATED_BYTES // moved, MOST_SETS - 1))]
    results = [torch.empty_like(result) for _ in sets]
    (kernel,) = program.explain_json(**first)["kernels"]
    candidates = kernel["candidates"] if options.candidates else kernel["candidates"][:1]
    contenders = {c["name"]: run_ours(text, c["name"], sets, results) for c in candidates}
    for name, calls in contenders.items():
        results[0].fill_(float("nan"))
        calls[0]()
        error = (results[0].double() - expected.double()).norm() / expected.double().norm()
        if not error < max(4 * torch.finfo(result.dtype).eps, 1e-5):
            raise SystemExit(f"{text} with {name} is wrong: its relative error is {error:.1e}")
    halves = [torch.empty(2, moved // 32 * 16, dtype=torch.uint8, device="cuda") for _ in sets]
    contenders["copy"] = [partial(pair[0].copy_, pair[1]) for pair in halves]
    contenders["PyTorch"] = [partial(peer, **inputs) for inputs in sets]
    us = median_us(contenders, "cuda", options.rounds)

    card = torch.cuda.get_device_properties()
    rated = 2e3 * card.memory_clock_rate * card.memory_bus_width / 8
    main = next(iter(first.values()))
    label = f"{text} {str(main.dtype).removeprefix('torch.')} {'x'.join(map(str, main.shape))}"
    for candidate in candidates:
        ours = us[candidate["name"]]
        print(
            f"{label:46} {ours:7.1f} us (estimate {1e6 * candidate['seconds']:6.1f})"
            f" {moved / ours / 1e3:5.0f} GB/s {1e6 * moved / ours / rated:4.0%} of rated"
            f" {us['copy'] / ours:4.2f} of copy {us['PyTorch'] / ours:5.2f} of PyTorch  {candidate['name']}",
            flush=True,
        )
